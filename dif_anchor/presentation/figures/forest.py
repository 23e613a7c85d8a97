"""Forest plots: the comparison under each anchor, with its interval."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from dif_anchor.method.record import Analysis, Anchor, Dataset
from dif_anchor.presentation.document import with_interval
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.marks import short_names
from dif_anchor.presentation.figures.palette import INK, MUTED, cluster_style
from dif_anchor.presentation.figures.style import new_figure, styled
from dif_anchor.presentation.tables import comparison_rows
from dif_anchor.text import counted

MOST_PANELS = 4
# Beyond this factor from 1, an interval of the variance ratio runs off the panel, so that the others stay readable.
_WIDEST_RATIO = 20


class Entry(NamedTuple):
    """One row of the plot. `rows` has a row of an `estimates` table for each focal group."""

    label: str
    cluster: int | None
    rows: Sequence[Mapping[Any, Any]]


def cluster_entries(analysis: Analysis) -> list[Entry]:
    return [entry(analysis, f"Cluster {at}", anchor, at) for at, anchor in enumerate(analysis.anchors, 1)]


def entry(analysis: Analysis, name: str, anchor: Anchor, cluster: int | None = None) -> Entry:
    return Entry(f"{name} ({counted(len(anchor.items), 'item')})", cluster, comparison_rows(analysis.data, anchor))


def forest_figure(analysis: Analysis, entries: Sequence[Entry], title: str) -> Figure:
    return forest_of(analysis.data, analysis.settings.model, entries, title, "take the anchor as given")


@styled()
def forest_of(data: Dataset, model: str, entries: Sequence[Entry], title: str, intervals: str) -> Figure:
    """Means and variances for one focal group; for a few, the means of each. `intervals` says what those do."""
    unit = marks.mean_unit(model)
    note = f"{marks.differences(data)} Lines are 95% intervals, which {intervals}."
    figure = new_figure(0.7 + 0.235 * max(len(entries), 3), f"{title}: {marks.compared(data)}", note)
    if len(data.groups) == 2:
        means, ratios = panels = marks.panels(figure, 1, 2, width_ratios=(3, 2), gridspec_kw={"wspace": 0.06})
        _draw(means, entries, 0, "mean_difference")
        _write_values(means, entries)
        _draw(ratios, entries, 0, "variance_ratio")
        _as_ratios(ratios)
        means.set(title="Mean difference", xlabel=f"In {unit}")
        ratios.set(title="Variance ratio", xlabel="On a log scale")
        ratios.set_visible(any(math.isfinite(each.rows[0]["variance_ratio"]) for each in entries))
    else:
        panels = marks.panels(figure, 1, len(data.groups) - 1, sharex=True)
        for group, (axes, label) in enumerate(zip(panels, short_names(data.groups[1:], 18), strict=True)):
            _draw(axes, entries, group, "mean_difference")
            axes.set(title=label, xlabel=f"Mean difference\n({unit})")
            axes.locator_params("x", nbins=4)
    for axes in panels:
        marks.without_rows(axes)
        axes.set_ylim(len(entries) - 0.4, -0.6)
        axes.grid(axis="x")
    marks.name_rows(panels[0], [each.label for each in entries], [each.cluster for each in entries], longest=40)
    return figure


def _draw(axes: Axes, entries: Sequence[Entry], group: int, quantity: str) -> None:
    look: dict[str, Any]
    axes.axvline(quantity == "variance_ratio", color=MUTED, linewidth=0.7)
    for position, each in enumerate(entries):
        row = each.rows[group]
        values = [row[quantity + end] for end in ("_lower", "", "_upper")]
        if _remark(row):
            if len(each.rows) > 1:
                look = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 7.5, "color": MUTED}
                marks.tag(each.cluster, axes.text(0.02, position, _remark(row), backgroundcolor="white", **look))
            continue
        colour, marker = cluster_style(each.cluster) if each.cluster else (INK, "d")
        look = {"color": colour, "marker": marker, "markersize": 5.5, "linewidth": 1.4}
        fill = colour if each.cluster else "white"
        marks.tag(each.cluster, *axes.plot(values, [position] * 3, markevery=[1], markerfacecolor=fill, **look))


def _write_values(axes: Axes, entries: Sequence[Entry]) -> None:
    for position, each in enumerate(entries):
        text = with_interval(each.rows[0], "mean_difference")
        remark = _remark(each.rows[0])
        place = axes.get_yaxis_transform()
        shown = axes.text(1.02, position, remark or text.replace("-", "\u2212"), transform=place, va="center", size=8)
        shown.set_color(MUTED if remark else INK)
        marks.tag(each.cluster, shown)


def _remark(row: Mapping[Any, Any]) -> str:
    """Why a row is not drawn: such an estimate would stretch the axis until no other could be read."""
    return "too weak to link" if row["weak"] else "no estimate" if math.isnan(row["mean_difference"]) else ""


def _as_ratios(axes: Axes) -> None:
    axes.set_xscale("log")
    estimates = [np.asarray(line.get_xdata())[1] for line in axes.lines]
    low, high = axes.get_xlim()
    low = min(max(low, min(1 / _WIDEST_RATIO, min(estimates) / 1.2)), 0.75)
    high = max(min(high, max(_WIDEST_RATIO, max(estimates) * 1.2)), 1.6)
    axes.set_xlim(low, high)
    span = high / low
    subs = (1, 1.5, 2, 3, 5, 7) if span < 4 else (1, 2, 5) if span < 100 else (1,)
    locator = LogLocator(10, subs, numticks=6)
    axes.xaxis.set(major_locator=locator, minor_locator=NullLocator(), major_formatter=StrMethodFormatter("{x:g}"))
