"""The report and the folder of any result, built above all analyses."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from dif_anchor.analyses.analyze.figures import cluster_figure, group_clusters_figure
from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.bootstrap.figure import bootstrap_figure
from dif_anchor.analyses.diagnosis.figure import item_fit_figure
from dif_anchor.analyses.pairs import PairsResult
from dif_anchor.analyses.rivals.figure import rivals_figure
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.record import Analysis, Anchor
from dif_anchor.presentation.document import Heading
from dif_anchor.presentation.export import with_notes
from dif_anchor.presentation.figures import curves, forest, standings
from dif_anchor.presentation.figures.item_pairs import item_pairs_figure
from dif_anchor.presentation.figures.trend import trend_figure
from dif_anchor.presentation.publication import Drawers, Publication
from dif_anchor.presentation.tables import cluster_numbers
from dif_anchor.presentation.wording import named_anchors
from dif_anchor.report.analysis_page import analysis_page, notes_parts
from dif_anchor.report.extras import Extras, extras_of
from dif_anchor.report.page import Page, Part, Picture, Section, render
from dif_anchor.report.pairs_page import pairs_page

_MOST_SWEEP_ROWS = 100


def publication_of(result: BaseResult, companions: Mapping[str, Any], cluster: int | None) -> Publication:
    """A kind of result without a page of its own gets one from its summary and its figures."""
    extras = Extras()
    figures = result._figures()
    inputs = result._inputs
    saved_name = "result.json"
    if isinstance(result, Result):
        extras = extras_of(result.record, companions)
        figures |= _analysis_figures(result.record, extras, cluster)
        # A loaded result has forgotten its files.
        inputs += getattr(companions.get("responses"), "files", ())
        page = partial(analysis_page, result.record, extras, result.notes, figures)
    elif isinstance(result, PairsResult):
        page = partial(pairs_page, result.records, result.notes)
        saved_name = "pairs.json"
    else:
        page = partial(_summary_page, result, figures)
    return Publication(
        page=lambda: render(page()),
        texts={"summary.txt": lambda: f"{result.summary()}\n", saved_name: result.to_json},
        tables=lambda: with_notes({**result._tables(), **extras.tables}, [*result.notes, *extras.notes]),
        figures=figures,
        inputs=inputs,
    )


def _summary_page(result: BaseResult, figures: Drawers) -> Page:
    """The summary's first chapter opens the page, with the figures, and each further one is a section."""
    chapters: list[tuple[str, list[Part]]] = []
    for block in result.summary(notes=False).blocks:
        if isinstance(block, Heading):
            chapters.append((block.text, []))
        else:
            chapters[-1][1].append(block)
    (title, opening), *later = chapters
    sections = [Section(question, question, parts) for question, parts in later]
    sections.append(Section("Notes", "What should a reader know?", notes_parts(result.notes)))
    return Page(title, "", {}, [*opening, *map(Picture, figures.values())], sections)


def _analysis_figures(analysis: Analysis, extras: Extras, cluster: int | None) -> Drawers:
    """`cluster` is the anchor of the curves, in place of the default."""
    found: Drawers = {}
    single = len(analysis.data.groups) == 2
    if analysis.steps:
        found["clusters"] = partial(cluster_figure if single else group_clusters_figure, analysis)
        found["item_pairs"] = partial(item_pairs_figure, analysis)
    if analysis.anchors:
        found["comparison"] = partial(_comparison_figure, analysis, extras)
    if analysis.anchors and analysis.data.covariate:
        found["trend"] = partial(trend_figure, analysis)
    if chosen := _of_cluster(analysis, cluster) if cluster else _default_anchor(analysis, extras):
        found["item_curves"] = partial(curves.item_curves_figure, analysis, chosen)
        found["test_curves"] = partial(curves.total_curves_figure, analysis, chosen)
    if extras.sweep and single and len(extras.sweep) <= _MOST_SWEEP_ROWS:
        found["sweep"] = partial(standings.sweep_figure, extras.sweep)
    if extras.bootstrap and analysis.anchors:
        found["bootstrap"] = partial(bootstrap_figure, extras.bootstrap)
    if extras.rivals:
        found["rivals"] = partial(rivals_figure, extras.rivals)
    if extras.diagnosis:
        found["item_fit"] = partial(item_fit_figure, extras.diagnosis, cluster_numbers(analysis))
    return found


def _default_anchor(analysis: Analysis, extras: Extras) -> curves.Chosen | None:
    """The first that was given, or else the largest cluster that links the groups. The figures' titles name it."""
    for each in extras.anchored:
        return curves.Chosen(each.name, Anchor(each.anchoring.anchor, each.anchoring.fit), each.cluster)
    for number, anchor in enumerate(analysis.anchors, 1):
        if is_dependable(anchor.estimates):
            return _of_cluster(analysis, number)
    return None


def _of_cluster(analysis: Analysis, number: int) -> curves.Chosen:
    return curves.Chosen(f"cluster {number}", analysis.anchors[number - 1], number)


def _comparison_figure(analysis: Analysis, extras: Extras) -> Figure:
    if len(analysis.data.groups) - 1 > forest.MOST_PANELS:
        return standings.groups_figure(analysis)
    entries = forest.cluster_entries(analysis)
    if everything := named_anchors(analysis).get("all items"):
        entries.append(forest.entry(analysis, "All items", everything)._replace(label="All items"))
    own = (each.anchoring for each in extras.anchored if each.cluster is None)
    entries += [forest.entry(analysis, "Chosen", Anchor(each.anchor, each.fit)) for each in own]
    return forest.forest_figure(analysis, entries, "The comparison under each cluster")
