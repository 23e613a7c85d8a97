"""The figures of the clusters: for two groups or a covariate as in the paper, and for many groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import comparison, is_dependable
from dif_anchor.method.defaults import INTERCEPT_THRESHOLD, SLOPE_THRESHOLD
from dif_anchor.method.record import Analysis, Estimates
from dif_anchor.presentation import document
from dif_anchor.presentation.figures import item_pairs, marks
from dif_anchor.presentation.figures.item_pairs import Placed, final_clusters, placed_items, slope_clusters
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED, cluster_style
from dif_anchor.presentation.figures.style import ROW, WIDTH, new_figure, styled

_MOST_COLUMNS, _LONGEST_UPRIGHT = 36, 14
_REACH = 0.42
_MOST_WITH_VALUES, _MOST_SIDE_BY_SIDE = 6, 16


@dataclass(frozen=True)
class _Panel:
    """Items run across it, as in the paper, or down it where they are too many or their names too long."""

    axes: Axes
    down: bool

    def _xy(self, positions: Any, values: Any) -> tuple[Any, Any]:
        return (values, positions) if self.down else (positions, values)

    def describe(self, title: str, quantity: str, n_items: int) -> None:
        along, across = self._xy(self.axes.xaxis, self.axes.yaxis)
        self.axes.set_title(title.replace(" (", "\n(") if self.down else title)
        across.set_label_text(quantity.replace(" (", "\n("))
        along.set_ticks([])
        self.axes.locator_params("x" if self.down else "y", nbins=4)
        self.axes.margins(0.2)
        self.axes.set(**{"ylim": (n_items - 0.4, -0.6)} if self.down else {"xlim": (-0.6, n_items - 0.4)})
        self.axes.spines["left"].set_visible(not self.down)

    def cluster(self, members: Sequence[Placed], start: float, end: float, name: str, colour: str) -> list[Any]:
        """A band over the members from `start` to `end`, with the cluster's name beyond its end."""
        edges = members[0].position - _REACH, members[-1].position + _REACH
        corners = self._xy(np.repeat(edges, 2), [start, end, end, start])
        back = end < start
        place: dict[str, Any] = {"ha": "center", "va": "top" if back else "baseline"}
        if self.down:
            place = {"ha": "right" if back else "left", "va": "center"}
        at, offset = self._xy(sum(edges) / 2, end), self._xy(0, -5 if back else 5)
        label = self.axes.annotate(name, at, offset, textcoords="offset points", weight="bold", **place)
        label.set_in_layout(False)
        return [*self.axes.fill(*corners, color=colour, alpha=0.17, linewidth=0), label]

    def plot(self, positions: Any, values: Any, **look: Any) -> Any:
        return self.axes.plot(*self._xy(positions, values), **look)[0]

    def rule(self, at: float, *, between_items: bool, **look: Any) -> None:
        (self.axes.axhline if between_items == self.down else self.axes.axvline)(at, zorder=0.5, **look)

    def remark(self, position: float, text: str) -> Any:
        place = self.axes.get_yaxis_transform() if self.down else self.axes.get_xaxis_transform()
        look: dict[str, Any] = {"ha": "center", "va": "center", "color": MUTED, "size": 7.5, "rotation_mode": "anchor"}
        return self.axes.text(*self._xy(position, 0.5), text, transform=place, rotation=90 * (not self.down), **look)


@styled()
def cluster_figure(analysis: Analysis) -> Figure:
    """For one comparison: two groups, or a covariate."""
    placed, settings = placed_items(analysis), analysis.settings
    names, has_slopes = [each.item for each in placed], not settings.family.unit_slopes
    count, letters = 2 + has_slopes, marks.longest(names)
    down = len(placed) > _MOST_COLUMNS or letters > _LONGEST_UPRIGHT
    note = (
        f"{marks.dif_direction(analysis)} Only distances between items count, and a band spans a cluster's range. "
        f"The last panel takes each cluster as the anchor; mean differences are {marks.difference(analysis.data)}."
        f"{marks.left_out(analysis)}"
    )
    height = 0.95 + ROW * max(len(placed), 8) if down else 1.75 * count + marks.column_inches(names)
    figure = new_figure(height, f"Item clusters: {marks.compared(analysis.data)}", note)
    panels = [_Panel(axes, down) for axes in marks.panels(figure, *((1, count) if down else (count, 1)))]
    intercepts, final = panels[-2:]
    intercepts.describe(marks.intercept_step(settings), "Relative DIF (intercept)", len(placed))
    final.describe("Comparison (95% interval)", f"Mean difference ({marks.mean_unit(settings.model)})", len(placed))
    final.rule(0, between_items=False, color=MUTED, linewidth=0.7)
    if has_slopes:
        panels[0].describe(marks.slope_step(settings), "Relative DIF (log slope)", len(placed))
        _draw_slopes(panels, placed)
    for number, members in final_clusters(placed):
        # An item alone in its step stands at 0.
        values = [float(np.nan_to_num(each.intercept_dif[0])) for each in members]
        marks.tag(number, *intercepts.cluster(members, min(values), max(values), str(number), cluster_style(number)[0]))
        _draw_items(intercepts, members, values)
        marks.tag(number, *_draw_estimate(final, members, analysis.anchors[number - 1].estimates))
    if down:
        marks.name_rows(panels[0].axes, names, [each.cluster for each in placed])
    else:
        marks.name_columns(final.axes, names, [each.cluster for each in placed])
        figure.align_ylabels()
    return figure


def _draw_slopes(panels: Sequence[_Panel], placed: Sequence[Placed]) -> None:
    for number, members in slope_clusters(placed):
        values = [each.slope_dif[0] for each in members]
        _, label = panels[0].cluster(members, min(values), max(values), f"S{number}", "#8b939d")
        label.set(color=MUTED, fontweight="normal", fontsize=7.5)
        for panel in panels if number > 1 else ():
            panel.rule(members[0].position - 0.5, between_items=True, color=FAINT, linewidth=0.5, linestyle=":")
    for number in dict.fromkeys(each.cluster for each in placed):
        members = [each for each in placed if each.cluster == number]
        _draw_items(panels[0], members, [each.slope_dif[0] for each in members])


def _draw_items(panel: _Panel, members: Sequence[Placed], values: Sequence[float]) -> None:
    number = members[0].cluster
    colour, marker = cluster_style(number) if number else (MUTED, "x")
    marks.tag(number, panel.plot([each.position for each in members], values, color=colour, marker=marker, ls="none"))


def _draw_estimate(panel: _Panel, members: Sequence[Placed], estimates: Estimates | None) -> list[Any]:
    number, (first, last) = members[0].cluster, (members[0].position, members[-1].position)
    mean, lower, upper = (comparison(estimates, 1)[f"mean_difference{end}"] for end in ("", "_lower", "_upper"))
    if not is_dependable(estimates):
        # Such an estimate would stretch the axis until no other could be read.
        return [panel.remark((first + last) / 2, f"{number}: {marks.why_not_drawn(estimates)}")]
    colour, marker = cluster_style(number)
    # The name goes on the side away from the line at 0.
    near, far = (mean, mean) if math.isnan(lower) else (upper, lower) if mean < 0 else (lower, upper)
    positions = [first - _REACH, (first + last) / 2, last + _REACH]
    line = panel.plot(positions, [mean] * 3, color=colour, marker=marker, markevery=[1], solid_capstyle="butt")
    return [*panel.cluster(members, near, far, str(number), colour), line]


_MULTIPLES = np.array([-3.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5])


@styled()
def group_clusters_figure(analysis: Analysis) -> Figure:
    placed, settings, focal = placed_items(analysis), analysis.settings, analysis.data.groups[1:]
    slopes, intercepts = np.array([[each.slope_dif, each.intercept_dif] for each in placed]).swapaxes(0, 1)
    steps = []
    if not settings.family.unit_slopes:
        steps.append((marks.slope_step(settings), "log slope", slopes, settings.slopes.threshold or SLOPE_THRESHOLD))
    if np.isfinite(intercepts).any() or not steps:
        unit = settings.intercepts.threshold or INTERCEPT_THRESHOLD
        steps.append((marks.intercept_step(settings), "intercept", intercepts, unit))
    note = _note(analysis, compared_intercepts=bool(np.isfinite(intercepts).any()))
    stacked = len(focal) > _MOST_SIDE_BY_SIDE
    rows, columns = (len(steps), 1) if stacked else (1, len(steps))
    side = ROW * max(len(placed), 6)
    height = rows * (side + 1.0 + marks.column_inches(focal, columns))
    figure = new_figure(height, f"Item clusters: {marks.compared(analysis.data)}", note)
    figure.set_figwidth(max(WIDTH, 2 + 0.125 * len(focal)))
    panels = marks.panels(figure, 2 * rows, columns, height_ratios=(side, 0.1) * rows)
    for at, (title, quantity, values, unit) in enumerate(steps):
        axes, bar = panels[2 * at : 2 * at + 2] if stacked else panels[at::columns]
        axes.set_title(title)
        image = item_pairs.shade(axes, values, item_pairs.BOTH_WAYS, _MULTIPLES * unit, "both")
        item_pairs.colour_bar(bar, image, f"Relative DIF ({quantity})")
        _mark_cells(axes, values, unit)
        _part_clusters(axes, placed)
        marks.name_columns(axes, focal, panels=columns)
        if stacked or at == 0:
            item_pairs.name_items(axes, placed)
        else:
            axes.set(yticks=[], ylim=panels[0].get_ylim())
    return figure


def _note(analysis: Analysis, compared_intercepts: bool) -> str:
    signs = "" if len(analysis.data.groups) - 1 <= _MOST_WITH_VALUES else " A dash marks values below 0."
    blank = (
        "Intercepts are compared only within a slope cluster (between two lines), and blank where that is one item."
        if compared_intercepts
        else "Step 2 is not shown, as it had no items to compare."
    ) * (not analysis.settings.family.unit_slopes)
    return (
        f"{marks.dif_direction(analysis)}{signs} The items of a cluster, numbered on the left, have like rows. "
        f"{blank}{marks.left_out(analysis)}"
    )


def _mark_cells(axes: Axes, values: Floats, unit: float) -> None:
    """In grey the shades do not tell the sign, so it is written."""
    dark = np.abs(values) >= 2.5 * unit
    if values.shape[1] <= _MOST_WITH_VALUES:
        for row, column in np.argwhere(np.isfinite(values)):
            text, colour = (
                document.number(values[row, column]).replace("-", "\u2212"),
                "white" if dark[row, column] else INK,
            )
            axes.text(column, row, text, ha="center", va="center", size=7.5, color=colour, in_layout=False)
        return
    for where, colour in ((dark, "white"), (~dark, INK)):
        rows, columns = np.nonzero(where & (values < -0.5 * unit))
        axes.plot(columns, rows, "_", color=colour, markersize=3, markeredgewidth=0.6)


def _part_clusters(axes: Axes, placed: Sequence[Placed]) -> None:
    ends = [members[-1].position + 0.5 for _, members in final_clusters(placed)]
    axes.hlines(ends, 0, 1, transform=axes.get_yaxis_transform(), color="white", linewidth=2)
    if (count := placed[-1].slope_cluster) < len(placed) and count > 1:
        starts = [members[0].position - 0.5 for _, members in slope_clusters(placed)][1:]
        axes.hlines(starts, 0, 1, transform=axes.get_yaxis_transform(), color=MUTED, linewidth=0.5)
