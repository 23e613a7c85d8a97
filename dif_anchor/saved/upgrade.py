"""Older formats, each turned into the next. A step works on the plain JSON, so no later change can disturb it."""

import math
import re
from typing import Any

import msgspec

_RANGE = re.compile(r" runs from \S+ to \S+\. (?=Thresholds and results refer to)")
_OUTLIERS = "Values so far out weigh heavily on every trend."


def from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only the result of `analyze`, and its notes had no codes."""
    data = document["data"]
    sentences = msgspec.convert(document["notes"], list[str])
    notes = [("uncoded", sentence) for sentence in sentences]
    if covariate := data["covariate"]:
        data = data | {"covariate": _without_extremes(covariate)}
        notes = [_without_values(sentence, covariate["name"]) for sentence in sentences]
    return document | {
        "format_version": 2,
        "kind": "analysis",
        "data": data,
        "notes": [note for _, note in notes],
        "note_codes": [code for code, _ in notes],
    }


def _without_extremes(covariate: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held two persons' values, the minimum and the maximum. They give way to round numbers between them."""
    lowest, origin, highest = covariate["lowest"], covariate["origin"], covariate["highest"]
    if lowest < origin < highest:
        # Even rounded, an outlier would show. So neither side reaches much farther than the other.
        reach = 1.5 * max(min(origin - lowest, highest - origin), covariate["step"])
        lowest = max(lowest, origin - reach)
        highest = min(highest, origin + reach)
    digits = -math.floor(math.log10((highest - lowest) / 3))
    unit = 10.0**-digits
    return covariate | {
        "lowest": round((math.floor(round(lowest / unit, 6)) + 1) * unit, digits),
        "highest": round((math.ceil(round(highest / unit, 6)) - 1) * unit, digits),
    }


def _without_values(note: str, name: str) -> tuple[str, str]:
    """The code and the sentence. Two notes of format 1 quoted persons' values of the covariate."""
    if note.startswith(name) and (found := _RANGE.match(note, len(name))):
        return "covariate_scale", note[found.end() :]
    if note.startswith(f"{name} holds ") and _OUTLIERS in note:
        return "covariate_outliers", f"Some values of {name} lie far from the rest. {_OUTLIERS}"
    return "uncoded", note
