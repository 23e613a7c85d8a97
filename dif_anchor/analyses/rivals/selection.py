"""Choosing an anchor by testing or ranking items, from the two groups' separate calibrations."""

import math
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.method.comparison import LEVEL, p_values

# Sets are tested in batches of about this many sets x items, which bounds the memory on long tests.
_BATCH_CELLS = 100_000
MAX_ROUNDS = 50
_GINI_DIGITS = 9
_ROUNDING_ERROR = 1e-12


class NoAnswerError(Exception):
    """A method cannot be applied to these estimates. The message is a clause that says why."""


@dataclass(frozen=True, eq=False)
class Separate:
    """Configural estimates of k items with positive slopes. An ordered item has its weighted mean intercept.

    The items are in the order of their names, which is what settles exact ties.
    """

    parameters: Floats
    """4 x k: the reference group's slopes and intercepts, then the focal group's."""
    covariance: Floats | None
    """Over `parameters`, row by row. Sampling units that span both groups make it dense."""
    persons: int
    unit_slopes: bool = False
    design_df: float | None = None

    @property
    def n_items(self) -> int:
        return int(self.parameters.shape[1])

    @property
    def n_kinds(self) -> int:
        """The kinds of DIF that an item can have: in its intercept, and then in its slope."""
        return 1 if self.unit_slopes else 2

    def known_covariance(self) -> Floats:
        if self.covariance is None:
            raise NoAnswerError("the backend gives no standard errors for these data")
        return self.covariance


@dataclass(frozen=True, eq=False)
class SetLinks:
    """For each set, the focal group's mean and SD on the reference group's scale."""

    means: Floats
    sds: Floats
    gradients: Floats
    """Sets x (mean, log SD) x 4 x k, by `Separate.parameters`."""


@dataclass(frozen=True, eq=False)
class ItemTests:
    """Both are sets x items, and NaN where an item is its set's only member."""

    sizes: Floats
    """The residual over its error for Rasch items; otherwise the root of Wald's statistic."""
    p_values: Floats

    @property
    def passed(self) -> Flags:
        """Not significant, or not tested."""
        return ~(self.p_values <= LEVEL)


def link(separate: Separate, sets: Flags) -> SetLinks:
    """`sets` is sets x items, and none is empty."""
    slopes, _, focal_slopes, _ = separate.parameters
    shares = sets / sets.sum(axis=1, keepdims=True)
    slope, intercept, focal_slope, focal_intercept = (separate.parameters @ shares.T)[..., None]
    sds = np.exp(shares @ np.log(focal_slopes / slopes))[:, None]
    here = intercept / slope
    there = sds * focal_intercept / focal_slope
    zeros = np.zeros_like(shares)
    of_log_sd = np.stack([-shares / slopes, zeros, shares / focal_slopes, zeros], axis=1)
    by_averages = np.stack([-here / slope, 1 / slope, there / focal_slope, -sds / focal_slope], axis=1)
    of_mean = by_averages * shares[:, None] - there[..., None] * of_log_sd
    return SetLinks((here - there)[:, 0], sds[:, 0], np.stack([of_mean, of_log_sd], axis=1))


def residuals(separate: Separate, links: SetLinks) -> Floats:
    """Sets x items x kinds of DIF: what each link leaves unexplained."""
    slopes, intercepts, focal_slopes, focal_intercepts = separate.parameters
    of_intercepts = intercepts - focal_intercepts - np.outer(links.means / links.sds, focal_slopes)
    of_slopes = np.log(focal_slopes / slopes) - np.log(links.sds)[:, None]
    return np.stack([of_intercepts, of_slopes], axis=-1)[..., : separate.n_kinds]


def wald_tests(separate: Separate, sets: Flags) -> ItemTests:
    """Every item against every set, by the delta method, with the link's own error included."""
    kinds, design_df = separate.n_kinds, separate.design_df
    if design_df is not None and design_df < kinds:
        raise NoAnswerError("the sample design has too few degrees of freedom to test an item")
    batches = np.array_split(sets, 1 + sets.size // _BATCH_CELLS)
    sizes = np.concatenate([_sizes(separate, batch) for batch in batches])
    return ItemTests(sizes, p_values(sizes**2, kinds, design_df))


def against_the_rest(separate: Separate, members: Flags) -> ItemTests:
    """One row: each item against the set, less the item itself."""
    items = np.arange(separate.n_items)
    left_out = np.flatnonzero(members) if members.sum() > 1 else items[:0]
    tests = wald_tests(separate, np.vstack([members, members & (items != left_out[:, None])]))
    rows = np.zeros_like(items)
    rows[left_out] = 1 + np.arange(len(left_out))
    return ItemTests(tests.sizes[rows, items], tests.p_values[rows, items])


def _sizes(separate: Separate, sets: Flags) -> Floats:
    links = link(separate, sets)
    gaps = residuals(separate, links)
    covariances = _residual_covariances(separate, links)
    alone = sets & (sets.sum(axis=1, keepdims=True) == 1)
    covariances[alone] = np.eye(2)
    variances = covariances[..., 0, 0]
    determinants = (
        variances if separate.unit_slopes else variances * covariances[..., 1, 1] - covariances[..., 0, 1] ** 2
    )
    if not (determinants > 0).all():
        raise NoAnswerError("the covariance of the estimates is singular, so some items cannot be tested")
    sizes = gaps[..., 0] / np.sqrt(variances)
    if not separate.unit_slopes:
        beyond = gaps[..., 1] - gaps[..., 0] * covariances[..., 0, 1] / variances
        sizes = np.sqrt(sizes**2 + beyond**2 * variances / determinants)
    return np.where(alone, np.nan, sizes)


def _residual_covariances(separate: Separate, links: SetLinks) -> Floats:
    """Sets x items x 2 x 2. A residual moves with its item's four parameters and the link's two."""
    covariance = separate.known_covariance()
    k = separate.n_items
    n_sets = len(links.means)
    slopes, _, focal_slopes, _ = separate.parameters
    gradients = links.gradients.reshape(n_sets, 2, 4 * k)
    moved = (gradients.reshape(-1, 4 * k) @ covariance).reshape(gradients.shape)
    joint = np.empty((n_sets, k, 6, 6))
    joint[..., :4, :4] = np.einsum("aibi->iab", covariance.reshape(4, k, 4, k))
    joint[..., 4:, :4] = moved.reshape(n_sets, 2, 4, k).transpose(0, 3, 1, 2)
    joint[..., :4, 4:] = joint[..., 4:, :4].mT
    joint[..., 4:, 4:] = (moved @ gradients.mT)[:, None]
    means, sds = links.means[:, None], links.sds[:, None]
    by_intercept = 0.0, 1.0, -means / sds, -1.0, -focal_slopes / sds, means * focal_slopes / sds
    by_slope = -1 / slopes, 0.0, 1 / focal_slopes, 0.0, 0.0, -1.0
    jacobian = np.stack(np.broadcast_arrays(*by_intercept, *by_slope), axis=-1).reshape(n_sets, k, 2, 6)
    covariances: Floats = jacobian @ joint @ jacobian.mT
    return covariances


def pairwise_tests(separate: Separate) -> ItemTests:
    return wald_tests(separate, np.eye(separate.n_items, dtype=bool))


def mean_sizes(pairs: ItemTests) -> Floats:
    sizes: Floats = np.nanmean(np.abs(pairs.sizes), axis=0)
    return sizes


def mtt_counts(pairs: ItemTests) -> Indices:
    """How many of an item's tests exceed the middle item's mean test. Fewest is best."""
    threshold = _middle(np.abs(np.nanmean(pairs.sizes, axis=0)))
    counts: Indices = np.count_nonzero(np.abs(pairs.sizes) > threshold, axis=0)
    return counts


def mpt_counts(pairs: ItemTests) -> Indices:
    """How many of an item's p-values exceed the middle item's mean p-value. Most is best."""
    threshold = -_middle(-np.nanmean(pairs.p_values, axis=0))
    counts: Indices = np.count_nonzero(pairs.p_values > threshold, axis=0)
    return counts


def ranked(pairs: ItemTests, ranking: str) -> Indices:
    """The items, the best first. The counts often tie; then the smaller mean test wins."""
    return np.lexsort((mean_sizes(pairs), mtt_counts(pairs) if ranking == "mtt" else -mpt_counts(pairs)))


def _middle(values: Floats) -> float:
    return float(np.sort(values)[math.ceil(len(values) / 2) - 1])


def all_other(separate: Separate) -> Flags:
    return against_the_rest(separate, np.ones(separate.n_items, dtype=bool)).passed


def purification_rounds(separate: Separate) -> list[Flags]:
    """The anchor before the first round and after each, until it is empty or recurs."""
    rounds = [np.ones(separate.n_items, dtype=bool)]
    while len(rounds) <= MAX_ROUNDS and rounds[-1].any() and _first_seen(rounds) == len(rounds) - 1:
        rounds.append(against_the_rest(separate, rounds[-1]).passed)
    return rounds


def purification(separate: Separate) -> Flags:
    """If the rounds run in a cycle, the items that stay throughout."""
    rounds = purification_rounds(separate)
    kept: Flags = np.logical_and.reduce(rounds[min(_first_seen(rounds), len(rounds) - 2) :])
    return kept


def _first_seen(rounds: list[Flags]) -> int:
    return next(number for number, anchor in enumerate(rounds) if np.array_equal(anchor, rounds[-1]))


def single_anchor(pairs: ItemTests) -> Flags:
    return _only_the_first(ranked(pairs, "mpt"))


def forward(separate: Separate, pairs: ItemTests, ranking: str) -> Flags:
    """Grow the anchor in rank order, until it is four fifths as long as the list of items that pass against it."""
    k = separate.n_items
    order = np.roll(ranked(pairs, ranking), -math.ceil(k / 10))
    lengths = np.arange(1, k + 1)
    anchors = np.argsort(order) < lengths[:, None]
    n_passed = wald_tests(separate, anchors).passed[:, order[1:]].sum(axis=1)
    anchor: Flags = anchors[np.argmax(5 * lengths >= 4 * n_passed)]
    return anchor


def gini_indices(separate: Separate) -> Floats:
    """For each item as the anchor, how unequally DIF is then spread over the items (Strobl et al., 2021)."""
    k = separate.n_items
    gaps = np.sort(np.abs(residuals(separate, link(separate, np.eye(k, dtype=bool)))), axis=1)
    gaps[gaps < _ROUNDING_ERROR] = 0
    # In sorted values, half the sum of all pairwise distances is a weighted sum.
    distances = np.arange(1 - k, k, 2) @ gaps
    totals = k * gaps.sum(axis=1)
    indices: Floats = (distances / np.where(totals > 0, totals, 1)).sum(axis=1)
    return indices


def gini(separate: Separate, pairs: ItemTests | None) -> Flags:
    """The tests only settle ties."""
    sizes = np.zeros(separate.n_items) if pairs is None else mean_sizes(pairs)
    return _only_the_first(np.lexsort((sizes, -gini_indices(separate).round(_GINI_DIGITS))))


def _only_the_first(order: Indices) -> Flags:
    flags: Flags = np.arange(len(order)) == order[0]
    return flags
