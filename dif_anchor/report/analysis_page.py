"""What the report of one analysis holds, in the order in which a reader asks for it."""

from collections.abc import Sequence

from dif_anchor.analyses.analyze.summary import cluster_chapter, dif_chapter
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.tables import cluster_numbers
from dif_anchor.presentation.wording import comparison_chapter, introduction
from dif_anchor.report import appendix, opening, sections
from dif_anchor.report.catalogue import drawers
from dif_anchor.report.extras import Extras
from dif_anchor.report.parts import Aside, Page, Section


def analysis_page(analysis: Analysis, extras: Extras, notes: Sequence[str]) -> Page:
    figures, numbers = drawers(analysis, extras), cluster_numbers(analysis)
    tests, clusters, comparison = dif_chapter(analysis), cluster_chapter(analysis), comparison_chapter(analysis)
    described = introduction(analysis.data, analysis.settings.model, analysis.provenance).blocks
    planned = [
        Section("DIF", tests.title, tests.blocks),
        Section(
            "Clusters",
            clusters.title,
            [*sorted(clusters.blocks, key=sections.is_table), *sections.item_details(analysis, figures)],
        ),
        Section("Comparison", comparison.title, [*sections.comparisons(analysis, comparison.blocks, figures)]),
        Section(
            "Item effects",
            "Given an anchor, what DIF do the items have?",
            [*sections.effects(analysis, extras, figures)],
        ),
        Section(
            "Sensitivity", "Would other thresholds or samples change this?", [*sections.sensitivity(extras, figures)]
        ),
        Section("Other methods", "What do other anchor methods say?", [*sections.rivals(extras, figures)]),
        Section("Model fit", "Does the model hold within each group?", [*sections.checks(extras, figures)]),
        Section(
            "Data", "What went into the analysis?", sections.data_audit(analysis, described, [*notes, *extras.notes])
        ),
        appendix.methods_section(analysis, extras, appendix.provenance_facts(analysis, extras)),
    ]
    first = sections.pictures(figures, "trend" if "trend" in figures else "comparison")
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
