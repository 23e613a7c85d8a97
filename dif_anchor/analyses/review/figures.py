"""Items' curves in two groups, with what the groups were seen to score; and all items' shifts at a glance."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dif_anchor.analyses.review.curves import curves_of
from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.analyses.review.summary import unit
from dif_anchor.analyses.review.tables import grade_limits, is_continuous
from dif_anchor.presentation.document import named
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED, PALE, cluster_style
from dif_anchor.presentation.figures.style import ROW, new_figure, styled

_COLUMNS = 3
_MOST_SHIFTS = 60
_FOCAL = cluster_style(2)[0]


@styled()
def curves_figure(record: ReviewRecord, rows: pd.DataFrame, title: str) -> Figure:
    """A panel for each of these rows of the review list."""
    data, several = record.data, len(record.data.groups) > 2
    score = "standardised score" if is_continuous(record) else "score"
    note = (
        f"Expected item {score} against the trait ({marks.mean_unit(record.model)}). A gap between the curves is DIF."
    )
    if not data.covariate:
        note += (
            " The marks are the scores observed in bands of the trait; if they leave their curve, the model fits badly."
        )
    n_rows = math.ceil(len(rows) / _COLUMNS)
    figure = new_figure(0.45 + 1.85 * n_rows, f"{title}: {marks.compared(data)}", note)
    grid = marks.plain_grid(figure, n_rows, _COLUMNS, 2)
    grid.update(left=0.05, hspace=0.42)
    labels = dict(zip(data.groups, marks.short_names(map(named, data.groups), 18), strict=True))
    names = marks.short_names(rows["item"], 30)
    for at, row in enumerate(rows.to_dict("records")):
        axes = figure.add_subplot(grid[at])
        _draw_item(axes, record, row)
        where = f"{labels[row['group']]}: " * several
        size = f"shape {row['shape_dif']:.2f}" if row["kind"] == "shape" else f"shift {row['logit_dif']:+.2f}"
        axes.set_title(f"{names[at]}\n{where}{row['grade']}, {size}", size=8, pad=3)
        axes.tick_params(labelsize=7, length=2, pad=2)
        if at == 0:
            focal = "The group named" if several else labels[data.groups[1]]
            keys = [
                marks.key(f"{labels[data.groups[0]]} (reference)", INK, "o", "-", markersize=3.5),
                marks.key(focal, _FOCAL, "^", "--", markersize=3.5),
            ]
            marks.legend_above(axes, keys, clearance=0.26)
    return figure


def _draw_item(axes: Axes, record: ReviewRecord, row: Mapping[Any, Any]) -> None:
    traits, scores, band_traits, band_scores, top = curves_of(record, row["item"], row["group"])
    for side, (colour, line, marker) in enumerate(((INK, "-", "o"), (_FOCAL, "--", "^"))):
        axes.plot(traits, scores[side], color=colour, linestyle=line, linewidth=1.2)
        axes.plot(band_traits[side], band_scores[side], marker, color=colour, markersize=3.5)
    axes.set_xlim(traits[0], traits[-1])
    axes.locator_params("x", nbins=6, integer=True)
    if not is_continuous(record):
        axes.set(ylim=(-0.04 * top, 1.04 * top), yticks=[0, 0.5, 1] if top == 1 else [0, top])


@styled()
def shifts_figure(record: ReviewRecord, table: pd.DataFrame) -> Figure:
    data, rows, small = record.data, table.head(_MOST_SHIFTS), grade_limits(record)[0]
    note = (
        "Each item's shift with its 95% interval, the worst first. Flagged items are coloured; a diamond marks "
        "curves that differ in shape. A shift within the grey band is too small to matter."
    )
    note += f" These are the first {len(rows)} of {len(table):,} rows." * (len(rows) < len(table))
    figure = new_figure(0.5 + ROW * len(rows), f"How far each item is shifted: {marks.compared(data)}", note)
    (axes,) = marks.panels(figure, 1, 1)
    axes.axvspan(-small, small, color=PALE, linewidth=0)
    axes.axvline(0, color=FAINT, linewidth=0.7)
    places, colours = np.arange(len(rows)), np.where(rows["flagged"], _FOCAL, MUTED)
    axes.hlines(places, rows["logit_dif_lower"], rows["logit_dif_upper"], colors=list(colours), linewidth=1)
    by_shape = rows["kind"].isin(["shape", "both"]).to_numpy()
    for chosen, marker in ((by_shape, "D"), (~by_shape, "o")):
        axes.scatter(rows["logit_dif"][chosen], places[chosen], 16, colours[chosen], marker=marker, zorder=3)
    several = len(data.groups) > 2
    labels = rows["item"] + " in " + rows["group"] if several else rows["item"]
    axes.set_yticks(places, marks.short_names(labels, 36))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    focal = "the group named" if several else marks.short_names([named(data.groups[1])])[0]
    axes.set_xlabel(f"Scores {'at' if data.covariate else 'in'} {focal} are lower by ({unit(record)})")
    return figure
