"""One simulated data set, analysed at every pair of thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.errors import BackendUnavailableError, DifAnchorError, FitError
from dif_anchor.method.anchoring import anchored_fit, expect_anchors
from dif_anchor.method.calibration import Calibration, calibrate
from dif_anchor.method.clustering import Cluster, Partition
from dif_anchor.method.paper import TwoStep
from dif_anchor.method.relative_dif import FittedDif
from dif_anchor.method.settings import Settings, make_settings
from dif_anchor.simulation.generator import Design, generate
from dif_anchor.simulation.study import Condition, Study
from dif_anchor.text import counted

OUTCOMES = ("length", "hit_rate", "mean_bias", "log_variance_bias")
_FAILED = (math.nan,) * len(OUTCOMES)


@dataclass(frozen=True, eq=False)
class DataSetOutcomes:
    """`outcomes` is slope thresholds x intercept thresholds x `OUTCOMES`, NaN where a fit failed."""

    condition: Condition
    number: int
    outcomes: Floats
    problems: tuple[str, ...]


def replicate(study: Study, condition: Condition, number: int) -> DataSetOutcomes:
    design, rng = study.design_of(condition), study.random_source(condition, number)
    data = generate(design, rng)
    # One lot per item settles ties, so that a pair's outcome does not depend on which others are in the grid.
    lots = dict(zip(data.responses.items, (rng.permutation(len(data.sets)) + 1) * (data.sets == 1), strict=True))
    try:
        calibration = calibrate(data.responses, "2pl", study.backend, errors=False)
        two_step = TwoStep(FittedDif(calibration))
    except BackendUnavailableError:
        raise
    except DifAnchorError as error:
        shape = len(study.slope_thresholds), len(study.intercept_thresholds), len(OUTCOMES)
        return DataSetOutcomes(condition, number, np.full(shape, np.nan), (str(error),))
    problems = []
    if left_out := len(lots) - len(two_step.slopes.items):
        problems.append(f"{counted(left_out, 'item')} could not be clustered; the rest were analysed.")
    own_lots = [int(lots[item]) for item in calibration.responses.items]
    outcomes = _focus_outcomes(study, design, calibration, two_step, own_lots, problems)
    return DataSetOutcomes(condition, number, outcomes, tuple(dict.fromkeys(problems)))


@cache
def _settings(
    slope_thresholds: Sequence[float], intercept_thresholds: Sequence[float], rule: str
) -> tuple[list[Settings], list[Settings]]:
    """Each step reads only its own threshold, so a grid needs no settings per pair."""
    return (
        [make_settings(slope_threshold=threshold) for threshold in slope_thresholds],
        [make_settings(intercept_threshold=threshold, intercept_rule=rule) for threshold in intercept_thresholds],
    )


def _focus_outcomes(
    study: Study, design: Design, calibration: Calibration, two_step: TwoStep, lots: Sequence[int], problems: list[str]
) -> Floats:
    """The focus cluster holds the most items of set 1, which are those with a lot above 0."""
    of_step_1, of_step_2 = _settings(study.slope_thresholds, study.intercept_thresholds, study.intercept_rule)

    @cache
    def claim(cluster: Cluster) -> tuple[int, int]:
        return sum(lots[item] > 0 for item in cluster), max(lots[item] for item in cluster)

    @cache
    def candidates(slope_cluster: Cluster) -> list[Cluster]:
        """Its best final cluster at each intercept threshold."""
        splits = [two_step.split(slope_cluster, settings) for settings in of_step_2]
        if failure := splits[0].failure:
            raise FitError(failure)
        return [max(split.clusters, key=claim) for split in splits]

    @cache
    def outcome(cluster: Cluster) -> tuple[float, ...]:
        try:
            fit = anchored_fit(calibration, cluster)
        except FitError as error:
            problems.append(f"An anchored fit failed: {error}.")
            return _FAILED
        biases = fit.means[1] - design.mean_difference, math.log(fit.variances[1] / design.variance_ratio)
        return len(cluster), claim(cluster)[0] / len(cluster), *biases

    def focus_clusters(holders: Partition) -> Sequence[Cluster | None]:
        """One for each intercept threshold."""
        try:
            if holders:
                return [max(rivals, key=claim) for rivals in zip(*map(candidates, holders), strict=True)]
            problems.append("No item of set 1 could be clustered.")
        except FitError as error:
            problems.append(f"A fit of step 2 failed: {error}.")
        return [None] * len(of_step_2)

    # A slope cluster without items of set 1 cannot hold the focus cluster, so it needs no step 2.
    rows = [tuple(each for each in two_step.slope_clusters(settings) if claim(each)[0]) for settings in of_step_1]
    two_step.dif.expect((each for each in dict.fromkeys(chain(*rows)) if len(each) > 1), contrasts=False)
    grid = list(map(focus_clusters, rows))
    expect_anchors(calibration, filter(None, dict.fromkeys(chain(*grid))))
    return np.array([[outcome(cluster) if cluster else _FAILED for cluster in row] for row in grid])
