"""The tables that mirt, TAM and sirt write, laid out as tidy ones.

A frame comes with R's row names as its index. It leaves with a row per group and category boundary.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import fold, value_of
from dif_anchor.text import listing

# R turns logit(g) into logit.g. in a column's name.
_MIRT_NAME = r"a\d*|ak\d+|[bd]\d*|[gu]|logit[.(][gu][.)]|MEAN_\d|COV_\d\d"
_MIRT_CLASSES = ("dich", "graded", "gpcm", "GroupPars")
_MIRT_MOMENTS = ("GroupPars", "GROUP")
_CI_WIDTH = 2 * 1.959964
_CELL = ["group", "item", "name", "value", "se"]


@dataclass(frozen=True, eq=False)
class Recognised:
    tidy: pd.DataFrame
    what: str
    """Whose table it is, in words."""


def recognise(frame: pd.DataFrame) -> Recognised | None:
    """None if no known program wrote it."""
    names = set(frame.columns)
    if {"item", "class", "name", "value"} <= names:
        return Recognised(_from_mirt(_cells_of_values(frame)), "mirt's mod2values")
    if "par" in frame.index:
        return Recognised(_from_mirt(_cells_of_row(frame)), "mirt's coef")
    has_estimates = any(name.endswith("par") for name in names)
    if has_estimates and all(re.search(r"(^|\.)(par|SE|CI_[\d.]+)$", name) for name in names):
        return Recognised(_from_mirt(_cells_of_columns(frame)), "mirt's coef")
    if any(re.search(r"(^|\.)items\.a1?$", name) for name in names) or _are_mirt_items(names):
        return Recognised(_from_mirt(_cells_of_items(frame)), "mirt's coef")
    if "AXsi_.Cat1" in names:
        return Recognised(pd.DataFrame(_from_tam_items(frame)), "TAM's item")
    if {"item", "alpha", "beta"} <= names and all(re.fullmatch(r"item|alpha|beta|tau\.Cat\d+", each) for each in names):
        return Recognised(pd.DataFrame(_from_tam_irt(frame)), "TAM's item_irt")
    if "xsi" in names:
        what = "TAM's xsi, which holds no slopes and so stands for a Rasch model (of tam.mml.2pl, give $item)"
        return Recognised(pd.DataFrame(_from_xsi(frame)), what)
    studies = names - {"item", "testlet"}
    if "item" in names and len(studies) > 1 and all(re.fullmatch(r"study\d+", name) for name in studies):
        return Recognised(by_group(frame, "difficulty"), "sirt's layout, with a column of Rasch difficulties per study")
    return None


def by_group(frame: pd.DataFrame, form: str) -> pd.DataFrame:
    """From a row per item and a column per group."""
    labels = {name: fold(name) for name in frame.columns if fold(name) in ("item", "testlet", "boundary")}
    frame = frame.rename(columns=labels)
    if "item" not in frame:
        frame = frame.assign(item=frame.index)
    kept = list({"item", *labels.values()})
    return frame.melt(kept, var_name="group", value_name=form).dropna(subset=form)


def _number(cell: Any) -> float:
    value = value_of(cell)
    if value is None or isinstance(value, int | float):
        return np.nan if value is None else float(value)
    raise DifAnchorError(f"The table holds {cell!r} where a number belongs. Give it as R wrote it.")


def _item_names(frame: pd.DataFrame) -> list[str]:
    if "item" in frame:
        return list(frame["item"])
    if pd.api.types.is_numeric_dtype(frame.index):
        raise DifAnchorError(
            "The table does not name its items. Add a column item, or keep R's row names, as write.csv does by default."
        )
    return list(frame.index)


# mirt. Each of its layouts first becomes cells: a row per group, item and named parameter.


def _are_mirt_items(names: set[str]) -> bool:
    """A bare a and b could come from any program, with any meaning."""
    return ("a1" in names and bool(names & {"d", "d1"})) or {"a", "b", "g", "u"} <= names or {"a", "b1"} <= names


def _cells_of_values(frame: pd.DataFrame) -> pd.DataFrame:
    if others := sorted(set(frame["class"]) - set(_MIRT_CLASSES)):
        raise _other_model(f"items of the class {listing(others)}")
    return frame.assign(se=np.nan, group=frame.get("group", "all"))[_CELL]


def _cells_of_row(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows are par and SE or an interval. A column is called [group.]item.parameter."""
    rows = frame.reindex(["par", "SE", "CI_2.5", "CI_97.5"]).to_numpy().tolist()
    values, errors, lower, upper = (np.array([_number(cell) for cell in row]) for row in rows)
    errors = np.where(np.isnan(errors), (upper - lower) / _CI_WIDTH, errors)
    # Names can hold points themselves, but each group ends with its moments.
    prefixes = [found[1] for name in frame.columns if (found := re.fullmatch(r"(.+\.)GroupPars\.MEAN_1", name))]
    cells = []
    for column, value, error in zip(frame.columns, values, errors, strict=True):
        prefix = max((each for each in prefixes if column.startswith(each)), key=len, default="")
        parts = re.fullmatch(rf"(.+?)\.({_MIRT_NAME})", column[len(prefix) :])
        if parts is None:
            raise _other_model(f"the parameter {column}")
        cells.append((prefix[:-1] or "all", parts[1], parts[2], value, error))
    return pd.DataFrame(cells, columns=_CELL)


def _cells_of_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The same turned over, with columns called [group.]par and [group.]SE."""
    parts = []
    for prefix in (name.removesuffix("par") for name in frame.columns if name.endswith("par")):
        own = frame.rename(columns=lambda name, prefix=prefix: name.removeprefix(prefix))  # type: ignore[misc]
        parts.append(_cells_of_row(own.set_axis(_item_names(frame)).T).assign(group=prefix[:-1] or "all"))
    return pd.concat(parts)


def _cells_of_items(frame: pd.DataFrame) -> pd.DataFrame:
    """A row per item. Columns are called [[group.]items.]parameter, and after [group.]means comes the variance."""
    items, cells, previous = _item_names(frame), [], ""
    groups = frame["group"] if "group" in frame else ["all"] * len(frame)
    for column in frame.columns.drop(["item", "group"], errors="ignore"):
        parts = re.fullmatch(r"(?:(?:(.+)\.)?items\.)?(.+)", column)
        assert parts is not None
        mean_of = next((name for name in (column, previous) if re.search(r"(^|\.)means$", name)), None)
        if mean_of and "items." not in column:
            name = "MEAN_1" if mean_of == column else "COV_11"
            cells.append((mean_of[: -len(".means")] or "all", "GroupPars", name, frame[column].iloc[0], np.nan))
        else:
            rows = zip(groups, items, frame[column], strict=True)
            cells += [(parts[1] or group, item, parts[2], value, np.nan) for group, item, value in rows]
        previous = column
    return pd.DataFrame(cells, columns=_CELL)


def _from_mirt(cells: pd.DataFrame) -> pd.DataFrame:
    found: dict[tuple[str, str], dict[str, tuple[float, float]]] = {}
    for group, item, name, value, error in cells.itertuples(index=False):
        if not np.isnan(number := _number(value)):
            found.setdefault((group, item), {})[name] = number, error
    moments = {group: found.pop((group, item)) for group, item in list(found) if item in _MIRT_MOMENTS}
    rows = []
    for (group, item), own in found.items():
        mean, variance = (moments.get(group, {}).get(name, [np.nan])[0] for name in ("MEAN_1", "COV_11"))
        rows += [
            {"group": group, "item": item, "mean": mean, "variance": variance} | row for row in _mirt_item(item, own)
        ]
    tidy = pd.DataFrame(rows)
    return tidy.drop(columns="group") if set(cells["group"]) == {"all"} else tidy


def _mirt_item(item: str, named: Mapping[str, tuple[float, float]]) -> Iterator[dict[str, Any]]:
    values = {re.sub(r"\W", "", name): value for name, (value, _) in named.items()}
    for asymptote in "gu":
        if f"logit{asymptote}" in values:
            values[asymptote] = (1 + np.tanh(values.pop(f"logit{asymptote}") / 2)) / 2
    for name, value in values.items():
        if re.fullmatch(r"a[2-9]\d*", name) and value:
            raise DifAnchorError(f"{item} has a slope on a second trait ({name}). Give a calibration of one trait.")
        scored_otherwise = name.startswith("ak") and not np.isclose(value, int(name[2:]))
        if not re.fullmatch(_MIRT_NAME, name) or scored_otherwise or (name == "u" and not np.isclose(value, 1)):
            raise _other_model(f"{name} = {value:g} for {item}")
    slope, letter, form = ("a1", "d", "d") if "a1" in named else ("a", "b", "difficulty")
    locations = [name for name in named if re.fullmatch(rf"{letter}([1-9]\d*)?", name)]
    if slope not in named or not locations or any(name[0] in "bd" and name[0] != letter for name in named):
        raise _other_model(f"the parameters {listing(named)} for {item}")
    # Only partial credit items have a d0. With IRTpars=TRUE, the two kinds of ordered items look alike.
    model = None if len(locations) == 1 or form == "difficulty" else "gpcm" if "d0" in named else "grm"
    for name in locations:
        row = {"boundary": int(name[1:] or 1), "guessing": values.get("g", 0.0), "model": model}
        yield row | dict(zip(("slope", "slope_se", form, f"{form}_se"), (*named[slope], *named[name]), strict=True))


def _other_model(what: str) -> DifAnchorError:
    return DifAnchorError(
        f"The table has {what}, so its model is not one that can be linked. Calibrate the items in mirt as 'Rasch', "
        "'2PL', '3PL', 'graded' or 'gpcm', and write coef() or mod2values() as it is."
    )


# TAM. All its ordered items are partial credit items.


def _numbered(row: Mapping[Any, Any], pattern: str) -> list[float]:
    """The filled cells of the columns whose names are the pattern with 1, 2, ..."""
    numbers: list[float] = []
    while not np.isnan(number := _number(row.get(pattern.format(len(numbers) + 1)))):
        numbers.append(number)
    return numbers


def _from_tam_items(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """AXsi_ is minus mirt's d, and B the category's score times the slope."""
    if any(re.fullmatch(r"B\.Cat\d+\.Dim2", name) for name in frame.columns):
        raise DifAnchorError("The table has slopes on a second trait. Give a calibration of one trait.")
    for item, row in zip(_item_names(frame), frame.to_dict("records"), strict=True):
        sums = _numbered(row, "AXsi_.Cat{}")
        slopes = np.array(_numbered(row, "B.Cat{}.Dim1")[: len(sums)]) / np.arange(1, len(sums) + 1)
        if not np.allclose(slopes, slopes[:1], atol=2e-3):
            raise DifAnchorError(f"{item} has a slope for each category. Calibrate it in TAM with irtmodel='GPCM'.")
        guessing = _number(row.get("guess", 0))
        for boundary, total in enumerate(sums, 1):
            own = {"slope": slopes[0], "d": -total, "guessing": guessing}
            yield {"item": item, "boundary": boundary, "model": "gpcm" if len(sums) > 1 else None} | own


def _from_tam_irt(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for row in frame.to_dict("records"):
        steps = _numbered(row, "tau.Cat{}") or [0.0]
        for boundary, step in enumerate(steps, 1):
            own = {"slope": row["alpha"], "difficulty": _number(row["beta"]) + step}
            yield {"item": row["item"], "boundary": boundary, "model": "gpcm" if len(steps) > 1 else None} | own


def _from_xsi(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """A row is an item, a boundary (item_Cat1), or a boundary's distance from the item (item_step1)."""
    names = [str(name) for name in _item_names(frame)]
    if any(re.fullmatch(r"(Cat|step)\d+|.+:.+", name) for name in names):
        raise DifAnchorError("This xsi is of a rating scale or facets model. Give the model's $item instead.")
    steps: dict[str, list[float]] = {}
    rows = []
    for name, row in zip(names, frame.to_dict("records"), strict=True):
        if step := re.fullmatch(r"(.+)_step\d+", name):
            steps.setdefault(step[1], []).append(_number(row["xsi"]))
            continue
        category = re.fullmatch(r"(.+)_Cat(\d+)", name)
        item, boundary = (category[1], int(category[2])) if category else (name, 1)
        rows.append((item, boundary, _number(row["xsi"]), row.get("se.xsi")))
    for item, boundary, value, error in rows:
        if item not in steps:
            own = {"intercept": value, "intercept_se": error}
            yield {"item": item, "boundary": boundary, "model": "gpcm" if boundary > 1 else None} | own
            continue
        # The distances add up to 0, so the last is not listed. The errors of such sums are unknown.
        for level, distance in enumerate([*steps[item], -sum(steps[item])], 1):
            yield {"item": item, "boundary": level, "model": "gpcm", "intercept": value + distance}
