"""What linking says: whether there is DIF, what form it takes, and the difference under each assumption."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dif_anchor.analyses.link.chains import summary as chains
from dif_anchor.analyses.link.classical import classical_chapter
from dif_anchor.analyses.link.drift import drift_chapter
from dif_anchor.analyses.link.record import (
    CANCELS_OUT,
    LABELS,
    LARGEST_IN_WORDS,
    LARGEST_SET,
    TRUSTED,
    Answer,
    Findings,
    ItemSet,
    LinkRecord,
)
from dif_anchor.analyses.link.tables import comparison_columns, with_endings
from dif_anchor.arrays import Floats
from dif_anchor.method.comparison import LEVEL, WEAK_ERROR
from dif_anchor.model.families import family_of
from dif_anchor.presentation.checks import misfit_blocks, passed_sentence
from dif_anchor.presentation.document import (
    Block,
    Chapter,
    ClusterCell,
    Grid,
    cluster_cell,
    items_cell,
    named,
    number,
    with_interval,
)
from dif_anchor.presentation.shapes import course, curve_blocks, shape_blocks
from dif_anchor.presentation.wording import WEAK, comparison_cells, direction, introduction, p_in_words
from dif_anchor.text import counted, listing

_COMPARISON = "Items", "Mean difference", "Variance ratio", "Standardized difference"
_TRUSTED_ROW = f" '{LABELS[TRUSTED]}' links by the items that you trust and by those that behave like them."
_MOST_NAMED_SETS = 4
_MOST_LISTED_ITEMS = 24
_MOST_SHOWN_CELLS = 10


def linking_blocks(record: LinkRecord) -> list[Block]:
    opening = introduction(record.data, record.model, record.provenance)
    return [*opening, *answer_chapter(record), *shape_blocks(record.data, record.shape), *detail_blocks(record)]


def detail_blocks(record: LinkRecord) -> list[Block]:
    """The chapters on the items, and on a chain's links."""
    details: Iterable[Block]
    if chain := record.findings.chain:
        details = chains.chain_chapters(record, chain)
    elif record.bank is not None:
        details = drift_chapter(record)
    else:
        details = cells_chapter(record) if len(record.findings.groups) > 2 else sets_chapter(record)
    if len(record.findings.groups) == 2 and (record.data.on_bank or record.data.from_table):
        details = [*details, *classical_chapter(record)]
    return list(details)


def answer_tables(record: LinkRecord) -> list[Block]:
    findings = record.findings
    if findings.chain or (record.data.on_bank and len(findings.groups) > 2):
        tables = chains.against_reference(record)
    else:
        tables = _standings(record) if len(findings.groups) > 2 else _differences(record)
    return tables + curve_blocks(record.data, "Assumption", {LABELS[name]: own for name, own in record.trends.items()})


def answer_chapter(record: LinkRecord, p_value: float = math.nan) -> Chapter:
    """`p_value` is that of a test of invariance that the reader also sees. It then stands in for the link's own."""
    findings, tables = record.findings, answer_tables(record)
    if doubts := misfit_blocks(record.checks, offer_link=False):
        return Chapter("The answer", [*doubts, *chains.loop_warning(record), *tables])
    answer = verdict(findings, p_value), *chains.loop_warning(record), answer_sentences(record)
    return Chapter("The answer", [*answer, *tables, *passed_sentence(record.checks)])


def verdict(findings: Findings, p_value: float = math.nan) -> str:
    """Whether there is DIF, what form it takes, and whether the choice of anchor matters."""
    p_value = findings.p_value if math.isnan(p_value) else p_value
    if math.isnan(p_value):
        return " ".join(["Without standard errors, DIF cannot be told from sampling error.", *_form(findings)])
    evidence = p_in_words(p_value)
    if p_value > LEVEL:
        doubt = "" if _all_alike(findings) else " Some items stand a little apart, but that may be chance."
        return f"No differential item functioning (DIF) was detected ({evidence}).{doubt}"
    opening = f"There is differential item functioning (DIF; {evidence})."
    if _all_alike(findings):
        return f"{opening} It is too slight to set any item apart, so all items form one set."
    return " ".join([opening, *_form(findings), _dependence(findings)])


def depends_on_anchor(findings: Findings, p_value: float = math.nan) -> bool:
    """Whether the items differ, beyond sampling error, in the means that they imply."""
    p_value = findings.p_value if math.isnan(p_value) else p_value
    apart = any(each.apart for each in findings.sets) if findings.sets else findings.cells.sets.max() > 1
    return bool(p_value <= LEVEL and (apart or findings.scatter > 0))


def _all_alike(findings: Findings) -> bool:
    return bool(findings.cells.sets.max() == 1 and not findings.scatter)


def _form(findings: Findings) -> Iterator[str]:
    if findings.chain:
        yield chains.chain_form(findings.chain)
        return
    numbers, scatter = findings.cells.sets, f"an SD of about {findings.scatter:.2g}"
    if numbers.max() == 1:
        yield f"It forms no sets, but is scattered over all items, with {scatter}."
        return
    if findings.sets:
        form = _sets_in_words([len(each.items) for each in findings.sets])
    else:
        apart, cells = numbers > 1, np.count_nonzero(numbers)
        groups = counted(int(apart.any(axis=1).sum()), "group")
        form = (
            f"Of the {cells:,} group-by-item cells, {apart.sum():,} (in {groups}) "
            f"{'lies outside its' if apart.sum() == 1 else 'lie outside their'} group's {LARGEST_IN_WORDS}"
        )
    yield f"{form}; within the sets, DIF is scattered with {scatter}." if findings.scatter else f"{form}."


def _sets_in_words(sizes: Sequence[int]) -> str:
    """A set of one item is no set to a reader."""
    n_single, several = sizes.count(1), [size for size in sizes if size > 1]
    if not several:
        return "No two items behave alike"
    single = f", and {n_single} {'stands' if n_single == 1 else 'stand'} alone" * bool(n_single)
    if len(several) == 1:
        return f"Of the {sum(sizes)} linked items, {several[0]} behave alike{single}"
    return f"There are {len(several)} sets of items that behave alike ({listing(several, len(several))} items){single}"


def _dependence(findings: Findings) -> str:
    if not findings.sets:
        largest, cancelling = (findings.under(each).means[:, 0] for each in (LARGEST_SET, CANCELS_OUT))
        moves = np.abs(largest - cancelling)
        return (
            f"With all items as the anchor instead, a group's mean moves by up to {number(moves.max())} "
            f"({named(findings.groups[moves.argmax()])})."
        )
    if not depends_on_anchor(findings, p_value=0):
        ratios = [each.comparison[1, 0] for each in findings.sets]
        alike = "The sets do not clearly differ in the mean difference that they imply"
        if max(ratios) > 1.1 * min(ratios):
            return f"{alike}; their variance ratios run from {number(min(ratios))} to {number(max(ratios))}."
        return f"{alike}."
    if len(findings.sets) == 1:
        return "So the difference depends on the anchor, the more so the fewer its items. The intervals allow for that."
    if len(findings.sets) > _MOST_NAMED_SETS:
        by_mean = sorted(findings.sets, key=lambda each: each.comparison[0, 0])
        return f"The difference depends on the anchor: it runs from {_under(by_mean[0])} to {_under(by_mean[-1])}."
    return f"The difference depends on the anchor: it is {listing(map(_under, findings.sets))}."


def _under(item_set: ItemSet) -> str:
    items = item_set.items
    anchor = f"{named(items[0], 'item')} alone" if len(items) == 1 else f"a set of {len(items)}"
    return f"{number(item_set.comparison[0, 0])} under {anchor}"


def condition(record: LinkRecord, assumption: str) -> str:
    if assumption == TRUSTED:
        trusted = record.findings.trusted
        return f"{listing(trusted, 5)} {'has' if len(trusted) == 1 else 'have'} no DIF"
    if assumption == CANCELS_OUT:
        return f"DIF cancels out over the {'testlets' if record.testlets else 'items'}"
    return f"the {LARGEST_IN_WORDS} is free of DIF"


def answer_sentences(record: LinkRecord) -> str:
    """The difference under each assumption; with many groups, the highest and the lowest."""
    data, findings, closing = record.data, record.findings, "No data can show which assumption holds."
    if findings.chain:
        return chains.chain_sentences(record, findings.chain)
    if data.on_bank and len(findings.groups) > 2:
        comparisons = findings.under(LARGEST_SET).comparisons
        means = (
            f"{number(own[0, 0])} in {named(group)}"
            for group, own in zip(findings.groups[1:], comparisons[1:], strict=True)
        )
        return f"If {condition(record, LARGEST_SET)}, the mean on the bank's scale is {listing(means)}. {closing}"
    if len(findings.groups) > 2:
        largest = findings.under(LARGEST_SET)
        top, bottom = (
            f"{named(findings.groups[group])}, at {_mean(largest, int(group))}"
            for group in (largest.ranks[:, 0].argmin(), largest.ranks[:, 0].argmax())
        )
        return (
            f"If in each group {condition(record, LARGEST_SET)}, the mean is highest in {top}, and lowest in {bottom}, "
            f"where 0 is the groups' average. {closing}"
        )
    if data.covariate and data.curved:
        courses = {name: course(curve, data.covariate) for name, curve in record.trends.items()}
        main = courses.pop(LARGEST_SET)
        sentences = [f"If {condition(record, LARGEST_SET)}, the mean {main}."]
        for name, own in courses.items():
            sentences.append(f"If {condition(record, name)}, it {'does the same' if own == main else own}.")
        return " ".join([*sentences, closing])
    if data.covariate:
        step = f"{data.covariate.shown(data.covariate.step)} in {data.covariate.name}"
        subject = f"the change in the mean per step of {step} is"
    elif data.on_bank:
        subject = "the mean on the bank's scale is"
    else:
        subject = f"the mean difference ({named(data.groups[1])} minus {named(data.groups[0])}) is"
    unit = "logits" if family_of(record.model).unit_slopes else "units" if data.on_bank else "SDs"
    first, *others = findings.answers
    sentences = [f"If {condition(record, LARGEST_SET)}, {subject} {mean_difference(first)} {unit}."]
    sentences += [f"If {condition(record, each.assumption)}, it is {mean_difference(each)}." for each in others]
    return " ".join([*sentences, closing])


def mean_difference(answer: Answer, width: int = 0) -> str:
    """Of the first focal group."""
    return with_interval(comparison_columns(answer.comparisons[1]), "mean_difference", width)


def _mean(answer: Answer, group: int, width: int = 0) -> str:
    return with_interval(with_endings("mean", answer.means[group]), "mean", width)


def _differences(record: LinkRecord) -> list[Block]:
    rows = [_row(LABELS[each.assumption], each.n_items[1], each.comparisons[1]) for each in record.findings.answers]
    return [
        *_comparison_grid("Assumption", rows),
        f"{direction(record.data, record.model)} They allow for the doubt about which items belong together."
        + _TRUSTED_ROW * bool(record.findings.trusted),
    ]


def _row(label: str, n_items: int, comparison: Floats) -> tuple[str, ...]:
    star = "*" * bool(comparison[0, 1] > WEAK_ERROR)
    cells = comparison_cells(comparison_columns(comparison))
    if np.isfinite(comparison[0, 0]) and np.isnan(comparison[1, 0]):
        cells[1:] = ["unknown"] * 2
    if star:
        label = cluster_cell(label.number, label.before, star) if isinstance(label, ClusterCell) else label + star
    return label, str(n_items), *cells


def _comparison_grid(title: str, rows: list[tuple[str, ...]]) -> list[Block]:
    grid = Grid((title, *_COMPARISON), rows, "lrrrr")
    return [grid, WEAK] if any(row[0].endswith("*") for row in rows) else [grid]


def _standings(record: LinkRecord) -> list[Block]:
    findings = record.findings
    largest = findings.under(LARGEST_SET)
    order = largest.ranks[:, 0].argsort().tolist()

    def rank(group: int) -> str:
        own, lower, upper = largest.ranks[group].astype(int)
        return str(own) if lower == upper else f"{own} [{lower}, {upper}]"

    rows = [
        (findings.groups[group], rank(group), *(_mean(each, group, 5) for each in findings.answers)) for group in order
    ]
    header = "Group", "Rank", *(LABELS[each.assumption] for each in findings.answers)
    unit = "logits" if family_of(record.model).unit_slopes else "SDs of an average group"
    return [
        Grid(header, rows, "l" + "r" * (len(header) - 1)),
        f"Means are distances from the groups' average, in {unit}, and ranks are under the largest set. Brackets "
        "hold 95% intervals, which allow for the doubt about which items belong together. "
        f"'{LABELS[CANCELS_OUT]}' links by all items, and holds if their DIF averages to 0 in each group."
        + _TRUSTED_ROW
        * bool(findings.trusted),
    ]


def sets_chapter(record: LinkRecord) -> Chapter:
    sets = list(enumerate(record.findings.sets, 1))
    blocks: list[Block] = [
        f"All {len(record.findings.items)} linked items form one set. A shift that they all share cannot be seen."
    ]
    if len(sets) > 1:
        rows = [_row(cluster_cell(place, "set "), len(each.items), each.comparison) for place, each in sets]
        members: list[tuple[str, str]] = [(cluster_cell(place), items_cell(*each.items)) for place, each in sets]
        if (n_largest := len(sets[0][1].items)) > _MOST_LISTED_ITEMS:
            members[0] = cluster_cell(1), f"the {n_largest:,} linked items that are not named below"
        blocks = [
            Grid(("Set", "Items"), members, "rl"),
            *_comparison_grid("Anchor", rows),
            "The answer above can differ from set 1's, since it allows for the chance that another set is the largest.",
        ]
    return Chapter("Which items behave alike, given their sampling error?", blocks)


def cells_chapter(record: LinkRecord) -> Chapter:
    findings, cells = record.findings, record.findings.cells
    apart = np.argwhere(cells.sets > 1)
    if not len(apart):
        return Chapter("Which items stand apart?", ["None: in every group, all items form one set."])
    shown = apart[np.argsort(-np.abs(cells.logit_dif[cells.sets > 1]))][:_MOST_SHOWN_CELLS]
    measures = {
        f"Scores lower by ({family_of(record.model).intercept_unit})": cells.logit_dif,
        "Log slope ratio": cells.slope_dif,
    }
    if family_of(record.model).unit_slopes:
        del measures["Log slope ratio"]
    measures["Chance of being in the largest set"] = cells.in_largest
    rows = [
        (findings.groups[group], findings.items[item], *(number(each[group, item]) for each in measures.values()))
        for group, item in shown.tolist()
    ]
    which = "The cells" if len(shown) == len(apart) else f"The {len(shown)} most shifted of the {len(apart):,} cells"
    return Chapter(
        "Which items stand apart?",
        [
            f"{which} outside their group's largest set, against the items' common parameters:",
            Grid(("Group", "Item", *measures), rows, "ll" + "r" * len(measures)),
        ],
    )
