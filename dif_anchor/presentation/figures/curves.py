"""Expected scores over the trait, on the common scale that an anchor gives: per item, and for the whole test."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dif_anchor.arrays import Floats
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.posterior import expected_scores
from dif_anchor.method.record import Analysis, Anchor, Estimates
from dif_anchor.presentation.document import named
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.marks import short_names
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED, cluster_style
from dif_anchor.presentation.figures.style import new_figure, styled

_DASHES: tuple[Any, ...] = ((0, (3.5, 1.6)), (0, (1, 1.3)), (0, (5, 1.3, 1, 1.3)))
_COLUMNS, _LETTERS = 5, 20
_MOST_GAPS = 9
_ITEM_SDS = 3


class Chosen(NamedTuple):
    """The anchor that puts the groups on one scale. `cluster` is None for one that is no cluster."""

    name: str
    anchor: Anchor
    cluster: int | None

    @property
    def colour(self) -> str:
        return cluster_style(self.cluster)[0] if self.cluster else MUTED

    @property
    def fit(self) -> Estimates:
        if self.anchor.estimates is None:
            raise DifAnchorError(f"The fit under {self.name} failed, so it has no curves. Choose another cluster.")
        return self.anchor.estimates


@styled()
def item_curves_figure(analysis: Analysis, chosen: Chosen) -> Figure:
    data = analysis.data
    trait = _trait(chosen.fit)
    scores = expected_scores(chosen.fit, data.layout(analysis.settings.model), trait)
    note = (
        f"Expected {'standardized answer' if data.scales else 'item score'} against the trait "
        f"({marks.mean_unit(analysis.settings.model)}). The anchor's items are "
        "tinted, and their curves coincide by assumption. A gap between curves is DIF relative to that anchor."
    )
    rows = math.ceil(len(data.calibrated) / _COLUMNS)
    title = f"Item curves with {chosen.name} as the anchor"
    names = [_two_lines(name) for name in short_names(data.calibrated, 2 * _LETTERS - 2)]
    lines = 1 + any("\n" in name for name in names)
    figure = new_figure(0.45 + (0.95 + 0.13 * lines) * rows, f"{title}: {marks.compared(data)}", note)
    grid = marks.plain_grid(figure, rows, _COLUMNS, lines)
    ends = np.column_stack([np.zeros(len(names)), np.bincount(data.owners)])
    if data.scales:
        ends[:] = -_ITEM_SDS, _ITEM_SDS
    for at, name in enumerate(names):
        axes = figure.add_subplot(grid[at])
        tied = data.calibrated[at] in chosen.anchor.items
        keys = _draw_groups(axes, trait, scores[:, at], analysis, chosen.colour)
        margin = 0.04 * np.ptp(ends[at])
        axes.set(xlim=trait[[0, -1]], ylim=(ends[at, 0] - margin, ends[at, 1] + margin), yticks=ends[at])
        axes.set_title(name, pad=3, size=8, weight="bold" if tied else "normal")
        axes.set_facecolor((chosen.colour, 0.1) if tied else "none")
        axes.locator_params("x", nbins=4, integer=True)
        if at < len(data.calibrated) - _COLUMNS:
            axes.set_xticks([])
        axes.tick_params(labelsize=7, length=2, pad=2)
        if at == 0:
            marks.legend_above(axes, keys, clearance=0.11 + 0.16 * lines)
    return figure


@styled()
def total_curves_figure(analysis: Analysis, chosen: Chosen) -> Figure:
    """The test curves under one anchor and, beside them, their gap: with one focal group, under every cluster."""
    data = analysis.data
    trait = _trait(chosen.fit)
    model = analysis.settings.model
    totals = _totals(analysis, chosen.fit, trait)
    single = len(data.groups) == 2
    note = (
        f"Expected total score on the items that no group lacks. The gap is {marks.focal(data)} minus "
        f"{named(data.groups[0])} at the same trait level: what all items' DIF adds up to, given the anchor."
    )
    figure = new_figure(3.0, f"Test curves with {chosen.name} as the anchor: {marks.compared(data)}", note)
    curves, gaps = marks.panels(figure, 1, 2)
    keys = _draw_groups(curves, trait, totals, analysis, chosen.colour)
    curves.legend(keys, [str(each.get_label()) for each in keys], loc="upper left", fontsize=8)
    gaps.axhline(0, color=FAINT, linewidth=0.7)
    _draw_focal(gaps, trait, totals[1:] - totals[0], chosen.colour)
    if single:
        _draw_gaps_by_cluster(gaps, trait, analysis)
    curves.set_title("Expected total score")
    which = "each cluster" if len(analysis.anchors) <= _MOST_GAPS else f"the {_MOST_GAPS} largest clusters"
    gaps.set_title(f"Gap under {which}" if single else "Gap")
    for axes in (curves, gaps):
        axes.set(xlabel=f"Trait ({marks.mean_unit(model)})", ylabel="Item SDs" if data.scales else "Score points")
    return figure


def _two_lines(name: str) -> str:
    lines = textwrap.wrap(name, _LETTERS)
    return "\n".join(lines if len(lines) <= 2 else (name[:_LETTERS], name[_LETTERS:]))


def _trait(fit: Estimates) -> Floats:
    """Where the reference is, stretched toward the other groups' means."""
    reach = 3 * math.sqrt(fit.variances[0])
    return np.linspace(max(fit.means.min(), -reach) - reach, min(fit.means.max(), reach) + reach, 41)


def _totals(analysis: Analysis, fit: Estimates, trait: Floats) -> Floats:
    scores = expected_scores(fit, analysis.data.layout(analysis.settings.model), trait)
    return np.asarray(scores[:, np.isfinite(scores).all(axis=(0, 2))].sum(axis=1))


def _draw_groups(axes: Axes, trait: Floats, curves: Floats, analysis: Analysis, colour: str) -> list[Line2D]:
    reference, *focal = short_names(map(named, analysis.data.groups), 24)
    axes.plot(trait, curves[0], color=INK, linewidth=1.1)
    _draw_focal(axes, trait, curves[1:], colour)
    keys = [marks.key(f"{reference} (reference)", INK, line="-", linewidth=1.1)]
    if len(focal) > len(_DASHES):
        return [*keys, marks.key("Other groups", colour, line="-", linewidth=0.6)]
    return keys + [marks.key(label, colour, line=dashes) for label, dashes in zip(focal, _DASHES, strict=False)]


def _draw_focal(axes: Axes, trait: Floats, curves: Floats, colour: str) -> None:
    if len(curves) > len(_DASHES):
        lines: Sequence[Any] = [np.column_stack([trait, curve])[::2] for curve in curves]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.5, alpha=0.5, zorder=1.5))
        return
    for curve, dashes in zip(curves, _DASHES, strict=False):
        axes.plot(trait, curve, color=colour, linestyle=dashes, linewidth=1.5)


def _draw_gaps_by_cluster(axes: Axes, trait: Floats, analysis: Analysis) -> None:
    ends = {}
    for number, anchor in enumerate(analysis.anchors[:_MOST_GAPS], 1):
        if is_dependable(anchor.estimates):
            reference, focal = _totals(analysis, anchor.estimates, trait)
            marks.tag(number, *axes.plot(trait, focal - reference, color=cluster_style(number)[0], linewidth=0.9))
            ends[number] = focal[-1] - reference[-1]
    axes.set_xlim(trait[0], trait[-1])
    marks.name_line_ends(axes, ends)
