"""What the report of a link holds. That of an analysis builds on it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dif_anchor.analyses.link.record import LABELS, LARGEST_SET, LinkRecord
from dif_anchor.analyses.link.summary import answer_tables, detail_blocks
from dif_anchor.presentation.checks import passed_sentence
from dif_anchor.presentation.document import Block, Grid, Heading, named, number
from dif_anchor.presentation.shapes import shape_chapter
from dif_anchor.report import link_charts, methods, opening
from dif_anchor.report.charts import Rescaling, in_brackets
from dif_anchor.report.curves import curve_parts, rescaling
from dif_anchor.report.data_section import data_section
from dif_anchor.report.page import Aside, Choices, Fold, Page, Part, Picture, Section
from dif_anchor.text import counted, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = (
    "The variance ratio compares the spread of the trait: 1 means equal spread. The standardized difference is the "
    "mean difference over the root of the two variances' average, as in Cohen's d."
)
_MOST_NAMED_ITEMS = 12


def link_page(record: LinkRecord) -> Page:
    findings, data = record.findings, record.data
    choices = Choices(
        set_lines(record) if len(findings.sets) > 1 else {},
        "set",
        {item: number for number, each in enumerate(findings.sets, 1) for item in each.items},
        group_lines(record),
        {link.name: link.groups for link in findings.chain.links} if findings.chain else {},
    )
    sections = [*answer_sections(record), *_detail_sections(record)]
    if not findings.chain and not data.curved:
        curves = curve_parts(data, record.model, record.parameters, choices.items, _rescalings(record))
        sections.append(Section("Curves", "What does the DIF look like?", curves))
    sections += [data_section(data, record.model, record.provenance, record.notes), methods.link_methods(record)]
    return Page(
        opening.title(data),
        opening.subtitle(data, record.model),
        opening.link_opening(record, offer_link=False),
        sections,
        choices,
    )


def answer_sections(record: LinkRecord, further: Sequence[Part] = ()) -> list[Section]:
    tables = answer_tables(record)
    explained = any(isinstance(block, Grid) and "Standardized difference" in block.header for block in tables)
    parts = [*tables, *[Aside(COLUMNS)] * explained, *passed_sentence(record.checks), *further]
    sections = [Section("Estimates", "What is the estimate under each assumption?", parts)]
    if record.shape is not None:
        chapter = shape_chapter(record.data, record.shape)
        sections.append(Section("Shape", chapter.title, chapter.blocks))
    return sections


def chapters_of(blocks: Iterable[Block]) -> list[tuple[str, list[Part]]]:
    """Each heading, with the blocks that follow it."""
    chapters: list[tuple[str, list[Part]]] = []
    for block in blocks:
        if isinstance(block, Heading):
            chapters.append((block.text, []))
        else:
            chapters[-1][1].append(block)
    return chapters


def _detail_sections(record: LinkRecord) -> Iterator[Section]:
    (title, parts), *later = chapters_of(detail_blocks(record))
    findings = record.findings
    if findings.chain:
        meaning = (
            "A link compares two groups on the items that they share. Its scatter is the SD of DIF that forms no sets."
        )
        charts = link_charts.links_chart(record, findings.chain), Picture(partial(_graph, record))
        yield Section("Links", "How are the groups linked?", [meaning, *parts, *charts])
    elif len(findings.groups) == 2:
        yield Section("Items", title, [*parts, link_charts.items_charts(record)])
    else:
        yield Section("Items", title, [link_charts.cells_chart(record), *parts, *group_folds(record)])
    yield from (Section(question, question, blocks) for question, blocks in later)


def _graph(record: LinkRecord) -> "Figure":
    from dif_anchor.analyses.link.chains.figure import links_figure

    return links_figure(record)


def _apart(record: LinkRecord, group: int) -> list[int]:
    """A group's items outside its largest set, the most shifted first."""
    cells = record.findings.cells
    return sorted(np.flatnonzero(cells.sets[group] > 1).tolist(), key=lambda item: -abs(cells.logit_dif[group, item]))


def group_folds(record: LinkRecord) -> list[Part]:
    findings, cells = record.findings, record.findings.cells
    header = (
        "Item",
        f"Scores lower by, {link_charts.shift_meaning(record.model)}",
        "Log slope ratio",
        "Chance of being in the largest set",
    )
    folds: list[Part] = []
    for group, name in sorted(enumerate(findings.groups), key=lambda pair: pair[1]):
        measures = cells.logit_dif[group], cells.slope_dif[group], cells.in_largest[group]
        rows = [(findings.items[item], *(number(each[item]) for each in measures)) for item in _apart(record, group)]
        if rows:
            title = f"{named(name, 'Group')}: {counted(len(rows), 'item')} apart"
            folds.append(Fold(title, [Grid(header, rows, "lrrr")], group=name))
    return [Fold("The items that stand apart, group by group", folds)] if folds else []


def group_lines(record: LinkRecord) -> dict[str, str]:
    """Each group's standing, its range over the assumptions, and its deviant items. Empty for one comparison."""
    findings, ranking = record.findings, link_charts.is_ranking(record)
    if len(findings.groups) == 2:
        return {}
    lines = {}
    for group, name in enumerate(findings.groups):
        largest, *others = (each.means[group] if ranking else each.comparisons[group, 0] for each in findings.answers)
        against = "the average" if ranking else named(findings.groups[0])
        standing = f"mean {in_brackets(*largest[[0, 2, 3]])} against {against}, in {link_charts.mean_unit(record)}"
        standing += "".join(
            f"; {number(own[0])} under \u201c{LABELS[each.assumption]}\u201d"
            for each, own in zip(findings.answers[1:], others, strict=True)
        )
        if ranking:
            rank, best, worst = (f"{each:.0f}" for each in findings.under(LARGEST_SET).ranks[group])
            standing = f"rank {rank} of {len(findings.groups)} (95% interval {best} to {worst}), {standing}"
        elif not group:
            standing = "the reference"
        lines[name] = f"{named(name, 'Group')}: {standing}. {_deviant_items(record, group)}"
    return lines


def _deviant_items(record: LinkRecord, group: int) -> str:
    shifts, apart = record.findings.cells.logit_dif[group], _apart(record, group)
    if not apart:
        return "No item stands apart."
    names = (f"{record.findings.items[item]} ({shifts[item]:+.2f})" for item in apart)
    return f"Items apart, with their shifts (+ means lower scores): {listing(names, _MOST_NAMED_ITEMS)}."


def set_lines(record: LinkRecord) -> dict[int, str]:
    return {
        at: f"Set {at}. With it as the anchor, the mean difference is {in_brackets(*each.comparison[0, [0, 2, 3]])}. "
        f"Items: {', '.join(each.items)}."
        for at, each in enumerate(record.findings.sets, 1)
    }


def answer_rescaling(record: LinkRecord) -> Rescaling:
    comparisons = record.findings.under(LARGEST_SET).comparisons
    name = "Anchor: the largest set, as in the answer."
    return rescaling(name, record.data, record.model, comparisons[:, 0, 0], comparisons[:, 1, 0])


def _rescalings(record: LinkRecord) -> dict[int | None, Rescaling]:
    rescalings: dict[int | None, Rescaling] = {None: answer_rescaling(record)}
    for at, each in enumerate(record.findings.sets, 1):
        means, ratios = np.array([0, each.comparison[0, 0]]), np.array([1, each.comparison[1, 0]])
        rescalings[at] = rescaling(f"Anchor: set {at}.", record.data, record.model, means, ratios)
    return rescalings
