"""How far a mean difference moves with the anchor: a row per group, or per pair of thresholds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dif_anchor.method.comparison import comparison, is_dependable
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.document import named
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED, PALE, cluster_style
from dif_anchor.presentation.figures.style import new_figure, styled
from dif_anchor.presentation.wording import has_largest, thresholds

_DOTS = "Each dot takes one cluster as the anchor; larger dots have more items, and the bar spans them all."
_ORDER = ", and groups are in the order of their median over the items"
_WEAK = " Clusters whose fit failed, or that are too weak to link the groups, are left out."


class _Dot(NamedTuple):
    cluster: int
    n_items: int
    mean: float
    interval: tuple[float, float]


class _Standing(NamedTuple):
    label: str
    dots: list[_Dot]
    all_items: float
    complete: bool

    @property
    def centre(self) -> float:
        """The median over the items, each at its cluster's value."""
        values = np.repeat([dot.mean for dot in self.dots], [dot.n_items for dot in self.dots])
        return float(np.median(values)) if self.dots else -math.inf


def groups_figure(analysis: Analysis) -> Figure:
    """Many groups, analysed jointly, so that a cluster is the same items in every row."""
    rows = [
        _standing(label, analysis, at, shared_clusters=True) for at, label in enumerate(analysis.data.groups[1:], 1)
    ]
    title = f"How far each group moves with the anchor: {marks.compared(analysis.data)}"
    return _figure(_ranked(rows), analysis, title, marks.difference(analysis.data) + _ORDER, shared_clusters=True)


def pairs_figure(analyses: Mapping[str, Analysis]) -> Figure:
    first = next(iter(analyses.values()))
    rows = [_standing(label, analysis, 1) for label, analysis in analyses.items()]
    reference = first.data.groups[0]
    title = f"How far each group moves with the anchor: each alone against the reference group {reference}"
    return _figure(_ranked(rows), first, title, f"each group minus {named(reference)}{_ORDER}")


def sweep_figure(analyses: Mapping[tuple[float, float], Analysis]) -> Figure:
    """For one comparison: two groups, or a covariate."""
    first = next(iter(analyses.values()))
    rows = [_standing(thresholds(each.settings), each, 1) for each in analyses.values()]
    title = f"How far the comparison moves with the thresholds: {marks.compared(first.data)}"
    return _figure(rows, first, title, marks.difference(first.data))


def _standing(label: str, analysis: Analysis, group: int, *, shared_clusters: bool = False) -> _Standing:
    """Where each row has clusters of its own, the dots are numbered from its largest."""
    dots = []
    anchors = analysis.anchors if shared_clusters else [analysis.anchors[number - 1] for number in analysis.by_size]
    for number, anchor in enumerate(anchors, 1):
        if is_dependable(anchor.estimates):
            row = comparison(anchor.estimates, group)
            interval = row["mean_difference_lower"], row["mean_difference_upper"]
            dots.append(_Dot(number, len(anchor.items), row["mean_difference"], interval))
    scalar = analysis.models[2] if analysis.provenance.exact else None
    return _Standing(label, dots, comparison(scalar, group)["mean_difference"], len(dots) == len(analysis.anchors))


def _ranked(rows: Sequence[_Standing]) -> list[_Standing]:
    return sorted(rows, key=lambda row: -row.centre)


@styled()
def _figure(
    rows: Sequence[_Standing], first: Analysis, title: str, difference: str, *, shared_clusters: bool = False
) -> Figure:
    note = f"Mean differences are {difference}. {_DOTS}{'' if all(row.complete for row in rows) else _WEAK}"
    if not shared_clusters and any(len(row.dots) > 1 and row.dots[0].n_items == row.dots[1].n_items for row in rows):
        note += " Of equally large clusters, the one with the first item name counts as the largest."
    figure = new_figure(0.8 + 0.215 * max(len(rows), 3), title, note)
    (axes,) = marks.panels(figure, 1, 1)
    axes.axvline(0, color=MUTED, linewidth=0.7)
    spans = [(at, [dot.mean for dot in row.dots]) for at, row in enumerate(rows) if row.dots]
    if spans:
        at, lows, highs = zip(*((at, min(means), max(means)) for at, means in spans), strict=True)
        axes.hlines(at, lows, highs, color=PALE, linewidth=9, capstyle="round", zorder=0.8)
    # Among equally large clusters of many groups, none may stand in for an estimate.
    singled_out = has_largest(first) or not shared_clusters
    _draw_dots(axes, rows, shared_clusters, singled_out)
    colour, marker = cluster_style(1)
    keys = [
        marks.key(
            f"{'Cluster 1' if shared_clusters else 'Largest cluster'}, with its 95% interval", colour, marker, "-"
        )
    ]
    others = marks.key(
        "Other clusters" if singled_out else "Clusters", FAINT if shared_clusters else MUTED, "o", alpha=0.6
    )
    keys = [*keys, others] if singled_out else [others]
    if not all(math.isnan(row.all_items) for row in rows):
        look: dict[str, Any] = {"marker": "|", "markersize": 11, "markeredgewidth": 1.3}
        axes.plot([row.all_items for row in rows], range(len(rows)), color=INK, linestyle="none", zorder=4, **look)
        keys.append(marks.key("All items as the anchor", INK, **look))
    marks.legend_above(axes, keys)
    marks.without_rows(axes)
    marks.name_rows(axes, [row.label for row in rows])
    axes.set_xlabel(f"Mean difference ({marks.mean_unit(first.settings.model)})")
    axes.grid(axis="x")
    return figure


def _draw_dots(axes: Axes, rows: Sequence[_Standing], shared_clusters: bool, singled_out: bool) -> None:
    """Where each row has clusters of its own, a number means nothing across rows, so only the largest is coloured."""
    placed = [(at, dot) for at, row in enumerate(rows) for dot in row.dots]
    area = min(12.0, 90 / max((dot.n_items for _, dot in placed), default=1))
    layers: dict[int, list[tuple[int, _Dot]]] = {}
    for at, dot in placed:
        layers.setdefault(dot.cluster if shared_clusters or dot.cluster == 1 else 0, []).append((at, dot))
    for number, members in layers.items():
        colour, marker = cluster_style(number) if number else (MUTED, "o")
        positions, dots = zip(*members, strict=True)
        leads = singled_out and number == 1
        look: dict[str, Any] = {"color": colour, "alpha": 1 if leads else 0.6, "zorder": 3 if leads else 2}
        sizes = [max(area * dot.n_items, 22 if leads else 7) for dot in dots]
        drawn: list[Any] = [axes.scatter([d.mean for d in dots], positions, sizes, marker=marker, linewidth=0, **look)]
        if leads:
            drawn.append(axes.hlines(positions, *zip(*(dot.interval for dot in dots), strict=True), lw=1.2, **look))
        marks.tag(number if shared_clusters else None, *drawn)
