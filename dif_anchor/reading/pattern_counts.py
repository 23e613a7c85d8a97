"""Refusing a table of counted patterns that was described as one of persons."""

import math
import re

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.codes import names_counts
from dif_anchor.reading.table import Table

# Such a column may hold anything, so it counts only beside rows that are plainly patterns.
_MAY_COUNT = re.compile(r"total|cases|persons|people|number|num|weights?|wt|w|f", re.IGNORECASE)
# So many pairs of equal patterns fail to occur by chance less than once in 20,000 data sets.
_EXPECTED_PAIRS = 10
_ITEMS_TRIED = 10
_COVERED, _FEWEST_PATTERNS = 0.85, 14


def refuse_counts(name: str, weights: Floats, scores: Scores, membership: Indices) -> None:
    """Refuse whole weights that count the persons with each pattern: by their name, or since no pattern repeats."""
    if weights.max() <= 1 or (weights != np.round(weights)).any():
        return
    if names_counts(name) or _are_distinct_patterns(scores, membership):
        raise DifAnchorError(
            f"The weights {name.removesuffix('=')!r} look like counts of the persons with each pattern of answers. As "
            f"weights, they would turn {weights.sum():,.0f} persons into {len(weights):,}. Name them with frequencies= "
            "(--frequencies). If they are sampling weights after all, divide them by their mean."
        )


def possible_counts(table: Table) -> list[str]:
    """The columns whose names allow for counts, the plainest first."""
    return [*filter(names_counts, table.known), *filter(_MAY_COUNT.fullmatch, table.known)]


def refuse_unused_counts(name: str, scores: Scores, membership: Indices) -> None:
    """Without its counts, a table of patterns would pass for that many persons."""
    if _are_distinct_patterns(scores, membership):
        raise DifAnchorError(
            f"No two rows of a group have the same answers, so the rows are patterns, and {name!r} seems to count "
            f"their persons. Name it with frequencies={name!r} (--frequencies {name})."
        )


def _are_distinct_patterns(scores: Scores, membership: Indices) -> bool:
    """Whether no pattern of answers repeats within a group, although among persons some surely would."""
    if scores.dtype.kind == "f":
        return False
    factors = np.random.default_rng(0).integers(2**62, size=(scores.shape[1],)).tolist()
    hashes = membership.astype(np.int64)
    for column, factor in zip(scores.T, factors, strict=True):
        hashes = hashes + column * np.int64(factor)
    if not pd.Index(hashes).is_unique:
        return False
    # Of the pairs of persons who agree on all items but one, at least 1 in K agree on its K answers too.
    expected = []
    for column, factor in zip(scores.T[:_ITEMS_TRIED], factors, strict=False):
        sizes = np.unique(hashes - column * np.int64(factor), return_counts=True)[1]
        expected.append((sizes * (sizes - 1)).sum() / 2 / len(np.unique(column)))
    return bool(np.mean(expected) > _EXPECTED_PAIRS) or _cover_all_patterns(scores, membership)


def _cover_all_patterns(scores: Scores, membership: Indices) -> bool:
    """Three items have too few pairs to tell by. But persons would not give nearly every pattern once each."""
    possible = math.prod(int(top) + 1 for top in scores.max(axis=0)) * (int(membership.max()) + 1)
    return bool(scores.min() >= 0) and len(scores) >= _FEWEST_PATTERNS and len(scores) / possible >= _COVERED
