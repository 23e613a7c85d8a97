"""Checking a tidy table of item parameters, and settling what it leaves unsaid."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.data.parameters import FORMS
from dif_anchor.data.responses import MAX_CATEGORIES
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import fold, label_of, value_of
from dif_anchor.text import listing

_NUMBERS = ("boundary", "slope", "slope_se", "value", "error", "guessing", "mean", "variance")
_LABELS = ("group", "item", "testlet", "model", "reference")
# Columns that would change what the others mean, were they passed over.
_UNCLEAR = re.compile(r"a1?|alpha|discrimination|disc|c|g|guess|lower|se|(step|tau|threshold|b|d)_?\d+")
_FARTHEST = 100
FORMULAS = {
    "intercept": "slope * theta - intercept",
    "difficulty": "slope * (theta - difficulty)",
    "d": "slope * theta + d",
}


class NoParametersError(DifAnchorError):
    """The table has no column that could name items, so it may well hold responses."""


def plain_name(name: str) -> str:
    """'Slope SE' and 'se.slope' are slope_se."""
    return re.sub(r"^se_(.+)", r"\1_se", re.sub(r"[\s.]+", "_", fold(name)))


def forms_in(frame: pd.DataFrame) -> list[str]:
    return [form for form in FORMS if form in map(plain_name, frame.columns)]


def tidied(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """With the columns `_LABELS`, `_NUMBERS` and form. `notes` is added to."""
    forms = forms_in(frame)
    _require_clear_columns(frame, forms)
    frame = _one_fit(frame.rename(columns=plain_name), notes)
    # Of several forms, one that has errors.
    form = max(forms, key=lambda each: f"{each}_se" in frame)
    given = frame.assign(value=frame[form], error=frame.get(f"{form}_se"))
    tidy = pd.DataFrame({name: _labels(given, name) for name in _LABELS}).assign(form=form)
    if "item" not in frame:
        tidy["item"] = frame.index.map(label_of)
    for name in _NUMBERS:
        tidy[name] = _numbers(given, name, tidy["item"], form)
    if "slope" not in frame:
        tidy["slope"] = 1.0
    if len(forms) > 1:
        _compare_forms(tidy, {each: _numbers(frame, each, tidy["item"], each) for each in forms})
    empty = tidy["value"].isna()
    if lost := [item for item in tidy["item"][empty & tidy["boundary"].fillna(1).eq(1)].unique() if item]:
        notes.append(Note("rows_dropped", f"Left out rows of {listing(lost)} that have no {form}."))
    # Programs write an error of 0 for a parameter that they did not estimate, which does not make it exact.
    tidy = tidy[~empty].fillna({"boundary": 1, "guessing": 0}).replace({"slope_se": 0, "error": 0}, np.nan)
    for message in _faults(tidy, "group" in frame):
        raise DifAnchorError(message)
    return tidy


def _require_clear_columns(frame: pd.DataFrame, forms: list[str]) -> None:
    names = [plain_name(name) for name in frame.columns]
    if "item" not in names and (not forms or pd.api.types.is_numeric_dtype(frame.index)):
        raise NoParametersError(
            f"A table of parameters needs a column item, and one of {', '.join(FORMS)}; this one has "
            f"{listing(frame.columns)}. What mirt and TAM write needs R's row names."
        )
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise DifAnchorError(f"The table has more than one column {listing(repeated)}. Keep one.")
    if not forms:
        meanings = "; ".join(f"{form} if it is {formula}" for form, formula in FORMULAS.items())
        raise DifAnchorError(
            f"The columns {listing(frame.columns)} do not say how the items are parametrised. Name a column after the "
            f"logit: {meanings}. Slopes go in slope, times 1.7 if the model has that constant. If there is a column "
            "per group, say what they hold, as in values='difficulty' (--values)."
        )
    if unclear := [name for name in names if _UNCLEAR.fullmatch(name)]:
        raise DifAnchorError(
            f"It is not clear what the table's {listing(unclear)} means. Slopes go in slope (times 1.7 if the model "
            f"has that constant), errors in {forms[0]}_se, and lower asymptotes in guessing. An ordered item takes a "
            "row for each boundary, numbered from 1 in the column boundary. Rename or remove the column."
        )
    if "error_variance" in names:
        raise DifAnchorError("These are parameters of the linear model, which is linked only from responses.")


def _one_fit(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A result's `parameters` hold several fits."""
    fits = set(frame["fit"].dropna()) if "fit" in frame else set()
    if len(fits) > 1 and "configural" in fits:
        notes.append(Note("parameters_read", "Of the table's fits, read the configural one."))
        return frame[frame["fit"] == "configural"]
    return frame


def _labels(frame: pd.DataFrame, name: str) -> list[str]:
    if name not in frame:
        return [""] * len(frame)
    return ["" if pd.isna(cell) else label_of(cell) for cell in frame[name].tolist()]


def _numbers(frame: pd.DataFrame, name: str, items: "pd.Series[str]", form: str) -> "pd.Series[float]":
    values = [value_of(cell) for cell in frame[name].tolist()] if name in frame else [None] * len(frame)
    for item, value in zip(items, values, strict=True):
        if not (value is None or (isinstance(value, int | float) and np.isfinite(value))):
            column = {"value": form, "error": f"{form}_se"}.get(name, name)
            raise DifAnchorError(f"The {column} of {item} is {value!r}. Give a number, or leave the cell empty.")
    return pd.Series(values, dtype=float)


def _compare_forms(tidy: pd.DataFrame, columns: "dict[str, pd.Series[float]]") -> None:
    """Several forms must agree. Beside another, d shows whether ordered items are graded, which is then filled in."""
    factors: dict[str, Any] = {"intercept": 1, "difficulty": tidy["slope"], "d": -1}
    first, *others = (values * factors[form] for form, values in columns.items())
    upper = tidy["boundary"] > 1
    for form, other in zip(list(columns)[1:], others, strict=True):
        differs = (first - other).abs() > 0.05 + 0.02 * first.abs()
        if form == "d" and upper.any():
            tidy.loc[upper & (tidy["model"] == ""), "model"] = "gpcm" if (differs & upper).any() else "grm"
            differs &= ~upper
        if differs.any():
            raise DifAnchorError(
                f"The table's {listing(columns)} contradict each other, as for {tidy['item'][differs].iloc[0]}: the "
                f"logit is {' = '.join(FORMULAS[each] for each in columns)}. Keep the one column that follows this."
            )


def _faults(tidy: pd.DataFrame, grouped: bool) -> Iterator[str]:
    if tidy.empty:
        yield "The table holds no parameters. It needs a row per item."
    by_item = tidy.groupby(["group", "item"], sort=False)
    rules = [
        (tidy["item"] == "", "A row has no item. Name it, or remove the row."),
        (tidy["group"].eq("") & grouped, "A row of {} has no group. Name it, or remove the row."),
        (
            tidy.duplicated(["group", "item", "boundary"]),
            "{} has several rows. Tell groups apart by a column group, and number an ordered item's category "
            "boundaries from 1 in a column boundary.",
        ),
        (
            (by_item["boundary"].rank() != tidy["boundary"]) | (tidy["boundary"] >= MAX_CATEGORIES),
            f"The boundaries of {{}} must be numbered 1, 2, ... without a gap, up to {MAX_CATEGORIES - 1}.",
        ),
        (by_item["slope"].transform("nunique") != 1, "{} needs one slope. Write 1 for a Rasch item."),
        (
            (tidy[["slope", "value"]].abs() > _FARTHEST).any(axis=1),
            f"{{}} has a parameter beyond {_FARTHEST}. Give logits, not a reporting scale, and leave gaps empty.",
        ),
        ((tidy[["slope_se", "error"]] < 0).any(axis=1), "{} has a negative standard error."),
        (~tidy["guessing"].between(0, 1, "left"), "The guessing of {} must be a chance, from 0 to below 1."),
        ((tidy["guessing"] > 0) & (tidy["boundary"] > 1), "{} has ordered categories, so it cannot have guessing."),
        (tidy["variance"] <= 0, "The variance in the row of {} must be above 0."),
    ]
    for broken, message in rules:
        if broken.any():
            row = tidy[broken].iloc[0]
            yield message.format(row["item"] + (f" in {row['group']}" if row["group"] else ""))
