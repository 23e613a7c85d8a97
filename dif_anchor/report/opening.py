"""The top of a report: its title, and the answer in a few plain sentences."""

from collections.abc import Iterator, Sequence

from dif_anchor.analyses.analyze.noise import noise_check
from dif_anchor.analyses.analyze.summary import at_ceiling, dif_verdict, link_of, scalar_p_value
from dif_anchor.analyses.link.summary import answer_sentences, depends_on_anchor
from dif_anchor.method.comparison import LEVEL, comparison, invariance_tests, is_weak
from dif_anchor.method.record import Analysis, Anchor, Dataset
from dif_anchor.model.families import family_of
from dif_anchor.presentation.checks import failures
from dif_anchor.presentation.document import (
    named,
    with_interval,
)
from dif_anchor.presentation.wording import named_anchors
from dif_anchor.text import counted

DIF, NOISE, ANCHOR = "Is there DIF?", "Are the clusters more than noise?", "Does the conclusion depend on the anchor?"
_MISFIT = "Unknown: no comparison holds until the model fits; the first section says what to do."
TERMS = (
    "An item has differential item functioning (DIF) if equally able persons of different groups answer it "
    "differently. To compare the groups at all, some items, the anchor, must be assumed to have none. A cluster is a "
    "set of items that behave alike, and so one candidate for the anchor."
)


def title(data: Dataset) -> str:
    reference, *focal = data.groups
    if data.covariate:
        return f"The trend over {data.covariate.name}"
    subject = named(focal[0], "Group") if len(focal) == 1 else f"{len(focal)} groups"
    return f"{subject} compared with {named(reference)}"


def subtitle(data: Dataset, model: str) -> str:
    facts = [
        counted(sum(data.persons), "person"),
        counted(len(data.calibrated), "item"),
        f"{family_of(model).title} model",
        f"reference: {named(data.groups[0])}",
    ]
    return " \u00b7 ".join(facts)


def answers(analysis: Analysis) -> dict[str, str]:
    """Each begins with its verdict and a colon."""
    return {DIF: dif_verdict(analysis), NOISE: _noise_answer(analysis), ANCHOR: _anchor_answer(analysis)}


def _noise_answer(analysis: Analysis) -> str:
    if not analysis.anchors:
        return "Unknown: no cluster was found; see the notes."
    if (check := noise_check(analysis)) is None:
        why = "there are no standard errors" if analysis.configural_covariance is None else "their number was fixed"
        return f"Not checked: {why}."
    if check.found == 1:
        return "There is no split to explain: the items form a single cluster."
    if at_ceiling(analysis, check):
        return (
            f"Their number cannot tell: the items form {check.found} clusters, but sampling noise alone could put "
            "every item in a cluster of its own."
        )
    return (
        f"{'Yes' if check.exceeds_noise else 'Not by their number'}: the items form {check.found} clusters, and "
        f"sampling noise alone would give at most {check.percentile_95} in 95% of samples."
    )


def _anchor_answer(analysis: Analysis) -> str:
    if failures(analysis.checks):
        return _MISFIT
    if isinstance(linked := link_of(analysis), str):
        return f"Unknown: {linked}"
    if analysis.configural_covariance is None:
        reason = "Unknown: there are no standard errors."
    elif depends_on_anchor(linked.findings, scalar_p_value(analysis)):
        reason = "Yes: the items differ in what they imply by more than sampling error."
    else:
        reason = "Not beyond sampling error: no items clearly differ in what they imply."
    return f"{reason} {answer_sentences(linked)}"


def joint_answer(pairs: Sequence[Analysis]) -> str:
    if not (fitting := [pair for pair in pairs if not failures(pair.checks)]):
        return _MISFIT
    links = [(link_of(pair), scalar_p_value(pair)) for pair in fitting if pair.configural_covariance is not None]
    found = [depends_on_anchor(linked.findings, p_value) for linked, p_value in links if not isinstance(linked, str)]
    if not found:
        return "Unknown: there are no intervals; see the notes."
    if not any(found):
        return "Not beyond sampling error: in no group do items clearly differ in what they imply."
    return f"Yes, for {sum(found)} of {counted(len(found), 'group')}: their items differ beyond sampling error."


def cautions(analysis: Analysis) -> Iterator[str]:
    """What would mislead a reader who stops after the answers."""
    if len(analysis.anchors) < 2 or failures(analysis.checks):
        return
    if invariance_tests(analysis)[2]["p_value"] > LEVEL:
        everything = named_anchors(analysis).get("all items") if len(analysis.data.groups) == 2 else None
        joint = (
            f" With all items as the anchor, the mean difference is {_difference(everything)}." if everything else ""
        )
        yield f"As no DIF was detected, the differences between the clusters may be chance.{joint}"
    if len(analysis.anchors[0].items) == 1:
        way_out = "Each group against the reference (--pairs) or wider" if len(analysis.data.groups) > 2 else "Wider"
        yield (
            "Every cluster is a single item, so each comparison rests on one item, and their order means nothing. "
            f"{way_out} thresholds may give larger clusters."
        )


def _difference(anchor: Anchor) -> str:
    if anchor.estimates is None:
        return "failed"
    difference = with_interval(comparison(anchor.estimates, 1), "mean_difference")
    return f"{difference}, too weak to link" if is_weak(anchor.estimates) else difference


def pointer_to(notes: Sequence[str]) -> str:
    return f" The section on the data has {counted(len(notes), 'note')} on this analysis." if notes else ""


def cluster_lines(analysis: Analysis) -> dict[int, str]:
    lines = {}
    for position, anchor in enumerate(analysis.anchors, 1):
        estimate = f" Mean difference: {_difference(anchor)}." if len(analysis.data.groups) == 2 else ""
        lines[position] = f"Cluster {position}.{estimate} Items: {', '.join(anchor.items)}."
    return lines
