"""The tables and words of the result for one chosen anchor."""

from collections import Counter

import numpy as np
import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.analyses.anchored.effects import GRADE_LIMITS, GRADES, MEASURES, Effects
from dif_anchor.method.comparison import LEVEL, critical_value
from dif_anchor.method.defaults import ADJUSTMENTS
from dif_anchor.method.record import Anchor, Dataset
from dif_anchor.method.shapes import trend_of
from dif_anchor.presentation.checks import failures, misfit_blocks
from dif_anchor.presentation.document import (
    Block,
    Grid,
    Heading,
    items_cell,
    named,
    number,
    p_text,
    with_error,
    with_interval,
)
from dif_anchor.presentation.shapes import course, curve_blocks, shape_blocks
from dif_anchor.presentation.tables import frame_of
from dif_anchor.presentation.wording import comparison_grid, direction, introduction
from dif_anchor.text import counted, listing

MAX_ROWS = 40


def item_dif_table(data: Dataset, effects: Effects) -> pd.DataFrame:
    columns = {
        "item": np.array(data.calibrated, dtype=object)[effects.items],
        "group": np.array(data.groups, dtype=object)[effects.groups],
        "reference": np.array(data.groups, dtype=object)[effects.references],
    }
    for name, values, errors in zip(MEASURES, effects.values, effects.errors, strict=True):
        columns |= {name: values, f"{name}_se": errors}
    p_adjusted = effects.p_adjusted
    return pd.DataFrame(columns).assign(
        unsigned_effect=effects.unsigned,
        grade=np.array(effects.grades, dtype=object),
        chi2=effects.chi2,
        df=effects.df,
        p_value=effects.p_values,
        p_adjusted=p_adjusted,
        significant=pd.arrays.BooleanArray(p_adjusted <= LEVEL, np.isnan(p_adjusted)),
    )


def total_dif_table(anchoring: Anchoring, effects: Effects) -> pd.DataFrame:
    reference, *focal = anchoring.data.groups
    reaches = [critical_value(anchoring.fit.df_of(group + 1)) for group in range(len(focal))]
    rows = [
        {
            "group": label,
            "reference": reference,
            "n_items": total.n_items,
            "max_score": total.max_score,
            "signed_effect": total.signed,
            "signed_effect_se": total.signed_error,
            "signed_effect_lower": total.signed - reach * total.signed_error,
            "signed_effect_upper": total.signed + reach * total.signed_error,
            "unsigned_effect": total.unsigned,
            "unsigned_item_sum": total.unsigned_sum,
        }
        for label, total, reach in zip(focal, effects.totals, reaches, strict=True)
    ]
    return frame_of(rows)


def anchoring_blocks(anchoring: Anchoring, effects: Effects) -> list[Block]:
    covariate = anchoring.data.covariate
    everywhere = anchoring.layout.seen[:, np.isin(anchoring.data.calibrated, anchoring.anchor)].all()
    groups = "in all groups" if everywhere else "in the groups that answered them"
    question = "What is the trend" if covariate else "How do the groups compare"
    assumed = f"work alike {f'at every {covariate.name}' if covariate else groups}"
    if anchoring.bank is not None:
        question, assumed = "What are the mean and the variance", "work as in the bank, whose values are taken as exact"
    return [
        *introduction(anchoring.data, anchoring.model, anchoring.provenance),
        *misfit_blocks(anchoring.checks),
        Heading(f"{question} under this anchor?"),
        f"Assumed to {assumed}: {', '.join(anchoring.anchor)}.",
        *_freed_in_words(anchoring),
        *(["The slopes of all other items are assumed to be alike too."] if anchoring.tie_all_slopes else []),
        *_course_in_words(anchoring),
        direction(anchoring.data, anchoring.model),
        *comparison_grid({"chosen": Anchor(anchoring.anchor, anchoring.fit)}, anchoring.data),
        *curve_blocks(anchoring.data, "Anchor", {"chosen": trend_of(anchoring.fit)}),
        *shape_blocks(anchoring.data, anchoring.fit.shape),
        *effect_blocks(anchoring, effects),
    ]


def _course_in_words(anchoring: Anchoring) -> list[str]:
    curve, covariate = anchoring.fit.curve, anchoring.data.covariate
    if curve is None or covariate is None or failures(anchoring.checks):
        return []
    return [f"Then the mean {course(curve, covariate)}."]


def _freed_in_words(anchoring: Anchoring) -> list[str]:
    cells = listing((f"{item} in {group}" for item, group in anchoring.free), MAX_ROWS)
    return [f"Except, with parameters of their own: {cells}."] if anchoring.free else []


def effect_blocks(anchoring: Anchoring, effects: Effects) -> list[Block]:
    heading, table = Heading("Which other items differ from the anchor?"), item_dif_table(anchoring.data, effects)
    if table.empty:
        return [heading, "The anchor holds every item that the groups share, so none is left to test."]
    data = anchoring.data
    several, where = len(data.groups) > 2, "at" if data.covariate else "in"
    reference = f"{where} {named(data.groups[0])}"
    elsewhere = bool(effects.references.any())
    against = "in the group under Against" if elsewhere else f"{reference} (the reference)"
    focal = "in the row's group" if several else f"{where} {named(data.groups[1])}"
    family = anchoring.layout.family
    unit = family.intercept_unit
    small, moderate, large = (limit * family.intercept_scale for limit in GRADE_LIMITS)
    return [
        heading,
        _verdict(table, anchoring, effects.adjustment),
        *_item_grid(
            table.rename(columns={"reference": "against"}),
            ["item", "group", "against"][: 1 + several + elsewhere],
            unit,
        ),
        f"Positive {unit} mean that the item gets lower scores from persons "
        f"{focal} than from those {against} at the same level of the trait. Significant DIF is graded by "
        f"{unit} alone, whatever the slope: small from {small:g}, moderate from {moderate:g}, large from {large:g}. "
        f"The signed effect is the average gain of persons {focal}, in {unit if data.scales else 'score points'}; in "
        "the unsigned one, gains and losses do not cancel. Parentheses hold standard errors.",
        Heading("What does that do to the total score?"),
        f"The expected total of persons {focal}, minus that of those {reference} at the same level. Items can "
        "cancel each other in the signed and the unsigned effect, but not in the last column. "
        "Brackets hold 95% intervals.",
        _total_grid(
            total_dif_table(anchoring, effects).query("n_items > 0"), "Items" if data.scales else "Highest score"
        ),
    ]


def _verdict(table: pd.DataFrame, anchoring: Anchoring, adjustment: str) -> str:
    tested = table.dropna(subset="p_adjusted")
    if tested.empty:
        return "No item could be tested, so there are only effect sizes; see the notes."
    if failures(anchoring.checks):
        return "Unknown: the items' tests hold only under a model that fits; see above."
    found = tested[tested["significant"]]
    unit = "item" if len(anchoring.data.groups) == 2 else "comparison"
    grades = Counter(found["grade"])
    sizes = listing(f"{grades[grade]} {grade}" for grade in reversed(GRADES) if grades[grade])
    sizes = f" (by their shift: {sizes})" if sizes else ""
    tests = "Wald tests" if anchoring.fit.design_df is None else "design-based Wald tests (F)"
    return (
        f"DIF is significant in {len(found)} of {counted(len(tested), unit)}{sizes}. "
        f"These are {tests} at the 5% level, adjusted after {ADJUSTMENTS[adjustment]}. They take the anchor as given."
    )


def _item_grid(table: pd.DataFrame, labels: list[str], unit: str) -> list[Block]:
    columns = {"Log slope ratio": "slope_dif"} if table["slope_dif"].notna().any() else {}
    columns[unit[0].upper() + unit[1:]] = "logit_dif"
    rows = [
        (
            items_cell(row["item"]),
            *(row[label] for label in labels[1:]),
            *(with_error(row[name], row[f"{name}_se"]) for name in columns.values()),
            row["grade"],
            number(row["signed_effect"], 3),
            number(row["unsigned_effect"], 3),
            p_text(row["p_adjusted"]),
        )
        for row in table.nlargest(MAX_ROWS, "unsigned_effect").to_dict("records")
    ]
    header = *map(str.capitalize, labels), *columns, "Grade", "Signed", "Unsigned", "Adjusted p"
    grid = Grid(header, rows, "l" * len(labels) + "r" * len(columns) + "lrrr")
    rest = f"These are the {MAX_ROWS} largest effects; all {len(table):,} are in the tables that --out writes."
    return [grid, rest] if len(table) > MAX_ROWS else [grid]


def _total_grid(table: pd.DataFrame, size: str) -> Grid:
    rows = []
    for row in table.to_dict("records"):
        unsigned = number(row["unsigned_effect"]), number(row["unsigned_item_sum"])
        rows.append((row["group"], str(row["max_score"]), with_interval(row, "signed_effect"), *unsigned))
    return Grid(("Group", size, "Signed", "Unsigned", "Sum of unsigned item effects"), rows, "lrrrr")
