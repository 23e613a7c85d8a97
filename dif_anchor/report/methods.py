"""The section that closes a report: how it was made, and a text for a paper on just what was run and gave a result."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dif_anchor.analyses.link.record import CANCELS_OUT, LinkRecord
from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.analyses.review.tables import grade_limits
from dif_anchor.method.record import Dataset, ModelCheck, Provenance
from dif_anchor.model.families import family_of
from dif_anchor.model.guessing import GUESSING
from dif_anchor.notes import code_of
from dif_anchor.presentation.checks import misfit_clause, passed_sentence
from dif_anchor.presentation.document import Bullets, Heading, named
from dif_anchor.report.page import Aside, Facts, Part, References, Section
from dif_anchor.report.works import cited_in
from dif_anchor.text import counted, listing

DIGEST = "SHA-256 of the input"
CORRECTIONS = {
    "holm": "for the familywise error rate (Holm, 1979)",
    "bh": "for the false discovery rate (Benjamini & Hochberg, 1995)",
}
_SHAPES = {
    "floor": "Each group had a share of persons at the floor, who give the lowest answer to every item; means and "
    "variances are those of the others.",
    "flexible": "Each group's trait had a log-linear distribution of degree four with normal tails (after Xu & von "
    "Davier, 2008).",
}


def methods_section(
    paragraphs: Sequence[Sequence[str]], facts: Mapping[str, str], absent: Sequence[str] = ()
) -> Section:
    """Each paragraph is a list of sentences. Empty ones, and facts without a value, are left out."""
    texts = [" ".join(filter(None, sentences)) for sentences in paragraphs if any(sentences)]
    parts: list[Part] = [
        Aside("This text says what was run for this report. You may adapt it for a paper."),
        *texts,
        Heading("References"),
        References(cited_in(" ".join(texts))),
        Heading("Provenance"),
        Facts({name: value for name, value in facts.items() if value}),
    ]
    if absent:
        parts += [Heading("Not in this report"), Bullets(absent)]
    return Section("Methods", "How was this made?", parts)


def provenance_facts(made: Provenance, settings: Mapping[str, str]) -> dict[str, str]:
    backend = f"{made.backend} {made.backend_version}{'' if made.exact else ', approximate'}"
    return {"Software": f"dif-anchor {made.package_version}", "Backend": backend, **settings, DIGEST: made.data_sha256}


def link_methods(record: LinkRecord) -> Section:
    calibrating = calibration(record.data, record.model, record.provenance, record.checks)
    sentences = [*linking(record), *_link_test(record)]
    if len(record.findings.groups) == 2 and (record.data.on_bank or record.data.from_table):
        sentences.append(
            "For comparison, we computed the moment links and those on characteristic curves (Haebara, 1980; "
            "Stocking & Lord, 1983), with jackknife linking errors."
        )
    return methods_section([calibrating, sentences], provenance_facts(record.provenance, {"Seed": str(record.seed)}))


def review_methods(record: ReviewRecord, table: pd.DataFrame) -> Section:
    anchor = "the largest set of items that behaved alike within sampling error"
    if record.anchor:
        anchor = f"the anchor {listing(record.anchor, len(record.anchor))}"
    between = "between each focal group and the reference"
    if record.data.covariate:
        between = f"between {listing(record.data.groups)}"
    small, unit = grade_limits(record)[0], record.layout.family.intercept_unit
    sentences = [
        f"Each item was compared {between}, which were linked by {anchor}, without "
        f"that item. Its shift and the shape of its curves were examined by Wald tests, {wald_reference(record.data)} "
        f"and adjusted {CORRECTIONS['bh']}. An item was flagged if a test rejected at the 5% level and the difference "
        f"was at least {small:g} {unit}."
    ]
    if table["ets_class"].notna().any():
        sentences.append(
            "Binary items were also classed by the Mantel-Haenszel procedure (Holland & Thayer, 1988), matching on "
            "the total over the anchor and the item."
        )
    calibrating = calibration(record.data, record.model, record.provenance, record.checks)
    return methods_section([calibrating, sentences], provenance_facts(record.provenance, {"Seed": str(record.seed)}))


def wald_reference(data: Dataset) -> str:
    if data.design:
        return "referred to the F distribution with the design's degrees of freedom"
    return "referred to the chi-square distribution"


def calibration(data: Dataset, model: str, made: Provenance, checks: Sequence[ModelCheck]) -> list[str]:
    """The sentences on the data, the item model, its estimation and its checks."""
    family, items = family_of(model), counted(len(data.calibrated), "item")
    described = f"the {family.description} ({family.citation})"
    if data.from_table:
        return [
            f"We took the parameters of {items} under {described} from a table, for {_groups(data)}, and linked "
            f"them in dif-anchor {made.package_version}. No responses were fitted."
        ]
    if covariate := data.covariate:
        whom = (
            f"with slopes and intercepts that change with {covariate.name}, measured from "
            f"{covariate.shown(covariate.origin)} in steps of {covariate.shown(covariate.step)}"
        )
        whom += ", and with a squared term for each intercept and for the trait's mean" * data.curved
    else:
        whom = "separately from the bank, whose parameters were given" if data.on_bank else f"in {_groups(data)}"
    source = "; Chalmers, 2012" if made.backend.startswith("mirt") else ""
    how = "by marginal maximum likelihood" if made.exact else "group by group, with ties imposed by minimum distance"
    return [
        f"We calibrated {items} on {counted(sum(data.persons), 'person')} under {described}, {whom}.",
        _SHAPES.get(family.trait, ""),
        *_exclusions(data),
        f"Parameters were estimated {how} in dif-anchor {made.package_version} (backend {made.backend} "
        f"{made.backend_version}{source}).",
        *_particulars(data, model),
        _weighting(data),
        *_checking(checks),
    ]


def _groups(data: Dataset) -> str:
    which = listing(map(named, data.groups)) if len(data.groups) < 5 else f"{len(data.groups)} groups"
    by = f" (by {data.group_column})" if data.group_column not in ("", "group") else ""
    return f"{which}{by}, with {named(data.groups[0])} as the reference"


def _exclusions(data: Dataset) -> list[str]:
    sentences = []
    if removed := [item for item in data.items if item not in data.calibrated]:
        sentences.append(f"We excluded {listing(removed, len(removed))}, which could not be calibrated.")
    scores = zip(data.items, data.category_scores, strict=True)
    if merged := [item for item, own in scores if len(set(own)) < len(own) and item not in removed]:
        sentences.append(f"Sparse categories were merged in {listing(merged, len(merged))}.")
    if dropped := [f"{count:,} {reason}" for reason, count in data.exclusions if count]:
        sentences.append(f"Of the input's rows, we left out {listing(dropped, len(dropped))}.")
    if any(min(answered) < persons for answered, persons in zip(data.answered, data.persons, strict=True)):
        sentences.append("Missing responses were left out of the likelihood.")
    return sentences


def _weighting(data: Dataset) -> str:
    if not data.design:
        return "Persons were not weighted, and were treated as a simple random sample."
    weighted = "The likelihood was weighted, and standard" if "weights" in data.design else "Standard"
    return f"{weighted} errors allow for the sample design ({data.design}); intervals use the t distribution."


def _checking(checks: Sequence[ModelCheck]) -> list[str]:
    misfit = misfit_clause(checks)
    return [f"Our checks showed that {misfit}, so we drew no conclusion."] if misfit else passed_sentence(checks)


def _particulars(data: Dataset, model: str) -> list[str]:
    """What a reader needs beyond the item model's name."""
    layout = data.layout(model)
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


def linking(record: LinkRecord) -> list[str]:
    findings = record.findings
    sentences = [
        "To compare on one scale, we took the largest set of items that behaved alike within sampling error as the "
        "anchor. Sets were drawn by Gibbs sampling from a Bayesian partition model of the items' parameters, the "
        "software's own extension of the cluster approach (Pohl & Schulze, 2020). Estimates are medians over the "
        "draws, and 95% intervals include the doubt about the sets."
    ]
    if chain := findings.chain:
        pairs = counted(len(chain.links), "pair")
        sentences.append(f"This linked {pairs} of groups, and the links were combined by generalised least squares.")
    if any(answer.assumption == CANCELS_OUT for answer in findings.answers):
        units = "testlets" if record.testlets else "items"
        sentences.append(f"A second estimate assumed that DIF cancels out, with a linking error over the {units}.")
    if findings.trusted:
        sentences.append(f"A third assumed no DIF in {listing(findings.trusted, len(findings.trusted))}.")
    sentences += [note.replace("Left", "We left", 1) for note in record.notes if code_of(note) == "item_unlinked"]
    return sentences


def _link_test(record: LinkRecord) -> list[str]:
    chain = record.findings.chain
    if math.isnan(record.findings.p_value):
        return []
    inflated = ", with the items' errors inflated for the design's degrees of freedom" * bool(record.data.design)
    combined = " in each link, and combined over the links (Simes, 1986)" * bool(chain)
    sentences = [f"DIF was examined by a Wald test, referred to the chi-square distribution{inflated}{combined}."]
    if chain and chain.loops:
        sentences.append(
            "A Wald test on that distribution also asked whether the links add up to 0 around their loops."
        )
    return sentences
