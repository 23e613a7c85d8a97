"""The section that closes a report: how it was made, and a text for a paper on just what was done."""

import re
from collections.abc import Mapping

import numpy as np

from dif_anchor.method.defaults import ADJUSTMENTS
from dif_anchor.method.record import Analysis
from dif_anchor.method.settings import Criterion
from dif_anchor.model.families import FAMILIES
from dif_anchor.model.guessing import GUESSING
from dif_anchor.presentation.document import Bullets, Heading, named
from dif_anchor.presentation.wording import criteria
from dif_anchor.report.extras import Extras
from dif_anchor.report.page import Aside, Facts, Part, References, Section
from dif_anchor.text import counted, listing

DIGEST = "SHA-256 of the responses"
WORKS = {
    "Xu & von Davier, 2008": "Xu, X., & von Davier, M. (2008). *Fitting the structured general diagnostic model to "
    "NAEP data* (Research Report RR-08-27). Educational Testing Service.",
    "Asparouhov & Muthén, 2014": "Asparouhov, T., & Muthén, B. (2014). Multiple-group factor analysis alignment. "
    "*Structural Equation Modeling, 21*(4), 495-508.",
    "Bechger & Maris, 2015": "Bechger, T. M., & Maris, G. (2015). A statistical test for differential item pair "
    "functioning. *Psychometrika, 80*(2), 317-340.",
    "Belzak & Bauer, 2020": "Belzak, W. C. M., & Bauer, D. J. (2020). Improving the assessment of measurement "
    "invariance: Using regularization to select anchor items and identify differential item functioning. "
    "*Psychological Methods, 25*(6), 673-690.",
    "Chalmers, 2012": "Chalmers, R. P. (2012). mirt: A multidimensional item response theory package for the R "
    "environment. *Journal of Statistical Software, 48*(6), 1-29.",
    "Kopf et al., 2015": "Kopf, J., Zeileis, A., & Strobl, C. (2015). Anchor selection strategies for DIF analysis: "
    "Review, assessment, and new approaches. *Educational and Psychological Measurement, 75*(1), 22-56.",
    "Meade, 2010": "Meade, A. W. (2010). A taxonomy of effect size measures for the differential functioning of items "
    "and scales. *Journal of Applied Psychology, 95*, 728-743.",
    "Pohl & Schulze, 2020": "Pohl, S., & Schulze, D. (2020). Assessing group comparisons or change over time under "
    "measurement non-invariance: The cluster approach for nonuniform DIF. *Psychological Test and Assessment "
    "Modeling, 62*(2), 281-303.",
    "Strobl et al., 2021": "Strobl, C., Kopf, J., Kohler, L., von Oertzen, T., & Zeileis, A. (2021). Anchor point "
    "selection: Scale alignment based on an inequality criterion. *Applied Psychological Measurement, 45*(3), 214-230.",
    "Wang & Song, 2011": "Wang, H., & Song, M. (2011). Ckmeans.1d.dp: Optimal k-means clustering in one dimension by "
    "dynamic programming. *The R Journal, 3*(2), 29-33.",
    "Yen, 1984": "Yen, W. M. (1984). Effects of local item dependence on the fit and equating performance of the "
    "three-parameter logistic model. *Applied Psychological Measurement, 8*, 125-145.",
}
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


_SHAPES = {
    "floor": "Each group had a share of persons at the floor, who give the lowest answer to every item; means and "
    "variances are those of the others. ",
    "flexible": "Each group's trait had a log-linear distribution of degree four with normal tails (after Xu & von "
    "Davier, 2008). ",
}


def cited_in(text: str) -> list[str]:
    works = WORKS | {family.citation: family.work for family in FAMILIES.values()}
    return sorted(re.sub(r"(?<=\d)-(?=\d)", "\u2013", work) for citation, work in works.items() if citation in text)


def methods_paragraphs(analysis: Analysis, extras: Extras, *, paired: bool = False) -> list[str]:
    """On the analysis itself and, if there are any, on the further ones."""
    sentences = [
        _calibration(analysis, paired),
        *_particulars(analysis),
        *_testing(analysis),
        *_clustering(analysis),
        *_comparing(analysis),
    ]
    return [" ".join(each) for each in (sentences, _further(analysis, extras)) if each]


def _calibration(analysis: Analysis, paired: bool) -> str:
    data, made, family = analysis.data, analysis.provenance, analysis.settings.family
    if data.covariate:
        whom = (
            f"with slopes and intercepts that change with {data.covariate.name}, measured from "
            f"{data.covariate.shown(data.covariate.origin)} in steps of {data.covariate.shown(data.covariate.step)}"
        )
        whom += ", and with a squared term for each intercept and for the trait's mean" * data.curved
    elif paired:
        whom = f"for each group paired with the reference group {data.groups[0]}"
    else:
        whom = f"in {listing(map(named, data.groups)) if len(data.groups) < 5 else f'{len(data.groups)} groups'}"
        whom += f", with {named(data.groups[0])} as the reference group"
    source = "; Chalmers, 2012" if made.backend.startswith("mirt") else ""
    how = "by marginal maximum likelihood" if made.exact else "group by group, with ties imposed by minimum distance"
    return (
        f"We calibrated {counted(len(data.calibrated), 'item')} under the {family.description} ({family.citation}) "
        f"{whom}. {_SHAPES.get(family.trait, '')}"
        f"Parameters were estimated {how} in dif-anchor {made.package_version} (backend {made.backend} "
        f"{made.backend_version}{source}), and missing responses were ignored."
    )


def _particulars(analysis: Analysis) -> list[str]:
    """What a reader needs beyond the item model's name."""
    data, layout = analysis.data, analysis.data.layout(analysis.settings.model)
    if data.scales:
        return [
            "Items were standardized over the pooled sample, error variances were free in each group, and standard "
            "errors are sandwich estimates."
        ]
    if (columns := layout.further.get(GUESSING)) is None:
        return []
    (block,) = (each for each in layout.family.further if each.name == GUESSING)
    fixed = ~np.isnan(layout.known[columns])
    ways = [f"fixed in advance for {counted(int(fixed.sum()), 'item')}"] if fixed.any() else []
    if not fixed.all():
        ways.append(
            f"estimated {'for the others ' * len(ways)}under a normal prior on its logit (mean {block.typical:.2f}, "
            f"SD {block.prior_sd:g}), which also entered the tests"
        )
    ordered = " Ordered items followed the generalized partial credit model (Muraki, 1992)."
    return [
        f"Each binary item had one guessing parameter for all groups, {listing(ways)}."
        + ordered * (len(data.owners) > len(data.calibrated))
    ]


def _testing(analysis: Analysis) -> list[str]:
    if analysis.data.design:
        corrected = any(model and model.design_effects for model in analysis.models)
        kind = "likelihood-ratio test with Rao and Scott's (1984) second-order correction" if corrected else "Wald test"
        test = f"a {kind}, which allows for the sample design ({analysis.data.design}),"
    elif analysis.settings.family.sandwich:
        test = "a likelihood-ratio test, scaled and adjusted to allow for answers that are not normal,"
    else:
        test = "a likelihood-ratio test" if analysis.provenance.exact else "an approximate test"
    return [f"Measurement invariance was examined by {test} of the scalar against the configural model."]


def _clustering(analysis: Analysis) -> list[str]:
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
        tied = f" ({listing(settings.tied_items)} where given, else" if settings.tied_items else " ("
        which = f"{tied} the one with the most central implied mean)".replace("( ", "(")
        rule = _RULES[settings.intercept_rule] + which * (settings.intercept_rule in ("paper", "supplement"))
        sentences += [
            f"Items were first clustered by relative DIF in log slopes {_stop(settings.slopes)}.",
            f"Each such cluster was then split by relative DIF in intercepts, {rule}, {_stop(settings.intercepts)}.",
        ]
    ordered = len(data.owners) > len(data.calibrated)
    beyond = {"ordered items": ordered, "more than two groups": len(data.groups) > 2, "a covariate": data.covariate}
    if extensions := [name for name, used in beyond.items() if used]:
        sentences.append(f"The treatment of {listing(extensions)} is the software's own extension of that approach.")
    return sentences


def _stop(criterion: Criterion) -> str:
    if criterion.significance is not None:
        return f"until no cluster's Wald test rejected at the {criterion.significance:g} level (Bechger & Maris, 2015)"
    if criterion.n_clusters is not None:
        return f"into at most {counted(criterion.n_clusters, 'cluster')}"
    return f"until no cluster's range exceeded {criterion.threshold:g}"


def _comparing(analysis: Analysis) -> list[str]:
    what = "the trend in the mean and the variance" if analysis.data.covariate else "the groups' means and variances"
    return [
        f"Each cluster served in turn as the anchor for estimating {what}; intervals are conditional on the anchor."
    ]


def _further(analysis: Analysis, extras: Extras) -> list[str]:
    sentences = []
    if extras.anchored:
        adjusted = listing(dict.fromkeys(ADJUSTMENTS[each.effects.adjustment] for each in extras.anchored))
        sentences.append(
            f"Given an anchor, the other items were examined by Wald tests, adjusted after {adjusted}, and by signed "
            "and unsigned differences in expected scores (Meade, 2010)."
        )
    if extras.sweep:
        grid = "threshold pair" if analysis.settings.has_slope_step else "intercept threshold"
        sentences.append(f"We repeated the analysis at {counted(len(extras.sweep), grid)}.")
    if again := extras.bootstrap:
        sentences.append(f"Stability was assessed in {again.n_resamples:,} bootstrap resamples of {again.scheme}.")
    if extras.rivals:
        names = listing((_RIVALS[rival.method] for rival in extras.rivals.rivals), len(_RIVALS))
        sentences.append(f"For comparison, the groups were also linked by {names}.")
    if extras.diagnosis:
        sentences.append(
            f"Within groups, we checked item fit by the RMSD (limit {extras.diagnosis.rmsd_threshold:g}) and local "
            f"independence by Q3 (Yen, 1984; limit {extras.diagnosis.q3_threshold:g} above the average)."
        )
    return sentences


def provenance_facts(analysis: Analysis, extras: Extras) -> dict[str, str]:
    made, settings = analysis.provenance, analysis.settings
    facts = {
        "Software": f"dif-anchor {made.package_version}",
        "Backend": f"{made.backend} {made.backend_version}{'' if made.exact else ', approximate'}",
        "Settings": f"model {settings.model}, {criteria(settings)}",
        "Tied in step 2": ", ".join(step.tied_item for step in analysis.steps if step.tied_item),
        "Sample design": analysis.data.design or "simple random sample",
        "Bootstrap seed": str(extras.bootstrap.seed) if extras.bootstrap else "",
        DIGEST: made.data_sha256,
    }
    return {name: value for name, value in facts.items() if value}


def methods_section(analysis: Analysis, extras: Extras, facts: Mapping[str, str], *, paired: bool = False) -> Section:
    paragraphs = methods_paragraphs(analysis, extras, paired=paired)
    parts: list[Part] = [Facts(facts)]
    if extras.absent:
        parts += [Heading("Not in this report"), Bullets(list(extras.absent.values()))]
    parts += [
        Heading("Methods"),
        Aside("This text follows the settings above. You may adapt it for a paper."),
        *paragraphs,
        Heading("References"),
        References(cited_in(" ".join(paragraphs))),
    ]
    return Section("Methods", "How was this made?", parts)
