"""The forest plot of the rival methods, above the clusters."""

import numpy as np
from matplotlib.figure import Figure

from dif_anchor.analyses.rivals.catalogue import LINKS
from dif_anchor.analyses.rivals.contest import Rival, Rivalry
from dif_anchor.analyses.rivals.summary import rows_of
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.forest import MOST_PANELS, Entry, cluster_entries, forest_of
from dif_anchor.presentation.figures.palette import FAINT, cluster_style
from dif_anchor.presentation.figures.style import ROW, new_figure, styled
from dif_anchor.text import counted


def rivals_figure(rivalry: Rivalry) -> Figure:
    analysis = rivalry.analysis
    if len(analysis.data.groups) - 1 > MOST_PANELS:
        return _groups_figure(rivalry)
    methods = [
        Entry(f"{rival.method} ({_basis(rival)})", _majority(rival), rows_of(rival, analysis.data))
        for rival in rivalry.rivals
    ]
    entries, intervals = [*methods, *cluster_entries(analysis)], "take the anchor as given, except that of link"
    figure = forest_of(analysis.data, analysis.settings.model, entries, "Anchor methods and clusters", intervals)
    for axes in figure.axes:
        axes.axhline(len(methods) - 0.5, color=FAINT, linewidth=0.8)
    return figure


@styled()
def _groups_figure(rivalry: Rivalry) -> Figure:
    """A row per group, with a mark for each method."""
    data = rivalry.analysis.data
    means = np.array([[row["mean_difference"] for row in rows_of(rival, data)] for rival in rivalry.rivals])
    order = np.argsort(-np.nan_to_num(means).sum(axis=0))
    title = f"Anchor methods: {marks.compared(data)}"
    figure = new_figure(1.2 + ROW * len(order), title, marks.differences(data))
    (axes,) = marks.panels(figure, 1, 1)
    for number, (rival, own) in enumerate(zip(rivalry.rivals, means, strict=True), 1):
        colour, marker = cluster_style(number)
        axes.plot(own[order], range(len(order)), linestyle="", color=colour, marker=marker, label=rival.method)
    marks.without_rows(axes)
    axes.set(xlabel=f"In {marks.mean_unit(rivalry.analysis.settings.model)}", ylim=(len(order) - 0.4, -0.6))
    axes.grid(axis="x")
    marks.name_rows(axes, [data.groups[group + 1] for group in order], [None] * len(order))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(means), borderaxespad=0.2)
    return figure


def _majority(rival: Rival) -> int | None:
    """A method takes a cluster's colour only if more than half of its anchor lies there."""
    return rival.cluster if 2 * rival.n_in_cluster > len(rival.anchor.items) else None


def _basis(rival: Rival) -> str:
    size = len(rival.anchor.items)
    if rival.method in LINKS:
        return "link" if rival.comparison is None else "largest set"
    if _majority(rival):
        return f"{rival.n_in_cluster} of {size} in cluster {rival.cluster}"
    return counted(size, "item") if size else "no anchor"
