"""The methods text of an analysis: that of its link, and then the clusters and whatever else gave a result."""

import math

from dif_anchor.analyses.analyze.summary import link_of, scalar_p_value
from dif_anchor.analyses.rivals.contest import Rival
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.record import Analysis
from dif_anchor.method.settings import Criterion
from dif_anchor.presentation.wording import criteria, dependable
from dif_anchor.report import methods
from dif_anchor.report.extras import Extras
from dif_anchor.report.page import Section
from dif_anchor.text import counted, listing

_RULES = {
    "paper": "with the intercept of one item tied",
    "difficulty": "expressed as the mean difference that each item implies, a variant that needs no tied item",
    "supplement": "with one item tied and the focal mean fixed at zero, as in the article's supplementary code",
    "measurement_invariance": "with no item tied, as in the R package measurementInvariance",
}
_RIVALS = {
    "all_items": "all items",
    "equal_mean": "equal mean parameters",
    "all_other": "all other items",
    "purification": "iterative purification",
    "single_anchor": "a single ranked anchor (Kopf et al., 2015)",
    "forward": "iterative forward selection (Kopf et al., 2015)",
    "gini": "the Gini criterion (Strobl et al., 2021)",
    "alignment": "alignment (Asparouhov & Muthén, 2014)",
    "regularization": "a lasso on the estimates (after Belzak & Bauer, 2020)",
    "largest_cluster": "the largest cluster",
    "link": "the largest set of items that behave alike within sampling error",
}


def analysis_methods(analysis: Analysis, extras: Extras) -> Section:
    settings = {
        "Clusters": criteria(analysis.settings),
        "Tied in step 2": ", ".join(step.tied_item for step in analysis.steps if step.tied_item),
        "Bootstrap seed": str(extras.bootstrap.seed) if extras.bootstrap else "",
    }
    facts = methods.provenance_facts(analysis.provenance, settings)
    return methods.methods_section(methods_paragraphs(analysis, extras), facts, list(extras.absent.values()))


def methods_paragraphs(analysis: Analysis, extras: Extras) -> list[list[str]]:
    linked = link_of(analysis)
    return [
        methods.calibration(analysis.data, analysis.settings.model, analysis.provenance, analysis.checks),
        [*([] if isinstance(linked, str) else methods.linking(linked)), *_testing(analysis)],
        [*_clustering(analysis), *_comparing(analysis)],
        _further(analysis, extras),
    ]


def _testing(analysis: Analysis) -> list[str]:
    scalar = analysis.models[2]
    if scalar is None or math.isnan(scalar_p_value(analysis)):
        return []
    if scalar.design_effects:
        cause = "the sample design" if analysis.data.design else "answers that are not normal"
        test = f"a likelihood-ratio test, with a second-order correction for {cause} (Rao & Scott, 1984)"
        reference = "referred to the F distribution"
    else:
        test = "a Wald test" if analysis.data.design else "a likelihood-ratio test"
        test = test if analysis.provenance.exact else "an approximate test"
        reference = methods.wald_reference(analysis.data)
    return [f"DIF was examined by comparing the scalar with the configural model in {test}, {reference}."]


def _clustering(analysis: Analysis) -> list[str]:
    if not analysis.anchors:
        return []
    settings, data = analysis.settings, analysis.data
    algorithm = (
        "optimal one-dimensional k-means (Wang & Song, 2011)"
        if len(data.groups) == 2
        else "complete linkage on the largest relative DIF over all pairs of groups"
    )
    sentences = [f"Candidate anchors were found by the cluster approach (Pohl & Schulze, 2020), using {algorithm}."]
    if settings.tie_all_slopes:
        sentences.append("All slopes were held equal across groups, also under every anchor.")
    if not settings.has_slope_step:
        stop = _stop(settings.intercepts)
        sentences.append(f"Items were clustered by relative DIF in intercepts (Bechger & Maris, 2015) {stop}.")
    else:
        rule = _RULES[settings.intercept_rule]
        if settings.intercept_rule in ("paper", "supplement"):
            given = f"{listing(settings.tied_items)} where given, else " if settings.tied_items else ""
            rule += f" ({given}the one with the most central implied mean)"
        sentences.append(f"Items were first clustered by relative DIF in log slopes {_stop(settings.slopes)}.")
        sentences += _second_step(analysis, rule)
    if analysis.left_out:
        sentences.append(
            f"No cluster holds {listing((item for item, _ in analysis.left_out), len(analysis.left_out))}."
        )
    ordered = len(data.owners) > len(data.calibrated)
    beyond = {"ordered items": ordered, "more than two groups": len(data.groups) > 2, "a covariate": data.covariate}
    if extensions := [name for name, used in beyond.items() if used]:
        sentences.append(f"The treatment of {listing(extensions)} is the software's own extension of that approach.")
    return sentences


def _second_step(analysis: Analysis, rule: str) -> list[str]:
    several = [step for step in analysis.steps if len(step.items) > 1]
    if not (run := [step for step in several if not step.failed]):
        return ["No fit for the step on intercepts succeeded." if several else "That left every item on its own."]
    which = "Each such cluster of several items was" if len(run) == len(several) else f"{len(run)} of these were"
    return [f"{which} then split by relative DIF in intercepts, {rule}, {_stop(analysis.settings.intercepts)}."]


def _stop(criterion: Criterion) -> str:
    if criterion.significance is not None:
        return f"until no cluster's Wald test rejected at the {criterion.significance:g} level (Bechger & Maris, 2015)"
    if criterion.n_clusters is not None:
        return f"into at most {counted(criterion.n_clusters, 'cluster')}"
    return f"until no cluster's range exceeded {criterion.threshold:g}"


def _comparing(analysis: Analysis) -> list[str]:
    if not (count := len(dependable(analysis))):
        return []
    which = "Each cluster" if count == len(analysis.anchors) else f"{count} of the {len(analysis.anchors)} clusters"
    what = "the trend in the mean and the variance" if analysis.data.covariate else "the groups' means and variances"
    return [f"{which} served in turn as the anchor for estimating {what}; these intervals are conditional on it."]


def _further(analysis: Analysis, extras: Extras) -> list[str]:
    sentences = []
    if extras.anchored:
        used = dict.fromkeys(each.effects.adjustment for each in extras.anchored)
        corrections = [methods.CORRECTIONS[name] for name in used if name in methods.CORRECTIONS]
        adjusted = f"adjusted {listing(corrections)}" if corrections else "not adjusted for their number"
        tests = f"Wald tests, {methods.wald_reference(analysis.data)} and {adjusted}, and by "
        sentences.append(
            f"Given an anchor, the other items were examined by {tests * (analysis.configural_covariance is not None)}"
            "signed and unsigned differences in expected scores (Meade, 2010)."
        )
    if extras.sweep:
        grid = "threshold pair" if analysis.settings.has_slope_step else "intercept threshold"
        sentences.append(f"We repeated the analysis at {counted(len(extras.sweep), grid)}.")
    if again := extras.bootstrap:
        sentences.append(f"Stability was assessed in {len(again.labels):,} bootstrap resamples of {again.scheme}.")
    if extras.rivals and (names := [_RIVALS[rival.method] for rival in extras.rivals.rivals if _answered(rival)]):
        sentences.append(f"For comparison, the groups were also linked by {listing(names, len(names))}.")
    if extras.diagnosis:
        sentences.append(
            f"Within groups, we checked item fit by the RMSD (limit {extras.diagnosis.rmsd_threshold:g}) and local "
            "independence by the correlation of two items' residuals at the true trait, a corrected form of Q3 "
            f"(Yen, 1984; limit {extras.diagnosis.q3_threshold:g})."
        )
    return sentences


def _answered(rival: Rival) -> bool:
    return rival.comparison is not None or is_dependable(rival.anchor.estimates)
