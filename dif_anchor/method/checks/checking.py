"""The checks of one calibration.

Large samples reject every model. So a check fails only if its test rejects, and the misfit could also change the
verdict on DIF or move a group's difference by a standard error.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import CONFIGURAL, Backend, Fit
from dif_anchor.data.connectivity import is_long_chain
from dif_anchor.data.responses import Responses
from dif_anchor.deferred import Deferred
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.calibration import Calibration, calibrate
from dif_anchor.method.checks.consequences import Curves, matters
from dif_anchor.method.checks.dimensions import ResidualSums, scales_of
from dif_anchor.method.checks.evidence import SampleEvidence
from dif_anchor.method.checks.score_tests import SampleTests, Scorer, ScoreTest, score_tests
from dif_anchor.method.checks.thinning import thinned
from dif_anchor.method.comparison import LEVEL, p_value
from dif_anchor.method.posterior import Population
from dif_anchor.method.record import ModelCheck
from dif_anchor.model.families import GENERALIZED_PARTIAL_CREDIT, THREE_PARAMETER, TWO_PARAMETER, family_of, model_name
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.model.slots import count_parameters
from dif_anchor.model.traits import FLEXIBLE, FLOOR, NORMAL
from dif_anchor.progress import working_on
from dif_anchor.threads import one_blas_thread

CHECK_LEVEL = 0.005
# Guessing, a floor and skew resemble each other. The best account has the highest chi2, less this per parameter.
_PRICE_OF_PARAMETER = 4.0
# Skew mimics a floor almost perfectly, but a floor mimics skew badly. So the floor's support counts this many times.
_FLOOR_ADVANTAGE = 1.7
# Guessing also looks like a trait that is skewed to the right in all groups. Where its support is between these
# multiples of skew's, only fitting both tells them apart. There a parameter costs this much log-likelihood.
_UNDECIDED = 0.8, 1.6
_PRICE_IN_FIT = 0.5
# The tests use as many items as leave this many persons per parameter, and at most `_MOST_PARAMETERS`.
_PERSONS_PER_PARAMETER = 2
_MOST_PARAMETERS = 800
_LEAST_ITEMS = 4
# Of groups times parameters squared. Beyond this, groups are compared within parts of their list.
_MOST_CELLS = 4_000_000

_RIVALS: Mapping[str, Scorer] = {
    "guessing": attrgetter("guessing_score"),
    "floor": attrgetter("floor_score"),
    "skew": attrgetter("shape_scores"),
}


@dataclass(frozen=True, eq=False)
class _Tested:
    source: SampleEvidence
    outcome: SampleTests
    share: float
    """Of the sample's persons, who were used."""

    @property
    def place(self) -> tuple[float, str]:
        """An order in which the forms of a chain are neighbours."""
        return float(self.source.population.items.mean()), self.source.sample.label


class _Side(NamedTuple):
    """A group, or a place on a covariate."""

    population: Population
    information: Floats
    change: Floats
    """Of its curves, under the richer model."""
    mean_inflation: float


@dataclass(frozen=True, eq=False)
class _Finding:
    """One richer model, over all samples."""

    p_value: float
    support: float
    """Chi2 less the price of its parameters."""
    estimates: Sequence[Floats]
    """Each sample's further parameters, after one Newton step."""
    samples: Sequence[int] = ()
    """Those in which it shows, unless all share it."""


def checks_of(calibration: Calibration) -> Sequence[ModelCheck]:
    """Computed when first read, so that resamples and simulations do not pay for them."""
    fitted = calibration.responses, calibration.layout, calibration.configural
    return Deferred(partial(run_checks, *fitted, calibration.backend))


def richer_model(model: str, check: str) -> str:
    """The name of the model that answers a failed check. A curve changes the covariate instead."""
    if check == "guessing":
        return model_name(THREE_PARAMETER.name, family_of(model).trait)
    return model_name(model, {"floor": FLOOR.name, "skew": FLEXIBLE.name}.get(check))


@working_on("Checking the model")
def run_checks(whole: Responses, layout: Layout, configural: Fit, backend: Backend) -> tuple[ModelCheck, ...]:
    responses, family = thinned(whole), layout.family
    # A linear model holds for a trait of any shape, and a shape of the trait's own takes up what the rivals test.
    rivals = {} if family.answers is Answers.CONTINUOUS or family.trait != NORMAL.name else _RIVALS
    further = {**rivals, **_curve_scorers(responses)}
    residuals, tested = ResidualSums.empty(layout.n_items), []
    with one_blas_thread():
        for at, sample in enumerate(responses.samples):
            source = SampleEvidence(responses, at, layout, configural)
            evidence = source.kept()
            residuals.include(ResidualSums.of(evidence, sample.weights_or_ones), source.population.items)
            if further:
                if narrower := _narrowed(source):
                    source, evidence = narrower, narrower.kept()
                share = len(sample.scores) / len(whole.samples[at].scores)
                tested.append(_Tested(source, score_tests(evidence, further, responses, at), share))
        scales = tuple(tuple(responses.items[item] for item in scale) for scale in scales_of(residuals))
        checks = _rival_checks(responses, tested, backend) if rivals else []
    if scales and layout.unit_slopes:
        scales = _scales_under_free_slopes(responses, backend)
    others = [ModelCheck("dimensions", bool(scales), scales=scales)]
    if responses.covariate is not None:
        others.append(_curve_check(tested[0].outcome.tests))
    if any(check.failed for check in others):
        # A mixture of traits, or of means that a trend misses, can take any shape. So these checks have to wait.
        checks = [ModelCheck(each.name, False, each.p_value) for each in checks]
    return (*checks, *others)


def _scales_under_free_slopes(responses: Responses, backend: Backend) -> tuple[tuple[str, ...], ...]:
    """Under equal slopes, the steep items and the flat ones of a single trait pass for two scales."""
    ordered = len(responses.owners) > len(responses.items)
    family = GENERALIZED_PARTIAL_CREDIT if ordered else TWO_PARAMETER
    try:
        fitted = calibrate(responses, family.name, backend, errors=False)
    except DifAnchorError:
        return ()
    return tuple(scale for check in checks_of(fitted) for scale in check.scales)


def _narrowed(source: SampleEvidence) -> SampleEvidence | None:
    """The evidence of the most answered items alone, if there are too many for the sample's size."""
    responses, sample = source.responses, source.sample
    sizes = (1 + np.bincount(responses.owners)) * (sample.answered > 0) * source.population.slopes.shape[1]
    room = min(len(sample.scores) / _PERSONS_PER_PARAMETER, _MOST_PARAMETERS)
    if sizes.sum() <= room:
        return None
    order = np.lexsort((np.array(responses.items), -sample.answered))
    seen = source.layout.seen.copy()
    seen[:, order[max(np.count_nonzero(sizes[order].cumsum() <= room), _LEAST_ITEMS) :]] = False
    return replace(source, layout=replace(source.layout, seen=seen))


def _rival_checks(responses: Responses, tested: Sequence[_Tested], backend: Backend) -> list[ModelCheck]:
    """Guessing, a floor and skew. Only the one that accounts best for the data can fail."""
    tests = {name: [each.outcome.tests[name] for each in tested] for name in _RIVALS}
    findings = {}
    if any(test.information.any() for test in tests["guessing"]):
        findings["guessing"] = _in_all_samples(tests["guessing"], responses.effective_df())
    floor = _in_each_sample(tests["floor"], only_positive=True)
    findings["floor"] = replace(floor, support=floor.support * _FLOOR_ADVANTAGE)
    findings["skew"] = _in_each_sample(tests["skew"])
    checks = {name: ModelCheck(name, False, finding.p_value) for name, finding in findings.items()}
    if rejected := [name for name, finding in findings.items() if finding.p_value <= CHECK_LEVEL]:
        best = max(rejected, key=lambda name: findings[name].support)
        changes = [-test.pull @ step for test, step in zip(tests[best], findings[best].estimates, strict=True)]
        pairs = sorted(zip(tested, changes, strict=True), key=lambda pair: pair[0].place)
        sides = [side for each, change in pairs for side in _sides(each, change)]
        parts = _in_parts(sides, responses.owners)
        if any(matters(*_laid_out(part, responses.owners), same_in_all=best == "guessing") for part in parts):
            if best != "floor" and {"guessing", "skew"} <= set(rejected) and _too_close(findings):
                best = _better_fitting(responses, tested[0].source.layout.family.name, backend) or best
            groups = tuple(responses.samples[at].label for at in findings[best].samples if len(tested) > 1)
            checks[best] = replace(checks[best], failed=True, groups=groups)
    return list(checks.values())


def _too_close(findings: Mapping[str, _Finding]) -> bool:
    low, high = _UNDECIDED
    return low * findings["skew"].support < findings["guessing"].support < high * findings["skew"].support


def _better_fitting(responses: Responses, model: str, backend: Backend) -> str | None:
    """Guessing or skew, by fitting both; None if the backend is slow at that, or cannot."""
    if backend.capabilities.slow or is_long_chain(responses):
        return None
    merits = {}
    for check in ("guessing", "skew"):
        try:
            fitted = calibrate(responses, richer_model(model, check), backend, errors=False)
        except DifAnchorError:
            return None
        if fitted.responses.items != responses.items:
            return None
        merits[check] = fitted.configural.log_likelihood - _PRICE_IN_FIT * count_parameters(CONFIGURAL, fitted.layout)
    return max(merits, key=lambda check: merits[check])


def _in_all_samples(tests: Sequence[ScoreTest], design_df: float | None) -> _Finding:
    """One further parameter that all samples share, and that cannot be negative."""
    score = max(sum(test.score[0] for test in tests), 0.0)
    chi2 = score**2 / sum(test.covariance[0, 0] for test in tests)
    estimate = np.array([score / sum(test.information[0, 0] for test in tests)])
    chance = p_value(chi2, 1, design_df) / 2 if score > 0 else 1.0
    return _Finding(chance, chi2 - _PRICE_OF_PARAMETER, [estimate] * len(tests))


def _in_each_sample(tests: Sequence[ScoreTest], *, only_positive: bool = False) -> _Finding:
    """Further parameters of each sample's own. Fisher's rule finds what all share, and Bonferroni's what one has."""
    counts = np.array([not only_positive or test.score[0] > 0 for test in tests])
    chances = np.array([test.p_value for test in tests]) / (2 if only_positive else 1)
    chances = np.where(counts & np.isfinite(chances), chances, 1.0)
    fisher = chdtrc(2 * len(tests), -2 * np.log(chances.clip(1e-300)).sum())
    chance = min(2 * min(fisher, len(tests) * chances.min()), 1.0)
    gains = np.array([test.chi2 - _PRICE_OF_PARAMETER * len(test.score) for test in tests])
    estimates = [test.estimate * count for test, count in zip(tests, counts, strict=True)]
    shows = np.flatnonzero(chances <= max(LEVEL / len(tests), chances.min()))
    return _Finding(float(chance), float(gains[counts].clip(0).sum()), estimates, shows.tolist())


def _items_of(sides: Sequence[_Side]) -> Indices:
    return np.unique(np.concatenate([side.population.items for side in sides]))


def _in_parts(sides: Sequence[_Side], owners: Indices) -> Iterator[Sequence[_Side]]:
    """Runs of neighbours that fit into memory."""
    items = _items_of(sides)
    width = len(items) + np.count_nonzero(np.isin(owners, items))
    if len(sides) < 4 or len(sides) * width**2 <= _MOST_CELLS:
        yield sides
    else:
        yield from _in_parts(sides[: len(sides) // 2], owners)
        yield from _in_parts(sides[len(sides) // 2 :], owners)


def _laid_out(sides: Sequence[_Side], all_owners: Indices) -> tuple[Curves, Floats]:
    """The curves and their changes, over the items that any side's tests used."""
    items = _items_of(sides)
    owners = np.searchsorted(items, all_owners[np.isin(all_owners, items)])
    width = len(items) + len(owners)
    values, moves = np.zeros((2, len(sides), width))
    signs, inflations = np.zeros((len(sides), len(items))), np.ones(len(sides))
    informations = np.zeros((len(sides), width, width))
    for row, (population, information, change, inflation) in enumerate(sides):
        has = np.isin(items, population.items)
        columns = np.flatnonzero(np.concatenate([has, has[owners]]))
        slopes = population.slopes[population.model.levels == 1, 0]
        signs[row, has] = np.sign(slopes)
        values[row, columns] = np.concatenate([np.log(np.abs(slopes)), population.offsets[:, 0]])
        moves[row, columns] = change
        informations[row][np.ix_(columns, columns)] = information
        inflations[row] = inflation
    return Curves(values, signs, informations, owners, inflations), moves


def _sides(tested: _Tested, change: Floats) -> Iterator[_Side]:
    """A covariate gives the two places one SD from its mean, whose estimates are about independent."""
    source = tested.source
    unequal_weights = float(np.mean(source.sample.weights_or_ones**2))
    information = tested.outcome.information / unequal_weights / tested.share
    # What sampling units add to a variance grows with the persons in each.
    inflation = 1 + max(tested.outcome.mean_design_effect / unequal_weights - 1, 0) / tested.share
    if source.responses.covariate is None:
        yield _Side(source.population, information, change, inflation)
        return
    width = len(source.population.items) + len(source.population.slopes)
    for side in (-1, 1):
        there = change[:width] + side * change[width : 2 * width]
        yield _Side(source.along(side), information[:width, :width] / 2, there, inflation)


def _curve_scorers(responses: Responses) -> dict[str, Scorer]:
    """By the next power of a covariate: in the trait's mean and, under a straight trend, in each line's offset."""
    if responses.covariate is None:
        return {}
    power = responses.covariate.degree + 1
    scorers: dict[str, Scorer] = {"curved mean": lambda chunk: chunk.mean_score * chunk.covariate**power}
    if not responses.covariate.curved:
        scorers["curved items"] = lambda chunk: chunk.offset_scores * chunk.covariate**power
    return scorers


def _curve_check(tests: Mapping[str, ScoreTest]) -> ModelCheck:
    """A curved term is about as precise as the straight trend, so one that is significant also matters."""
    chances = [test.p_value for name, test in tests.items() if name not in _RIVALS]
    chance = float(np.nanmin([*chances, 1 / len(chances)]) * len(chances))
    return ModelCheck("curve", chance <= CHECK_LEVEL, chance)
