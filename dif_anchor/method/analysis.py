"""The whole method: global tests, both steps, and the comparison under every cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif_anchor.backend import CONFIGURAL, Constraints, SurveyFitter
from dif_anchor.errors import FitError
from dif_anchor.method.anchoring import anchored_fit
from dif_anchor.method.calibration import Calibration, tie_items, tie_slopes
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.comparison import rao_scott
from dif_anchor.method.notes import calibration_notes, item_notes, rule_notes, scattering_notes, weakness_notes
from dif_anchor.method.record import Analysis, Anchor, Estimates, SlopeCluster
from dif_anchor.method.recording import dataset_of, estimates_of, provenance_of
from dif_anchor.method.settings import Settings
from dif_anchor.method.two_step import Split, TwoStep
from dif_anchor.notes import Note, coded
from dif_anchor.text import listing


@dataclass(frozen=True, eq=False)
class _Outcome:
    """A fit's estimates and the backend's notes on it, or why it failed."""

    estimates: Estimates | None
    remarks: tuple[str, ...] = ()
    failure: str | None = None

    def notes(self, subject: str) -> list[str]:
        return (
            [Note("fit_failed", f"The fit of {subject} failed, so it has no estimates: {self.failure}.")]
            if self.failure
            else [*coded(self.remarks, "backend")]
        )


class Analyzer:
    """Analyses one data set under any number of settings, making each distinct fit once."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._two_step = TwoStep(calibration)
        self._described = provenance_of(calibration), dataset_of(calibration)
        self._notes, self._left_out = calibration_notes(calibration), item_notes(calibration)
        self._anchored: dict[Cluster, _Outcome] = {}

    def analyze(self, settings: Settings) -> Analysis:
        configural, metric, scalar = self._models
        splits = self._two_step.splits(settings)
        clusters = sorted((each for split in splits for each in split.clusters), key=lambda each: (-len(each), each[0]))
        notes = [
            *self._notes,
            *rule_notes(settings),
            *metric.notes("the metric model"),
            *scalar.notes("the scalar model"),
        ]
        left_out = dict(self._left_out)
        for items, note in (entry for split in splits for entry in self._omissions(split)):
            notes.append(Note("item_unclustered", note))
            left_out |= dict.fromkeys(self._names(items), note)
        anchors, tests = [], {cluster: test for split in splits for cluster, test in split.tests.items()}
        for number, cluster in enumerate(clusters, 1):
            outcome = self._anchor(cluster)
            anchors.append(Anchor(self._names(cluster), outcome.estimates, tests.get(cluster)))
            notes += [
                *outcome.notes(f"cluster {number}"),
                *weakness_notes(f"Cluster {number}", outcome.estimates),
            ]
        notes += scattering_notes(self._calibration, clusters)
        if settings.intercept_rule == "paper" and settings.intercepts.significance is None:
            notes += self._joining_notes(splits, clusters, settings)
        return Analysis(
            settings,
            *self._described,
            models=(configural, metric.estimates, scalar.estimates),
            configural_covariance=self._calibration.configural.factored_covariance,
            steps=tuple(self._describe(split, settings) for split in splits),
            anchors=tuple(anchors),
            margins=self._two_step.margins(settings, splits),
            left_out=tuple(left_out.items()),
            notes=tuple(dict.fromkeys(notes)),
        )

    @cached_property
    def _models(self) -> tuple[Estimates, _Outcome, _Outcome]:
        shared = np.flatnonzero(self._calibration.responses.seen.all(axis=0)).tolist()
        configural = estimates_of(self._calibration, self._calibration.configural, CONFIGURAL)
        metric, scalar = (self._global(ties, configural) for ties in (tie_slopes(shared), tie_items(shared)))
        return configural, metric, scalar

    def _global(self, constraints: Constraints, configural: Estimates) -> _Outcome:
        outcome = self._attempt(constraints)
        if outcome.estimates is None or configural.design_df is None:
            return outcome
        df = configural.n_parameters - outcome.estimates.n_parameters
        fitter = self._calibration.fitter
        if df == 0:
            return outcome
        try:
            if not isinstance(fitter, SurveyFitter):
                raise FitError(f"the backend {self._calibration.backend.name!r} gives no design effects")
            sums = fitter.design_effects(self._calibration.applicable(constraints))
        except FitError as error:
            remark = Note("no_errors", f"A global test has no p-value under the sample design, as {error}.")
            return replace(outcome, remarks=(*outcome.remarks, remark))
        effects = rao_scott(*sums, df, configural.design_df)
        return replace(outcome, estimates=replace(outcome.estimates, design_effects=effects))

    def _omissions(self, split: Split) -> Iterator[tuple[Cluster, str]]:
        """The items of a slope cluster that are in no final one, with the reason."""
        for item in sorted(set(split.items) - set(split.members)):
            reason = (
                f"its category boundaries shift by different amounts, {self._two_step.spreads[item]:.2f} logits apart"
            )
            yield (item,), f"Left {self._names((item,))[0]} out of every cluster: {reason}."
        if split.failure:
            names = listing(self._names(split.members), len(split.members))
            yield split.members, f"Left {names} out of every cluster: with their slopes tied, {split.failure}."

    def _anchor(self, cluster: Cluster) -> _Outcome:
        if cluster not in self._anchored:
            self._anchored[cluster] = self._attempt(tie_items(cluster), cluster)
        return self._anchored[cluster]

    def _attempt(self, constraints: Constraints, anchor: Cluster | None = None) -> _Outcome:
        try:
            fit = anchored_fit(self._calibration, anchor) if anchor else self._calibration.fit(constraints, errors=True)
        except FitError as error:
            return _Outcome(None, failure=str(error))
        return _Outcome(estimates_of(self._calibration, fit, constraints), fit.notes)

    def _names(self, items: Cluster) -> tuple[str, ...]:
        return tuple(self._calibration.responses.items[item] for item in items)

    def _describe(self, split: Split, settings: Settings) -> SlopeCluster:
        step, slopes = split.step, self._two_step.slopes
        slope_dif = slopes.values[slopes.rows(split.items)]
        intercept_dif = np.full_like(slope_dif, np.nan)
        if step is not None:
            intercept_dif[np.searchsorted(split.items, split.members)] = step.arrangement.values
        tied = None if step is None or step.tied is None else self._calibration.responses.items[step.tied]
        test = self._two_step.slope_test(split.items, settings)
        return SlopeCluster(self._names(split.items), slope_dif, intercept_dif, tied, split.failure is not None, test)

    def _joining_notes(self, splits: Sequence[Split], clusters: list[Cluster], settings: Settings) -> Iterator[str]:
        """The paper's values carry each item's slope, and so can part items that imply the same mean."""
        for split in splits:
            if len(split.clusters) > 1:
                other = self._two_step.step(split.items, split.members, "difficulty")
                for joined in other.arrangement.partition(settings.intercepts):
                    numbers = sorted(clusters.index(each) + 1 for each in split.clusters if set(each) <= set(joined))
                    if len(numbers) > 1:
                        yield (
                            Note(
                                "clusters_alike",
                                f"Clusters {listing(numbers, len(numbers))} imply much the same group difference: "
                                "intercept_rule='difficulty' would join them.",
                            )
                        )
