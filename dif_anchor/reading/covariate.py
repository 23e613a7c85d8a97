"""A numeric column in place of groups."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import Covariate, Responses, to_three_digits_of
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value, value_of
from dif_anchor.reading.codes import Rules
from dif_anchor.reading.groups import NO_GROUP, Grouping
from dif_anchor.reading.table import Table, matching, numbers, refuse_cells
from dif_anchor.text import counted, listing

_MOST_GAPS = 6
_END_SHARE = 0.05
_END_PERSONS = 10
EVERYBODY = "the sample"


# How studies write 'no answer': 97, 99, -99, 998, 999.99.
_MISSING_CODE = re.compile(r"-?9+\d(\.9+)?")
_WILD_SPANS = 10
_RARE = 0.1


def find_outliers(values: Floats) -> tuple[Flags, Flags]:
    """Which values stand apart from the bulk, and which of those are too wild to be believed."""
    low, high = _bulk(values)
    distance = np.maximum(low - values, values - high) / (high - low)
    codes = [value for value in np.unique(values[distance > 0.5]) if _MISSING_CODE.fullmatch(f"{value:.12g}")]
    far = distance > _WILD_SPANS
    return distance > 0, (np.isin(values, codes) & (distance > 1)) | (far & (far.mean() < _RARE))


def _bulk(values: Floats) -> tuple[float, float]:
    """The range that holds the most values, once the gaps that dwarf all others are cut."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps, bulk = np.diff(distinct), distinct
    widest = np.argsort(-gaps)
    for cuts in range(1, min(_MOST_GAPS + 1, len(gaps))):
        parts = np.split(np.arange(len(distinct)), np.sort(widest[:cuts]) + 1)
        fullest = distinct[max(parts, key=lambda part: counts[part].sum())]
        narrowest = gaps[widest[cuts - 1]]
        if len(fullest) > 1 and narrowest > 2 * gaps[widest[cuts]] and narrowest > np.ptp(fullest) / 3:
            bulk = fullest
    return bulk[0], bulk[-1]


@dataclass(frozen=True)
class CovariateScale:
    """The user's origin and step. None stands for the mean, and for the standard deviation."""

    origin: float | None
    step: float | None
    curved: bool | None = None


def make_scale(covariate: Any, origin: Any, step: Any, curved: Any, *, grouped: bool) -> CovariateScale:
    if covariate is None and (origin is not None or step is not None):
        raise DifAnchorError("origin= (--origin) and step= (--step) have no effect without covariate= (--covariate).")
    if not isinstance(curved, bool | np.bool_ | None):
        raise DifAnchorError(f"curved= must be True or False, not {curved!r}.")
    if covariate is None and curved:
        raise DifAnchorError("curved= (--curved) has no effect without covariate= (--covariate).")
    if covariate is not None and grouped:
        raise DifAnchorError(
            "covariate= (--covariate) takes the place of groups, so give one table, and neither group= (--group) nor "
            "groups= (--groups). To follow a covariate within one group, pass only that group's rows."
        )
    return CovariateScale(
        _number(origin, "origin", -math.inf), _number(step, "step", 0), None if curved is None else bool(curved)
    )


def _number(given: Any, keyword: str, floor: float) -> float | None:
    if given is None:
        return None
    value = value_of(given)
    if not isinstance(value, int | float) or not floor < value < math.inf:
        raise DifAnchorError(f"{keyword}= (--{keyword}) must be a {'positive ' * (floor == 0)}number, not {given!r}.")
    return float(value)


def assign_values(table: Table, column: int, rules: Rules) -> Grouping:
    """One group of all rows that have a value."""
    name, rows = table.names[column], np.arange(len(table.frame))
    texts = {code for code in rules.missing if isinstance(code, str)}
    absent = matching(table, column, rules.missing_in(name) | texts)
    values = np.where(absent, np.nan, numbers(table, column, rows))
    rule = (
        f"A covariate must be a number. Declare a code for 'no value' with {_how_to_declare(name, 'CODE')}, "
        "or compare categories with group= (--group)."
    )
    refuse_cells(table, column, rows, ~absent & ~np.isfinite(values), rule)
    if absent.all():
        raise DifAnchorError(f"No row has a value of {name!r}. Check covariate= (--covariate).")
    coded, notes = shared_codes(values, rules.missing, name)
    return Grouping((EVERYBODY,), np.where(absent | coded, NO_GROUP, 0), notes, f"a value of {name}")


def shared_codes(values: Floats, missing: frozenset[Value], name: str) -> tuple[Flags, tuple[str, ...]]:
    """A code for all columns counts here only if it cannot be a value: 9 is also an age."""
    coded = np.isin(values, [code for code in missing if isinstance(code, int | float)])
    if not coded.any():
        return coded, ()
    others, codes = np.unique(values[~coded & ~np.isnan(values)]), np.unique(values[coded])
    distance = np.maximum(others.min(initial=np.inf) - codes, codes - others.max(initial=-np.inf))
    unclear = codes if len(others) < 2 else codes[(distance > 0) & (distance <= np.diff(others).max())]
    if len(unclear):
        code = f"{unclear[0]:g}"
        raise DifAnchorError(
            f"missing= names {code}, which could also be a value of {name!r}. If it is one, declare the code for the "
            f"items alone, as in {_how_to_declare('ITEM*', code)}; if not, add {_how_to_declare(name, code)}."
        )
    outside, inside = (np.isin(values, own) for own in (codes[distance > 0], codes[distance < 0]))
    notes: list[str] = (
        [Note("covariate_missing", f"Read {_tally(values[outside])} as no value of {name}.")] if outside.any() else []
    )
    if inside.any():
        notes.append(
            Note(
                "covariate_code_kept",
                f"Kept {_tally(values[inside])} in {name}, although missing= names it, because other values lie on "
                f"both sides. To read it as a gap, add {_how_to_declare(name, f'{values[inside][0]:g}')}.",
            )
        )
    return outside, tuple(notes)


def with_covariate(responses: Responses, table: Table, column: int, rows: Indices, scale: CovariateScale) -> Responses:
    """The responses with each person's distance from the origin. `rows` are the persons' rows in the table."""
    (sample,) = responses.samples
    name, values, weights = table.names[column], numbers(table, column, rows), sample.weights
    low, high = float(values.min()), float(values.max())
    if low == high:
        raise DifAnchorError(f"{name!r} is {low:g} for everybody, so nothing can be compared along it. Name another.")
    doubts = _check_outliers(table, column, rows, values)
    origin = float(np.average(values, weights=weights)) if scale.origin is None else scale.origin
    step = math.sqrt(np.cov(values, aweights=weights)) if scale.step is None else scale.step
    beyond = max(low - origin, origin + step - high)
    if beyond > high - low:
        raise DifAnchorError(
            f"{name!r} runs from {low:g} to {high:g}, so the data says nothing about a step from {origin:g} to "
            f"{origin + step:g}. Set origin= (--origin) and step= (--step) within its range, or leave them out."
        )
    if beyond > 1e-9 * step:
        sentence = f"The step reaches beyond the values of {name}, so the results are extrapolated."
        doubts.append(Note("covariate_extrapolated", sentence))
    covariate = Covariate(name, origin, step, *_ends(values))
    responses = replace(
        responses,
        samples=(replace(sample, covariate=(values - origin) / step),),
        covariate=covariate,
        notes=(*responses.notes, _scale_note(covariate, scale, weighted=weights is not None), *doubts),
        keep_straight=scale.curved is False,
    )
    if scale.curved and not responses.can_curve:
        raise DifAnchorError(f"{name!r} has only two values, but a curve takes three. Leave out curved= (--curved).")
    return responses.curved() if scale.curved else responses


def _ends(values: Floats) -> tuple[float, float]:
    """Where the values lie, without any one person's: the means of the lowest and of the highest."""
    count = min(max(_END_PERSONS, round(_END_SHARE * len(values))), len(values) // 2)
    ordered = np.sort(values)
    low, high = float(ordered[:count].mean()), float(ordered[-count:].mean())
    return to_three_digits_of(high - low, low), to_three_digits_of(high - low, high)


def _scale_note(covariate: Covariate, scale: CovariateScale, *, weighted: bool) -> str:
    its = "its weighted" if weighted else "its"
    step, origin = covariate.shown(covariate.step), covariate.shown(covariate.origin)
    if scale.step is None:
        step += f" ({its} standard deviation)"
    if scale.origin is None:
        origin += f" ({its} mean)"
    return Note(
        "covariate_scale", f"Thresholds and results refer to a step in {covariate.name} of {step} up from {origin}."
    )


def _check_outliers(table: Table, column: int, rows: Indices, values: Floats) -> list[str]:
    """An error may quote values. A note is saved and passed on, so it only counts them."""
    apart, wild = find_outliers(values)
    name, bulk = table.names[column], values[~apart]
    if wild.any():
        rule = (
            f"But the other values run from {bulk.min():g} to {bulk.max():g}. Declare a code for 'no value' with "
            f"{_how_to_declare(name, f'{values[wild][0]:.12g}')}; correct or transform a real value."
        )
        refuse_cells(table, column, rows, wild, rule)
    sides = {"below": np.count_nonzero(values < bulk.min()), "above": np.count_nonzero(values > bulk.max())}
    found = [f"{counted(int(count), 'value')} far {side} the rest" for side, count in sides.items() if count]
    if not found:
        return []
    sentence = (
        f"{name} holds {listing(found)}. Values so far out weigh heavily on every trend. Declare a code for "
        f"'no value' with {_how_to_declare(name, 'CODE')}."
    )
    return [Note("covariate_outliers", sentence)]


def _tally(values: Floats) -> str:
    distinct, counts = np.unique(values, return_counts=True)
    return listing((f"{value:g} ({counted(n, 'time')})" for value, n in zip(distinct, counts, strict=True)), 5)


def _how_to_declare(column: str, code: str) -> str:
    return f"missing={{{column!r}: [{code}]}} (--missing '{column}={code}')"
