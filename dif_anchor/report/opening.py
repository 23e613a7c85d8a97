"""The top of a report: its title, and the answer in a few plain sentences."""

from collections.abc import Iterator, Sequence

from dif_anchor.analyses.analyze.noise import noise_check
from dif_anchor.analyses.analyze.summary import at_ceiling, dif_verdict
from dif_anchor.method.comparison import LEVEL, comparison, invariance_tests, is_weak
from dif_anchor.method.record import Analysis, Anchor, Dataset
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import (
    named,
    with_interval,
)
from dif_anchor.presentation.wording import (
    UNCLEAR,
    conclusion,
    dependable,
    finding,
    joint_conclusion,
    named_anchors,
    overview,
    verdicts,
)
from dif_anchor.text import counted

DIF, NOISE, ANCHOR = "Is there DIF?", "Are the clusters more than noise?", "Does the conclusion depend on the anchor?"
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
    found, count, groups = conclusion(analysis), len(dependable(analysis)), range(1, len(analysis.data.groups))
    if not found:
        return f"Unknown: {'there are no standard errors' if count else 'no cluster links the groups'}; see the notes."
    if count == 1:
        return f"Only one cluster can be the anchor: {_lowered(found[0])}"
    if len(groups) > 1:
        return joint_answer([(analysis, group) for group in groups])
    under = verdicts(analysis, 1)
    verdict = "Yes" if len(under) > 1 else "No" if UNCLEAR in under else "Only in its size"
    unit = "logits" if analysis.settings.family.unit_slopes else "standard deviations"
    if covariate := analysis.data.covariate:
        unit += f" per step of {covariate.shown(covariate.step)}"
    spread = overview(analysis, 1)[-1]
    return f"{verdict}: {_lowered(finding(analysis))} The mean difference runs from {spread} {unit}."


def joint_answer(focal: Sequence[tuple[Analysis, int]]) -> str:
    if not (found := joint_conclusion(focal)):
        return "Unknown: there are no intervals; see the notes."
    count = sum(len(verdicts(*each)) > 1 for each in focal)
    if count == len(focal):
        return "Yes, for every group: whether it is higher, lower or not clearly different changes with the cluster."
    return f"{f'Yes, for {count} of {len(focal)} groups' if count else 'Only in its size'}: {_lowered(found[0])}"


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def cautions(analysis: Analysis) -> Iterator[str]:
    """What would mislead a reader who stops after the answers."""
    if len(analysis.anchors) < 2:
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
