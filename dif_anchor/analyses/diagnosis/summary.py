"""The tables and words of the model's checks."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from dif_anchor.analyses.diagnosis.item_fit import Diagnostics
from dif_anchor.method.comparison import MODEL_NAMES
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Answers
from dif_anchor.presentation.checks import checks_chapter
from dif_anchor.presentation.document import (
    Block,
    Chapter,
    Grid,
    items_cell,
    number,
    p_text,
)
from dif_anchor.presentation.wording import introduction
from dif_anchor.text import counted, listing

MAX_ROWS = 30
_INDICES = ("rmsea", "cfi", "srmr")


def item_fit_table(diagnostics: Diagnostics) -> pd.DataFrame:
    names = np.array(diagnostics.data.calibrated, dtype=object)
    parts = (
        {
            "group": group.label,
            "reference": diagnostics.data.groups[0],
            "item": names[group.items],
            "n_answered": group.answered,
            "rmsd": group.rmsd,
            "misfit": group.rmsd > diagnostics.rmsd_threshold,
        }
        for group in diagnostics.groups
    )
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def q3_table(diagnostics: Diagnostics) -> pd.DataFrame:
    names = np.array(diagnostics.data.calibrated, dtype=object)
    parts = (
        {
            "group": group.label,
            "reference": diagnostics.data.groups[0],
            "item": names[group.pairs.first],
            "other_item": names[group.pairs.second],
            "n_answered": group.pairs.persons,
            "q3": group.pairs.q3,
            "q3_adjusted": group.pairs.excess,
            "residual_correlation": group.pairs.correlations,
            "dependent": group.pairs.dependent,
        }
        for group in diagnostics.groups
    )
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def dependent_pairs_table(diagnostics: Diagnostics) -> pd.DataFrame:
    table = q3_table(diagnostics)
    found = table[table["dependent"]].drop(columns="dependent")
    return found.sort_values("residual_correlation", ascending=False, kind="stable", ignore_index=True)


def diagnosis_blocks(diagnostics: Diagnostics) -> list[Block]:
    opening = introduction(diagnostics.data, diagnostics.model, diagnostics.provenance)
    return [
        *opening,
        *checks_chapter(diagnostics.checks),
        *fit_chapter(diagnostics),
        *dependence_chapter(diagnostics),
        *indices_chapter(diagnostics),
    ]


def fit_indices_table(diagnostics: Diagnostics) -> pd.DataFrame:
    table = pd.DataFrame(
        [vars(each) for each in diagnostics.fit],
        index=pd.Index((*MODEL_NAMES, "strict")[: len(diagnostics.fit)], name="model"),
        dtype=float,
    )
    for index in _INDICES:
        table.insert(len(table.columns) - 3, f"delta_{index}", table[index].diff())
    return table


def indices_chapter(diagnostics: Diagnostics) -> Chapter:
    """Columns without any number are left out; the notes say why."""
    table = fit_indices_table(diagnostics)
    ordered = len(diagnostics.data.owners) > len(diagnostics.data.calibrated)
    continuous = family_of(diagnostics.model).answers is Answers.CONTINUOUS
    of_models = {"statistic": ("Chi2" if continuous else "C2" if ordered else "M2", 1), "statistic_df": ("df", 0)}
    of_models |= {index: (index.upper(), 3) for index in _INDICES}
    of_steps = {f"delta_{index}": (f"Change in {index.upper()}", 3) for index in _INDICES}
    of_steps |= {"chi2": ("Chi2", 1), "df": ("df", 0), "p_value": ("p", 3)}
    steps = table[1:].set_axis([f"{model} against {wider}" for wider, model in pairwise(table.index)])
    blocks = [
        *_grid(table, "Model", of_models),
        *_grid(steps, "Step", of_steps),
        "A step's Chi2 is its likelihood ratio"
        + (", corrected for the sample design." if diagnostics.data.design else "."),
    ]
    if continuous and not diagnostics.data.design:
        blocks.append("Unlike those of analyze, these tests are not scaled for answers that are far from normal.")
    elif table["rmsea"].notna().any():
        blocks.append(
            "The RMSEA is that of mirt; for lavaan's, multiply it by the root of the number of groups. The usual "
            "limits for these changes were made for continuous items, and let sizeable DIF pass."
        )
    return Chapter("How well do the global models fit?", blocks)


def _grid(table: pd.DataFrame, title: str, columns: Mapping[str, tuple[str, int]]) -> list[Block]:
    shown = {name: form for name, form in columns.items() if table[name].notna().any()}
    cells = [
        [p_text(value) if name == "p_value" else number(value, digits) for value in table[name]]
        for name, (_, digits) in shown.items()
    ]
    header = title, *(heading for heading, _ in shown.values())
    return [Grid(header, list(zip(table.index, *cells, strict=True)), "l" + "r" * len(shown))] if shown else []


def fit_chapter(diagnostics: Diagnostics) -> Chapter:
    removed = [item for item in diagnostics.data.items if item not in diagnostics.data.calibrated]
    unfitted = [f"The model could not be fitted to {listing(removed)} at all; the notes say why."] if removed else []
    return Chapter("Does the model fit the items within each group?", [*unfitted, *_item_fit(diagnostics)])


def dependence_chapter(diagnostics: Diagnostics) -> Chapter:
    return Chapter("Do any items depend on each other beyond the trait?", _dependence(diagnostics))


def _item_fit(diagnostics: Diagnostics) -> list[Block]:
    table = item_fit_table(diagnostics)
    names = diagnostics.data.calibrated
    limit = f"{diagnostics.rmsd_threshold:g}"
    misfits = table[table["misfit"]].sort_values("rmsd", ascending=False)
    count = misfits["item"].nunique()
    continuous = family_of(diagnostics.model).answers is Answers.CONTINUOUS
    subject = "mean answer, in units of two item SDs" if continuous else "chance of an answer"
    verdict = f"{counted(count, 'item')} {'has' if count == 1 else 'have'}" if count else "No item has"
    overview = [
        (
            own.label,
            number(float(np.median(own.rmsd)), 3),
            number(own.rmsd.max(), 3),
            items_cell(names[own.items[own.rmsd.argmax()]]),
        )
        for own in diagnostics.groups
    ]
    rows = [
        (row["group"], row["item"], f"{row['n_answered']:,}", number(row["rmsd"], 3))
        for row in misfits[:MAX_ROWS].to_dict("records")
    ]
    return [
        f"{verdict} an RMSD above {limit}. The RMSD is the typical gap between the observed and the fitted {subject}. "
        "Items have their own parameters in each group here, so DIF does not count as misfit.",
        Grid(("Group", "Median RMSD", "Largest", "Item"), overview, "lrrl"),
        *([Grid(("Group", f"Item above {limit}", "Persons", "RMSD"), rows, "llrr")] if rows else []),
        *_rest(len(misfits)),
    ]


def _dependence(diagnostics: Diagnostics) -> list[Block]:
    found = dependent_pairs_table(diagnostics)
    rule = (
        f"the two items' residuals correlate by more than {diagnostics.q3_threshold:g} at the true trait, and by more "
        "than chance would give."
    )
    if not any(np.isfinite(group.pairs.q3).any() for group in diagnostics.groups):
        return ["Unknown: no pair of items has enough answers; see the notes."]
    if found.empty:
        return [f"None was detected. A pair counts as dependent if {rule}"]
    rows = [
        (
            *map(items_cell, map(str, pair)),
            number(own["residual_correlation"].iloc[0]),
            number(own["q3"].iloc[0]),
            listing(own["group"], 6),
        )
        for pair, own in found.groupby(["item", "other_item"], sort=False)
    ]
    return [
        f"Yes, {counted(len(rows), 'pair')}: {rule}",
        Grid(
            ("Item", "Other item", "Correlation", "Yen's Q3", "Groups, the strongest first"), rows[:MAX_ROWS], "llrrl"
        ),
        *_rest(len(rows)),
        "Dependent items get slopes that are too steep and errors that are too small, and can form a cluster of their "
        "own. Keep one item of each set, or add its items up to one ordered item, and analyse again.",
    ]


def _rest(count: int) -> list[str]:
    rest = f"These are the {MAX_ROWS} largest; all {count:,} are in the tables that --out writes."
    return [rest] if count > MAX_ROWS else []
