"""What the report of one analysis holds, in the order in which a reader asks for it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from dif_anchor.analyses.analyze.summary import cluster_chapter, dif_chapter, link_of, scalar_p_value
from dif_anchor.analyses.anchored.summary import effect_blocks
from dif_anchor.analyses.bootstrap.resampling import Resampling
from dif_anchor.analyses.bootstrap.summary import selection_blocks, stability_blocks
from dif_anchor.analyses.diagnosis.summary import dependence_chapter, fit_chapter, indices_chapter
from dif_anchor.analyses.link.record import LinkRecord
from dif_anchor.analyses.rivals.summary import answers_chapter, choices_chapter
from dif_anchor.analyses.sweep import sweep_chapter
from dif_anchor.method.comparison import LEVEL, is_dependable
from dif_anchor.method.record import Analysis, Anchor
from dif_anchor.presentation.checks import failures
from dif_anchor.presentation.document import Block, Grid, Heading, cluster_cell, items_cell, named, number, with_error
from dif_anchor.presentation.tables import cluster_numbers, items_table, parameters_table
from dif_anchor.presentation.wording import comparison_chapter, comparison_grid, dependable, named_anchors
from dif_anchor.report import analysis_charts, link_charts, link_page, opening
from dif_anchor.report.analysis_methods import analysis_methods
from dif_anchor.report.charts import Intervals, Rescaling, Strip
from dif_anchor.report.curves import curve_parts, rescaling
from dif_anchor.report.data_section import data_section
from dif_anchor.report.extras import Extras, UnderAnchor
from dif_anchor.report.page import Aside, Choices, Fold, Opening, Page, Part, Picture, Section, folded_if_long
from dif_anchor.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLUSTERS = (
    "Clusters are the method of Pohl and Schulze (2020). They part items first by slope (how sharply an item tells "
    "high from low) and then by intercept (how high its scores are)."
)
_BY_CHANCE = (
    " Unlike the sets behind the answer above, they take no account of sampling error, so they can be many even "
    "where there is no DIF."
)
_MODELS = (
    "In the configural model every group has item parameters of its own. The others make some of them equal, and a "
    "small p says that this fits worse."
)
_METHOD_NAMES = {
    "all_items": "All items",
    "equal_mean": "Equal mean parameters",
    "all_other": "All other items",
    "single_anchor": "Single anchor",
    "forward": "Forward selection",
    "purification": "Purification",
    "gini": "Gini criterion",
    "alignment": "Alignment",
    "regularization": "Regularization",
    "largest_cluster": "Largest cluster",
    "link": "Largest set",
}
_MOST_ROWS = 1500


def analysis_page(analysis: Analysis, extras: Extras, notes: Sequence[str]) -> Page:
    data, model, numbers = analysis.data, analysis.settings.model, cluster_numbers(analysis)
    linked = None if isinstance(found := link_of(analysis), str) else found
    items = {item: numbers.get(item, 0) for item in data.items}
    tested = analysis.settings.slopes.significance or analysis.settings.intercepts.significance
    tests = dif_chapter(analysis)
    clusters = cluster_chapter(analysis)
    comparison = comparison_chapter(analysis)
    planned = [
        *(link_page.answer_sections(linked, _behind_the_answer(linked)) if linked else ()),
        Section("DIF", tests.title, [*tests.blocks, Aside(_MODELS)]),
        Section(
            "Clusters",
            clusters.title,
            [_CLUSTERS + _BY_CHANCE * (not tested), *clusters.blocks, *_singles(analysis), *_item_parts(analysis)],
        ),
        Section("Comparison", comparison.title, [*_comparison_parts(analysis, comparison.blocks)]),
        Section("Item effects", "Given an anchor, what DIF do the items have?", [*_effect_parts(analysis, extras)]),
        Section("Curves", "What does the DIF look like?", _curves(analysis, extras, linked, items)),
        Section(
            "Sensitivity", "Would other thresholds or samples change this?", [*_sensitivity_parts(analysis, extras)]
        ),
        Section("Other methods", "What do other anchor methods say?", [*_rival_parts(analysis, extras)]),
        Section("Model fit", "Does the model hold within each group?", [*_fit_parts(extras)]),
        data_section(data, model, analysis.provenance, [*notes, *map(_note_in_words, extras.notes)]),
        analysis_methods(analysis, extras),
    ]
    return Page(
        opening.title(data),
        opening.subtitle(data, model),
        analysis_opening(analysis),
        [section for section in planned if section.parts],
        Choices(_cluster_lines(analysis), "cluster", items, _group_lines(analysis, linked)),
    )


def analysis_opening(analysis: Analysis) -> Opening:
    if isinstance(linked := link_of(analysis), str):
        unlinked = Opening("There is no answer that allows for sampling error", grounds=[linked])
        return opening.misfit_opening(analysis.checks) or unlinked
    first = opening.link_opening(linked, scalar_p_value(analysis))
    if not isinstance(first.figure, Intervals) or len(analysis.data.groups) > 2:
        return first
    return replace(first, figure=replace(first.figure, strips=list(map(_without_colour, first.figure.strips))))


def _without_colour(strip: Strip) -> Strip:
    """On this page colours and numbers belong to the clusters, which a set must not be taken for."""
    if strip.cluster is None:
        return strip
    return strip._replace(cluster=None, marks=[mark._replace(look=analysis_charts.QUIET) for mark in strip.marks])


def _behind_the_answer(linked: LinkRecord) -> list[Part]:
    if len(linked.findings.groups) > 2:
        return [link_charts.cells_chart(linked), *link_page.group_folds(linked)]
    rows = [(f"Set {at}", items_cell(*each.items)) for at, each in enumerate(linked.findings.sets, 1)]
    return [Heading("The sets of items that behave alike"), Grid(("Anchor", "Items"), rows, "ll")]


def _singles(analysis: Analysis) -> list[Part]:
    if len(analysis.anchors) < 2 or len(analysis.largest.items) > 1:
        return []
    return ["Every cluster is a single item, so each comparison rests on one item, and their order means nothing."]


def _cluster_lines(analysis: Analysis) -> dict[int, str]:
    lines = {}
    for at, anchor in enumerate(analysis.anchors, 1):
        difference = analysis_charts.anchor_strip("", anchor, at).text
        estimate = f" Mean difference with it as the anchor: {difference}." * (len(analysis.data.groups) == 2)
        lines[at] = f"Cluster {at}.{estimate} Items: {', '.join(anchor.items)}."
    return lines


def _group_lines(analysis: Analysis, linked: LinkRecord | None) -> dict[str, str]:
    groups = analysis.data.groups
    if len(groups) == 2:
        return {}
    lines = link_page.group_lines(linked) if linked else {group: f"{named(group, 'Group')}." for group in groups}
    for at, group in enumerate(groups[1:], 1):
        if means := [float(fit.means[at]) for fit in dependable(analysis)]:
            lines[group] += f" Over the clusters, its mean minus that of {named(groups[0])} {_range(means, 2)}."
    return lines


def _curves(analysis: Analysis, extras: Extras, linked: LinkRecord | None, items: Mapping[str, int]) -> list[Part]:
    data, model = analysis.data, analysis.settings.model
    if data.curved or linked is None:
        return []

    def under(name: str, anchor: Anchor) -> Rescaling:
        if not is_dependable(fit := anchor.estimates):
            return usual._replace(name=f"{name.capitalize()} cannot link the groups. {usual.name}")
        return rescaling(f"Anchor: {name}.", data, model, fit.means, fit.variances / fit.variances[0])

    usual = link_page.answer_rescaling(linked)
    for each in extras.anchored[:1]:
        if each.cluster is None:
            usual = under(each.name, each.anchor)
    rescalings: dict[int | None, Rescaling] = {None: usual}
    rescalings |= {at: under(f"cluster {at}", anchor) for at, anchor in enumerate(analysis.anchors, 1)}
    return curve_parts(data, model, analysis.models[0].parameters, items, rescalings)


def _comparison_parts(analysis: Analysis, blocks: Sequence[Block]) -> Iterator[Part]:
    if len(analysis.anchors) > 1 and scalar_p_value(analysis) > LEVEL and not failures(analysis.checks):
        yield "As no DIF was detected, the differences between the clusters may be chance."
    yield from analysis_charts.comparison_charts(analysis)
    yield from blocks
    if not any(isinstance(block, Grid) and "Anchor" in block.header for block in blocks):
        # With many groups, the summary gives only each group's range.
        if len(analysis.anchors) * len(analysis.data.groups) > _MOST_ROWS:
            yield Aside("Every group's comparison under every cluster is in the tables that --out writes.")
            return
        for at, (name, anchor) in enumerate(named_anchors(analysis).items(), 1):
            grid = comparison_grid({name: anchor}, analysis.data)
            yield Fold(f"Every group with {name} as the anchor", grid, at if at <= len(analysis.anchors) else None)


def _item_parts(analysis: Analysis) -> Iterator[Part]:
    data = analysis.data
    yield from analysis_charts.cluster_charts(analysis)
    which = f"of {named(data.groups[1])}" if len(data.groups) == 2 else "that is largest in any group"
    meaning = f"The relative DIF {which} against {named(data.groups[0])}. Only distances between items count."
    yield Fold("Each item's clusters and relative DIF", [Aside(meaning), _items_grid(analysis)])
    scale = "a mean of 0" if analysis.settings.family.unit_slopes else "a mean of 0 and an SD of 1"
    curve = "expected standardized answer" if data.scales else "logit"
    reading = (
        f"From the configural model, in which every group has {scale}: these are not on a common scale. "
        f"The {curve} is slope \u00d7 trait \u2212 intercept, and the location is intercept / slope. "
        "Parentheses hold standard errors."
    )
    yield Fold("Item parameters in each group", [Aside(reading), _if_not_too_long(_parameters_grid(analysis))])


def _effect_parts(analysis: Analysis, extras: Extras) -> Iterator[Part]:
    if extras.anchored:
        yield (
            "An item's DIF has a size only once an anchor is assumed. The data cannot make that choice, and the order "
            "below is no recommendation."
        )
        yield from (
            _effects_fold(each, analysis, first=at == 0 and len(analysis.data.groups) == 2)
            for at, each in enumerate(extras.anchored)
        )


def _effects_fold(each: UnderAnchor, analysis: Analysis, first: bool) -> Fold:
    parts = list[Part]()
    if each.cluster is None:
        parts += comparison_grid({"chosen": each.anchor}, analysis.data)
    parts += map(_if_not_too_long, effect_blocks(each.anchoring, each.effects))
    return Fold(f"With {each.name} as the anchor: {', '.join(each.anchor.items)}", parts, each.cluster, first)


def _if_not_too_long(block: Block) -> Part:
    if isinstance(block, Grid) and len(block.rows) > _MOST_ROWS:
        return Aside(f"This table has {len(block.rows):,} rows, too many for a page. It is in the folder of tables.")
    return block


def _sensitivity_parts(analysis: Analysis, extras: Extras) -> Iterator[Part]:
    if extras.sweep:
        chapter = sweep_chapter(extras.sweep)
        yield Heading(chapter.title)
        yield _sweep_sentence(list(extras.sweep.values()))
        if len(analysis.data.groups) == 2:
            yield analysis_charts.sweep_chart(analysis, list(extras.sweep.values()))
        yield Fold("The results at each pair of thresholds", chapter.blocks)
    if extras.bootstrap:
        yield from stability_blocks(extras.bootstrap)
        if analysis.anchors:
            yield Picture(partial(_bootstrap_figure, extras.bootstrap))
        yield from selection_blocks(extras.bootstrap)


def _bootstrap_figure(resampling: Resampling) -> "Figure":
    from dif_anchor.analyses.bootstrap.figure import bootstrap_figure

    return bootstrap_figure(resampling)


def _rival_parts(analysis: Analysis, extras: Extras) -> Iterator[Part]:
    if extras.rivals:
        (spread, *estimates) = map(_block_in_words, answers_chapter(extras.rivals).blocks)
        choices = choices_chapter(extras.rivals)
        yield _in_words(spread) if isinstance(spread, str) else spread
        if len(analysis.data.groups) == 2:
            yield analysis_charts.rivals_chart(analysis, extras.rivals, _method_name)
        yield from (*estimates, Fold(choices.title, list(map(_block_in_words, choices.blocks))))


def _method_name(method: str) -> str:
    return _METHOD_NAMES.get(method, method.capitalize())


def _in_words(sentence: str) -> str:
    """Only for sentences that hold no user's name, which could be a method's too."""
    return re.sub(rf"\b({'|'.join(_METHOD_NAMES)})\b", lambda found: f"\u201c{_method_name(found[0])}\u201d", sentence)


def _note_in_words(note: str) -> str:
    """A note on the other methods names them before its colon."""
    methods, colon, reason = note.partition(":")
    return _in_words(methods) + colon + reason if note.startswith("No answer from") else note


def _block_in_words(block: Block) -> Block:
    """A summary calls the anchor methods by the names that select them, which mean nothing to a page's reader."""
    if isinstance(block, Grid) and block.header[0] == "Method":
        return replace(
            block,
            rows=[(_method_name(row[0].rstrip("*")) + "*" * row[0].endswith("*"), *row[1:]) for row in block.rows],
        )
    if isinstance(block, str):
        return block.replace("those of link", "those of the largest set")
    return block


def _fit_parts(extras: Extras) -> Iterator[Part]:
    if extras.diagnosis:
        fit = fit_chapter(extras.diagnosis)
        dependence = dependence_chapter(extras.diagnosis)
        yield from (Heading(fit.title), *folded_if_long("The fit in each group", fit.blocks))
        yield analysis_charts.item_fit_chart(extras.diagnosis)
        yield from (Heading(dependence.title), *folded_if_long("The pairs", dependence.blocks))
        yield from indices_chapter(extras.diagnosis)


def _sweep_sentence(analyses: Sequence[Analysis]) -> str:
    counts = [len(analysis.anchors) for analysis in analyses]
    text = f"Over the {counted(len(analyses), 'setting')} tried, the number of clusters {_range(counts, 0)}"
    largest = [each.largest.estimates for each in analyses if each.anchors]
    means = [float(fit.means[1]) for fit in largest if is_dependable(fit)]
    if means and len(analyses[0].data.groups) == 2:
        text += f", and the mean difference under the largest cluster {_range(means, 2)}"
    return f"{text}."


def _range(values: Sequence[float], digits: int) -> str:
    low = number(min(values), digits)
    high = number(max(values), digits)
    return f"is always {low}" if low == high else f"runs from {low} to {high}"


def _items_grid(analysis: Analysis) -> Grid:
    table = items_table(analysis).reset_index()
    columns: dict[str, Iterable[str]] = {
        "Item": map(items_cell, table["item"]),
        "Cluster": ["none" if pd.isna(cluster) else cluster_cell(cluster) for cluster in table["cluster"]],
    }
    if "domain" in table:
        columns["Domain"] = table["domain"]
    if not analysis.settings.family.unit_slopes:
        columns["Slope cluster"] = ("S" + table["slope_cluster"].astype("string")).fillna("none")
        columns["Relative DIF, log slope"] = table["slope_dif"].map(number)
    columns["Relative DIF, intercept"] = table["intercept_dif"].map(number)
    remarks = zip(table["note"], table["tied"], strict=True)
    columns["Note"] = ["see the notes" if note else "tied in step 2" if tied else "" for note, tied in remarks]
    return _grid({title: list(cells) for title, cells in columns.items()}, numeric="Relative")


def _parameters_grid(analysis: Analysis) -> Grid:
    table = parameters_table(analysis.data, analysis.settings.model, {"configural": analysis.models[0]})
    order = {item: position for position, item in enumerate(analysis.data.items)}
    table = table.sort_values("item", key=lambda items: items.map(order), kind="stable")
    columns: dict[str, Sequence[str]] = {"Item": list(map(items_cell, table["item"])), "Group": list(table["group"])}
    if table["boundary"].max() > 1:
        columns["Boundary"] = list(table["boundary"].astype(str))
    quantities = ("slope", "intercept", "difficulty")[analysis.settings.family.unit_slopes :]
    further = (block.title.replace(" ", "_") for block in analysis.settings.family.further)
    headers = {
        name: name.replace("_", " ").replace("difficulty", "location").capitalize()
        for name in (*quantities, *further)
        if name in table
    }
    for name, header in headers.items():
        columns[header] = list(map(with_error, table[name], table[f"{name}_se"]))
    return _grid(columns, numeric=tuple(headers.values()))


def _grid(columns: Mapping[str, Sequence[str]], numeric: str | tuple[str, ...]) -> Grid:
    sides = "".join("r" if title.startswith(numeric) else "l" for title in columns)
    return Grid(tuple(columns), list(zip(*columns.values(), strict=True)), sides)
