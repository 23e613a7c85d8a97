"""The tables and words of the comparison of anchor methods."""

from typing import Any

import pandas as pd

from dif_anchor.analyses.link.tables import comparison_columns
from dif_anchor.analyses.rivals.catalogue import ASSUMPTIONS, LINKS
from dif_anchor.analyses.rivals.contest import Rival, Rivalry
from dif_anchor.method.comparison import is_dependable, is_weak
from dif_anchor.method.record import Anchor, Dataset
from dif_anchor.presentation.checks import misfit_blocks
from dif_anchor.presentation.document import (
    Block,
    Chapter,
    Grid,
    Heading,
    cluster_cell,
    items_cell,
    number,
)
from dif_anchor.presentation.tables import cluster_numbers, comparison_rows, frame_of
from dif_anchor.presentation.wording import WEAK, comparison_cells, comparison_row, criteria, direction, introduction
from dif_anchor.text import counted

_MOMENTS = "Mean difference", "Variance ratio"
_UNTESTABLE = "Each answer rests on an assumption that the data cannot test"


def anchors_of(rivalry: Rivalry) -> dict[str, tuple[str, ...]]:
    return {rival.method: rival.anchor.items for rival in rivalry.rivals if rival.method not in LINKS}


def rows_of(rival: Rival, data: Dataset) -> list[dict[str, Any]]:
    """One for each focal group."""
    rows = comparison_rows(data, rival.anchor)
    if rival.comparison is not None:
        for row, own in zip(rows, rival.comparison, strict=True):
            row |= {name: value.item() for name, value in comparison_columns(own).items()}
    return rows


def rivals_table(rivalry: Rivalry) -> pd.DataFrame:
    rivals = [rival for rival in rivalry.rivals for _ in rivalry.analysis.data.groups[1:]]
    anchors = anchors_of(rivalry)
    table = frame_of(
        [
            {
                "method": rival.method,
                "assumption": ASSUMPTIONS[rival.method],
                "kind": "link" if rival.method in LINKS else "anchor",
                "anchor": ", ".join(anchors.get(rival.method, ())),
            }
            | row
            for rival in rivalry.rivals
            for row in rows_of(rival, rivalry.analysis.data)
        ]
    )
    return table.assign(
        cluster=pd.array([rival.cluster for rival in rivals], dtype="Int64"),
        n_in_cluster=pd.array([rival.n_in_cluster or None for rival in rivals], dtype="Int64"),
    )


def membership_table(rivalry: Rivalry) -> pd.DataFrame:
    data = rivalry.analysis.data
    numbers = cluster_numbers(rivalry.analysis)
    items = pd.Index(data.items, name="item")
    columns = {
        "cluster": pd.array([numbers.get(item) for item in items], dtype="Int64"),
        **{method: items.isin(anchor) for method, anchor in anchors_of(rivalry).items()},
        **({"group": data.groups[1]} if len(data.groups) == 2 else {}),
        "reference": data.groups[0],
    }
    return pd.DataFrame(columns, index=items)


def rivalry_blocks(rivalry: Rivalry) -> list[Block]:
    analysis = rivalry.analysis
    return [
        *introduction(analysis.data, analysis.settings.model, analysis.provenance),
        *misfit_blocks(analysis.checks),
        *answers_chapter(rivalry),
        *choices_chapter(rivalry),
        *_cluster_blocks(rivalry),
    ]


def answers_chapter(rivalry: Rivalry) -> Chapter:
    analysis, rivals = rivalry.analysis, rivalry.rivals
    blocks: list[Block] = [
        *(_of_two_groups if len(analysis.data.groups) == 2 else _of_many_groups)(rivals, analysis.data),
        *([WEAK] if any(is_weak(rival.anchor.estimates) for rival in rivals) else []),
        direction(analysis.data, analysis.settings.model)
        + " They take the anchor as given, although it was chosen from the same data."
        + (" Only those of link allow for that choice." if any(rival.method == "link" for rival in rivals) else "")
        + (" Alignment gives no intervals." if any(rival.method == "alignment" for rival in rivals) else ""),
    ]
    return Chapter("What does each way of choosing anchors say?", blocks)


def _of_two_groups(rivals: tuple[Rival, ...], data: Dataset) -> list[Block]:
    rows = [(*_answer_cells(rival, data), ASSUMPTIONS[rival.method]) for rival in rivals]
    return [f"{_spread(rivals)}{_UNTESTABLE}.", Grid(("Method", *_MOMENTS, "Assumes that"), rows, "lrrl")]


def _of_many_groups(rivals: tuple[Rival, ...], data: Dataset) -> list[Block]:
    columns = [[comparison_cells(row)[0] + "*" * row["weak"] for row in rows_of(rival, data)] for rival in rivals]
    assumed = "; ".join(f"{rival.method} that {ASSUMPTIONS[rival.method]}" for rival in rivals)
    header = "Group", *(rival.method for rival in rivals)
    grid = Grid(header, list(zip(data.groups[1:], *columns, strict=True)), "l" + "r" * len(rivals))
    return [f"These are the mean differences. {_UNTESTABLE}: {assumed}.", grid]


def choices_chapter(rivalry: Rivalry) -> Chapter:
    rows = [(rival.method, _home(rival), _basis(rival, rivalry)) for rival in rivalry.rivals]
    return Chapter(
        "Which items does each method choose?", [Grid(("Method", "Mostly in cluster", "Anchor"), rows, "lll")]
    )


def _cluster_blocks(rivalry: Rivalry) -> list[Block]:
    if len(rivalry.analysis.data.groups) > 2:
        return []
    clusters = rivalry.analysis.anchors
    rows = [(*_cells(cluster_cell(at), anchor), items_cell(*anchor.items)) for at, anchor in enumerate(clusters, 1)]
    return [
        Heading("What do the clusters say?"),
        f"The items form {counted(len(clusters), 'cluster')} ({criteria(rivalry.analysis.settings)}). "
        "Each is a candidate anchor; the data cannot tell which of them, if any, is free of DIF.",
        Grid(("Cluster", *_MOMENTS, "Items"), rows, "lrrl"),
        *([WEAK] if any(is_weak(anchor.estimates) for anchor in clusters) else []),
    ]


def _answer_cells(rival: Rival, data: Dataset) -> tuple[str, ...]:
    if rival.comparison is None:
        return _cells(rival.method, rival.anchor)
    return rival.method, *comparison_cells(rows_of(rival, data)[0])[:2]


def _cells(name: str, anchor: Anchor) -> tuple[str, str, str]:
    marked, _, difference, ratio, _ = comparison_row(name, anchor)
    return (marked, difference, ratio) if anchor.items else (name, "no answer", "")


def _spread(rivals: tuple[Rival, ...]) -> str:
    fits = {rival.method: rival.anchor.estimates for rival in rivals}
    means = {method: float(fit.means[1]) for method, fit in fits.items() if is_dependable(fit)}
    if len(means) < 2:
        return ""
    lowest = min(means, key=means.__getitem__)
    highest = max(means, key=means.__getitem__)
    if number(means[lowest]) == number(means[highest]):
        return f"The methods agree on a mean difference of {number(means[lowest])}. "
    return (
        f"The mean difference runs from {number(means[lowest])} under {lowest} "
        f"to {number(means[highest])} under {highest}. "
    )


def _home(rival: Rival) -> str:
    share = f" ({rival.n_in_cluster} of {len(rival.anchor.items)})"
    return "" if rival.cluster is None else cluster_cell(rival.cluster, remark=share)


def _basis(rival: Rival, rivalry: Rivalry) -> str:
    items = rival.anchor.items
    if rival.comparison is not None and len(rival.comparison) > 1:
        return "each group's largest set, drawn anew"
    if rival.comparison is not None:
        return f"its largest set, drawn anew; most probably {', '.join(items)}"
    if rival.method in LINKS:
        return f"none: a link over {len(items)} items"
    if len(items) == len(rivalry.analysis.data.items):
        return f"all {len(items)} items"
    return items_cell(*items) or "none found (see the notes)"
