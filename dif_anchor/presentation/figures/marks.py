"""The names, phrases and small marks that several figures draw."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.lines import Line2D
from matplotlib.text import Text
from scipy.optimize import isotonic_regression

from dif_anchor.method.record import Analysis, Dataset, Estimates
from dif_anchor.method.settings import Criterion, Settings
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import named, printable
from dif_anchor.presentation.figures.palette import cluster_style
from dif_anchor.presentation.figures.style import LETTER, ROW, WIDTH, keep_style, literal, margin_for
from dif_anchor.text import counted, listing


def short_names(names: Iterable[str], longest: int = 30) -> list[str]:
    """Names for an axis, cut where they are too long, but never so that two look the same."""
    names = [printable(name) for name in names]
    if len(set(names)) > 1 and max(map(len, names)) > longest:
        names = _without_shared_ends(names)
    for kept in (longest // 2, longest - 5, 4):
        cut = [_cut(name, longest, kept) for name in names]
        if len(set(cut)) == len(set(names)):
            return list(map(literal, cut))
    # By rank, which is the same in every figure.
    ranks = {name: rank for rank, name in enumerate(sorted(names), 1)}
    return [literal(f"{_cut(name, longest - 5, longest // 3)} #{ranks[name]}") for name in names]


def _without_shared_ends(names: list[str]) -> list[str]:
    """Whole words that all names begin or end with tell none of them apart."""
    for _ in ("start", "end"):
        same = takewhile(lambda letters: len(set(letters)) == 1, zip(*(name[:-1] for name in names), strict=False))
        length = max((at for at, letters in enumerate(same, 1) if not letters[0].isalnum()), default=0)
        names = [(f"\u2026{name[length:]}" if length > 3 else name)[::-1] for name in names]
    return names


def _cut(name: str, longest: int, kept: int) -> str:
    return name if len(name) <= longest else f"{name[:kept]}\u2026{name[kept - longest + 1 :]}"


def focal(data: Dataset) -> str:
    return named(data.groups[1]) if len(data.groups) == 2 else "each group"


def difference(data: Dataset) -> str:
    """'Japan minus Australia'."""
    if data.covariate:
        return f"per step, from {data.groups[0]} to {data.groups[1].rpartition(' = ')[2]}"
    return f"{focal(data)} minus {named(data.groups[0])}"


def dif_direction(analysis: Analysis) -> str:
    groups = analysis.data.groups
    meaning = "lower scores" if analysis.settings.family.unit_slopes else "a steeper slope or lower scores"
    at = "at" if analysis.data.covariate else "in"
    where = f"{at} {named(groups[1]) if len(groups) == 2 else 'that group'} than {at} {named(groups[0])}"
    return f"Higher relative DIF means {meaning} {where}, relative to the other items."


def slope_step(settings: Settings) -> str:
    return f"Step 1: slopes ({'all tied' if settings.tie_all_slopes else _criterion(settings.slopes)})"


def intercept_step(settings: Settings) -> str:
    name = "Intercepts" if settings.family.unit_slopes else "Step 2: intercepts"
    return f"{name} ({_criterion(settings.intercepts)})"


def _criterion(criterion: Criterion) -> str:
    if criterion.significance is not None:
        return f"tests at level {criterion.significance:g}"
    if criterion.n_clusters is not None:
        return f"{counted(criterion.n_clusters, 'cluster')} asked for"
    return f"threshold {criterion.threshold:g}"


def left_out(analysis: Analysis) -> str:
    return f" In no cluster: {listing((item for item, _ in analysis.left_out), 4)}." if analysis.left_out else ""


def why_not_drawn(estimates: Estimates | None) -> str:
    return "fit failed" if estimates is None else "too weak to link"


def differences(data: Dataset) -> str:
    if data.covariate:
        return f"Mean differences and variance ratios are {difference(data)}."
    ratios = f"; variance ratios are {focal(data)} over {named(data.groups[0])}" if len(data.groups) == 2 else ""
    return f"Mean differences are {difference(data)}{ratios}."


# An SVG file may use an id only once.
_serials = count(1)
_MOST_LINE_NAMES = 16


def panels(figure: Figure, rows: int, columns: int, **layout: Any) -> list[Axes]:
    return [keep_style(axes) for axes in figure.subplots(rows, columns, squeeze=False, **layout).flat]


def tag(cluster: int | None, *artists: Artist) -> None:
    """Say which cluster the artists show, so that the report and users can find them. 0 is no cluster."""
    for artist in artists if cluster is not None else ():
        artist.set_gid(f"cluster-{cluster}-{next(_serials)}")


def name_rows(axes: Axes, names: Sequence[str], clusters: Iterable[int | None] = (), *, longest: int = 30) -> None:
    """A name for each of the rows 0, 1, ..., from the top down."""
    axes.set_yticks(range(len(names)), short_names(names, longest))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    _tag_each(axes.get_yticklabels(), clusters)


def name_columns(axes: Axes, names: Sequence[str], clusters: Iterable[int | None] = (), *, panels: int = 1) -> None:
    """`panels` is how many like this one stand side by side."""
    upright: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    axes.set_xticks(range(len(names)), short_names(names), **({} if _fit_level(names, panels) else upright))
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.tick_params(axis="x", length=0)
    _tag_each(axes.get_xticklabels(), clusters)


def column_inches(names: Sequence[str], panels: int = 1) -> float:
    """The height that `name_columns` takes."""
    return ROW if _fit_level(names, panels) else LETTER * longest(names)


def _fit_level(names: Sequence[str], panels: int) -> bool:
    return 1.3 * LETTER * (longest(names) + 1) * len(names) * panels < WIDTH - 2


def _tag_each(labels: Iterable[Text], clusters: Iterable[int | None]) -> None:
    for label, cluster in zip(labels, clusters, strict=False):
        tag(cluster, label)


def without_rows(axes: Axes) -> None:
    """For a panel beside the one that names the rows."""
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def key(label: str, colour: str, marker: str = "", line: Any = "none", **look: Any) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=label, color=colour, marker=marker, linestyle=line, **look)


def legend_above(axes: Axes, keys: Sequence[Line2D], *, clearance: float = 0) -> None:
    # Labels are given apart, because matplotlib drops a handle's own if it starts with an underscore.
    labels = [str(each.get_label()) for each in keys]
    place: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1 + clearance),
        "borderaxespad": 0,
        "borderpad": 0.2,
    }
    axes.legend(keys, labels, ncols=len(keys), fontsize=8, columnspacing=1.4, handletextpad=0.4, **place)


def name_line_ends(axes: Axes, ends: Mapping[int, float]) -> None:
    """Each cluster's number to the right of its line, moved apart where lines end close together."""
    if not ends:
        return
    low, high = axes.get_ylim()
    numbers = sorted(sorted(ends)[:_MOST_LINE_NAMES], key=lambda number: ends[number])
    room = np.arange(len(numbers)) / (_MOST_LINE_NAMES + 1)
    wanted = (np.array([ends[number] for number in numbers]) - low) / (high - low)
    # The nearest heights that keep their order and their distance.
    heights = np.clip(isotonic_regression(wanted - room).x, 0, 1 - room[-1]) + room
    for number, start, height in zip(numbers, wanted, heights, strict=True):
        colour = cluster_style(number)[0]
        (leader,) = axes.plot([1, 1.04], [start, height], transform=axes.transAxes, c=colour, lw=0.6, clip_on=False)
        label = axes.text(1.05, height, str(number), transform=axes.transAxes, va="center", size=8, weight="bold")
        tag(number, leader, label)


def plain_grid(figure: Figure, rows: int, columns: int, title_lines: int) -> GridSpec:
    """For many small panels under a legend, laid out by rule: matplotlib's own layout takes seconds over them."""
    figure.set_layout_engine("none")
    height = figure.get_figheight()
    title, note = figure.texts
    title.set_y(1 - 0.04 / height)
    note.set_y(0.04 / height)
    top, bottom = margin_for(title.get_text(), "") + 0.12 + 0.13 * title_lines, margin_for("", note.get_text()) + 0.05
    edges = {"left": 0.035, "right": 0.99, "top": 1 - top / height, "bottom": bottom / height}
    return figure.add_gridspec(rows, columns, wspace=0.17, hspace=0.15 + 0.18 * title_lines, **edges)


def longest(names: Iterable[str]) -> int:
    return max(map(len, short_names(names)), default=0)


def compared(data: Dataset) -> str:
    """The end of a title, which names the reference."""
    reference, *focal = data.groups
    if data.on_bank:
        return "the new responses against the bank"
    if data.covariate:
        return f"{focal[0]} against the reference {reference}"
    return f"{named(focal[0]) if len(focal) == 1 else f'{len(focal)} groups'} against the reference group {reference}"


def mean_unit(model: str) -> str:
    return family_of(model).unit
