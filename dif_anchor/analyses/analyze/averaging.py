"""One estimate across clusters: the mixture of their sampling distributions, under weights that the user fixes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from dif_anchor.arrays import Floats
from dif_anchor.errors import DifAnchorError, is_number
from dif_anchor.method.comparison import LEVEL, QUANTITIES, comparison, is_weak
from dif_anchor.method.record import Analysis, Anchor
from dif_anchor.reading.cells import as_list, label_of
from dif_anchor.text import counted

Weights: TypeAlias = str | Mapping[Any, float] | Sequence[float]

_HOW = "Give 'equal', 'size', a list with a weight for each cluster, or a mapping such as {1: 2, 3: 1}."


def average(analysis: Analysis, weights: Weights = "equal") -> pd.DataFrame:
    """A row per focal group: the weighted mean over clusters, with its variance split into sampling and anchor.

    `weights` is "equal", "size" (the number of items), a weight for each cluster, or a mapping from cluster number
    to weight, in which clusters that are not named have none. Weak and failed clusters stay out: see `left_out`.
    """
    asked = _weights(analysis.anchors, weights)
    reasons = {number: why for number in asked if (why := _why_unusable(analysis.anchors[number - 1]))}
    left_out = ", ".join(f"{number} ({why})" for number, why in reasons.items())
    used = {number: weight for number, weight in asked.items() if number not in reasons}
    if not used:
        cause = f"every cluster with a weight is unusable: {left_out}" if asked else "no cluster has a weight above 0"
        raise DifAnchorError(f"There is nothing to average, as {cause}. Choose other weights or thresholds.")
    shares = np.array(list(used.values())) / max(used.values())
    shares /= shares.sum()
    described = {
        "weights": ", ".join(f"{number}: {share:.3g}" for number, share in zip(used, shares, strict=True)),
        "left_out": left_out,
    }
    reference, *focal = analysis.data.groups
    rows = []
    for group, label in enumerate(focal, 1):
        df = analysis.models[0].df_of(group)
        comparisons = [comparison(analysis.anchors[number - 1].estimates, group) for number in used]
        row: dict[str, Any] = {"group": label, "reference": reference, "n_clusters": len(used)}
        for quantity in QUANTITIES:
            values, errors = (np.array([each[quantity + end] for each in comparisons]) for end in ("", "_se"))
            mixed = (_mix_ratios if quantity == "variance_ratio" else _mix)(values, errors, shares, df)
            row |= {quantity + end: value for end, value in mixed.items()}
        rows.append(row | described)
    return pd.DataFrame(rows)


def _why_unusable(anchor: Anchor) -> str | None:
    return "failed" if anchor.estimates is None else "weak" if is_weak(anchor.estimates) else None


def _weights(anchors: Sequence[Anchor], weights: Weights) -> dict[int, float]:
    """The clusters with a weight above 0, by number."""
    if isinstance(weights, str) and weights.lower() in ("equal", "size"):
        return {at: len(each.items) if weights.lower() == "size" else 1 for at, each in enumerate(anchors, 1)}
    by_cluster: Any = weights
    if not isinstance(weights, Mapping | pd.Series):
        listed = as_list(weights)
        if isinstance(weights, str) or len(listed) != len(anchors):
            clusters = counted(len(anchors), "cluster")
            raise DifAnchorError(f"Cannot average {clusters} with weights={weights!r}. {_HOW}")
        by_cluster = dict(enumerate(listed, 1))
    numbers = {str(number): number for number in range(1, len(anchors) + 1)}
    given: dict[int, float] = {}
    for key, weight in by_cluster.items():
        if label_of(key) not in numbers:
            raise DifAnchorError(f"There is no cluster {key!r}; the result has {counted(len(anchors), 'cluster')}.")
        if not is_number(weight, 0):
            raise DifAnchorError(f"The weight of cluster {key} must be a finite number of at least 0, not {weight!r}.")
        given[numbers[label_of(key)]] = float(weight)
    return {number: given[number] for number in sorted(given) if given[number] > 0}


def _mix(values: Floats, errors: Floats, shares: Floats, df: float | None) -> dict[str, float]:
    """By the ending of each column's name. Whatever needs errors is NaN without them."""
    mean = float(shares @ values)
    within, between = float(shares @ errors**2), float(shares @ (values - mean) ** 2)
    lower, upper = _interval(values, errors, shares, df)
    return {
        "": mean,
        "_se": math.sqrt(within + between),
        "_lower": lower,
        "_upper": upper,
        "_within_variance": within,
        "_between_variance": between,
    }


def _mix_ratios(values: Floats, errors: Floats, shares: Floats, df: float | None) -> dict[str, float]:
    """On the log scale, so that swapping the groups inverts the answer. The two variances stay on it."""
    logs = _mix(np.log(values), errors / values, shares, df)
    ratios = {end: math.exp(min(logs[end], 300)) for end in ("", "_lower", "_upper")}
    variances = {f"_log{end}": logs[end] for end in ("_within_variance", "_between_variance")}
    return {"": ratios[""], "_se": ratios[""] * logs["_se"]} | ratios | variances


def _interval(values: Floats, errors: Floats, shares: Floats, df: float | None) -> list[float]:
    """The mixture's own quantiles: it is often lopsided, or has several peaks."""
    # Imported here because it adds to every command's start.
    from scipy.optimize import brentq

    if not (errors > 0).all():
        return [math.nan, math.nan]

    def excess(point: float, tail: float) -> float:
        distances = (point - values) / errors
        return float(shares @ (ndtr(distances) if df is None else stdtr(df, distances))) - tail

    # Even with one degree of freedom, both ends lie within 13 errors of some cluster.
    lowest, highest = (values - 13 * errors).min(), (values + 13 * errors).max()
    return [brentq(excess, lowest, highest, args=(tail,), xtol=1e-14) for tail in (LEVEL / 2, 1 - LEVEL / 2)]
