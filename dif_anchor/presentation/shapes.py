"""The tables and words for a trait that is not normal, and for a curved trend."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Covariate
from dif_anchor.method.comparison import critical_value
from dif_anchor.method.record import Curve, Dataset, TraitShape
from dif_anchor.model.traits import FLOOR_LOGIT
from dif_anchor.presentation.document import Block, Chapter, Grid, named, with_interval

_PLACES = 21
_SHOWN_PLACES = 5
_ENDINGS = ("", "_se", "_lower", "_upper")


def _columns(name: str, values: Any, variances: Any, reaches: Any) -> dict[str, Any]:
    errors = np.sqrt(np.abs(variances))
    columns = values, errors, values - reaches * errors, values + reaches * errors
    return {name + ending: column for ending, column in zip(_ENDINGS, columns, strict=True)}


def filled(**tables: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Those that apply to a result."""
    return {name: table for name, table in tables.items() if len(table)}


def shapes_table(data: Dataset, shape: TraitShape | None) -> pd.DataFrame:
    """A row per group: its share at the floor or its skewness, and the difference from the reference's."""
    if shape is None:
        return pd.DataFrame(columns=["group", "reference"])
    own, compared = (np.array([critical_value(df) for df in dfs or [None]]) for dfs in (shape.df, shape.comparison_df))
    if shape.block == FLOOR_LOGIT:
        values = expit(shape.values)
        derivatives = values * (1 - values)
        columns = _columns("floor_share", values, shape.variances * derivatives**2, own)
        # The interval is that of the logit, so it stays between 0 and 1.
        logits = _columns("logit", shape.values, shape.variances, own)
        columns |= {"floor_share" + end: expit(logits["logit" + end]) for end in ("_lower", "_upper")}
    else:
        values, derivatives = shape.values, np.ones_like(shape.values)
        columns = _columns("skewness", values, shape.variances, own)
    variances = shape.variances * derivatives**2
    of_differences = variances + variances[0] - 2 * shape.with_reference * derivatives * derivatives[0]
    # The reference has no difference, and 0 x NaN blanks its error too.
    differences = np.append(np.nan, values[1:] - values[0])
    columns |= _columns("difference", differences, of_differences + 0 * differences, compared)
    return pd.DataFrame({"group": data.groups, "reference": data.groups[0]} | columns)


def shape_blocks(data: Dataset, shape: TraitShape | None) -> list[Block]:
    """A chapter; nothing for a normal trait."""
    return [] if shape is None else [*shape_chapter(data, shape)]


def shape_chapter(data: Dataset, shape: TraitShape) -> Chapter:
    table, floor = shapes_table(data, shape), shape.block == FLOOR_LOGIT
    name, title = ("floor_share", "Share at the floor") if floor else ("skewness", "Skewness")
    rows = [
        (row["group"], with_interval(row, name, 4), with_interval(row, "difference", 5))
        for row in table.to_dict("records")
    ]
    grid = Grid(("Group", title, f"Difference from {named(data.groups[0])}"), rows, "lrr")
    if not floor:
        meaning = (
            "Each group's trait has a shape of its own, and all intervals allow for its error. A normal trait has a "
            "skewness of 0. This measure of it gives little weight to the far tails, about which items tell little."
        )
        return Chapter("What shape does the trait have?", [grid, meaning])
    meaning = (
        "Persons at the floor give the lowest answer to everything, whatever the items. All means and variances are "
        "those of the others, so a comparison of whole groups needs both."
    )
    return Chapter("How many persons are at the floor?", [*floor_finding(table), grid, meaning])


def floor_finding(table: pd.DataFrame) -> list[str]:
    """For two groups. Among many, some differences are clear by chance."""
    if len(table) != 2 or np.isnan(table["difference_se"][1]):
        return []
    reference, focal = map(named, table["group"])
    lower, upper = table["difference_lower"][1], table["difference_upper"][1]
    if lower <= 0 <= upper:
        return [f"The shares at the floor of {focal} and {reference} do not clearly differ."]
    return [f"The share at the floor is {'higher' if lower > 0 else 'lower'} in {focal} than in {reference}."]


def along(curve: Curve, gradients: Floats, name: str = "mean") -> dict[str, Floats]:
    """With errors and intervals, the sums of the curve's two coefficients that the rows of `gradients` give."""
    variances = (gradients @ curve.covariance * gradients).sum(axis=1)
    return _columns(name, gradients @ curve.coefficients, variances, critical_value(curve.df))


def means_along(curve: Curve, covariate: Covariate, values: Floats) -> dict[str, Floats]:
    """The mean at these values of the covariate, less that at its origin."""
    steps = (values - covariate.origin) / covariate.step
    return along(curve, np.column_stack([steps, steps**2]))


def curvature_columns(curve: Curve | None) -> dict[str, float]:
    """NaN for a fit that failed."""
    if curve is None:
        return {"curvature" + ending: np.nan for ending in _ENDINGS}
    return {name: float(column[0]) for name, column in along(curve, np.eye(2)[1:], "curvature").items()}


def trend_table(data: Dataset, label: str, curves: Mapping[Any, Curve]) -> pd.DataFrame:
    """The mean at evenly spaced values of a covariate. The keys of `curves` fill the column `label`."""
    if data.covariate is None or not curves:
        return pd.DataFrame(columns=[label, "value", *("mean" + ending for ending in _ENDINGS)])
    values = np.linspace(data.covariate.lowest, data.covariate.highest, _PLACES)
    parts = ({label: key, "value": values} | means_along(own, data.covariate, values) for key, own in curves.items())
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def course(curve: Curve, covariate: Covariate) -> str:
    """What the mean does, as a predicate. A parabola's slope is a straight line, so its two ends say it all."""
    ends = (np.array([covariate.lowest, covariate.highest]) - covariate.origin) / covariate.step
    slopes = along(curve, np.column_stack([np.ones(2), 2 * ends]), "slope")
    if np.isnan(slopes["slope_se"]).any():
        return "follows a curve of unknown error"
    verbs = {1: "rises", -1: "falls"}
    first, last = ((slopes["slope_lower"] > 0).astype(int) - (slopes["slope_upper"] < 0)).tolist()
    curvature = curvature_columns(curve)
    bends = not curvature["curvature_lower"] <= 0 <= curvature["curvature_upper"]
    name = covariate.name
    if first * last < 0:
        turn = covariate.origin - covariate.step * curve.coefficients[0] / (2 * curve.coefficients[1])
        place = f"{name} = {covariate.roughly(turn)}"
        return f"{verbs[first]} to a {'peak' if first > 0 else 'low'} near {place} and then {verbs[last]}"
    if first and last:
        pace = "ever faster" if first * curvature["curvature"] > 0 else "ever more slowly"
        return f"{verbs[first]} over the whole range of {name}{f', {pace}' * bends}"
    if first or last:
        clear, unclear = ("low", "high") if first else ("high", "low")
        return f"{verbs[first or last]} at {clear} values of {name}, but shows no clear trend at {unclear} ones"
    middle = along(curve, np.array([[1, ends.sum()]]), "slope")
    if overall := int(middle["slope_lower"][0] > 0) - int(middle["slope_upper"][0] < 0):
        return f"{verbs[overall]} in the middle of the range of {name}, and is uncertain at its ends"
    return f"shows no clear rise or fall over {name}"


def curve_blocks(data: Dataset, title: str, curves: Mapping[str, Curve]) -> list[Block]:
    """A row per curve: its curvature, and the mean at a few places. Nothing unless the trend is curved."""
    covariate = data.covariate
    if covariate is None or not covariate.curved or not curves:
        return []
    values = np.linspace(covariate.lowest, covariate.highest, _SHOWN_PLACES)
    columns = []
    for curve in curves.values():
        means = pd.DataFrame(means_along(curve, covariate, values)).to_dict("records")
        columns.append(
            [*(with_interval(row, "mean", 5) for row in means), with_interval(curvature_columns(curve), "curvature", 5)]
        )
    names = [*(f"Mean at {covariate.name} = {covariate.roughly(value)}" for value in values), "Curvature"]
    grid = Grid((title, *curves), list(zip(names, *columns, strict=True)), "l" + "r" * len(curves))
    meaning = (
        f"Means are relative to {data.groups[0]}. The curvature multiplies the squared number of steps from there."
    )
    return [grid, meaning]
