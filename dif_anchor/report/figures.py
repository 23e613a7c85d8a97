"""The figures of an analysis that matplotlib draws, for files and notebooks."""

from functools import partial

from matplotlib.figure import Figure

from dif_anchor.analyses.analyze.figures import cluster_figure, group_clusters_figure
from dif_anchor.analyses.bootstrap.figure import bootstrap_figure
from dif_anchor.analyses.diagnosis.figure import item_fit_figure
from dif_anchor.analyses.rivals.figure import rivals_figure
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.figures import curves, forest, standings
from dif_anchor.presentation.figures.item_pairs import item_pairs_figure
from dif_anchor.presentation.figures.trend import trend_figure
from dif_anchor.presentation.publication import Drawers
from dif_anchor.presentation.tables import cluster_numbers
from dif_anchor.presentation.wording import named_anchors
from dif_anchor.report.extras import Extras

_MOST_SWEEP_ROWS = 100


def analysis_figures(analysis: Analysis, extras: Extras, cluster: int | None) -> Drawers:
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
        return curves.Chosen(each.name, each.anchor, each.cluster)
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
    entries += [forest.entry(analysis, "Chosen", each.anchor) for each in extras.anchored if each.cluster is None]
    return forest.forest_figure(analysis, entries, "The comparison under each cluster")
