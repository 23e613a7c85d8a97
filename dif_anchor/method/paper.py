"""The procedure of Pohl & Schulze (2020), in the paper's order.

1. `global_models`: is there any DIF?
2. `TwoStep.slope_clusters`: cluster the items by their log slope ratios.
3. `TwoStep.split`: tie a cluster's slopes, and cluster its items by their intercepts.
4. `numbered` and `compare_under`: compare the groups with each final cluster as the anchor.

The two steps take their numbers from a `RelativeDif`. So one loop serves real data, resamples, simulated studies and
the draws of the noise check.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import CONFIGURAL, Constraints, Fit, SurveyFitter
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.method.anchoring import anchor_constraints, anchored_fit
from dif_anchor.method.calibration import Calibration, shared_items, tie_items, tie_slopes
from dif_anchor.method.clustering import Arrangement, Cluster, Partition, arrange, distances
from dif_anchor.method.comparison import rao_scott
from dif_anchor.method.defaults import INTERCEPT_THRESHOLD, RULES_WITH_TIED_ITEM
from dif_anchor.method.record import Estimates, Margin, WaldTest
from dif_anchor.method.recording import estimates_of
from dif_anchor.method.settings import Settings
from dif_anchor.method.significance import Contrasts, Tester
from dif_anchor.notes import Note, coded
from dif_anchor.progress import tracked
from dif_anchor.text import counted, listing


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model's estimates and the remarks on its fit, or why it has none."""

    estimates: Estimates | None
    remarks: tuple[str, ...] = ()
    failure: str | None = None

    @classmethod
    def of(cls, calibration: Calibration, constraints: Constraints, make_fit: Callable[[], Fit]) -> "Outcome":
        try:
            fit = make_fit()
        except FitError as error:
            return cls(None, failure=str(error))
        return cls(estimates_of(calibration, fit, constraints), coded(fit.notes, "backend"))

    def notes(self, subject: str) -> list[str]:
        if self.failure:
            return [Note("fit_failed", f"The fit of {subject} failed, so it has no estimates: {self.failure}.")]
        return list(self.remarks)


# 1. The global test


def global_models(calibration: Calibration) -> tuple[Estimates, Outcome, Outcome]:
    """The configural model ties nothing, the metric one all slopes, and the scalar one all slopes and intercepts."""
    configural = estimates_of(calibration, calibration.configural, CONFIGURAL)
    constraints = global_constraints(calibration)
    calibration.expect(constraints, errors=True)
    metric, scalar = (_restricted(calibration, ties, configural) for ties in constraints)
    return configural, metric, scalar


def strict_model(calibration: Calibration, configural: Estimates) -> Outcome:
    """The scalar model with equal error variances too. Empty for a family without those."""
    blocks = calibration.layout.family.residual_blocks
    if not blocks:
        return Outcome(None)
    return _restricted(calibration, replace(tie_items(shared_items(calibration.layout)), further=blocks), configural)


def global_constraints(calibration: Calibration) -> tuple[Constraints, Constraints]:
    """Of the metric and the scalar model."""
    shared = shared_items(calibration.layout)
    return tie_slopes(shared), tie_items(shared)


def _restricted(calibration: Calibration, constraints: Constraints, configural: Estimates) -> Outcome:
    """The model's fit and, under a sample design or a sandwich, what corrects its likelihood ratio."""
    outcome = Outcome.of(calibration, constraints, partial(calibration.fit, constraints, errors=True))
    df = configural.design_df
    if df is None and calibration.layout.family.sandwich and calibration.errors:
        df = calibration.responses.sampling_units.degrees_of_freedom
    if outcome.estimates is None or df is None:
        return outcome
    n_constraints = configural.n_parameters - outcome.estimates.n_parameters
    if not n_constraints:
        return outcome
    try:
        if not isinstance(calibration.fitter, SurveyFitter):
            raise FitError(f"the backend {calibration.backend.name!r} gives no design effects")
        sums = calibration.fitter.design_effects(calibration.applicable(constraints))
    except FitError as error:
        remark = Note("no_errors", f"A global test has no p-value under the sample design, as {error}.")
        return replace(outcome, remarks=(*outcome.remarks, remark))
    effects = rao_scott(*sums, n_constraints, df)
    return replace(outcome, estimates=replace(outcome.estimates, design_effects=effects))


# 2 and 3. The two steps


class RelativeDif(Protocol):
    """The numbers that the two steps cluster. Values are items x focal groups."""

    @property
    def names(self) -> Sequence[str]:
        """The items' names, by position."""

    @property
    def items(self) -> Cluster:
        """The items that enter step 1."""

    @property
    def unevenness(self) -> Mapping[int, float]:
        """The items whose category boundaries do not shift together, each with how far apart they shift."""

    def log_slope_ratios(self) -> Floats:
        """v = ln a_focal - ln a_reference, of `items`."""

    def slope_contrasts(self) -> Contrasts:
        """The same, with their covariance."""

    def expect(self, clusters: Iterable[Cluster], *, contrasts: bool) -> None:
        """These clusters' `shifts` will be asked for next, and perhaps their contrasts."""

    def shifts(self, cluster: Cluster, members: Cluster, tied: int | None = None) -> tuple[Floats, Floats]:
        """With the cluster's slopes tied, the members' delta = b_reference - b_focal, and their slopes a.

        Both means are 0. The item `tied`, if any, also has its intercepts tied. Raises `FitError`.
        """

    def shift_contrasts(self, cluster: Cluster, members: Cluster, *, per_slope: bool) -> Contrasts:
        """The members' delta, or their implied means delta / a, with the covariance. Raises `FitError`."""


@dataclass(frozen=True, eq=False)
class InterceptStep:
    """Step 2 for one slope cluster: the values to cluster, and the item whose intercept was tied, if any."""

    arrangement: Arrangement
    tied: int | None


@dataclass(eq=False)
class Split:
    """A slope cluster and its final clusters. `failure` says why step 2 gave none."""

    items: Cluster
    members: Cluster
    """The items whose boundaries shift together, which alone enter step 2."""
    n_clusters: int
    step: InterceptStep | None = None
    tester: Tester | None = None
    failure: str | None = None

    @property
    def clusters(self) -> Partition:
        if self.step is None:
            return (self.members,) * self.n_clusters
        return self.step.arrangement.into(self.n_clusters)

    def test(self, cluster: Cluster) -> WaldTest | None:
        return None if self.tester is None else self.tester.test(cluster)


class TwoStep:
    """The clusters of one data set under any settings, with shared work done once."""

    def __init__(self, dif: RelativeDif) -> None:
        self.dif = dif
        self.slopes = arrange(dif.items, dif.log_slope_ratios())
        self._steps: dict[tuple[Cluster, Cluster, str, int | None], InterceptStep] = {}

    def splits(self, settings: Settings, tied: Collection[int] = ()) -> list[Split]:
        """Both steps. `tied` holds the user's choice of items to tie, at most one per slope cluster."""
        clusters, splits = self.slope_clusters(settings), []
        fitted = (cluster for cluster in clusters if len(self._members(cluster, settings)) > 1)
        self.dif.expect(fitted, contrasts=settings.intercepts.significance is not None)
        for cluster in tracked(clusters, "slope clusters"):
            own = [item for item in tied if item in cluster]
            if len(own) > 1:
                names = listing(self.dif.names[item] for item in own)
                raise DifAnchorError(f"tied_items= names {names}, which share a slope cluster. Keep one of them.")
            splits.append(self.split(cluster, settings, *own))
        return splits

    def first_per_cluster(self, settings: Settings, wanted: Sequence[str]) -> list[int]:
        """Where clusters vary, as between resamples: in each, the first of the wanted items that can be tied."""
        if not wanted:
            return []
        positions = [self.dif.names.index(name) for name in wanted if name in self.dif.names]
        members = (self._members(cluster, settings) for cluster in self.slope_clusters(settings))
        held = ([item for item in positions if item in own] for own in members)
        return [own[0] for own in held if own]

    def slope_clusters(self, settings: Settings) -> Partition:
        """Step 1, from the lowest slope ratios to the highest."""
        criterion, items = settings.slopes, self.slopes.items
        if (criterion.n_clusters or 0) > len(items):
            raise DifAnchorError(
                f"n_slope_clusters is {criterion.n_clusters}, but only {counted(len(items), 'item')} can be "
                "clustered. Ask for fewer."
            )
        if not settings.has_slope_step:
            return (items,)
        if criterion.significance is None:
            return self.slopes.partition(criterion)
        return self.slopes.into(self._slope_tester.count(criterion.significance))

    def split(self, cluster: Cluster, settings: Settings, tied: int | None = None) -> Split:
        """Step 2, within one slope cluster."""
        members = self._members(cluster, settings)
        if tied is not None and tied not in members:
            name = self.dif.names[tied]
            raise DifAnchorError(f"{name} cannot be tied, as its boundaries shift by different amounts. Name another.")
        if len(members) <= 1:
            return Split(cluster, members, len(members))
        rule, level = settings.intercept_rule, settings.intercepts.significance
        try:
            if level is None:
                step = self.intercept_step(cluster, members, rule, tied)
                return Split(cluster, members, step.arrangement.count(settings.intercepts), step)
            # The fit with errors comes first, as it then also serves the step.
            contrasts = self.dif.shift_contrasts(cluster, members, per_slope=rule != "measurement_invariance")
            step = self.intercept_step(cluster, members, rule, tied)
        except FitError as error:
            return Split(cluster, members, 0, failure=str(error))
        tester = Tester(step.arrangement, contrasts)
        return Split(cluster, members, tester.count(level), step, tester)

    def intercept_step(self, cluster: Cluster, members: Cluster, rule: str, tied: int | None = None) -> InterceptStep:
        """Relative intercept DIF among two or more members of a slope cluster. Raises `FitError`."""
        key = cluster, members, rule, tied
        if key not in self._steps:
            shifts, slopes = self.dif.shifts(cluster, members)
            if rule not in RULES_WITH_TIED_ITEM:
                tied = None
            elif tied is None:
                tied = members[middle_item(shifts / slopes[:, None], slopes)]
            if rule == "supplement":
                shifts = self.dif.shifts(cluster, members, tied)[0]
            values = intercept_values(rule, shifts, slopes, 0 if tied is None else members.index(tied))
            self._steps[key] = InterceptStep(arrange(members, values), tied)
        return self._steps[key]

    def slope_test(self, cluster: Cluster, settings: Settings) -> WaldTest | None:
        tested = settings.has_slope_step and settings.slopes.significance is not None
        return self._slope_tester.test(cluster) if tested else None

    def margins(self, settings: Settings, splits: Sequence[Split]) -> tuple[Margin | None, Margin | None]:
        """For each step that has a threshold, how far that can move alone without changing the step's clusters."""
        of_slopes, threshold = None, settings.intercepts.threshold
        if settings.has_slope_step and settings.slopes.threshold is not None:
            of_slopes = Margin(*self.slopes.margin(settings.slopes.threshold))
        if threshold is None:
            return of_slopes, None
        bounds = [(0.0, math.inf)]
        bounds += [split.step.arrangement.margin(threshold) for split in splits if split.step]
        bounds += [(size, math.inf) if size <= threshold else (0.0, size) for size in self.dif.unevenness.values()]
        lowers, uppers = zip(*bounds, strict=True)
        return of_slopes, Margin(max(lowers), min(uppers))

    def _members(self, cluster: Cluster, settings: Settings) -> Cluster:
        if not (unevenness := self.dif.unevenness):
            return cluster
        limit = INTERCEPT_THRESHOLD if settings.intercepts.threshold is None else settings.intercepts.threshold
        return tuple(item for item in cluster if unevenness.get(item, 0.0) <= limit)

    @cached_property
    def _slope_tester(self) -> Tester:
        return Tester(self.slopes, self.dif.slope_contrasts())


def intercept_values(rule: str, shifts: Floats, slopes: Floats, tied_row: int) -> Floats:
    """What step 2 clusters. With s = delta / a, the focal mean that an item alone implies:

    "paper" takes a (s_tied - s), "difficulty" takes -s times the slopes' geometric mean, and the others -delta.
    """
    implied_means = shifts / slopes[:, None]
    if rule == "paper":
        return np.asarray(slopes[:, None] * (implied_means[tied_row] - implied_means), dtype=float)
    if rule == "difficulty":
        return np.asarray(-implied_means * np.exp(np.log(np.abs(slopes)).mean()), dtype=float)
    return -shifts


def middle_item(implied_means: Floats, slopes: Floats) -> int:
    """The row whose implied means are nearest to all others' (for one group, the median); of two, the steeper."""
    if implied_means.shape[1] == 1:
        order = implied_means[:, 0].argsort(kind="stable")
        candidates = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
    else:
        totals = distances(implied_means).sum(axis=1)
        candidates = np.flatnonzero(totals <= totals.min() * (1 + 1e-9))
    return int(candidates[slopes[candidates].argmax()])


# 4. The comparison under each cluster


def numbered(splits: Iterable[Split]) -> list[Cluster]:
    """The final clusters in the order of their numbers: by falling size, then by their first item."""
    clusters = (cluster for split in splits for cluster in split.clusters)
    return sorted(clusters, key=lambda cluster: (-len(cluster), cluster[0]))


def compare_under(calibration: Calibration, anchor: Cluster, *, tie_all_slopes: bool) -> Outcome:
    """Tie the anchor's slopes and intercepts, and free the focal mean and variance."""
    constraints = anchor_constraints(calibration, anchor, tie_all_slopes=tie_all_slopes)
    make_fit = partial(anchored_fit, calibration, anchor, tie_all_slopes=tie_all_slopes)
    return Outcome.of(calibration, constraints, make_fit)
