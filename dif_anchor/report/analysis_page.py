"""What the report of one analysis holds, in the order in which a reader asks for it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from dif_anchor.analyses.analyze.summary import cluster_chapter, dif_chapter, opening_chapter
from dif_anchor.analyses.anchored.summary import effect_blocks
from dif_anchor.analyses.bootstrap.summary import selection_blocks, stability_blocks
from dif_anchor.analyses.diagnosis.summary import dependence_chapter, fit_chapter, indices_chapter
from dif_anchor.analyses.rivals.summary import answers_chapter, choices_chapter
from dif_anchor.analyses.sweep import sweep_chapter
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.record import Analysis, Anchor, Dataset
from dif_anchor.presentation.document import (
    Block,
    Bullets,
    Grid,
    Heading,
    cluster_cell,
    items_cell,
    named,
    number,
    with_error,
)
from dif_anchor.presentation.publication import Drawers
from dif_anchor.presentation.shapes import shape_chapter
from dif_anchor.presentation.tables import audit_table, cluster_numbers, items_table, parameters_table, persons_table
from dif_anchor.presentation.wording import comparison_chapter, comparison_grid, introduction, named_anchors
from dif_anchor.report import methods, opening
from dif_anchor.report.extras import Extras, UnderAnchor
from dif_anchor.report.page import Aside, Fold, Page, Part, Picture, Section
from dif_anchor.text import counted


def analysis_page(analysis: Analysis, extras: Extras, notes: Sequence[str], figures: Drawers) -> Page:
    numbers = cluster_numbers(analysis)
    tests = dif_chapter(analysis)
    clusters = cluster_chapter(analysis)
    comparison = comparison_chapter(analysis)
    described = introduction(analysis.data, analysis.settings.model, analysis.provenance).blocks
    answer = opening_chapter(analysis)
    planned = [
        Section("Link", "What does linking say, given sampling error?", answer.blocks),
        Section("DIF", tests.title, tests.blocks),
        Section(
            "Clusters",
            clusters.title,
            [*sorted(clusters.blocks, key=is_table), *item_details(analysis, figures)],
        ),
        Section("Comparison", comparison.title, [*comparisons(analysis, comparison.blocks, figures)]),
        Section(
            "Item effects",
            "Given an anchor, what DIF do the items have?",
            [*effects(analysis, extras, figures)],
        ),
        Section("Sensitivity", "Would other thresholds or samples change this?", [*sensitivity(extras, figures)]),
        Section("Other methods", "What do other anchor methods say?", [*rivals(extras, figures)]),
        Section("Model fit", "Does the model hold within each group?", [*checks(extras, figures)]),
        Section("Data", "What went into the analysis?", data_audit(analysis, described, [*notes, *extras.notes])),
        methods.methods_section(analysis, extras, methods.provenance_facts(analysis, extras)),
    ]
    if (shape := analysis.models[0].shape) is not None:
        chapter = shape_chapter(analysis.data, shape)
        planned.insert(1, Section("Shape", chapter.title, chapter.blocks))
    first = pictures(figures, "trend" if "trend" in figures else "comparison")
    return Page(
        opening.title(analysis.data),
        opening.subtitle(analysis.data, analysis.settings.model),
        opening.answers(analysis),
        [*first, Aside(opening.TERMS + opening.pointer_to(notes))],
        [section for section in planned if section.parts],
        opening.cluster_lines(analysis),
        {item: numbers.get(item, 0) for item in analysis.data.items},
        list(opening.cautions(analysis)),
    )


_MOST_OPEN_ROWS = 12


def pictures(figures: Drawers, *names: str) -> list[Picture]:
    return [Picture(figures[name]) for name in names if name in figures]


def is_table(block: Block) -> bool:
    return isinstance(block, Grid)


def _folded_if_long(title: str, blocks: Sequence[Block]) -> list[Part]:
    """The first block stays in view."""
    rows = sum(len(block.rows) for block in blocks if isinstance(block, Grid))
    return [*blocks] if rows <= _MOST_OPEN_ROWS else [blocks[0], Fold(title, blocks[1:])]


def comparisons(analysis: Analysis, blocks: Sequence[Block], figures: Drawers) -> Iterator[Part]:
    yield from blocks
    if "trend" in figures:
        yield from pictures(figures, "comparison")
    if not any(isinstance(block, Grid) and "Anchor" in block.header for block in blocks):
        # With many groups, the summary gives only each group's range.
        for at, (name, anchor) in enumerate(named_anchors(analysis).items(), 1):
            cluster = at if at <= len(analysis.anchors) else None
            yield Fold(
                f"Every group with {name} as the anchor", comparison_grid({name: anchor}, analysis.data), cluster
            )


def item_details(analysis: Analysis, figures: Drawers) -> Iterator[Part]:
    data = analysis.data
    yield from pictures(figures, "clusters", "item_pairs")
    which = f"of {named(data.groups[1])}" if len(data.groups) == 2 else "that is largest in any group"
    meaning = f"The relative DIF {which} against {named(data.groups[0])}. Only distances between items count."
    yield Fold("Each item's clusters and relative DIF", [Aside(meaning), items_grid(analysis)])
    scale = "a mean of 0" if analysis.settings.family.unit_slopes else "a mean of 0 and an SD of 1"
    curve = "expected standardized answer" if data.scales else "logit"
    reading = (
        f"From the configural model, in which every group has {scale}: these are not on a common scale. "
        f"The {curve} is slope \u00d7 trait \u2212 intercept, and the difficulty is intercept / slope. "
        "Parentheses hold standard errors."
    )
    yield Fold("Item parameters in each group", [Aside(reading), parameters_grid(analysis)])


def effects(analysis: Analysis, extras: Extras, figures: Drawers) -> Iterator[Part]:
    if extras.anchored:
        yield (
            "An item's DIF has a size only once an anchor is assumed. The data cannot make that choice, and the order "
            "below is no recommendation."
        )
        yield from (
            _under(each, analysis, first=at == 0 and len(analysis.data.groups) == 2)
            for at, each in enumerate(extras.anchored)
        )
    if curves := pictures(figures, "item_curves", "test_curves"):
        yield Heading("Item and test curves")
        yield from curves


def _under(each: UnderAnchor, analysis: Analysis, first: bool) -> Fold:
    anchor = Anchor(each.anchoring.anchor, each.anchoring.fit)
    parts = list[Part]()
    if each.cluster is None:
        parts += comparison_grid({"chosen": anchor}, analysis.data)
    parts += effect_blocks(each.anchoring, each.effects)
    return Fold(f"With {each.name} as the anchor: {', '.join(anchor.items)}", parts, each.cluster, first)


def sensitivity(extras: Extras, figures: Drawers) -> Iterator[Part]:
    if extras.sweep:
        chapter = sweep_chapter(extras.sweep)
        yield Heading(chapter.title)
        yield _sweep_sentence(list(extras.sweep.values()))
        yield from pictures(figures, "sweep")
        yield Fold("The results at each pair of thresholds", chapter.blocks)
    if extras.bootstrap:
        yield from stability_blocks(extras.bootstrap)
        yield from pictures(figures, "bootstrap")
        yield from selection_blocks(extras.bootstrap)


def rivals(extras: Extras, figures: Drawers) -> Iterator[Part]:
    if extras.rivals:
        (spread, *estimates) = answers_chapter(extras.rivals).blocks
        choices = choices_chapter(extras.rivals)
        yield from (spread, *pictures(figures, "rivals"), *estimates, Fold(choices.title, choices.blocks))


def checks(extras: Extras, figures: Drawers) -> Iterator[Part]:
    if extras.diagnosis:
        fit = fit_chapter(extras.diagnosis)
        dependence = dependence_chapter(extras.diagnosis)
        yield from (Heading(fit.title), *_folded_if_long("The fit in each group", fit.blocks))
        yield from pictures(figures, "item_fit")
        yield from (Heading(dependence.title), *_folded_if_long("The pairs", dependence.blocks))
        yield from indices_chapter(extras.diagnosis)


def data_audit(analysis: Analysis, introduction: Sequence[Block], notes: Sequence[str]) -> list[Part]:
    reading = Aside(
        "Mean scores are unweighted, with the number of answers in parentheses. Codes are those of scores 0, 1, and "
        "so on; a plus sign joins merged ones."
    )
    audit = Fold("Answers and mean score by item and group", [reading, audit_grid(analysis)])
    persons = _folded_if_long("Where the rows of the input went", [introduction[-1], persons_grid(analysis.data)])
    return [*introduction[:-1], *persons, audit, *notes_parts(notes)]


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


def items_grid(analysis: Analysis) -> Grid:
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


def parameters_grid(analysis: Analysis) -> Grid:
    table = parameters_table(analysis.data, analysis.settings.model, {"configural": analysis.models[0]})
    order = {item: position for position, item in enumerate(analysis.data.items)}
    table = table.sort_values("item", key=lambda items: items.map(order), kind="stable")
    columns: dict[str, Sequence[str]] = {"Item": list(map(items_cell, table["item"])), "Group": list(table["group"])}
    if table["boundary"].max() > 1:
        columns["Boundary"] = list(table["boundary"].astype(str))
    quantities = ("slope", "intercept", "difficulty")[analysis.settings.family.unit_slopes :]
    further = (block.title.replace(" ", "_") for block in analysis.settings.family.further)
    headers = {name: name.replace("_", " ").capitalize() for name in (*quantities, *further) if name in table}
    for name, header in headers.items():
        columns[header] = list(map(with_error, table[name], table[f"{name}_se"]))
    return _grid(columns, numeric=tuple(headers.values()))


def notes_parts(notes: Sequence[str]) -> list[Part]:
    heading = Heading("Notes on what was dropped, merged, recoded or doubtful")
    return [heading, Bullets(notes) if notes else "There are none."]


def persons_grid(data: Dataset) -> Grid:
    rows = [(status[0].upper() + status[1:], f"{count:,}") for status, count in persons_table(data).to_numpy()]
    return Grid(("Rows of the input", "Count"), rows, "lr")


def audit_grid(analysis: Analysis) -> Grid:
    """The groups side by side where they are few, and else one below the other."""
    data = analysis.data
    table = audit_table(analysis.data)
    codes = items_table(analysis)["codes"]
    cells = [
        f"{number(mean)} ({count:,})".strip() for mean, count in table[["mean_score", "n_answered"]].itertuples(False)
    ]
    if len(data.samples) > 5:
        rows = [
            (items_cell(item), group, codes[item], cell)
            for item, group, cell in zip(table["item"], table["group"], cells, strict=True)
        ]
        return Grid(("Item", "Group", "Codes", "Mean score (answers)"), rows, "lllr")
    wide = [(items_cell(item), codes[item], *cells[at :: len(data.items)]) for at, item in enumerate(data.items)]
    return Grid(("Item", "Codes", *data.samples), wide, "ll" + "r" * len(data.samples))


def _grid(columns: Mapping[str, Sequence[str]], numeric: str | tuple[str, ...]) -> Grid:
    sides = "".join("r" if title.startswith(numeric) else "l" for title in columns)
    return Grid(tuple(columns), list(zip(*columns.values(), strict=True)), sides)
