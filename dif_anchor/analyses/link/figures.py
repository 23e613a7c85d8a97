"""The figures of linking: the items as points, the answers, the standings, and the cells."""

from collections.abc import Callable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dif_anchor.analyses.link.record import LABELS, LARGEST_SET, LinkRecord
from dif_anchor.analyses.link.tables import comparison_columns
from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import critical_value
from dif_anchor.model.families import family_of
from dif_anchor.presentation.figures import forest, marks
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED, PALE, cluster_style
from dif_anchor.presentation.figures.style import ROW, new_figure, styled
from dif_anchor.presentation.figures.trend import Course, trend_of_courses
from dif_anchor.text import counted

_MOST_NAMED_ITEMS = 80
_MOST_NAMED_SETS = 9


@styled()
def items_figure(record: LinkRecord) -> Figure:
    """A row per item, by set: its DIF against the largest set, in location and in slope."""
    findings, cells = record.findings, record.findings.cells
    order = np.lexsort((cells.logit_dif[1], cells.sets[1]))
    numbers, rows = cells.sets[1, order], np.arange(len(order))
    measures = [("Location", _shift_label(record), cells.logit_dif, cells.logit_dif_se)]
    if not family_of(record.model).unit_slopes:
        measures.append(("Slope", "Log ratio: steeper (+) or flatter (\u2212)", cells.slope_dif, cells.slope_dif_se))
    note = (
        f"Each item's DIF against the largest set, {marks.difference(record.data)}. Lines are 95% intervals of the "
        "item's own sampling error. Items of one colour behave alike within that error"
        f"{' and the scatter' if findings.scatter else ''}."
    )
    height = 1.1 + ROW * min(len(order), _MOST_NAMED_ITEMS)
    figure = new_figure(height, f"The items and their sets: {marks.compared(record.data)}", note)
    panels = marks.panels(figure, 1, len(measures))
    for axes, (title, unit, values, errors) in zip(panels, measures, strict=True):
        axes.axvline(0, color=MUTED, linewidth=0.7)
        for number, each in enumerate(findings.sets, 1):
            colour, marker = cluster_style(number)
            own = numbers == number
            centres, reach = values[1, order[own]], critical_value(None) * errors[1, order[own]]
            axes.hlines(rows[own], centres - reach, centres + reach, color=colour, linewidth=1.1, alpha=0.6)
            label = f"Set {number} ({counted(len(each.items), 'item')})"
            axes.plot(centres, rows[own], linestyle="", color=colour, marker=marker, label=label)
        axes.set(title=title, xlabel=unit)
        _as_rows(axes, len(order))
    if len(order) <= _MOST_NAMED_ITEMS:
        marks.name_rows(panels[0], [findings.items[item] for item in order], numbers.tolist())
    handles = panels[0].get_legend_handles_labels()[0][:_MOST_NAMED_SETS]
    panels[-1].legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.2)
    return figure


@styled()
def answers_figure(record: LinkRecord) -> Figure:
    def entry(label: str, n_items: int, comparison: Floats, number: int | None = None) -> forest.Entry:
        return forest.Entry(f"{label} ({counted(n_items, 'item')})", number, [comparison_columns(comparison)])

    findings = record.findings
    entries = [entry(LABELS[each.assumption], each.n_items[1], each.comparisons[1]) for each in findings.answers]
    if len(findings.sets) > 1:
        entries += [
            entry(f"Set {at}", len(each.items), each.comparison, at) for at, each in enumerate(findings.sets, 1)
        ]
    intervals = "allow for the doubt about which items belong together"
    return forest.forest_of(record.data, record.model, entries, "The comparison under each assumption", intervals)


def trend_figure(record: LinkRecord) -> Figure:
    answers, trends = record.findings.answers, record.trends
    courses = {
        place: Course(trends[answer.assumption], comparison_columns(answer.comparisons[1]))
        for place, answer in enumerate(answers, 1)
    }
    labels = [LABELS[answer.assumption] for answer in answers]
    lines = "Each line rests on one assumption."
    return trend_of_courses(record.data, record.model, "each assumption", lines, courses, labels=labels)


@styled()
def standings_figure(record: LinkRecord) -> Figure:
    findings = record.findings
    order = findings.under(LARGEST_SET).ranks[:, 0].argsort()
    note = (
        "Each group's mean about the groups' average, ordered by the largest set. Lines are 95% intervals, which allow "
        "for the doubt about which items belong together."
    )
    n_answers = len(findings.answers)
    figure = new_figure(0.9 + 0.12 * n_answers * max(len(order), 5), f"The standings of {len(order)} groups", note)
    (axes,) = marks.panels(figure, 1, 1)
    axes.axvline(0, color=MUTED, linewidth=0.7)
    for row in range(0, len(order), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=PALE, alpha=0.5, linewidth=0, zorder=0)
    for place, answer in enumerate(findings.answers):
        colour, marker = cluster_style(place + 1)
        rows = np.arange(len(order)) + (place - (n_answers - 1) / 2) * 0.7 / n_answers
        means, _, lower, upper = answer.means[order].T
        axes.hlines(rows, lower, upper, color=colour, linewidth=1.2)
        axes.plot(means, rows, linestyle="", color=colour, marker=marker, markersize=4, label=LABELS[answer.assumption])
    axes.set_xlabel("In logits" if family_of(record.model).unit_slopes else "In SDs of an average group")
    _as_rows(axes, len(order))
    marks.name_rows(axes, [findings.groups[group] for group in order], [None] * len(order))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=n_answers, borderaxespad=0.2)
    return figure


@styled()
def cells_figure(record: LinkRecord) -> Figure:
    findings, cells = record.findings, record.findings.cells
    n_groups, n_items = cells.sets.shape
    note = (
        "Each cell against the item's common parameters. A dot marks a cell outside its group's largest set, by "
        "location or by slope. A grey cell is empty."
    )
    figure = new_figure(1.5 + ROW * max(n_groups, 6), "DIF by group and item", note)
    (axes,) = marks.panels(figure, 1, 1)
    reach = max(float(np.nanquantile(np.abs(cells.logit_dif), 0.99)), 0.6)
    colours = colormaps["RdBu_r"].with_extremes(bad=FAINT)
    image = axes.imshow(cells.logit_dif, cmap=colours, vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
    groups, items = np.nonzero(cells.sets > 1)
    size = min(4.5, 250 / n_items)
    axes.plot(items, groups, linestyle="", marker="o", markersize=size, color=INK, mec="white", mew=size / 8)
    axes.set_yticks(range(n_groups), marks.short_names(findings.groups))
    shown = range(0, n_items, 1 + n_items // 51)
    axes.set_xticks(shown, marks.short_names((findings.items[item] for item in shown), 16), rotation=90, size=7.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, ax=axes, label=_shift_label(record), extend="both", fraction=0.04, pad=0.02)
    return figure


def _shift_label(record: LinkRecord) -> str:
    return f"Lower (+) or higher (\u2212) scores, in {family_of(record.model).intercept_unit}"


def _as_rows(axes: Axes, n_rows: int) -> None:
    marks.without_rows(axes)
    axes.set_ylim(n_rows - 0.4, -0.6)
    axes.grid(axis="x")


FOR_TWO_GROUPS: dict[str, Callable[[LinkRecord], Figure]] = {"items": items_figure, "answers": answers_figure}
FOR_MANY_GROUPS: dict[str, Callable[[LinkRecord], Figure]] = {"standings": standings_figure, "cells": cells_figure}
