"""The groups' links under each assumption, as an estimate with draws, and the comparisons that follow from them."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.special import stdtrit

from dif_anchor.analyses.link.cells import Cells
from dif_anchor.analyses.link.partitions import COUNT
from dif_anchor.analyses.link.points import Points
from dif_anchor.analyses.link.record import Answer
from dif_anchor.analyses.link.sampler import Draws, correlated
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.method.comparison import LEVEL, critical_value
from dif_anchor.model.covariance import root

N_DRAWS = 12_000
_MOST_DRAWN_CONTRASTS = 6_000_000
# Between these two quantiles, the mean of a normal is its 2.5% quantile.
_END_BAND = 0.01, 0.043


class Stream(IntEnum):
    """Each purpose has its own random numbers under a seed, so that no row depends on which others were asked for."""

    SETS = 0
    TIES = 1
    ERRORS = 2
    ALL_ITEMS = 3
    TRUSTED_SETS = 4
    SCATTER = 5
    CHAIN = 6
    REFERENCE_SD = 7


@dataclass(frozen=True, eq=False)
class Links:
    """Each group's log SD and mean, up to a shift that all share. NaN for a group that the assumption leaves open."""

    estimate: Floats
    """Groups x 2."""
    draws: Floats
    """Draws x groups x 2."""
    df: Floats
    """For each group, the degrees of freedom that its draws leave out; infinite if there are none."""

    @classmethod
    def of_layers(cls, estimate: Floats, draws: Floats, df: Floats) -> "Links":
        if len(estimate) > 1:
            return cls(estimate, draws, df)
        return cls(np.pad(estimate, ((1, 0), (0, 0))), np.pad(draws, ((0, 0), (1, 0), (0, 0))), np.repeat(df, 2))

    def reordered(self, groups: Indices) -> "Links":
        return Links(self.estimate[groups], self.draws[:, groups], self.df[groups])


@dataclass(frozen=True, eq=False)
class Assumed:
    """The links under one assumption, and the items that they rest on."""

    name: str
    links: Links
    members: Floats
    """Items x layers: the chance that a cell is among those items."""
    n_items: Floats | Indices
    """Of each layer."""


def largest_slots(draws: Draws, rng: np.random.Generator) -> Indices:
    """Draws x layers. Of sets of one size, chance picks one."""
    sizes = draws.sums[COUNT]
    return np.asarray((sizes + rng.random(sizes.shape) / 2).argmax(axis=0), dtype=np.intp)


def overlapping_slots(draws: Draws, members: Flags) -> Indices:
    """Draws x layers: the set that holds most of the members; of several, the smallest."""
    sizes = draws.sums[COUNT]
    overlaps = np.stack([(draws.labels[members] == slot).sum(axis=0) for slot in range(len(sizes))])
    return np.asarray((overlaps - sizes / (len(members) + 1)).argmax(axis=0), dtype=np.intp)


def link_of_sets(points: Points, cells: Cells, sums: Floats, rng: np.random.Generator) -> Links:
    """Of one set in each draw and layer, given by its sums. Its own error is drawn, and the shared one added."""
    means, covariances = cells.links(sums)
    repeats = math.ceil(N_DRAWS / 2 / len(means))
    own = correlated(np.moveaxis(covariances, -1, 0), rng.standard_normal((2, repeats, *means.shape[:2])))
    errors = np.moveaxis(own, 0, -1) + normal_draws(points.shared, repeats * len(means), rng).reshape(
        repeats, *means.shape
    )
    draws = np.concatenate([means + errors, means - errors]).reshape(-1, *means.shape[1:])
    if cells.n_layers > 1:
        # Links and item effects drift together from draw to draw, which no comparison sees.
        draws -= draws[:, np.isfinite(draws[0, :, 1])].mean(axis=1, keepdims=True)
    # The median stays with the likeliest set, where the mean would lie between the sets.
    return Links.of_layers(np.median(draws, axis=0), draws, points.df)


def link_of_all_items(points: Points, testlets: Indices, rng: np.random.Generator) -> Links:
    """The mean over the items, with the linking error that treats the testlets as a sample.

    With empty cells it is the least-squares fit of item effect plus link. Its linking error is the sandwich
    n / (n - 1) x the sum over the n testlets of the squared influence of their residuals.
    """
    present, values = points.present.astype(float), np.nan_to_num(points.values)
    n_layers = len(present)
    # An item effect takes the mean over the item's groups. A difference of two groups has none.
    shares = present / present.sum(axis=0) * (n_layers > 1)

    def centred(table: Floats) -> Floats:
        return np.asarray(present[..., None] * (table - np.einsum("li,lic->ic", shares, table)), dtype=float)

    solver = np.linalg.pinv(np.diag(present.sum(axis=1)) - present @ shares.T, rcond=1e-10, hermitian=True)
    estimate = solver @ centred(values).sum(axis=1)
    residuals = centred(values - estimate[:, None])
    n_testlets = int(testlets.max()) + 1
    influences = np.einsum("kl,lic,ti->tkc", solver, residuals, np.eye(n_testlets)[:, testlets], optimize=True)
    influences = influences.reshape(n_testlets, -1)
    linking = influences.T @ influences * n_testlets / (n_testlets - 1)
    # The items cannot agree better than their own errors let them, though a few testlets can by chance.
    own = np.einsum("li,lic->lc", present, points.variances) / present.sum(axis=1, keepdims=True) ** 2
    linking += np.diag(np.maximum(own.ravel() * (1 - (n_layers > 1) / n_layers) - np.diag(linking), 0))
    errors = normal_draws(linking + points.shared, N_DRAWS // 2, rng).reshape(-1, n_layers, 2)
    # Satterthwaite's degrees of freedom, for the means.
    parts = np.maximum([np.diag(linking)[1::2], np.diag(points.shared)[1::2]], 1e-12)
    df = parts.sum(axis=0) ** 2 / (parts[0] ** 2 / (n_testlets - 1) + parts[1] ** 2 / points.df)
    return Links.of_layers(estimate, estimate + np.concatenate([errors, -errors]), df)


def normal_draws(covariance: Floats, n: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((n, len(covariance))) @ root(covariance)


@dataclass(frozen=True, eq=False)
class Scale:
    """Turns links into comparisons. They count in the SD that the common slopes imply; with unit slopes, logits."""

    weights: Floats
    """Of the groups in the common slopes, the reference first."""
    unit_slopes: bool
    log_sd: tuple[float, float]
    """As in `Points`."""
    seed: int

    def comparisons(self, links: Links) -> Floats:
        """Groups x `QUANTITIES` x 4, against the reference."""
        both = np.concatenate([links.estimate[None], links.draws])
        log_sds, means = both[..., 0], self._means(both, both[:, :1, 0])
        differences, log_ratios = means - means[:, :1], 2 * (log_sds - log_sds[:, :1])
        base = self._reference_variances(both) if self.unit_slopes else 1
        standardized = differences / np.sqrt(base * (1 + np.exp(log_ratios)) / 2)
        df = np.minimum(links.df, links.df[0])
        ratios = summarised(log_ratios, df)
        ratios[:, [0, 2, 3]] = np.exp(ratios[:, [0, 2, 3]].clip(-300, 300))
        ratios[:, 1] *= ratios[:, 0]
        return np.stack([summarised(differences, df), ratios, summarised(standardized, df)], axis=1)

    def answer(self, assumption: str, links: Links, n_items: Indices) -> Answer:
        both = np.concatenate([links.estimate[None], links.draws])
        known = np.isfinite(links.estimate[:, 1])
        means = self._means(both, both[:, known, 0].mean(axis=1, keepdims=True))
        means -= means[:, known].mean(axis=1, keepdims=True)
        standings = summarised(means, links.df)
        ranks = np.where(known[:, None], _ranks(means, links.df), np.nan)
        return Answer(assumption, n_items, self.comparisons(links), standings, ranks, _contrasts(means, links.df))

    def _means(self, links: Floats, log_sds: Floats) -> Floats:
        """Draws x groups, in the SD of a group with these log SDs."""
        if self.unit_slopes:
            return links[..., 1].copy()
        return np.asarray(links[..., 1] * np.exp(self._average_log_sds(links) - log_sds), dtype=float)

    def _average_log_sds(self, links: Floats) -> Floats:
        known = np.isfinite(links[0, :, 0])
        return np.asarray(np.average(links[:, known, 0], axis=1, weights=self.weights[known], keepdims=True))

    def _reference_variances(self, links: Floats) -> Floats:
        """An average by precision is uncorrelated with the differences, so its error is drawn on its own."""
        average, se = self.log_sd
        errors = np.random.default_rng([self.seed, Stream.REFERENCE_SD]).normal(0, se, (len(links), 1))
        errors[0] = 0
        return np.asarray(np.exp(2 * (average + errors + links[:, :1, 0] - self._average_log_sds(links))), dtype=float)


def stretch(df: Floats) -> Floats:
    """How much wider than a normal interval one on these degrees of freedom is."""
    return np.asarray(stdtrit(df, 1 - LEVEL / 2) / critical_value(None), dtype=float)


def summarised(values: Floats, df: Floats) -> Floats:
    """Columns x 4, from a first row of estimates and further rows of draws.

    An end is the mean of the draws around its quantile. The quantile alone would leap from seed to seed where a far
    set holds about 2.5% of the draws. The error is that of a normal with the same interval, since the draws' SD
    would hang on a few from such a set.
    """
    estimates, draws = values[0], np.sort(values[1:].T, axis=1)
    band = slice(*(round(share * draws.shape[1]) for share in _END_BAND))
    ends = draws[:, band].mean(axis=1), draws[:, ::-1][:, band].mean(axis=1)
    lower, upper = (estimates + stretch(df) * (end - estimates) for end in ends)
    return np.column_stack([estimates, (ends[1] - ends[0]) / (2 * critical_value(None)), lower, upper])


def _ranks(means: Floats, df: Floats) -> Floats:
    stretched = means[0] + stretch(df) * (means - means[0])
    ranks = np.empty(means.shape)
    np.put_along_axis(ranks, np.argsort(-stretched, axis=1), np.arange(1.0, means.shape[1] + 1), axis=1)
    ends = np.quantile(ranks[1:], [LEVEL / 2, 1 - LEVEL / 2], axis=0, method="nearest")
    return np.column_stack([ranks[0], *ends])


def _contrasts(means: Floats, df: Floats) -> Floats:
    n_groups = len(df)
    # The pairs grow with the square of the groups, so from some 30 groups on they get a share of the draws.
    means = means[:: math.ceil(len(means) * n_groups**2 / 2 / _MOST_DRAWN_CONTRASTS)]
    contrasts = np.zeros((n_groups, n_groups, 4))
    for group in range(1, n_groups):
        row = summarised(means[:, group, None] - means[:, :group], np.minimum(df[:group], df[group]))
        contrasts[group, :group] = row
        contrasts[:group, group] = row[:, [0, 1, 3, 2]] * [-1, 1, -1, -1]
    return contrasts
