"""The findings of linking as tidy tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.analyses.link.record import Findings
from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import QUANTITIES, WEAK_ERROR

MEASURES = ("in_largest", "slope_dif", "slope_dif_se", "logit_dif", "logit_dif_se")
_ENDINGS = ("", "_se", "_lower", "_upper")


def with_endings(name: str, values: Floats) -> dict[str, Any]:
    """Columns from a last axis of estimate, error and the interval's ends."""
    return {name + ending: values[..., place] for place, ending in enumerate(_ENDINGS)}


def comparison_columns(comparisons: Floats) -> dict[str, Any]:
    """From ... x `QUANTITIES` x 4."""
    columns: dict[str, Any] = {}
    for place, quantity in enumerate(QUANTITIES):
        columns |= with_endings(quantity, comparisons[..., place, :])
    return columns | {"weak": columns["mean_difference_se"] > WEAK_ERROR}


def estimates_table(findings: Findings) -> pd.DataFrame:
    reference, *focal = findings.groups
    return _stacked(
        {"assumption": answer.assumption, "group": focal, "reference": reference, "n_items": answer.n_items[1:]}
        | comparison_columns(answer.comparisons[1:])
        for answer in findings.answers
    )


def set_estimates_table(findings: Findings) -> pd.DataFrame:
    sets = findings.sets
    return pd.DataFrame(
        {"set": np.arange(1, len(sets) + 1), "group": findings.groups[1], "reference": findings.groups[0]}
        | {"n_items": np.array([len(each.items) for each in sets], dtype=int)}
        | comparison_columns(np.reshape([each.comparison for each in sets], (-1, len(QUANTITIES), 4)))
    )


def cells_table(findings: Findings) -> pd.DataFrame:
    cells = findings.cells
    numbers = pd.Series(cells.sets.ravel(), dtype="Int64")
    return pd.DataFrame(
        {
            "group": [group for group in findings.groups for _ in findings.items],
            "item": list(findings.items) * len(findings.groups),
            "set": numbers.where(numbers > 0),
        }
        | {measure: getattr(cells, measure).ravel() for measure in MEASURES}
    )


def standings_table(findings: Findings) -> pd.DataFrame:
    parts = []
    for answer in findings.answers:
        order = answer.ranks[:, 0].argsort()
        ranks = zip(("rank", "rank_lower", "rank_upper"), answer.ranks[order].T, strict=True)
        parts.append(
            {"assumption": answer.assumption, "group": [findings.groups[group] for group in order]}
            | with_endings("mean", answer.means[order])
            | {name: pd.array(values, dtype="Int64") for name, values in ranks}
        )
    return _stacked(parts)


def contrasts_table(findings: Findings) -> pd.DataFrame:
    groups = np.array(findings.groups, dtype=object)
    rows, columns = np.nonzero(~np.eye(len(groups), dtype=bool))
    return _stacked(
        {"assumption": answer.assumption, "group": list(groups[rows]), "other": list(groups[columns])}
        | with_endings("difference", answer.contrasts[rows, columns])
        for answer in findings.answers
    )


def _stacked(parts: Iterable[dict[str, Any]]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(part) for part in parts], ignore_index=True)
