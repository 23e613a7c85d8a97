"""The charts of the clusters, and of the further analyses in their report."""

from collections.abc import Callable, Sequence

import numpy as np

from dif_anchor.analyses.diagnosis.item_fit import Diagnostics
from dif_anchor.analyses.rivals.contest import Rivalry
from dif_anchor.analyses.rivals.summary import rows_of
from dif_anchor.method.comparison import comparison, is_dependable
from dif_anchor.method.record import Analysis, Anchor
from dif_anchor.method.shapes import trend_of
from dif_anchor.presentation.document import named, number
from dif_anchor.presentation.figures.palette import MUTED
from dif_anchor.presentation.tables import items_table
from dif_anchor.presentation.wording import named_anchors, thresholds
from dif_anchor.report.charts import RING, HeatMap, Intervals, Lines, Look, Mark, Strip, in_brackets
from dif_anchor.report.link_charts import Course, difference_axis, reach_of, trend_plot
from dif_anchor.report.page import Beside, Chart, Fold, Part
from dif_anchor.text import counted

QUIET = Look(MUTED, "s")
_ENDINGS = ("", "_lower", "_upper")
_MOST_PAIRED_ITEMS = 60


def _axis(analysis: Analysis) -> str:
    return difference_axis(analysis.data, analysis.settings.family.unit)


def anchor_strip(name: str, anchor: Anchor, cluster: int | None) -> Strip:
    """An estimate that is too weak to link would stretch the axis until no other could be read."""
    label = f"{name} ({counted(len(anchor.items), 'item')})"
    if not is_dependable(anchor.estimates):
        return Strip(label, [], "too weak to link" if anchor.estimates else "fit failed", cluster)
    row = comparison(anchor.estimates, 1)
    value, lower, upper = (row["mean_difference" + ending] for ending in _ENDINGS)
    mark = Mark(value, lower, upper, Look.of(cluster) if cluster else RING)
    return Strip(label, [mark], in_brackets(value, lower, upper), cluster)


def comparison_charts(analysis: Analysis) -> list[Chart]:
    data, title = analysis.data, "The difference in means under each cluster"
    fits = {at: each.estimates for at, each in enumerate(analysis.anchors, 1) if is_dependable(each.estimates)}
    if len(data.groups) > 2:
        strips = []
        for group, name in enumerate(data.groups[1:], 1):
            marks = [Mark(fit.means[group], look=Look.of(at), cluster=at) for at, fit in fits.items()]
            means = [mark.value for mark in marks]
            strips.append(
                Strip(name, marks, f"{number(min(means))} to {number(max(means))}" if means else "", group=name)
            )
        note = "Each mark takes one cluster as the anchor, and the numbers are their range. Highlight one to follow it."
        return [Intervals(title, note, _axis(analysis), strips)]
    anchors = enumerate(named_anchors(analysis).items(), 1)
    strips = [
        anchor_strip(name.capitalize(), own, at if at <= len(analysis.anchors) else None) for at, (name, own) in anchors
    ]
    charts: list[Chart] = [
        Intervals(title, "Lines are 95% intervals, which take the anchor as given.", _axis(analysis), strips)
    ]
    if data.covariate and fits:
        courses: list[Course] = [(trend_of(fit), Look.of(at), at) for at, fit in fits.items()]
        plot = trend_plot(data, analysis.settings.family.unit, courses)
        note = f"Each line takes one cluster as the anchor. The band is the 95% interval under cluster {min(fits)}."
        keys = {f"Cluster {at}": Look.of(at) for at in fits}
        charts.append(Lines(f"The trait over {data.covariate.name} under each cluster", note, [plot], keys))
    return charts


def cluster_charts(analysis: Analysis) -> list[Part]:
    """The two steps, with a row per item; for one comparison, also the pairs of items."""
    data, table = analysis.data, items_table(analysis).dropna(subset="cluster").sort_values("cluster", kind="stable")
    if table.empty:
        return []
    steps = {"intercept_dif": ("Step 2: intercepts", "gets lower scores", "in its slope cluster")}
    if analysis.settings.has_slope_step:
        steps = {"slope_dif": ("Step 1: slopes", "is steeper", "in the test")} | steps
    else:
        steps = {"intercept_dif": ("The intercepts", "gets lower scores", "in the test")}
    where = f"at {data.groups[1]}" if data.covariate else f"in {named(data.groups[1])}"
    where = where if len(data.groups) == 2 else "in the group where it stands out most"
    charts = []
    for column, (title, meaning, among) in steps.items():
        if table[column].isna().all():
            continue
        rows = zip(table.index, table["cluster"].astype(int), table[column], strict=True)
        strips = [Strip(item, [Mark(value, look=Look.of(at))], f"cluster {at}", at) for item, at, value in rows]
        note = (
            f"Further right, an item {meaning} {where}, relative to the others {among}. Only distances count. "
            "An item with nothing to be compared with has no mark."
        )
        charts.append(Intervals(title, note, "Relative DIF", strips))
    if len(data.groups) > 2 or len(table) > _MOST_PAIRED_ITEMS:
        return [Beside(charts)]
    slopes, intercepts = (table[column].to_numpy(float, na_value=np.nan) for column in ("slope_dif", "intercept_dif"))
    families = table["slope_cluster"].to_numpy(float, na_value=0)
    of_intercepts = np.where(families[:, None] == families, intercepts[:, None] - intercepts, np.nan)
    values = np.where(np.tri(len(table), dtype=bool), slopes[:, None] - slopes, of_intercepts)
    reach, names = reach_of(values), list(table.index)
    note = (
        "The row's relative DIF minus the column's: in log slopes below the diagonal, and in intercepts above it. Red "
        f"is positive and blue negative, in full at {reach:.1f}. Hatched pairs were not compared."
    )
    pairs = HeatMap("Relative DIF by pair of items", note, names, names, values, reach, of_groups=False)
    return [Beside(charts), Fold("Each pair of items", [pairs])]


def sweep_chart(analysis: Analysis, swept: Sequence[Analysis]) -> Intervals:
    numbers = {frozenset(anchor.items): at for at, anchor in enumerate(analysis.anchors, 1)}
    strips = []
    for each in swept:
        marks = []
        for anchor in each.anchors:
            if is_dependable(anchor.estimates):
                at = numbers.get(frozenset(anchor.items), 0)
                marks.append(Mark(anchor.estimates.means[1], look=Look.of(at) if at else RING, cluster=at))
        strips.append(Strip(thresholds(each.settings), marks, counted(len(each.anchors), "cluster")))
    note = "Each mark takes one cluster as the anchor. A ring stands for a cluster that this report does not have."
    return Intervals("The difference in means at other thresholds", note, _axis(analysis), strips)


def rivals_chart(analysis: Analysis, rivalry: Rivalry, name_of: Callable[[str], str]) -> Intervals:
    strips = []
    for rival in rivalry.rivals:
        (row,) = rows_of(rival, analysis.data)
        value, lower, upper = (row["mean_difference" + ending] for ending in _ENDINGS)
        if row["weak"] or np.isnan(value):
            strips.append(Strip(name_of(rival.method), [], "too weak to link" if row["weak"] else "no answer"))
        else:
            mark = Mark(value, lower, upper, Look.of(rival.cluster))
            strips.append(Strip(name_of(rival.method), [mark], in_brackets(*mark[:3]), rival.cluster or 0))
    note = "Lines are 95% intervals. A method has the colour of the cluster that holds most of its anchor."
    return Intervals("The difference in means by each method", note, _axis(analysis), strips)


def item_fit_chart(diagnostics: Diagnostics) -> HeatMap:
    items, limit = diagnostics.data.calibrated, diagnostics.rmsd_threshold
    values = np.full((len(diagnostics.groups), len(items)), np.nan)
    for row, group in zip(values, diagnostics.groups, strict=True):
        row[group.items] = group.rmsd
    note = (
        "The root mean squared deviation (RMSD) of observed from fitted chances: the darker, the worse. A dot marks "
        f"misfit, beyond {limit:g}."
    )
    labels = [group.label for group in diagnostics.groups]
    return HeatMap("Item fit within each group", note, labels, items, values, limit, values > limit)
