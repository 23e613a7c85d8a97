"""The Mantel-Haenszel odds ratio of each binary item (Holland & Thayer, 1988), and its ETS class (Zieky, 1993).

Persons are matched on their total over the anchor and the item itself, among those who answered the same anchor items.
A stratum's table has A right and B wrong answers in the reference group, and C and D in the focal group.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dif_anchor.analyses.review.record import MantelHaenszel
from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import Responses, given
from dif_anchor.data.survey import centred_in_strata
from dif_anchor.method.comparison import LEVEL, p_value

DELTAS_PER_LOGIT = 2.35
_MODERATE_DELTA, _LARGE_DELTA = 1.0, 1.5


def mantel_haenszel(
    responses: Responses, group: int, items: Indices, anchor: Flags, df: float | None
) -> MantelHaenszel:
    """`anchor` runs over `items`. Under a sample design the counts are weighted, and the error is the design's."""
    found = np.full((3, len(items)), np.nan)
    binary = np.array([len(responses.categories[item]) == 2 for item in items])
    if responses.covariate is not None or not binary.any():
        return MantelHaenszel(*found)
    samples = responses.samples[0], responses.samples[group]
    scores = np.concatenate([sample.scores.T[items] for sample in samples], axis=1)
    weights = np.concatenate([sample.weights_or_ones for sample in samples])
    is_focal = np.arange(len(weights)) >= len(samples[0].scores)
    by_anchor, one_higher = _strata(scores[anchor])
    n_strata = int(max(by_anchor.max(), one_higher.max())) + 1
    for at in np.flatnonzero(binary):
        right, answered = scores[at] == 1, given(scores[at])
        strata = by_anchor if anchor[at] else np.where(right, one_higher, by_anchor)
        cells = (2 * is_focal + ~right) * n_strata + strata
        tables = np.bincount(cells, weights * answered, 4 * n_strata).reshape(4, n_strata)
        r, s = _cross_products(tables)
        if not (r.any() and s.any()):
            continue
        log_ratio = np.log(r.sum() / s.sum())
        if responses.design_df is None:
            variance, chi2 = _plain_variance(tables), _corrected_chi2(tables)
        else:
            variance = _design_variance(responses, group, _influences(tables).ravel()[cells] * answered)
            chi2 = log_ratio**2 / variance
        found[:, at] = log_ratio, np.sqrt(variance), p_value(chi2, 1, df)
    return MantelHaenszel(*found)


def ets_classes(found: MantelHaenszel) -> list[str | None]:
    """B from a significant delta of 1 in size; C from 1.5, if that is significantly above 1; else A."""
    sizes, errors = DELTAS_PER_LOGIT * np.abs(found.log_odds_ratios), DELTAS_PER_LOGIT * found.errors
    moderate = (sizes >= _MODERATE_DELTA) & (found.p_values < LEVEL)
    large = moderate & (sizes >= _LARGE_DELTA) & (sizes - ndtri(1 - LEVEL) * errors > _MODERATE_DELTA)
    return [None if np.isnan(size) else "ABC"[step] for size, step in zip(sizes, 1 * moderate + large, strict=True)]


def _strata(of_anchor: Scores) -> Indices:
    """Two rows: each person's stratum by the anchor's total, and the stratum of a total one higher."""
    answered = given(of_anchor)
    totals = np.where(answered, of_anchor, 0).sum(axis=0, dtype=np.intp)
    booklets = np.zeros(len(totals), dtype=np.intp)
    for eight_items in np.packbits(answered, axis=0):
        booklets = pd.factorize(booklets * 256 + eight_items)[0]
    keys = booklets * (totals.max() + 2) + totals
    return np.asarray(pd.factorize(np.concatenate([keys, keys + 1]))[0].reshape(2, -1), dtype=np.intp)


def _sizes(tables: Floats) -> Floats:
    sizes = tables.sum(axis=0)
    return np.where(sizes > 0, sizes, 1.0)


def _cross_products(tables: Floats) -> tuple[Floats, Floats]:
    """R = AD / N and S = BC / N in each stratum. The odds ratio is sum R / sum S."""
    a, b, c, d = tables
    return a * d / _sizes(tables), b * c / _sizes(tables)


def _plain_variance(tables: Floats) -> float:
    """Of the log odds ratio, after Robins, Breslow and Greenland (1986). P is the share of A and D, and Q = 1 - P."""
    r, s = _cross_products(tables)
    p = (tables[0] + tables[3]) / _sizes(tables)
    return float((p / r.sum() + (1 - p) / s.sum()) @ (r / r.sum() + s / s.sum()) / 2)


def _corrected_chi2(tables: Floats) -> float:
    """(|sum of A - E(A)| - 1/2)^2 over its hypergeometric variance. As in R, a gap below 1/2 is not corrected."""
    a, b, c, d = tables[:, tables.sum(axis=0) > 1]
    n = a + b + c + d
    gap = abs((a - (a + b) * (a + c) / n).sum())
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum()
    return float((gap - 0.5 * (gap >= 0.5)) ** 2 / variance)


def _influences(tables: Floats) -> Floats:
    """The derivative of the log odds ratio by each cell's count."""
    a, b, c, d = tables
    r, s = _cross_products(tables)
    direct = np.array([d / r.sum(), -c / s.sum(), -b / s.sum(), a / r.sum()])
    return np.asarray((direct - r / r.sum() + s / s.sum()) / _sizes(tables), dtype=float)


def _design_variance(responses: Responses, group: int, influences: Floats) -> float:
    """Of the weighted total of these values, the reference's persons first."""
    parts = np.split(influences, [len(responses.samples[0].scores)])
    totals = []
    for at, part in zip((0, group), parts, strict=True):
        sample = responses.samples[at]
        weighted = part * sample.weights_or_ones
        if sample.replicate_weights is not None:
            totals.append(part @ sample.replicate_weights - weighted.sum())
        else:
            units = responses.sampling_units
            totals.append(np.bincount(units.of_persons[at], weighted, len(units.strata)))
    total = totals[0] + totals[1]
    if responses.replication is not None:
        return float(responses.replication.multiplier * total @ total)
    return float((centred_in_strata(total[:, None], responses.sampling_units.strata) ** 2).sum())
