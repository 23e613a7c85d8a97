"""The links of a chain as a graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dif_anchor.analyses.link.chains.graph import Pair, shortest_routes
from dif_anchor.analyses.link.chains.summary import links_with_dif
from dif_anchor.analyses.link.record import LARGEST_SET, LinkRecord
from dif_anchor.arrays import Floats
from dif_anchor.data.responses import MIN_ITEMS
from dif_anchor.method.comparison import LEVEL
from dif_anchor.presentation.document import number
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.palette import INK, MUTED, PALE, cluster_style
from dif_anchor.presentation.figures.style import new_figure, styled

_PER_ROW = 5
_MOST_LABELLED_LINKS = 40


@styled()
def links_figure(record: LinkRecord) -> Figure:
    findings, chain = record.findings, record.findings.chain
    assert chain is not None
    pairs = [(findings.groups.index(link.groups[0]), findings.groups.index(link.groups[1])) for link in chain.links]
    places, height = _places(pairs, len(findings.groups))
    labelled, drifted = len(pairs) <= _MOST_LABELLED_LINKS, links_with_dif(chain)
    note = "A box holds a group's mean against the reference (dark), and its error, under the largest sets. "
    if labelled:
        note += "An arrow has its link's mean difference and error, and how many items form the largest set. "
    note += "A link with DIF is orange, and one of fewer than three items is dashed."
    title = f"{len(pairs)} links between {len(places)} groups"
    if chain.closures:
        title += f": they {'do not add' if chain.closures[0].p_value <= LEVEL else 'add'} up around loops"
    figure = new_figure(height, title, note)
    (axes,) = marks.panels(figure, 1, 1)
    size, boxes = 7.5 if len(places) <= 16 or len(pairs) < len(places) else 5.5, []
    means = findings.under(LARGEST_SET).comparisons[:, 0]
    for group, name in enumerate(marks.short_names(findings.groups, 12)):
        text = f"{name}\n{number(means[group, 0])} ({number(means[group, 1])})" if group else f"{name}\n0"
        box = {"boxstyle": "round,pad=0.35", "facecolor": PALE if group else INK, "edgecolor": "none"}
        x, y = places[group]
        colour = INK if group else "white"
        boxes.append(axes.text(x, y, text, ha="center", va="center", size=size, color=colour, bbox=box))
        boxes[-1].set_gid(f"group-{group + 1}")
    for link, (first, second) in zip(chain.links, pairs, strict=True):
        has_dif = link in drifted and (len(link.sets) > 1 or link.scatter > 0)
        arrow = {
            "arrowstyle": "-|>",
            "color": cluster_style(2)[0] if has_dif else MUTED,
            "linestyle": "--" if len(link.items) < MIN_ITEMS else "-",
            "patchA": boxes[first].get_bbox_patch(),
            "patchB": boxes[second].get_bbox_patch(),
        }
        axes.annotate("", places[second], places[first], arrowprops=arrow, size=size)
        if labelled:
            answer = link.under(LARGEST_SET)
            estimate, error = answer.comparisons[1, 0, :2]
            text = f"{number(estimate)} ({number(error)})\n{answer.n_items[1]} of {len(link.items)}"
            middle, (across, up) = places[[first, second]].mean(axis=0), places[second] - places[first]
            # Beside the arrow, on the side of the figure's centre; a level arrow runs between the two lines.
            side = np.array([-up, across]) / np.hypot(across, up) * (not np.isclose(up, 0))
            side *= -1 if side @ (places.mean(axis=0) - middle) < 0 else 1
            style: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "size": size - 1,
                "linespacing": 1.2 if side.any() else 1.9,
            }
            axes.annotate(text, tuple(middle), tuple(side * size * [3.2, 2.2]), textcoords="offset points", **style)
    axes.set(xlim=(-0.08, 1.08), ylim=(places[:, 1].min() - 0.05, places[:, 1].max() + 0.05))
    axes.set_axis_off()
    return figure


def _places(pairs: Sequence[Pair], n_groups: int) -> tuple[Floats, float]:
    """Groups x 2, and the figure's height. A plain chain winds row by row; any other graph lies on a circle."""
    from_any = shortest_routes(pairs, n_groups, 0)
    end = list(from_any)[-1]
    order = list(shortest_routes(pairs, n_groups, end).values())[-1][::-1]
    places = np.zeros((n_groups, 2))
    if len(order) == n_groups == len(pairs) + 1:
        rows, columns = np.divmod(np.arange(n_groups), _PER_ROW)
        columns = np.where(rows % 2, _PER_ROW - 1 - columns, columns)
        places[list(order)] = np.column_stack([columns / columns.max(), -0.15 * rows])
        return places, 0.7 + 0.9 * float(rows.max())
    angles = 2 * np.pi * np.arange(n_groups) / n_groups
    places[_walk(pairs, n_groups)] = np.column_stack([1 + np.sin(angles), np.cos(angles)]) / 2
    return places, min(2.6 + 0.25 * n_groups, 6.8)


def _walk(pairs: Sequence[Pair], n_groups: int) -> list[int]:
    """Depth first from the reference, so that most links join neighbours on the circle."""
    order: list[int] = []
    waiting = [0]
    while len(order) < n_groups:
        if (group := waiting.pop()) not in order:
            order.append(group)
            waiting += [sum(pair) - group for pair in reversed(pairs) if group in pair]
    return order
