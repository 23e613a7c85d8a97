"""The noise check: how many clusters data without any DIF would give."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import Covariance
from dif_anchor.method.clustering import Cluster, Partition
from dif_anchor.method.comparison import LEVEL
from dif_anchor.method.paper import TwoStep
from dif_anchor.method.posterior import implied_boundary_weights
from dif_anchor.method.record import Analysis
from dif_anchor.method.settings import Criterion, Settings
from dif_anchor.method.significance import Contrasts
from dif_anchor.model.covariance import SparseMap
from dif_anchor.progress import tracked
from dif_anchor.threads import one_blas_thread

# With the data itself that makes 200, so that exactly a twentieth lie beyond the 95th percentile.
N_DRAWS = 199
_SEED = 0


@dataclass(frozen=True, eq=False)
class NullDif:
    """Draws x items x focal groups, for items without DIF that were measured as precisely as the real ones.

    Tying slopes in step 2 moves the intercepts too. In place of a fit for every draw, each item's shift is
    regressed on its own log slope ratio: `residuals` is what remains with all slopes tied.
    """

    items: tuple[str, ...]
    members: Flags
    """The items that enter step 2."""
    slopes: Floats
    """One per item, on the reference's scale."""
    means: Floats
    ratios: Floats
    residuals: Floats
    pulls: Floats
    """Items x focal groups: the regression's coefficients."""
    shares: Floats
    """Items x focal groups: the weight of each log slope ratio in the common one."""
    _covariance: Covariance
    _maps: Floats
    """From `_covariance` to ratios and shifts: own or reference's x groups x ratio or shift x items x parameters."""

    @cached_property
    def shifts(self) -> Floats:
        """Reference minus focal intercepts, with all slopes tied."""
        return self.slopes[:, None] * self.means + self.residuals

    @cached_property
    def deviations(self) -> Floats:
        return _deviations(self.ratios, self.shares)

    def shifts_within(self, draw: int, cluster: Cluster, members: Cluster) -> Floats:
        """The shifts of a slope cluster's members, with only that cluster's slopes tied."""
        shares = self.shares.take(cluster, axis=0)
        common = (shares * self.deviations[draw].take(cluster, axis=0)).sum(axis=0) / shares.sum(axis=0)
        shifts: Floats = self.shifts[draw] + self.pulls * common
        return shifts.take(members, axis=0)

    @cached_property
    def ratio_covariance(self) -> Covariance:
        return self._covariance.of_contrasts(*self._maps[:, :, 0])

    @cached_property
    def residual_covariance(self) -> Covariance:
        ratios, shifts = np.moveaxis(self._maps, 2, 0)
        pulls, shares = (np.pad(each.T, ((1, 0), (0, 0)))[..., None] for each in (self.pulls, self.shares))
        maps = shifts - pulls * (ratios - (shares * ratios).sum(axis=2, keepdims=True))
        return self._covariance.of_contrasts(*maps)


def draw_null_dif(analysis: Analysis, covariance: Covariance, n_draws: int, rng: np.random.Generator) -> NullDif:
    data, fit, owners = analysis.data, analysis.models[0], np.array(analysis.data.owners)
    items = _ordered_items(analysis)
    weights = implied_boundary_weights(fit, data.layout(analysis.settings.model), data.persons)
    averages = (owners == items[:, None]) * weights
    own_slopes, intercepts = fit.slopes[:, items], np.nan_to_num(fit.intercepts) @ averages.T
    logs = np.log(own_slopes)
    slopes = np.exp((logs - np.median(logs - logs[0], axis=1, keepdims=True)).mean(axis=0))
    means = np.median((intercepts[0] - intercepts[1:]) / slopes, axis=1)
    layout = data.layout(analysis.settings.model)
    columns = np.eye(layout.width)
    picks = np.vstack([columns[layout.slopes][items], averages @ columns[layout.intercepts]])
    reduced = covariance.transformed(SparseMap.of(picks))
    # The two rules that divide by the slope also take on its error, in proportion to the true difference.
    maps = _maps(own_slopes, means * (analysis.settings.intercept_rule in ("paper", "difficulty")))
    errors = _errors(reduced, n_draws, rng)
    ratios, shifts = (maps[0, 1:] @ errors[1:, None] + maps[1, 1:] @ errors[0]).transpose(1, 3, 2, 0)
    shares, pulls = np.full(ratios.shape[1:], 1 / len(items)), np.zeros(ratios.shape[1:])
    if not analysis.settings.family.unit_slopes and len(items) > 1:
        precisions = 1 / (ratios**2).mean(axis=0)
        shares = precisions / precisions.sum(axis=0)
        deviations = _deviations(ratios, shares)
        pulls = (shifts * deviations).sum(axis=0) / (deviations**2).sum(axis=0)
        shifts = shifts - pulls * deviations
    names = tuple(data.calibrated[item] for item in items)
    members = np.isin(names, [item for anchor in analysis.anchors for item in anchor.items])
    return NullDif(names, members, slopes, means, ratios, shifts, pulls, shares, reduced, maps)


def _deviations(ratios: Floats, shares: Floats) -> Floats:
    return np.asarray(ratios - (shares * ratios).sum(axis=1, keepdims=True), dtype=float)


def _ordered_items(analysis: Analysis) -> Indices:
    """The items of step 1 by their intercepts, so that neither columns nor names decide who gets which draw."""
    data, clustered = analysis.data, {item for step in analysis.steps for item in step.items}
    items = np.flatnonzero([item in clustered for item in data.calibrated])
    return items[np.bincount(data.owners, analysis.models[0].intercepts.sum(axis=0))[items].argsort()]


def _errors(reduced: Covariance, n_draws: int, rng: np.random.Generator) -> Floats:
    """Groups x parameters x draws. A factor's columns follow the order of the items; its symmetric root does not."""
    own = np.moveaxis(Covariance.apart(reduced.blocks).draw(rng, n_draws), 0, -1)
    axes, sizes, _ = np.linalg.svd(np.concatenate(reduced.factor), full_matrices=False)
    shared = axes * sizes @ (axes.T @ rng.standard_normal((len(axes), n_draws)))
    return np.asarray(own + shared.reshape(own.shape), dtype=float)


def _maps(slopes: Floats, means: Floats) -> Floats:
    """The derivatives of ratios and shifts by the slopes and mean intercepts of the group and of the reference."""
    of_slopes, of_intercepts = np.eye(2 * slopes.shape[1]).reshape(2, slopes.shape[1], -1)
    maps = np.empty((2, len(slopes), 2, *of_slopes.shape))
    maps[0, :, 0], maps[1, :, 0] = of_slopes / slopes[..., None], -of_slopes / slopes[0, :, None]
    maps[0, :, 1], maps[1, :, 1] = -of_intercepts, of_intercepts - np.append(0, means)[:, None, None] * of_slopes
    return maps


@dataclass(frozen=True, eq=False)
class _Draw:
    """One of the draws, as a `RelativeDif`. Their covariance is known exactly, so tests need no degrees of freedom."""

    null: NullDif
    draw: int
    names: tuple[str, ...]
    items: Cluster
    unevenness: Mapping[int, float]

    def log_slope_ratios(self) -> Floats:
        ratios: Floats = self.null.ratios[self.draw]
        return ratios

    def slope_contrasts(self) -> Contrasts:
        return Contrasts(self.log_slope_ratios().T, self.null.ratio_covariance, None)

    def expect(self, clusters: Iterable[Cluster], *, contrasts: bool) -> None:
        """A draw needs no fit."""

    def shifts(self, cluster: Cluster, members: Cluster, tied: int | None = None) -> tuple[Floats, Floats]:
        shifts = self.null.shifts_within(self.draw, cluster, members)
        if tied is not None:
            # Tying one intercept drags the others along, as far as they covary with it.
            covariances, row = self.null.residual_covariance.within[:, members, tied].T, members.index(tied)
            shifts = shifts - covariances / covariances[row] * shifts[row]
        return shifts, self.null.slopes.take(members)

    def shift_contrasts(self, cluster: Cluster, members: Cluster, *, per_slope: bool) -> Contrasts:
        picks = np.eye(len(self.items))[list(members)]
        if per_slope:
            picks /= self.null.slopes.take(members)[:, None]
        values = picks @ self.null.shifts[self.draw]
        return Contrasts(values.T, self.null.residual_covariance.transformed(picks), None)


def cluster_counts(null: NullDif, settings: Settings) -> Indices:
    """Draws x 2: the slope clusters, and the final clusters."""
    counts = []
    for two_step in _two_steps(null):
        splits = two_step.splits(settings, two_step.first_per_cluster(settings, settings.tied_items))
        counts.append((len(splits), sum(split.n_clusters for split in splits)))
    return np.array(counts)


def _two_steps(null: NullDif) -> Iterator[TwoStep]:
    items = tuple(range(len(null.items)))
    left_out = dict.fromkeys(np.flatnonzero(~null.members).tolist(), math.inf)
    for draw in tracked(range(len(null.ratios)), "draws of the noise check"):
        yield TwoStep(_Draw(null, draw, null.items, items, left_out))


def _counts_over_grid(two_step: TwoStep, rows: Sequence[Settings], intercepts: Sequence[Criterion]) -> Indices:
    """As `cluster_counts` for one draw, as rows x intercept thresholds x 2. Of a row, only step 1 counts."""
    counts = np.zeros((len(rows), len(intercepts), 2), dtype=np.intp)
    of_cluster: dict[Cluster, list[int]] = {}
    of_partition: dict[Partition, Indices] = {}
    for row, settings in zip(counts, rows, strict=True):
        partition = two_step.slope_clusters(settings)
        if partition not in of_partition:
            tied = two_step.first_per_cluster(settings, settings.tied_items)
            for cluster in set(partition) - of_cluster.keys():
                split = two_step.split(cluster, settings, *(item for item in tied if item in cluster))
                step = split.step
                of_cluster[cluster] = [
                    step.arrangement.count(each) if step else split.n_clusters for each in intercepts
                ]
            of_partition[partition] = np.sum([of_cluster[cluster] for cluster in partition], axis=0)
        row[:, 0], row[:, 1] = len(partition), of_partition[partition]
    return counts


@dataclass(frozen=True)
class NoiseCheck:
    """The number of clusters found, beside what sampling error alone gives under the same settings."""

    found: int
    median: int
    percentile_95: int
    p_value: float
    """The chance of at least as many clusters without any DIF."""
    slopes: "NoiseCheck | None" = None
    """The same for step 1 alone; None if the model or the settings fix its number of clusters."""

    @classmethod
    def of(cls, found: int, drawn: Indices, slopes: "NoiseCheck | None" = None) -> Self:
        median, upper = np.quantile(drawn, [0.5, 1 - LEVEL], method="inverted_cdf").tolist()
        return cls(found, median, upper, (1 + int((drawn >= found).sum())) / (1 + len(drawn)), slopes)

    @property
    def exceeds_noise(self) -> bool:
        return self.found > self.percentile_95


_known: WeakKeyDictionary[Analysis, NoiseCheck | None] = WeakKeyDictionary()


def noise_check(analysis: Analysis) -> NoiseCheck | None:
    """None without a covariance or a cluster, and where the user chose the number of clusters."""
    if analysis not in _known:
        with one_blas_thread():
            _known[analysis] = _check(analysis)
    return _known[analysis]


def check_together(analyses: Iterable[Analysis]) -> None:
    """Spare `noise_check` its work for analyses that differ only in their thresholds: they share their draws."""
    alike: dict[object, list[Analysis]] = {}
    for analysis in analyses:
        if analysis not in _known and _can_be_checked(analysis):
            members = frozenset(item for anchor in analysis.anchors for item in anchor.items)
            alike.setdefault((analysis.configural_covariance, members), []).append(analysis)
    for own in alike.values():
        rows = {analysis.settings.slopes: _with_named_items(analysis) for analysis in own}
        intercepts = list(dict.fromkeys(analysis.settings.intercepts for analysis in own))
        row_of, column_of = ({criterion: at for at, criterion in enumerate(each)} for each in (rows, intercepts))
        with one_blas_thread():
            two_steps = _two_steps(_null_of(own[0]))
            counts = np.array([_counts_over_grid(each, list(rows.values()), intercepts) for each in two_steps])
        for analysis in own:
            row, column = row_of[analysis.settings.slopes], column_of[analysis.settings.intercepts]
            _known[analysis] = _judged(analysis, counts[:, row, column])


def _check(analysis: Analysis) -> NoiseCheck | None:
    if not _can_be_checked(analysis):
        return None
    return _judged(analysis, cluster_counts(_null_of(analysis), _with_named_items(analysis)))


def _can_be_checked(analysis: Analysis) -> bool:
    all_fixed = _slopes_fixed(analysis.settings) and analysis.settings.intercepts.n_clusters is not None
    return analysis.configural_covariance is not None and bool(analysis.anchors) and not all_fixed


def _slopes_fixed(settings: Settings) -> bool:
    return not settings.has_slope_step or settings.slopes.n_clusters is not None


def _with_named_items(analysis: Analysis) -> Settings:
    settings = analysis.settings
    return replace(settings, tied_items=settings.tied_among(analysis.data.items)) if settings.tied_items else settings


def _null_of(analysis: Analysis) -> NullDif:
    assert analysis.configural_covariance is not None
    return draw_null_dif(analysis, analysis.configural_covariance, N_DRAWS, np.random.default_rng(_SEED))


def _judged(analysis: Analysis, counts: Indices) -> NoiseCheck:
    slopes = None if _slopes_fixed(analysis.settings) else NoiseCheck.of(len(analysis.steps), counts[:, 0])
    return NoiseCheck.of(len(analysis.anchors), counts[:, 1], slopes)
