"""Records to plain values and back.

A field is saved under its own name, and restored by its annotation. The few records whose saved layout differs from
their fields have a function for each direction here; that is also where a renamed field keeps its saved name.
A field with `compare=False` stays in the process, and is never saved.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np
from msgspec.structs import asdict

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import Covariance
from dif_anchor.deferred import Once
from dif_anchor.method.comparison import MODEL_NAMES
from dif_anchor.method.record import Analysis, Anchor, Estimates, ItemErrors, Margin, WaldTest, compute_item_errors
from dif_anchor.notes import Note, code_of
from dif_anchor.saved.soundness import require_sound

Fields: TypeAlias = dict[str, Any]

_DTYPES: dict[Any, type] = {Floats: np.float64, Indices: np.intp, Flags: np.bool_}


def plain(value: Any) -> Any:
    """A record, or any part of one, as dictionaries, lists, strings, numbers and arrays."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Once):
        return plain(value())
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
        if "notes" in parts:
            parts["note_codes"] = [code_of(note) for note in parts["notes"]]
        return plain(_TO_LAYOUT.get(type(value), dict)(parts))
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, Sequence):
        return [plain(entry) for entry in value]
    return value


def restored(saved: Any, kind: Any) -> Any:
    """The value of type `kind` for which a part of the schema stands."""
    origin = get_origin(kind)
    arguments = get_args(kind)
    if kind in _DTYPES:
        return np.array(saved, dtype=_DTYPES[kind])
    if kind is float:
        return math.nan if saved is None else saved
    if origin is Once:
        return Once(restored(saved, arguments[0]))
    if saved is None:
        return None
    if origin in (UnionType, Union):
        return restored(saved, next(each for each in arguments if each is not NoneType))
    if origin is Sequence:
        return tuple(restored(entry, arguments[0]) for entry in saved)
    if origin is tuple:
        kinds = arguments[:1] * len(saved) if arguments[-1] is ... else arguments
        return tuple(restored(entry, own) for entry, own in zip(saved, kinds, strict=True))
    if origin in (dict, Mapping):
        return {key: restored(entry, arguments[1]) for key, entry in saved.items()}
    if isinstance(kind, type) and is_dataclass(kind) and not isinstance(saved, kind):
        return _record(asdict(saved), kind)
    return saved


def _record(parts: Fields, kind: type) -> Any:
    if "note_codes" in parts:
        parts["notes"] = [Note(*pair) for pair in zip(parts.pop("note_codes"), parts["notes"], strict=True)]
    parts = _FROM_LAYOUT.get(kind, dict)(parts)
    record = kind(**{name: restored(part, _annotations(kind)[name]) for name, part in parts.items()})
    require_sound(record)
    return record


_annotations = cache(get_type_hints)


def _covariance_to_layout(parts: Fields) -> Fields:
    """The factors' columns can be single sampling units, even persons, so they are turned into principal axes.

    With S = left right' symmetric and Q an orthonormal basis of `right`: Q' S Q = V diag(w) V', so S = (QV w) (QV)'.
    """
    shape = parts["right"].shape
    left, right = (parts[name].reshape(shape[0] * shape[1], shape[2]) for name in ("left", "right"))
    if np.allclose(right.T @ right, np.eye(shape[2])):
        return parts
    basis = np.linalg.qr(right).Q
    variances, turn = np.linalg.eigh((basis.T @ left) @ (right.T @ basis))
    axes = (basis @ turn).reshape(*shape[:2], -1)
    return parts | {"left": axes * variances, "right": axes}


def _analysis_to_layout(parts: Fields) -> Fields:
    """The clusters and the fits stand by name, for other programs to find."""
    anchors = dict(enumerate(parts.pop("anchors"), 1))
    parts["clusters"] = {str(number): anchor.items for number, anchor in anchors.items()}
    parts["cluster_tests"] = [anchor.test for anchor in anchors.values()]
    parts["fits"] = dict(zip(MODEL_NAMES, parts.pop("models"), strict=True))
    if (strict := parts.pop("strict")) is not None:
        parts["fits"]["strict"] = strict
    parts["fits"] |= {f"cluster {number}": anchor.estimates for number, anchor in anchors.items()}
    compute_item_errors(parts["fits"].values())
    parts["slope_clusters"] = parts.pop("steps")
    parts["left_out"] = dict(parts["left_out"])
    if (covariance := parts["configural_covariance"]) is not None:
        parts["configural_covariance"] = {"blocks": covariance.blocks, "factor": covariance.factor}
    return parts


def _analysis_from_layout(parts: Fields) -> Fields:
    clusters = parts.pop("clusters")
    tests = parts.pop("cluster_tests")
    fits = parts.pop("fits")
    parts["anchors"] = [
        Anchor(tuple(clusters[str(number)]), restored(fits[f"cluster {number}"], Estimates), restored(test, WaldTest))
        for number, test in zip(range(1, len(clusters) + 1), tests, strict=True)
    ]
    parts["models"] = [fits[name] for name in MODEL_NAMES]
    parts["strict"] = fits.get("strict")
    parts["steps"] = parts.pop("slope_clusters")
    parts["left_out"] = list(parts["left_out"].items())
    if (covariance := parts["configural_covariance"]) is not None:
        factor = restored(covariance.factor, Floats)
        parts["configural_covariance"] = Covariance(restored(covariance.blocks, Floats), factor, factor)
    return parts


def _estimates_to_layout(parts: Fields) -> Fields:
    errors = parts.pop("item_errors")()
    return parts | {"item_covariances": errors.covariances, "d_errors": errors.d, "further_errors": errors.further}


def _estimates_from_layout(parts: Fields) -> Fields:
    covariances, d = (restored(parts.pop(name), Floats) for name in ("item_covariances", "d_errors"))
    further = restored(parts.pop("further_errors"), dict[str, Floats])
    return parts | {"item_errors": ItemErrors(covariances, d, further)}


def _margin_from_layout(parts: Fields) -> Fields:
    return parts | {"upper": math.inf} if parts["upper"] is None else parts


_TO_LAYOUT: dict[type, Callable[[Fields], Fields]] = {
    Analysis: _analysis_to_layout,
    Covariance: _covariance_to_layout,
    Estimates: _estimates_to_layout,
}
_FROM_LAYOUT: dict[type, Callable[[Fields], Fields]] = {
    Analysis: _analysis_from_layout,
    Estimates: _estimates_from_layout,
    Margin: _margin_from_layout,
}
