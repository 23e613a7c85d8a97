"""The bootstrap's figure: how often items share a cluster, and the difference under the largest."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dif_anchor.analyses.bootstrap.resampling import Resampling
from dif_anchor.analyses.bootstrap.summary import co_clustering, selection_comparison
from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import comparison
from dif_anchor.presentation.figures import item_pairs, marks
from dif_anchor.presentation.figures.item_pairs import placed_items
from dif_anchor.presentation.figures.palette import FAINT, INK, cluster_style
from dif_anchor.presentation.figures.style import ROW, new_figure, styled

_BINS = 50


@styled()
def bootstrap_figure(resampling: Resampling) -> Figure:
    analysis = resampling.analysis
    placed, focal = placed_items(analysis), analysis.data.groups[1:]
    (side, foot), below = item_pairs.matrix_inches(placed), max(1.2, 1.5 * ROW * len(focal))
    figure = new_figure(
        side + foot + below + 1.2,
        f"Stability of the clusters in {len(resampling.labels):,} resamples: {marks.compared(analysis.data)}",
        f"A cluster is stable if its frame is dark inside and its rows are pale outside. "
        f"{item_pairs.frames_note(placed)} Mean differences are {marks.difference(analysis.data)}, and bars are 95% "
        f"intervals.{marks.left_out(analysis)}",
    )
    matrix, bar, differences = marks.panels(figure, 3, 1, height_ratios=(side, 0.1, below))
    matrix.set_title("How often two items share a cluster")
    if order := [analysis.data.items.index(each.item) for each in placed]:
        item_pairs.draw_stability(matrix, bar, placed, co_clustering(resampling.labels[:, order]))
    if len(focal) == 1:
        _draw_histogram(differences, resampling.differences[:, 0, 0])
        top = differences.get_ylim()[1]
        _draw_intervals(differences, resampling, np.array([1.15 * top]), 0.07 * top)
    else:
        _draw_intervals(differences, resampling, np.arange(len(focal), dtype=float), -0.16)
        marks.name_rows(differences, focal)
    differences.set_title("Under the largest cluster")
    differences.set_xlabel(f"Mean difference ({marks.mean_unit(analysis.settings.model)})")
    differences.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0, fontsize=7.5)
    return figure


def _draw_histogram(axes: Axes, differences: Floats) -> None:
    values = differences[~np.isnan(differences)]
    # One weak anchor can lie hundreds of units out, and would squeeze the rest into one bar.
    low, high = np.quantile(values, [0.025, 0.975])
    shown = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    axes.hist(shown, bins=min(_BINS, max(len(shown) // 5, 1)), color=FAINT)
    beyond = len(values) - len(shown)
    axes.set_ylabel("Resamples" + f"\n({beyond:,} off the scale)" * bool(beyond))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))


def _draw_intervals(axes: Axes, resampling: Resampling, heights: Floats, gap: float) -> None:
    analysis, groups = resampling.analysis, range(1, len(heights) + 1)
    given = [comparison(analysis.largest.estimates, group) for group in groups]
    chosen = [selection_comparison(resampling, group) for group in groups]
    number = analysis.by_size[0] if analysis.anchors else 1
    kinds = (
        (given, gap, cluster_style(number)[0], f"cluster {number} taken as given"),
        (chosen, -gap, INK, "largest chosen anew"),
    )
    for rows, shift, colour, label in kinds:
        value, lower, upper = ([row[f"mean_difference{end}"] for row in rows] for end in ("", "_lower", "_upper"))
        axes.hlines(heights + shift, lower, upper, color=colour, linewidth=2 if rows is given else 1, label=label)
        axes.plot(value, heights + shift, "o", color=colour, markerfacecolor=colour if rows is given else "white")
