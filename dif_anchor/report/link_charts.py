"""The charts of linking: the answer, the items' DIF, and the links of a chain."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from dif_anchor.analyses.link.record import CANCELS_OUT, LABELS, LARGEST_SET, TRUSTED, Chain, LinkRecord
from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import WEAK_ERROR, critical_value
from dif_anchor.method.record import Curve, Dataset
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import named
from dif_anchor.presentation.shapes import means_along
from dif_anchor.report.charts import RING, Axis, HeatMap, Intervals, Line, Lines, Look, Mark, Plot, Strip, in_brackets
from dif_anchor.report.page import Beside
from dif_anchor.text import counted

Course: TypeAlias = tuple[Curve, Look, int | None]
"""A trend, its look, and its cluster."""

LOOKS = {LARGEST_SET: Look(), CANCELS_OUT: RING, TRUSTED: Look(marker="^")}
_INTERVALS = "Lines are 95% intervals, which allow for the doubt about which items belong together."
_MOST_SETS = 8
_MOST_IN_VIEW = 26
_LEAST_REACH = 0.6


def is_ranking(record: LinkRecord) -> bool:
    """Whether the groups are set against their average. Otherwise they are set against the reference."""
    return len(record.findings.groups) > 2 and not record.findings.chain and not record.data.on_bank


def mean_unit(record: LinkRecord, *, spelled_out: bool = False) -> str:
    data, sds = record.data, "standard deviations (SDs)" if spelled_out else "SDs"
    if family_of(record.model).unit_slopes:
        return "logits (log odds)" if spelled_out else "logits"
    if data.on_bank:
        return "the units of the bank"
    if is_ranking(record):
        return f"{sds} of an average group"
    return f"{sds} {'at' if data.covariate else 'of'} {named(data.groups[0])}"


def difference_axis(data: Dataset, unit: str) -> str:
    if data.covariate:
        return f"Change in the mean per {data.covariate.shown(data.covariate.step)} of {data.covariate.name}, in {unit}"
    focal = named(data.groups[1], "Group") if len(data.groups) == 2 else "Each group"
    return f"Mean, in {unit}" if data.on_bank else f"{focal} minus {named(data.groups[0])}, in {unit}"


def answer_chart(record: LinkRecord, *, with_sets: bool) -> Intervals | Lines:
    """Sets that may be chance would only seem to contradict the answer beside them."""
    if record.data.covariate:
        return _trend(record)
    return _differences(record, with_sets) if len(record.findings.groups) == 2 else _groups(record)


def _differences(record: LinkRecord, with_sets: bool) -> Intervals:
    findings = record.findings
    strips = [
        _strip(LABELS[each.assumption], each.n_items[1], each.comparisons[1, 0], LOOKS[each.assumption])
        for each in findings.answers
    ]
    strips[0] = strips[0]._replace(leads=True)
    note = _INTERVALS
    if with_sets and len(findings.sets) > 1:
        sets = enumerate(findings.sets[:_MOST_SETS], 1)
        strips += [_strip(f"Set {at}", len(each.items), each.comparison[0], Look.of(at), at) for at, each in sets]
        note = (
            "The first row is the answer. Each numbered row takes that set of items as the anchor, and shows how far "
            f"the choice matters. Set 1 is the largest; the first row also allows that another might be. {note}"
        )
        note += f" These are {_MOST_SETS} of {len(findings.sets)} sets." * (len(findings.sets) > _MOST_SETS)
    title = "The difference in means under each assumption"
    return Intervals(title, note, difference_axis(record.data, mean_unit(record)), strips)


def _strip(name: str, n_items: int, values: Floats, look: Look, number: int | None = None) -> Strip:
    label = f"{name} ({counted(n_items, 'item')})"
    if values[1] > WEAK_ERROR:
        return Strip(label, [], "too weak to link", number)
    mark = Mark(values[0], values[2], values[3], look)
    return Strip(label, [mark], in_brackets(*mark[:3]), number)


def _groups(record: LinkRecord) -> Intervals:
    findings, ranking = record.findings, is_ranking(record)
    means = {each.assumption: each.means if ranking else each.comparisons[:, 0] for each in findings.answers}
    largest = means.pop(LARGEST_SET)
    strips = []
    for group in np.argsort(-largest[:, 0]).tolist() if ranking else range(len(findings.groups)):
        name, mark = findings.groups[group], Mark(*largest[group, [0, 2, 3]])
        others = [Mark(own[group, 0], look=LOOKS[assumption]) for assumption, own in means.items()]
        if ranking or group:
            strips.append(Strip(name, [*others, mark], in_brackets(*mark[:3]), group=name))
        else:
            strips.append(Strip(name, [Mark(0)], "0 (reference)", group=name))
    unit = mean_unit(record)
    axis = f"Mean minus the average of all groups, in {unit}" if ranking else difference_axis(record.data, unit)
    keys = {LABELS[each.assumption]: LOOKS[each.assumption] for each in findings.answers}
    note = "Lines and numbers are under the largest set, with 95% intervals."
    note += " On a screen, scroll within the figure for all groups." * (len(strips) > _MOST_IN_VIEW)
    return Intervals(f"The means of {len(findings.groups)} groups", note, axis, strips, keys)


def _trend(record: LinkRecord) -> Lines:
    looks = LOOKS | {CANCELS_OUT: Look("#332288", "ring"), TRUSTED: Look("#999933")}
    courses = [(curve, looks[assumption], None) for assumption, curve in record.trends.items()]
    note = "Bands are 95% intervals."
    keys = {LABELS[assumption]: looks[assumption] for assumption in record.trends}
    return Lines(
        "The mean under each assumption",
        note,
        [trend_plot(record.data, mean_unit(record), courses, len(courses))],
        keys,
    )


def trend_plot(data: Dataset, unit: str, courses: Sequence[Course], n_bands: int = 1) -> Plot:
    """The first courses have bands."""
    covariate = data.covariate
    assert covariate is not None
    values = np.linspace(covariate.lowest, covariate.highest, 21)
    means = [means_along(curve, covariate, values) for curve, _, _ in courses]
    lines = [Line(values, own["mean"], look, cluster) for own, (_, look, cluster) in zip(means, courses, strict=True)]
    for line, own in zip(lines[:n_bands], means, strict=False):
        outline = np.append(own["mean_lower"], own["mean_upper"][::-1])
        lines.append(line._replace(xs=np.append(values, values[::-1]), ys=outline, kind="band"))
    x = Axis(covariate.name, covariate.lowest, covariate.highest)
    y = Axis.over("", np.concatenate([line.ys for line in lines]))
    return Plot(f"The mean minus that at {data.groups[0]}, in {unit}", x, y, lines)


def shift_meaning(model: str) -> str:
    unit = family_of(model).intercept_unit
    return f"in {unit} (log odds)" if unit == "logits" else f"in {unit}"


def items_charts(record: LinkRecord) -> Beside:
    """For one comparison: a row per item, by set."""
    findings, cells, data = record.findings, record.findings.cells, record.data
    order = [item for item in np.lexsort((cells.logit_dif[1], cells.sets[1])).tolist() if cells.sets[1, item]]
    where = f"as {data.covariate.name} rises" if data.covariate else f"in {named(data.groups[1])}"

    def strips(values: Floats, errors: Floats) -> list[Strip]:
        rows = []
        for item in order:
            number, value, reach = int(cells.sets[1, item]), values[1, item], critical_value(None) * errors[1, item]
            mark = Mark(value, value - reach, value + reach, Look.of(number))
            rows.append(Strip(findings.items[item], [mark], f"set {number}", number))
        return rows

    shifts = Intervals(
        "Each item's shift against the largest set",
        f"To the right of 0, an item gets lower scores {where} at the same level of the trait; to the left, higher "
        "ones. Lines are 95% intervals.",
        f"Shift, {shift_meaning(record.model)}",
        strips(cells.logit_dif, cells.logit_dif_se),
    )
    slopes = Intervals(
        "Each item's slope against the largest set",
        f"The slope is how sharply an item tells high from low. To the right of 0 it is steeper {where}.",
        "Logarithm of the ratio of slopes",
        strips(cells.slope_dif, cells.slope_dif_se),
    )
    return Beside([shifts] if family_of(record.model).unit_slopes else [shifts, slopes])


def cells_chart(record: LinkRecord) -> HeatMap:
    findings, cells = record.findings, record.findings.cells
    reach = reach_of(cells.logit_dif)
    note = (
        "Red: at the same level of the trait, the group scores lower on the item than the groups do in general. Blue: "
        f"higher. The colour is full at a shift of {reach:.1f}, {shift_meaning(record.model)}. A dot marks an item "
        "outside its group's largest set, by shift or by slope. A hatched cell is empty."
    )
    return HeatMap(
        "DIF by group and item", note, findings.groups, findings.items, cells.logit_dif, reach, cells.sets > 1
    )


def reach_of(values: Floats) -> float:
    """Where a heat map's colour is full: so far out that trifles stay pale, but not at one wild value."""
    return max(float(np.quantile(np.abs(np.nan_to_num(values)), 0.99)), _LEAST_REACH)


def links_chart(record: LinkRecord, chain: Chain) -> Intervals:
    strips = []
    for link in chain.links:
        mark = Mark(*link.under(LARGEST_SET).comparisons[1, 0, [0, 2, 3]])
        other = Mark(link.under(CANCELS_OUT).comparisons[1, 0, 0], look=RING)
        strips.append(Strip(link.name, [other, mark], in_brackets(*mark[:3]), group=link.name))
    unit = "logits" if family_of(record.model).unit_slopes else "SDs of the first"
    keys = {LABELS[assumption]: LOOKS[assumption] for assumption in (LARGEST_SET, CANCELS_OUT)}
    return Intervals("Each link on its own", _INTERVALS, f"Second group minus first, in {unit}", strips, keys)
