"""The first screen of a report: its title, and one answer with its number, interval, assumption and figure."""

import math
from collections.abc import Sequence

import numpy as np

from dif_anchor.analyses.link.chains.summary import farthest_group, loop_warning
from dif_anchor.analyses.link.record import LABELS, LARGEST_SET, Answer, LinkRecord
from dif_anchor.analyses.link.summary import condition, verdict
from dif_anchor.data.responses import MIN_ITEMS
from dif_anchor.method.comparison import LEVEL, WEAK_ERROR
from dif_anchor.method.record import Dataset, ModelCheck
from dif_anchor.model.families import family_of
from dif_anchor.model.traits import FLOOR
from dif_anchor.presentation.checks import misfit_blocks
from dif_anchor.presentation.document import named
from dif_anchor.presentation.shapes import course, floor_finding, means_along, shapes_table
from dif_anchor.report.charts import in_brackets
from dif_anchor.report.link_charts import answer_chart, is_ranking, mean_unit
from dif_anchor.report.page import Facts, Opening
from dif_anchor.text import counted

DIF = (
    "differential item functioning (DIF): persons at the same level of the trait that the items measure answer them "
    "alike"
)


def title(data: Dataset) -> str:
    reference, *focal = data.groups
    if data.covariate:
        return f"The trend over {data.covariate.name}"
    if data.on_bank:
        return f"{counted(len(focal), 'sample')} on the scale of the item bank"
    by = f", by {data.group_column}" if data.group_column.lower() not in ("", "group") else ""
    if len(focal) > 1:
        return f"{len(data.groups)} groups compared{by}"
    return f"{named(focal[0], 'Group')} compared with {named(reference)}{by}"


def subtitle(data: Dataset, model: str) -> str:
    facts = [
        "From a table of item parameters" if data.from_table else counted(sum(data.persons), "person"),
        counted(len(data.calibrated), "item"),
        f"{family_of(model).title} model",
        f"sample design: {data.design}" if data.design else "",
        f"groups from the column \u201c{data.group_column}\u201d" if data.group_column else "",
        "" if data.covariate else f"reference: {named(data.groups[0])}",
    ]
    return " \u00b7 ".join(filter(None, facts))


def misfit_opening(checks: Sequence[ModelCheck], *, offer_link: bool = True) -> Opening | None:
    """What stands in place of an answer if a check of the model failed."""
    if not (blocks := misfit_blocks(checks, offer_link=offer_link)):
        return None
    return Opening("No answer yet: the model does not fit", grounds=blocks, withheld=True)


def link_opening(record: LinkRecord, p_value: float = math.nan, *, offer_link: bool = True) -> Opening:
    """`p_value` is that of a test of invariance that the page also shows."""
    if misfit := misfit_opening(record.checks, offer_link=offer_link):
        return misfit
    findings = record.findings
    finding, meaning, estimates = _headline(record)
    others = [
        f"If {condition(record, assumption)}, it is {in_brackets(*values)}."
        for assumption, values in estimates.items()
        if assumption != LARGEST_SET
    ]
    grounds = {
        "Assumes": _assumption(record),
        "Otherwise": " ".join([*others, *_other_leaders(record), "No data can show which assumption holds."]),
        "Is there DIF?": verdict(findings, p_value),
    }
    if findings.chain and (thin := sum(len(link.items) < MIN_ITEMS for link in findings.chain.links)):
        grounds["Thin links"] = (
            f"In {thin} of {counted(len(findings.chain.links), 'link')}, the items are too few to tell which has DIF."
        )
    if family_of(record.model).trait == FLOOR.name:
        grounds["Floor"] = " ".join(
            [
                "Some persons give the lowest answer to every item. They are at the floor, and not in these means.",
                *floor_finding(shapes_table(record.data, record.shape)),
            ]
        )
    return Opening(
        finding,
        in_brackets(*estimates[LARGEST_SET]),
        f"{meaning}{'' if math.isnan(estimates[LARGEST_SET][1]) else ', with its 95% interval'}.",
        [*loop_warning(record), Facts(grounds)],
        answer_chart(record, with_sets=not (findings.p_value if math.isnan(p_value) else p_value) > LEVEL),
    )


def _headline(record: LinkRecord) -> tuple[str, str, dict[str, list[float]]]:
    """The finding, what its number is, and by assumption that number with its interval's ends."""
    findings, data, unit = record.findings, record.data, mean_unit(record, spelled_out=True)
    largest = findings.under(LARGEST_SET)
    if data.covariate and data.curved:
        ends = np.array([data.covariate.lowest, data.covariate.highest])
        along = {name: means_along(curve, data.covariate, ends) for name, curve in record.trends.items()}
        end = int(np.abs(along[LARGEST_SET]["mean"]).argmax())
        return (
            f"The mean {course(record.trends[LARGEST_SET], data.covariate)}",
            f"The mean at {data.covariate.name} = {data.covariate.roughly(ends[end])} minus that at {data.groups[0]}, "
            f"in {unit}",
            {name: [own[f"mean{part}"][end] for part in ("", "_lower", "_upper")] for name, own in along.items()},
        )
    if is_ranking(record):
        top = int(np.nanargmin(largest.ranks[:, 0]))
        return (
            _ranking(findings.groups, largest, top),
            f"The mean of {named(findings.groups[top])} minus the average of all groups, in {unit}",
            {each.assumption: each.means[top, [0, 2, 3]].tolist() for each in findings.answers},
        )
    group = farthest_group(findings) if findings.chain else int(np.abs(largest.comparisons[1:, 0, 0]).argmax()) + 1
    estimates = {each.assumption: each.comparisons[group, 0, [0, 2, 3]].tolist() for each in findings.answers}
    finding, meaning = _difference(record, findings.groups[group], *largest.comparisons[group, 0, 1:])
    where = " (the chain's least certain comparison)" if findings.chain else ""
    return finding, f"{meaning}{where}, in {unit}", estimates


def _difference(record: LinkRecord, group: str, error: float, lower: float, upper: float) -> tuple[str, str]:
    data, focal, reference = record.data, named(group), named(record.data.groups[0])
    sign = int(lower > 0) - int(upper < 0)
    mean = "Above the floor, the mean" if family_of(record.model).trait == FLOOR.name else "The mean"
    if covariate := data.covariate:
        verb = ("shows no clear change", "rises", "falls")[sign]
        finding = f"{mean} {verb} with {covariate.name}"
        meaning = f"The change in the mean when {covariate.name} rises by {covariate.shown(covariate.step)}"
    else:
        relation = ("does not clearly differ from", "is higher than", "is lower than")[sign]
        finding = f"{mean} of {focal} {relation} {'the zero of the bank' if data.on_bank else f'that of {reference}'}"
        meaning = f"The mean of {focal}{'' if data.on_bank else f' minus that of {reference}'}"
    return "The items link the groups too weakly to compare them" if error > WEAK_ERROR else finding, meaning


def _ranking(groups: Sequence[str], answer: Answer, top: int) -> str:
    last = named(groups[int(np.nanargmax(answer.ranks[:, 0]))])
    worst = int(answer.ranks[top, 2])
    doubt = f" (it could rank as low as {worst})" if worst > 1 else ""
    return f"{named(groups[top], 'Group')} has the highest estimated mean{doubt}, and {last} the lowest"


def _other_leaders(record: LinkRecord) -> list[str]:
    """Where another assumption puts another group first."""
    if not is_ranking(record):
        return []
    answers, groups = record.findings.answers, record.findings.groups
    first, *leaders = (int(np.nanargmin(answer.ranks[:, 0])) for answer in answers)
    return [
        f"Under \u201c{LABELS[answer.assumption]}\u201d, {named(groups[leader])} ranks first."
        for answer, leader in zip(answers[1:], leaders, strict=True)
        if leader != first
    ]


def _assumption(record: LinkRecord) -> str:
    findings = record.findings
    if findings.chain:
        which = "In each link between two groups, the largest set of shared items that behave alike"
    elif len(findings.groups) > 2:
        which = "In each group, the largest set of items that behave as in the other groups"
    else:
        size, n_items = findings.under(LARGEST_SET).n_items[1], np.count_nonzero(findings.cells.sets[1])
        usable = " that are usable for linking" if n_items < len(record.data.calibrated) else ""
        which = f"The largest set of items that behave alike ({size} of the {n_items}{usable})"
    whoever = f"whatever their {record.data.covariate.name}" if record.data.covariate else "in whichever group"
    return f"{which} is a fair basis for comparing, or anchor. Such items have no {DIF}, {whoever}."
