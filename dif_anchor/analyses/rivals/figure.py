"""The forest plot of the rival methods, above the clusters."""

from matplotlib.figure import Figure

from dif_anchor.analyses.rivals.catalogue import LINKS
from dif_anchor.analyses.rivals.contest import Rival, Rivalry
from dif_anchor.analyses.rivals.summary import row_of
from dif_anchor.presentation.figures.forest import Entry, cluster_entries, forest_of
from dif_anchor.presentation.figures.style import FAINT
from dif_anchor.text import counted


def rivals_figure(rivalry: Rivalry) -> Figure:
    analysis = rivalry.analysis
    methods = [
        Entry(f"{rival.method} ({_basis(rival)})", _majority(rival), [row_of(rival, analysis.data)])
        for rival in rivalry.rivals
    ]
    entries, intervals = [*methods, *cluster_entries(analysis)], "take the anchor as given, except that of link"
    figure = forest_of(analysis.data, analysis.settings.model, entries, "Anchor methods and clusters", intervals)
    for axes in figure.axes:
        axes.axhline(len(methods) - 0.5, color=FAINT, linewidth=0.8)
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
