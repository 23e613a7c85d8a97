"""The words of a review, for its summary and its workbook."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.analyses.review.tables import NEITHER, grade_counts, grade_limits
from dif_anchor.data.responses import Covariate
from dif_anchor.presentation.checks import misfit_blocks
from dif_anchor.presentation.document import Block, Grid, Heading, named, number, with_interval
from dif_anchor.presentation.wording import introduction
from dif_anchor.text import counted, listing

_MOST_ROWS = 40


def review_blocks(record: ReviewRecord, table: pd.DataFrame) -> list[Block]:
    return [
        *introduction(record.data, record.model, record.provenance),
        Heading("Which items should be reviewed?"),
        *(misfit_blocks(record.checks) or [verdict(record, table)]),
        *flagged_blocks(record, table),
        Heading("How were they judged?"),
        assumption(record, table),
        rule(record),
    ]


def flagged_blocks(record: ReviewRecord, table: pd.DataFrame) -> list[Block]:
    flagged = table[table["flagged"]]
    return [] if flagged.empty else [*_listed(record, flagged), *_by_domain(table)]


def placed(record: ReviewRecord, label: str | None = None) -> str:
    """Such as "in Japan" or "at age = 40". Without a label, the focal group or whichever a row names."""
    data = record.data
    if label is None and len(data.groups) > 2:
        return "in the row's group"
    return f"{'at' if data.covariate else 'in'} {named(label or data.groups[1])}"


def unit(record: ReviewRecord) -> str:
    return record.layout.family.intercept_unit


def verdict(record: ReviewRecord, table: pd.DataFrame) -> str:
    flagged, n_items = table[table["flagged"]], table["item"].nunique()
    if flagged.empty:
        sentence = f"None of the {counted(n_items, 'item')} is flagged."
    else:
        count = flagged["item"].nunique()
        where = f", in {len(flagged)} of {len(table):,} comparisons" if len(record.focal) > 1 else ""
        sizes = listing(grade_counts(flagged))
        sentence = f"{count} of {counted(n_items, 'item')} {'is' if count == 1 else 'are'} flagged{where}: {sizes}."
    moderate = grade_limits(record)[1]
    within = table[["logit_dif_lower", "logit_dif_upper"]].abs().max(axis=1) < moderate
    if open_cases := int((~table["flagged"] & ~within).sum()):
        cases = counted(open_cases, "unflagged comparison" if len(record.focal) > 1 else "unflagged item")
        sentence += f" For {cases}, the data cannot rule out a shift of {moderate:g} {unit(record)}."
    return sentence


def assumption(record: ReviewRecord, table: pd.DataFrame) -> str:
    if record.anchor:
        return (
            f"Each item is judged against your anchor without itself: {', '.join(record.anchor)}. If those items share "
            "a bias, all others seem to have the opposite one."
        )
    sizes = sorted({int(own.in_anchor.sum()) for own in record.focal})
    size = counted(sizes[0], "item") if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]} items"
    mixed = " Some flagged items remain in the set, and their DIF is taken to cancel out."
    mixed *= bool((table["flagged"] & table["in_anchor"]).any())
    if record.data.covariate:
        where = f"at every {record.data.covariate.name}"
    else:
        where = "in both groups" if len(record.data.groups) == 2 else "in the row's group and the reference"
    return (
        f"Each item is judged against an anchor of {size}, without itself: the largest set of items that behave alike "
        f"{where}, less any that are clearly shifted. "
        f"That assumes that more items are fair than share any one bias, which no data can show.{mixed}"
    )


def rule(record: ReviewRecord) -> str:
    small, moderate, large = grade_limits(record)
    return (
        "An item is flagged if it works differently in the groups, both clearly (at a false discovery rate "
        f"of 5%) and by enough to matter: small from {small:g} {unit(record)}, moderate from {moderate:g}, large from "
        f"{large:g}. A flag asks for a look at the item's content. It does not show that the item is unfair."
        f"{_of_one_step(record.data.covariate)}"
    )


def _of_one_step(covariate: Covariate | None) -> str:
    if covariate is None:
        return ""
    bends = " Differences in the items' curvature are not judged." if covariate.curved else ""
    return (
        f" Sizes, and so flags and grades, are for a step of {covariate.shown(covariate.step)} in {covariate.name}; "
        f"step= (--step) sets another.{bends}"
    )


def finding(record: ReviewRecord, row: Mapping[Any, Any]) -> str:
    """What a flagged row says, in an item writer's words."""
    focal, reference = placed(record, row["group"]), placed(record, row["reference"])
    parts = []
    if row["kind"] in ("difficulty", "both"):
        parts.append(f"{'Lower' if row['logit_dif'] > 0 else 'Higher'} scores {focal} than {reference}.")
    if row["kind"] in ("shape", "both"):
        if abs(row["slope_dif"]) > 2 * row["slope_dif_se"]:
            parts.append(f"Tells high from low {'more' if row['slope_dif'] > 0 else 'less'} sharply {focal}.")
        else:
            parts.append("Its curves differ in shape.")
    return " ".join(parts)


def _listed(record: ReviewRecord, flagged: pd.DataFrame) -> list[Block]:
    focal, reference = placed(record), placed(record, record.data.groups[0])
    several = len(record.data.groups) > 2
    rows = flagged.head(_MOST_ROWS).to_dict("records")
    columns = {
        ("Item", "l"): [row["item"] for row in rows],
        ("Group", "l"): [row["group"] if several else "" for row in rows],
        ("Grade", "l"): [row["grade"] for row in rows],
        ("Favours", "l"): [named(row["favours"]) for row in rows],
        ("Shift", "r"): [with_interval(row, "logit_dif", 5) for row in rows],
        ("Shape", "r"): [number(row["shape_dif"]) * (row["kind"] != "difficulty") for row in rows],
        ("Points", "r"): [number(row["signed_effect"]) for row in rows],
        ("Percent", "r"): [_percentages(row) for row in rows],
        ("ETS", "l"): [row["ets_class"] if isinstance(row["ets_class"], str) else "" for row in rows],
    }
    columns = {key: cells for key, cells in columns.items() if any(cells)}
    header, align = zip(*columns, strict=True)
    meanings = {
        "Shift": f"A positive shift, in {unit(record)} with its 95% interval, means lower scores {focal} than "
        f"{reference} at the same level of the trait.",
        "Shape": "Shape is how far the curves differ beyond that, where it counts; if they cross, the item may favour "
        f"{NEITHER}.",
        "Points": f"Points are what a person {focal} gains on average.",
        "Percent": f"Percent is the share of the item's points earned {reference} and {focal}, whatever the "
        "level of the trait.",
        "ETS": "ETS is the Mantel-Haenszel class, from A (negligible) to C (large).",
    }
    rest = f"These are the worst {_MOST_ROWS}. " * (len(flagged) > _MOST_ROWS)
    return [
        Grid(header, list(zip(*columns.values(), strict=True)), "".join(align)),
        " ".join(meaning for title, meaning in meanings.items() if title in header),
        f"{rest}All items are in the folder of tables (--out), and in the workbook for item writers (--workbook).",
    ]


def _percentages(row: Mapping[Any, Any]) -> str:
    return "" if math.isnan(row["percent_focal"]) else f"{row['percent_reference']:.0f} / {row['percent_focal']:2.0f}"


def _by_domain(table: pd.DataFrame) -> list[Block]:
    if table["domain"].isna().all() or not table["flagged"].any():
        return []
    for_reference = table["flagged"] & (table["favours"] == table["reference"])
    for_focal = table["flagged"] & (table["favours"] == table["group"])
    counts = pd.DataFrame({"rows": 1, "flagged": table["flagged"], "reference": for_reference, "focal": for_focal})
    sums = counts.groupby(table["domain"].fillna("(none)")).sum()
    several = table["group"].nunique() > 1
    focal = "the other group" if several else named(table["group"].iloc[0])
    reference = named(table["reference"].iloc[0])
    header = "Domain", "Comparisons" if several else "Items", "Flagged", f"Favour {reference}", f"Favour {focal}"
    return [Grid(header, [tuple(map(str, row)) for row in sums.itertuples()], "lrrrr")]
