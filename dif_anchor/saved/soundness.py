"""Whether a record that was read from a file is one that an analysis could have made."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.method.record import Analysis, Dataset, Estimates
from dif_anchor.method.settings import Settings
from dif_anchor.model.families import FAMILIES

# No count or estimate comes near this, and below it their squares and products stay finite.
_LARGEST = 1e15


def require_sound(analysis: Analysis) -> None:
    """Raises a `ValueError` or `TypeError` that names the first part that is wrong."""
    _require_type(analysis, Analysis, "the result")
    for part, holds in _promises(analysis):
        if not holds:
            raise ValueError(f"its {part} are impossible")


def _require_type(value: Any, kind: Any, name: str) -> None:
    # What NumPy's name for arrays stands for differs between its releases.
    kind = np.ndarray if kind == Floats else kind
    origin, parts = get_origin(kind) or kind, get_args(kind)
    allowed: Any = int | float if origin is float else origin
    if origin is UnionType:
        if value is not None:
            _require_type(value, parts[0], name)
    elif not isinstance(value, allowed) or (type(value) is bool) != (kind is bool):
        raise TypeError(f"{name} holds {value!r:.30}")
    elif origin is tuple:
        for entry, own in zip(value, parts[:1] * len(value) if parts[-1] is ... else parts, strict=True):
            _require_type(entry, own, name)
    elif is_dataclass(value):
        kinds = get_type_hints(kind)
        for field in fields(value):
            _require_type(getattr(value, field.name), kinds[field.name], field.name)
    elif origin is str:
        value.encode()
    elif origin is int and not 0 <= value < _LARGEST and name != "categories":
        raise ValueError(f"{name} holds {value}")


def _promises(analysis: Analysis) -> Iterator[tuple[str, object]]:
    """Each may rely on those before it."""
    settings, data, covariance = analysis.settings, analysis.data, analysis.configural_covariance
    yield "settings", settings.model in FAMILIES and settings.intercept_rule in INTERCEPT_RULES
    for criterion, margin in zip((settings.slopes, settings.intercepts), analysis.margins, strict=True):
        (given,) = (value for value in vars(criterion).values() if value is not None)
        yield "settings", 0 <= given < np.inf and criterion.n_clusters != 0 and 0 < (criterion.significance or 0.5) < 1
        yield "margins", margin is None or (criterion.threshold is not None and 0 <= margin.lower <= margin.upper)
        yield "margins", margin is None or _within([margin.lower, 0 if margin.upper == np.inf else margin.upper])
    yield from _of_data(data)
    yield "tied items", _names_items(settings, data)
    for fit in filter(None, (*analysis.models, *(anchor.estimates for anchor in analysis.anchors))):
        yield "estimates", _is_fit(fit, analysis.models[0], data)
    if covariance is not None:
        yield "covariances", _within(covariance.blocks, _LARGEST**2) and _within(covariance.left)
        yield "covariances", covariance.blocks.diagonal(0, 1, 2).min() > -1e-6
    sloped = [item for step in analysis.steps for item in step.items]
    anchored = [item for anchor in analysis.anchors for item in anchor.items]
    usable = np.array(data.calibrated)[(analysis.models[0].slopes > 0).all(axis=0)]
    yield "slope clusters", sloped and sorted(sloped) == sorted(usable)
    yield "clusters", sorted([*anchored, *dict(analysis.left_out)]) == sorted(data.items)
    for step in analysis.steps:
        yield "slope clusters", step.items and step.tied_item in (None, *step.items)
        yield "slope clusters", _within(step.slope_dif) and _within(step.intercept_dif[~np.isnan(step.intercept_dif)])
    for anchor in analysis.anchors:
        yield "clusters", anchor.items and any(set(anchor.items) <= set(step.items) for step in analysis.steps)


def _of_data(data: Dataset) -> Iterator[tuple[str, object]]:
    covariate, n_items = data.covariate, len(data.items)
    yield "groups", len(set(data.groups)) == len(data.groups) > 1
    yield "groups", len(data.samples) == len(data.persons) == (len(data.groups) if covariate is None else 1)
    yield "groups", covariate is not None or data.samples == data.groups
    if covariate is not None:
        reach = np.array([covariate.lowest, covariate.highest], dtype=float) - covariate.origin
        yield "covariate's values", covariate.step > 0 and reach[0] < reach[1] and _within(reach, 1e6 * covariate.step)
        yield "covariate's values", covariate.groups == data.groups
    yield "items", len(set(data.items)) == n_items and set(dict(data.domains)) <= set(data.items)
    yield "items", data.calibrated == tuple(item for item in data.items if item in data.calibrated)
    yield "counts", min(data.persons) > 0
    yield "counts", np.shape(data.answered) == np.shape(data.score_sums) == (len(data.samples), n_items)
    yield "categories", len(data.categories) == n_items
    yield "categories", list(map(len, data.categories)) == list(map(len, data.category_scores))
    scores = dict(zip(data.items, data.category_scores, strict=True))
    boundaries = [len(set(scores[item])) - 1 for item in data.calibrated]
    yield "categories", min(boundaries) > 0 and boundaries == [max(scores[item]) for item in data.calibrated]
    yield "categories", np.array_equal(data.owners, np.repeat(np.arange(len(boundaries)), boundaries))


def _is_fit(fit: Estimates, configural: Estimates, data: Dataset) -> bool:
    seen = ~np.isnan(configural.slopes)
    used, errors = seen[:, data.owners], (fit.item_covariances, fit.moment_covariances, fit.d_errors)
    variances = np.concatenate([each.diagonal(0, -1, -2).ravel() for each in errors[:2]])
    return bool(
        all(map(_within, (fit.slopes[seen], fit.intercepts[used], fit.d[used], fit.means, fit.log_likelihood)))
        and _within(np.log(fit.variances.clip(1e-300)), np.log(_LARGEST))
        and all(_within(each[~np.isnan(each)], _LARGEST**2) for each in errors)
        and not (variances < -1e-6).any()
        and fit.design_df == configural.design_df != 0
    )


def _within(values: Any, limit: float = _LARGEST) -> bool:
    return bool((np.abs(values) < limit).all())


def _names_items(settings: Settings, data: Dataset) -> bool:
    try:
        settings.tied_among(data.items)
    except DifAnchorError:
        return False
    return True
