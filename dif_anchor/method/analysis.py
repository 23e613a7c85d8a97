"""Running the paper's procedure on one calibration, and recording what it found with its notes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from dif_anchor.backend import CONFIGURAL
from dif_anchor.deferred import Deferred
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.anchoring import anchor_positions, expect_anchors
from dif_anchor.method.calibration import Calibration, calibrate
from dif_anchor.method.checks.checking import checks_of
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.comparison import is_weak
from dif_anchor.method.notes import calibration_notes, item_notes, rule_notes, scattering_notes, weakness_notes
from dif_anchor.method.paper import (
    Outcome,
    Split,
    TwoStep,
    compare_under,
    global_constraints,
    global_models,
    numbered,
    strict_model,
)
from dif_anchor.method.record import Analysis, Anchor, CellwiseFit, Estimates, SlopeCluster
from dif_anchor.method.recording import dataset_of, estimates_of, provenance_of
from dif_anchor.method.relative_dif import FittedDif
from dif_anchor.method.settings import Settings
from dif_anchor.notes import Note
from dif_anchor.progress import tracked
from dif_anchor.text import listing


class Analyzer:
    """Analyses one data set under any number of settings, making each distinct fit once."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._begin()

    def _begin(self) -> None:
        calibration = self._calibration
        self._revision = calibration.revision
        vars(self).pop("_global_models", None)
        self._dif = FittedDif(calibration)
        self._two_step = TwoStep(self._dif)
        self._provenance = provenance_of(calibration)
        self._data = dataset_of(calibration)
        self._notes = [*calibration_notes(calibration), *self._untested_notes()]
        self._unfit = item_notes(calibration)
        self._checks = checks_of(calibration)
        self._cellwise = _cellwise(calibration)
        self._comparisons: dict[tuple[Cluster, bool], Outcome] = {}

    def analyze(self, settings: Settings) -> Analysis:
        analysis = self._analyze(settings)
        # One of its fits may have led to a higher maximum of a model on which the earlier steps rest.
        while self._revision != self._calibration.revision:
            self._begin()
            analysis = self._analyze(settings)
        return analysis

    def _analyze(self, settings: Settings) -> Analysis:
        # Announced first and read late, the global models' long searches go along with the others.
        self._calibration.expect(global_constraints(self._calibration), errors=True)
        tied = anchor_positions(self._calibration, settings.tied_items, "item to tie")
        splits = self._two_step.splits(settings, tied)
        clusters = numbered(splits)
        expect_anchors(self._calibration, clusters, tie_all_slopes=settings.tie_all_slopes)
        configural, metric, scalar, strict = self._global_models
        outcomes = [self._compare(cluster, settings) for cluster in tracked(clusters, "clusters")]

        omissions = list(self._omissions(splits))
        left_out = self._unfit | {name: note for items, note in omissions for name in self._names(items)}
        notes = [
            *self._notes,
            *rule_notes(settings),
            *metric.notes("the metric model"),
            *scalar.notes("the scalar model"),
            *strict.notes("the strict model"),
            *(note for _, note in omissions),
            *_comparison_notes(outcomes),
            *scattering_notes(self._calibration, clusters),
            *self._joining_notes(splits, clusters, settings),
        ]
        tests = {cluster: split.test(cluster) for split in splits for cluster in split.clusters}
        return Analysis(
            settings,
            self._provenance,
            self._data,
            models=(configural, metric.estimates, scalar.estimates),
            configural_covariance=self._calibration.configural.factored_covariance,
            steps=tuple(self._describe(split, settings) for split in splits),
            anchors=tuple(
                Anchor(self._names(cluster), outcome.estimates, tests[cluster])
                for cluster, outcome in zip(clusters, outcomes, strict=True)
            ),
            margins=self._two_step.margins(settings, splits),
            left_out=tuple((item, str(note)) for item, note in left_out.items()),
            notes=tuple(dict.fromkeys(notes)),
            strict=strict.estimates,
            checks=self._checks,
            cellwise=self._cellwise,
        )

    @cached_property
    def _global_models(self) -> tuple[Estimates, Outcome, Outcome, Outcome]:
        models = global_models(self._calibration)
        return *models, strict_model(self._calibration, models[0])

    def _compare(self, cluster: Cluster, settings: Settings) -> Outcome:
        key = cluster, settings.tie_all_slopes
        if key not in self._comparisons:
            self._comparisons[key] = compare_under(self._calibration, cluster, tie_all_slopes=settings.tie_all_slopes)
        return self._comparisons[key]

    def _names(self, items: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._dif.names[item] for item in items)

    def _describe(self, split: Split, settings: Settings) -> SlopeCluster:
        step, slopes = split.step, self._two_step.slopes
        slope_dif = slopes.values[slopes.rows(split.items)]
        intercept_dif = np.full_like(slope_dif, np.nan)
        if step is not None:
            intercept_dif[np.searchsorted(split.items, split.members)] = step.arrangement.values
        tied = None if step is None or step.tied is None else self._dif.names[step.tied]
        test = self._two_step.slope_test(split.items, settings)
        return SlopeCluster(self._names(split.items), slope_dif, intercept_dif, tied, split.failure is not None, test)

    def _omissions(self, splits: Sequence[Split]) -> Iterator[tuple[Sequence[int], Note]]:
        """The items of slope clusters that are in no final one, with the reason."""
        if uneven := sorted(item for split in splits for item in set(split.items) - set(split.members)):
            names = listing(self._names(uneven), len(uneven))
            sizes = listing((f"{self._dif.unevenness[item]:.2f}" for item in uneven), len(uneven))
            untested = "" if self._calibration.errors else ", judged by size alone"
            reason = f"the category boundaries shift by different amounts, about {sizes} logits apart{untested}"
            yield uneven, Note("item_unclustered", f"Left {names} out of every cluster: {reason}.")
        for split in splits:
            if split.failure:
                names = listing(self._names(split.members), len(split.members))
                reason = f"with their slopes tied, {split.failure}"
                yield split.members, Note("item_unclustered", f"Left {names} out of every cluster: {reason}.")

    def _untested_notes(self) -> list[str]:
        if not self._dif.untested:
            return []
        sentence = (
            f"The design has too few sampling units or replicates to test whether the category boundaries of "
            f"{listing(self._names(self._dif.untested))} shift alike. They are taken to do so."
        )
        return [Note("item_untested", sentence)]

    def _joining_notes(self, splits: Sequence[Split], clusters: list[Cluster], settings: Settings) -> list[str]:
        """The paper's values carry each item's slope, and so can part items that imply the same mean."""
        if settings.intercept_rule != "paper":
            return []
        sets = []
        for split in splits:
            if split.n_clusters > 1:
                other = self._two_step.intercept_step(split.items, split.members, "difficulty")
                for joined in map(set, other.arrangement.partition(settings.intercepts)):
                    numbers = sorted(clusters.index(each) + 1 for each in split.clusters if joined.issuperset(each))
                    if len(numbers) > 1:
                        sets.append(numbers)
        if not sets:
            return []
        first, *others = (listing(numbers, len(numbers)) for numbers in sorted(sets))
        likewise = f" (so do {'; '.join(others)})" if others else ""
        sentence = (
            f"Clusters {first} imply much the same group difference{likewise}: "
            "intercept_rule='difficulty' would join them."
        )
        return [Note("clusters_alike", sentence)]


def _cellwise(calibration: Calibration) -> Sequence[CellwiseFit]:
    """Fitted when first read, and only if an item was removed that might still serve two groups."""
    if len(calibration.source.samples) < 3 or not calibration.screened.removed:
        return ()

    def fitted() -> tuple[CellwiseFit, ...]:
        try:
            wider = calibrate(calibration.source, calibration.model, calibration.backend, by_cell=True)
        except DifAnchorError:
            return ()
        if wider.layout.n_items <= calibration.layout.n_items:
            return ()
        estimates, notes = estimates_of(wider, wider.configural, CONFIGURAL), tuple(calibration_notes(wider))
        return (CellwiseFit(dataset_of(wider), estimates, wider.configural.factored_covariance, notes),)

    return Deferred(fitted)


def _comparison_notes(outcomes: Sequence[Outcome]) -> list[str]:
    notes = [note for number, outcome in enumerate(outcomes, 1) for note in outcome.notes(f"cluster {number}")]
    weak = [number for number, outcome in enumerate(outcomes, 1) if is_weak(outcome.estimates)]
    if weak:
        subject = f"Cluster {weak[0]}" if len(weak) == 1 else f"Each of the clusters {listing(weak, len(weak))}"
        notes += weakness_notes(subject, outcomes[weak[0] - 1].estimates)
    return notes
