"""The report and the folder of any result, built above all analyses."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.link.result import Linking
from dif_anchor.analyses.pairs import PairsResult
from dif_anchor.analyses.review.result import Review
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.export import with_notes
from dif_anchor.presentation.publication import Drawers, Publication
from dif_anchor.progress import working_on
from dif_anchor.report.analysis_page import analysis_page
from dif_anchor.report.data_section import notes_parts
from dif_anchor.report.extras import Extras, extras_of, table_meanings
from dif_anchor.report.link_page import chapters_of, link_page
from dif_anchor.report.page import Opening, Page, Picture, Section, render
from dif_anchor.report.pairs_page import pairs_page
from dif_anchor.report.review_page import review_page


@working_on("Preparing")
def publication_of(result: BaseResult, companions: Mapping[str, Any], cluster: int | None) -> Publication:
    """A kind of result without a page of its own gets one from its summary and its figures."""
    extras = Extras()
    figures = result._figures
    inputs = result._inputs
    saved_name = "result.json"
    if isinstance(result, Result):
        extras = extras_of(result.record, companions)
        figures = partial(_analysis_figures, result.record, extras, cluster)
        # A loaded result has forgotten its files.
        inputs += getattr(companions.get("responses"), "files", ())
        page = partial(analysis_page, result.record, extras, result.notes)
    elif isinstance(result, Linking):
        page = partial(link_page, result.record)
    elif isinstance(result, Review):
        page = partial(review_page, result.record, result.items)
    elif isinstance(result, PairsResult):
        page = partial(pairs_page, result.records, result.notes)
        saved_name = "pairs.json"
    else:
        page = partial(_summary_page, result)
    return Publication(
        page=lambda: render(page()),
        texts={"summary.txt": lambda: f"{result.summary()}\n", saved_name: result._json_pieces},
        tables=lambda: with_notes({**result._tables(), **extras.tables}, [*result.notes, *extras.notes]),
        figures=figures,
        inputs=inputs,
        meanings={**table_meanings(result), **extras.meanings},
    )


def _summary_page(result: BaseResult) -> Page:
    """The summary's first chapter opens the page, the figures follow, and each further chapter is a section."""
    (title, opening), *later = chapters_of(result.summary(notes=False).blocks)
    sections = [Section(question, question, parts) for question, parts in later]
    if pictures := list(map(Picture, result._figures().values())):
        sections.append(Section("Figures", "What does it look like?", pictures))
    sections.append(Section("Notes", "What should a reader know?", notes_parts(result.notes)))
    return Page(title, "", Opening(grounds=opening), sections)


def _analysis_figures(analysis: Analysis, extras: Extras, cluster: int | None) -> Drawers:
    # Late, because a page does without matplotlib.
    from dif_anchor.report.figures import analysis_figures

    return analysis_figures(analysis, extras, cluster)
