"""What a chain says: each link, the drifted items, and whether the loops close."""

from collections.abc import Sequence

import numpy as np

from dif_anchor.analyses.link.chains.chain import adjusted_p_values
from dif_anchor.analyses.link.record import (
    CANCELS_OUT,
    LABELS,
    LARGEST_IN_WORDS,
    LARGEST_SET,
    Chain,
    ChainLink,
    Findings,
    LinkRecord,
)
from dif_anchor.analyses.link.tables import comparison_columns, with_endings
from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import LEVEL
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import Block, Chapter, Grid, items_cell, named, number, with_interval
from dif_anchor.presentation.wording import direction, p_in_words
from dif_anchor.text import counted, listing

_MOST_SHOWN_LOOPS = 10
_MOST_NAMED_STOPS = 6


def links_with_dif(chain: Chain) -> list[ChainLink]:
    """Among many links some show sets by chance, so a link counts only if its adjusted test rejects or it has none."""
    chances = adjusted_p_values(chain.links)
    return [link for link, chance in zip(chain.links, chances, strict=True) if not chance > LEVEL]


def chain_form(chain: Chain) -> str:
    """Where the DIF lies, for the verdict."""
    links, parts = links_with_dif(chain), []
    if split := [link for link in links if len(link.sets) > 1]:
        n_apart = len({item for link in split for each in link.sets[1:] for item in each.items})
        stand = "stands" if n_apart == 1 else "stand"
        parts.append(f"{counted(n_apart, 'item')} {stand} apart in {len(split)} of the {len(chain.links)} links")
    if scattered := sum(link.scatter > 0 for link in links):
        parts.append(f"DIF is scattered over all items in {scattered} of the {len(chain.links)} links")
    return f"{', and '.join(parts) or 'In no link does an item stand clearly apart'}."


def loop_warning(record: LinkRecord) -> list[str]:
    """Belongs before any difference, as it speaks against the assumption."""
    chain = record.findings.chain
    if chain is None or not chain.loops or not (closure := chain.closures[0]).p_value <= LEVEL:
        return []
    worst = int(closure.p_values.argmin())
    misses = f"means add up to {_gap(closure.mean_gaps[worst])} {_unit(record, 'SDs')}"
    if not family_of(record.model).unit_slopes:
        misses += f" and their log SD ratios to {_gap(closure.log_sd_gaps[worst])}"
    return [
        f"The links contradict each other ({p_in_words(closure.p_value)}). Around {_route(chain.loops[worst])} "
        f"their {misses}, not to 0. So the largest sets of some links have DIF, as when a block of items changes its "
        "place in the test. The miss is spread over the links and the intervals are widened for it, but the data "
        "cannot show where it arises."
    ]


def farthest_group(findings: Findings) -> int:
    """The one whose mean has the largest error against the reference."""
    return 1 + int(findings.under(LARGEST_SET).comparisons[1:, 0, 1].argmax())


def chain_sentences(record: LinkRecord, chain: Chain) -> str:
    """The group that is least surely placed against the reference, under each assumption."""
    findings = record.findings
    unit = _unit(record, f"SDs of {named(findings.groups[0])}")
    far = farthest_group(findings)
    reference, farthest = named(findings.groups[0]), named(findings.groups[far])
    largest, cancelling, *trusted = (_difference(each.comparisons[far]) for each in findings.answers)
    sentences = [
        f"The groups form a chain of {len(chain.links)} links, along which error builds up, most of all between "
        f"{reference} and {farthest}. If in each link the {LARGEST_IN_WORDS} is free of DIF, their mean difference "
        f"({farthest} minus {reference}) is {largest} {unit}.",
        f"If DIF cancels out in each link, it is {cancelling}.",
        *(f"If the trusted items have no DIF, it is {each}." for each in trusted),
        "No data can show which assumption holds.",
    ]
    return " ".join(sentences)


def against_reference(record: LinkRecord) -> list[Block]:
    findings = record.findings
    header = "Group", *(LABELS[each.assumption] for each in findings.answers), "Variance ratio (largest set)"
    rows = []
    for group, label in enumerate(findings.groups[1:], 1):
        ratio: str = with_interval(comparison_columns(findings.answers[0].comparisons[group]), "variance_ratio", 5)
        ratio = "unknown" if np.isnan(findings.answers[0].comparisons[group, 1, 0]) else ratio
        rows.append((label, *(_difference(each.comparisons[group], 5) for each in findings.answers), ratio))
    on_the_way = "the error of every link on the way, and " if findings.chain else ""
    return [
        Grid(header, rows, "l" + "r" * (len(header) - 1)),
        f"{direction(record.data, record.model)} They allow for {on_the_way}the doubt about which items belong "
        "together.",
    ]


def chain_chapters(record: LinkRecord, chain: Chain) -> list[Block]:
    return [*_links_chapter(record, chain), *_drift_chapter(chain), *_loops_chapter(record, chain)]


def _links_chapter(record: LinkRecord, chain: Chain) -> Chapter:
    rows = [
        (
            link.name,
            str(len(link.items)),
            " + ".join(str(len(each.items)) for each in link.sets),
            number(link.scatter) if link.scatter else "",
            *(_difference(link.under(each).comparisons[1], 5) for each in (LARGEST_SET, CANCELS_OUT)),
        )
        for link in chain.links
    ]
    header = "Link", "Items", "Sets", "Scatter", LABELS[LARGEST_SET], LABELS[CANCELS_OUT]
    return Chapter(
        "The links",
        [
            Grid(header, rows, "lrlrrr"),
            f"Each link's mean difference is its second group minus its first, in {_unit(record, 'SDs of the first')}, "
            "from those two groups alone. A shift that all of a link's items share cannot be seen within it.",
        ],
    )


def _drift_chapter(chain: Chain) -> Chapter:
    rows = []
    for link in links_with_dif(chain):
        for place, each in enumerate(link.sets[1:], 2):
            shift = link.cells.logit_dif[1, link.cells.sets[1] == place].mean()
            rows.append((link.name, number(shift), items_cell(*each.items)))
    blocks: list[Block] = ["None can be told from chance."]
    if rows:
        blocks = [
            "The sets outside their link's largest, and their mean shift in its second group. A set can also stand "
            "apart by its slopes.",
            Grid(("Link", "Scores lower by (logits)", "Items"), rows, "lrl"),
        ]
    return Chapter("Which items have drifted?", blocks)


def _loops_chapter(record: LinkRecord, chain: Chain) -> Chapter:
    title = "Do the loops close?"
    if not chain.loops:
        return Chapter(title, ["The links form no loop, so they cannot be checked against each other."])
    closure = chain.closures[0]
    shown = np.argsort(closure.p_values, kind="stable")[:_MOST_SHOWN_LOOPS].tolist()
    rows = [(_route(chain.loops[at]), *(_gap(each.mean_gaps[at]) for each in chain.closures)) for at in shown]
    if closure.p_value <= LEVEL:
        verdict = (
            f"No ({p_in_words(closure.p_value)}). To allow for that, each link on a loop has a further error of "
            f"{number(closure.further_sd)} in its mean."
        )
    else:
        verdict = f"Under the largest sets they do, within their error ({p_in_words(closure.p_value)})."
    if failed := [f"'{LABELS[each.assumption]}'" for each in chain.closures[1:] if each.p_value <= LEVEL]:
        verdict += f" They do not close under {listing(failed)}, whose intervals are widened for it."
    which = "each loop" if len(shown) == len(chain.loops) else f"the {len(shown)} worst of {len(chain.loops)} loops"
    header = "Loop", *(LABELS[each.assumption] for each in chain.closures)
    return Chapter(
        title,
        [
            f"{verdict} The links' mean differences, added up around {which}, in "
            f"{_unit(record, 'SDs of an average group')}:",
            Grid(header, rows, "l" + "r" * (len(header) - 1)),
        ],
    )


def _route(groups: Sequence[str]) -> str:
    stops = groups if len(groups) <= _MOST_NAMED_STOPS else (*groups[:3], "...", groups[-1])
    return " > ".join((*stops, groups[0]))


def _difference(comparison: Floats, width: int = 0) -> str:
    return with_interval(comparison_columns(comparison), "mean_difference", width)


def _gap(values: Floats) -> str:
    return with_interval(with_endings("gap", values), "gap")


def _unit(record: LinkRecord, otherwise: str) -> str:
    return "logits" if family_of(record.model).unit_slopes else otherwise
