"""Heat maps over pairs of items: their relative DIF, and how often resamples cluster them together."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import StrMethodFormatter
from matplotlib.transforms import ScaledTranslation

from dif_anchor.arrays import Floats
from dif_anchor.method.clustering import distances
from dif_anchor.method.defaults import INTERCEPT_THRESHOLD, SLOPE_THRESHOLD
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.palette import FAINT, cluster_style
from dif_anchor.presentation.figures.style import ROW, keep_style, new_figure, styled
from dif_anchor.presentation.tables import cluster_numbers

# Quiet hues that no cluster has, and whose lightness alone carries the size.
SLATE = ("#eef1f5", "#a3b1c6", "#465976")
CLAY = ("#f6f0e8", "#cdb391", "#7d5a30")
BOTH_WAYS = (*SLATE[:0:-1], "#f3f3f2", *CLAY[1:])
_MOST_NAMED_COLUMNS, _LONGEST_UPRIGHT = 40, 14


class Placed(NamedTuple):
    """An item that step 1 clustered. `cluster` is 0 if it is in no final one; DIF is by focal group."""

    position: int
    item: str
    slope_cluster: int
    cluster: int
    slope_dif: Floats
    intercept_dif: Floats


def placed_items(analysis: Analysis) -> list[Placed]:
    numbers = cluster_numbers(analysis)
    placed = list[Placed]()
    for slope_cluster, step in enumerate(analysis.steps, 1):
        slopes, intercepts = step.slope_dif, step.intercept_dif
        clusters = np.array([numbers.get(item, 0) for item in step.items])
        own = np.nan_to_num(intercepts).mean(axis=1)
        of_cluster = [own[clusters == number].mean() if number else np.inf for number in clusters]
        for at in np.lexsort(np.array([own, clusters, of_cluster])):
            placed.append(
                Placed(len(placed), step.items[at], slope_cluster, int(clusters[at]), slopes[at], intercepts[at])
            )
    return placed


def final_clusters(placed: Sequence[Placed]) -> Iterator[tuple[int, list[Placed]]]:
    return _runs(placed, lambda each: each.cluster)


def slope_clusters(placed: Sequence[Placed]) -> Iterator[tuple[int, list[Placed]]]:
    return _runs(placed, lambda each: each.slope_cluster)


def _runs(placed: Sequence[Placed], number_of: Callable[[Placed], int]) -> Iterator[tuple[int, list[Placed]]]:
    return ((number, list(run)) for number, run in groupby(placed, number_of) if number)


def shade(axes: Axes, values: Floats, colours: Sequence[str], steps: Sequence[float], extend: str) -> AxesImage:
    """Cell (i, j) at x = j and y = i, in a few distinct shades; blank where it is NaN."""
    norm = BoundaryNorm(steps, 256, extend=extend)  # type: ignore[arg-type]
    shades = LinearSegmentedColormap.from_list("shades", list(colours))
    axes.spines[:].set_visible(False)
    return axes.imshow(np.ma.masked_invalid(values), shades, norm, aspect="auto", interpolation="none")


def colour_bar(axes: Axes, image: AxesImage, label: str) -> None:
    """Into a panel of its own."""
    bar = keep_style(axes).figure.colorbar(image, axes, orientation="horizontal", format=StrMethodFormatter("{x:.3g}"))
    bar.set_label(label)
    bar.outline.set(edgecolor=FAINT, linewidth=0.5)
    axes.minorticks_off()
    axes.tick_params(length=0, labelsize=7.5)


def name_items(axes: Axes, placed: Sequence[Placed]) -> None:
    """The items' names on the left, and between them and the cells a strip with each cluster's colour and number."""
    marks.name_rows(axes, [each.item for each in placed], [each.cluster for each in placed])
    axes.tick_params(axis="y", pad=23)
    edge = axes.get_yaxis_transform()
    strip = edge + _points_left(axes, 4)
    for number, members in final_clusters(placed):
        ends = members[0].position - 0.38, members[-1].position + 0.38
        (bar,) = axes.plot([0, 0], ends, transform=strip, color=cluster_style(number)[0], lw=3.5, clip_on=False)
        bar.set(solid_capstyle="butt", in_layout=False)
        place = edge + _points_left(axes, 13)
        label = axes.text(0, sum(ends) / 2, str(number), transform=place, ha="center", va="center", weight="bold")
        marks.tag(number, bar, label)


def _points_left(axes: Axes, points: float) -> ScaledTranslation:
    return ScaledTranslation(-points / 72, 0, axes.figure.dpi_scale_trans)


_MULTIPLES = np.array([0, 1, 2, 4, 8])


@styled()
def item_pairs_figure(analysis: Analysis) -> Figure:
    placed = placed_items(analysis)
    settings = analysis.settings
    below = np.tri(len(placed), k=-1, dtype=bool)
    homes = np.array([each.slope_cluster for each in placed])
    slopes = np.where(below, distances(np.array([each.slope_dif for each in placed])), np.nan)
    compared = (homes[:, None] == homes) & below.T
    intercepts = np.where(compared, distances(np.array([each.intercept_dif for each in placed])), np.nan)
    of_slopes = SLATE, settings.slopes.threshold or SLOPE_THRESHOLD, marks.slope_step(settings)
    of_intercepts = CLAY, settings.intercepts.threshold or INTERCEPT_THRESHOLD, marks.intercept_step(settings)
    if settings.family.unit_slopes:
        layers = [(np.fmax(intercepts, intercepts.T), *of_intercepts)]
        where = ""
    elif np.isnan(intercepts).all():
        layers = [(np.fmax(slopes, slopes.T), *of_slopes)]
        where = "Step 2 had no items to compare. "
    else:
        layers = [(slopes, *of_slopes), (intercepts, *of_intercepts)]
        where = "Slopes are below the diagonal. Intercepts are above it, and compared only within a slope cluster. "
    largest = ", the largest over all pairs of groups" if len(analysis.data.groups) > 2 else ""
    note = f"Each cell is the size of two items' relative DIF{largest}: pale pairs behave alike. {where}"
    (side, foot) = matrix_inches(placed)
    title = f"Relative DIF of each item pair: {marks.compared(analysis.data)}"
    figure = new_figure(side + foot, title, note + frames_note(placed) + marks.left_out(analysis))
    grid = figure.add_gridspec(2, len(layers), height_ratios=(side, 0.1), wspace=0.08)
    axes = figure.add_subplot(grid[0, :])
    for at, (values, colours, threshold, label) in enumerate(layers):
        image = shade(axes, values, colours, list(_MULTIPLES * threshold), "max")
        colour_bar(figure.add_subplot(grid[1, at]), image, label)
    _frame(axes, placed)
    return figure


def draw_stability(axes: Axes, bar: Axes, placed: Sequence[Placed], shares: Floats) -> None:
    """`shares` is items x items, in the order of `placed`."""
    percent = np.where(np.eye(len(placed)), np.nan, 100 * shares)
    image = shade(axes, percent, SLATE, range(0, 101, 20), "neither")
    colour_bar(bar, image, "Resamples in which the two items share a cluster (%)")
    _frame(axes, placed)


def matrix_inches(placed: Sequence[Placed]) -> tuple[float, float]:
    """The height of the cells, and of the names and the colour bar below them."""
    side = max(0.88 * ROW * len(placed), min(0.29 * len(placed), 4.6), 2.2)
    return side, 0.75 + _names_columns(placed) * marks.column_inches([each.item for each in placed])


def frames_note(placed: Sequence[Placed]) -> str:
    order = " Columns are in the order of the rows." if not _names_columns(placed) else ""
    return f"Numbers and frames mark the clusters.{order}"


def _names_columns(placed: Sequence[Placed]) -> bool:
    return len(placed) <= _MOST_NAMED_COLUMNS and marks.longest(each.item for each in placed) <= _LONGEST_UPRIGHT


def _frame(axes: Axes, placed: Sequence[Placed]) -> None:
    name_items(axes, placed)
    if _names_columns(placed):
        marks.name_columns(axes, [each.item for each in placed], [each.cluster for each in placed])
    else:
        axes.set_xticks([])
    for number, members in final_clusters(placed):
        corner = members[0].position - 0.5
        size = len(members)
        frame = Rectangle((corner, corner), size, size, fill=False, ec=cluster_style(number)[0], lw=1.6, clip_on=False)
        marks.tag(number, axes.add_artist(frame))
