"""The tables and words of the model's checks."""

import numpy as np
import pandas as pd

from dif_anchor.analyses.diagnosis.item_fit import Checks
from dif_anchor.presentation.document import (
    Block,
    Chapter,
    Grid,
    items_cell,
    number,
)
from dif_anchor.presentation.wording import introduction
from dif_anchor.text import counted, listing

MAX_ROWS = 30


def item_fit_table(checks: Checks) -> pd.DataFrame:
    names = np.array(checks.data.calibrated, dtype=object)
    parts = (
        {
            "group": group.label,
            "reference": checks.data.groups[0],
            "item": names[group.items],
            "n_answered": group.answered,
            "rmsd": group.rmsd,
            "misfit": group.rmsd > checks.rmsd_threshold,
        }
        for group in checks.groups
    )
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def q3_table(checks: Checks) -> pd.DataFrame:
    names = np.array(checks.data.calibrated, dtype=object)
    parts = (
        {
            "group": group.label,
            "reference": checks.data.groups[0],
            "item": names[group.pairs.first],
            "other_item": names[group.pairs.second],
            "n_answered": group.pairs.persons,
            "q3": group.pairs.q3,
            "q3_adjusted": group.pairs.excess,
            "dependent": group.pairs.dependent(checks.q3_threshold),
        }
        for group in checks.groups
    )
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def dependent_pairs_table(checks: Checks) -> pd.DataFrame:
    table = q3_table(checks)
    found = table[table["dependent"]].drop(columns="dependent")
    return found.sort_values("q3_adjusted", ascending=False, kind="stable", ignore_index=True)


def diagnosis_blocks(checks: Checks) -> list[Block]:
    opening = introduction(checks.data, checks.model, checks.provenance)
    return [*opening, *fit_chapter(checks), *dependence_chapter(checks)]


def fit_chapter(checks: Checks) -> Chapter:
    removed = [item for item in checks.data.items if item not in checks.data.calibrated]
    unfitted = [f"The model could not be fitted to {listing(removed)} at all; the notes say why."] if removed else []
    return Chapter("Does the model fit the items within each group?", [*unfitted, *_item_fit(checks)])


def dependence_chapter(checks: Checks) -> Chapter:
    return Chapter("Do any items depend on each other beyond the trait?", _dependence(checks))


def _item_fit(checks: Checks) -> list[Block]:
    table = item_fit_table(checks)
    names = checks.data.calibrated
    limit = f"{checks.rmsd_threshold:g}"
    misfits = table[table["misfit"]].sort_values("rmsd", ascending=False)
    count = misfits["item"].nunique()
    verdict = f"{counted(count, 'item')} {'has' if count == 1 else 'have'}" if count else "No item has"
    overview = [
        (
            own.label,
            number(float(np.median(own.rmsd)), 3),
            number(own.rmsd.max(), 3),
            items_cell(names[own.items[own.rmsd.argmax()]]),
        )
        for own in checks.groups
    ]
    rows = [
        (row["group"], row["item"], f"{row['n_answered']:,}", number(row["rmsd"], 3))
        for row in misfits[:MAX_ROWS].to_dict("records")
    ]
    return [
        f"{verdict} an RMSD above {limit}. The RMSD is the typical gap between the observed and the fitted chance of "
        "an answer. Items have their own parameters in each group here, so DIF does not count as misfit.",
        Grid(("Group", "Median RMSD", "Largest", "Item"), overview, "lrrl"),
        *([Grid(("Group", f"Item above {limit}", "Persons", "RMSD"), rows, "llrr")] if rows else []),
        *_rest(len(misfits), "item_fit"),
    ]


def _dependence(checks: Checks) -> list[Block]:
    found = dependent_pairs_table(checks)
    rule = (
        f"Yen's Q3, the correlation of two items' residuals, lies more than {checks.q3_threshold:g} above the "
        "group's average, and by more than chance would give."
    )
    if not any(np.isfinite(group.pairs.q3).any() for group in checks.groups):
        return ["Unknown: no pair of items has enough answers; see the notes."]
    if found.empty:
        return [f"None was detected. A pair counts as dependent if {rule}"]
    rows = [
        (
            *map(items_cell, map(str, pair)),
            number(own["q3"].iloc[0]),
            number(own["q3_adjusted"].iloc[0]),
            listing(own["group"], 6),
        )
        for pair, own in found.groupby(["item", "other_item"], sort=False)
    ]
    return [
        f"Yes, {counted(len(rows), 'pair')}: {rule}",
        Grid(("Item", "Other item", "Q3", "Above average", "Groups, the strongest first"), rows[:MAX_ROWS], "llrrl"),
        *_rest(len(rows), "dependent_pairs"),
        "Dependent items get slopes that are too steep and errors that are too small, and can form a cluster of their "
        "own. Keep one item of each set, or add its items up to one ordered item, and analyse again.",
    ]


def _rest(count: int, table: str) -> list[str]:
    return [f"These are the {MAX_ROWS} largest; all {count:,} are in .{table} (--out)."] if count > MAX_ROWS else []
