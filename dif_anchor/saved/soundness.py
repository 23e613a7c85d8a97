"""Whether a record that was read from a file is one that an analysis could have made."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dif_anchor.backend import Covariance
from dif_anchor.data.parameters import Parameters
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.method.record import Analysis, Curve, Dataset, Estimates, TraitShape
from dif_anchor.method.settings import Settings

# No count or estimate comes near this, and below it their squares and products stay finite.
_LARGEST = 1e15


def require_sound(record: object) -> None:
    """Raises a `ValueError` that names the first part that is wrong. The schema has checked the types."""
    for part, holds in _promises(record):
        if not holds:
            raise ValueError(f"its {part} are impossible")


def _promises(record: object) -> Iterator[tuple[str, object]]:
    """Each may rely on those before it, and on those of the record's parts."""
    match record:
        case Analysis():
            yield from _of_analysis(record)
        case Dataset():
            yield from _of_data(record)
        case Parameters():
            by_item, by_boundary = (record.slopes, record.slope_errors, record.guessing), (record.values, record.errors)
            yield "bank's values", {each.shape for each in by_item} == {(len(record.forms), len(record.items))}
            yield "bank's values", {each.shape for each in by_boundary} == {(len(record.forms), len(record.owners))}
            yield "bank's items", np.array_equal(np.unique(record.owners), np.arange(len(record.items)))
        case Estimates():
            yield "estimates", _has_matching_shapes(record)
        case TraitShape(_, values, variances, with_reference):
            yield "estimates", values.shape == variances.shape == with_reference.shape and _within(values)
        case Curve(coefficients, covariance):
            yield "estimates", coefficients.shape == (2,) and covariance.shape == (2, 2) and _within(coefficients)
        case Covariance(blocks, left, right):
            yield "covariances", blocks.shape == (*left.shape[:2], left.shape[1]) and left.shape == right.shape


def _has_matching_shapes(fit: Estimates) -> bool:
    n_groups, n_boundaries = fit.intercepts.shape
    return (
        fit.slopes.ndim == 2
        and len(fit.slopes) == len(fit.means) == len(fit.variances) == n_groups
        and fit.d.shape == fit.item_errors().d.shape == fit.intercepts.shape
        and fit.item_errors().covariances.shape == (n_groups, n_boundaries, 2, 2)
        and fit.moment_covariances.shape == (n_groups, 3, 3)
    )


def _of_analysis(analysis: Analysis) -> Iterator[tuple[str, object]]:
    settings, data, covariance = analysis.settings, analysis.data, analysis.configural_covariance
    yield "settings", settings.model == settings.family.name and settings.intercept_rule in INTERCEPT_RULES
    for criterion, margin in zip((settings.slopes, settings.intercepts), analysis.margins, strict=True):
        (given,) = (value for value in vars(criterion).values() if value is not None)
        yield "settings", 0 <= given < np.inf and criterion.n_clusters != 0 and 0 < (criterion.significance or 0.5) < 1
        yield "margins", margin is None or (criterion.threshold is not None and 0 <= margin.lower <= margin.upper)
        yield "margins", margin is None or _within([margin.lower, 0 if margin.upper == np.inf else margin.upper])
    yield "counts", min(data.persons) > 0
    yield "estimates", analysis.models[0] is not None
    yield "tied items", _names_items(settings, data)
    for fit in filter(None, (*analysis.models, analysis.strict, *(anchor.estimates for anchor in analysis.anchors))):
        yield "estimates", fit.slopes.shape == (len(data.groups), len(data.calibrated))
        yield "estimates", fit.intercepts.shape[1] == len(data.owners)
        yield "estimates", _is_fit(fit, analysis.models[0], data)
    if covariance is not None:
        yield "covariances", _is_covariance_of(covariance, data)
    for own in analysis.cellwise:
        yield "estimates", own.data.groups == data.groups and _is_fit(own.fit, own.fit, own.data)
        yield "estimates", own.fit.slopes.shape == (len(data.groups), len(own.data.calibrated))
        yield "covariances", own.covariance is None or _is_covariance_of(own.covariance, own.data)
    sloped = [item for step in analysis.steps for item in step.items]
    anchored = [item for anchor in analysis.anchors for item in anchor.items]
    usable = np.array(data.calibrated)[(analysis.models[0].slopes > 0).all(axis=0)]
    yield "slope clusters", sloped and sorted(sloped) == sorted(usable)
    yield "clusters", sorted([*anchored, *dict(analysis.left_out)]) == sorted(data.items)
    for step in analysis.steps:
        shape = len(step.items), len(data.groups) - 1
        yield "slope clusters", step.slope_dif.shape == step.intercept_dif.shape == shape
        yield "slope clusters", step.items and step.tied_item in (None, *step.items)
        yield "slope clusters", _within(step.slope_dif) and _within(step.intercept_dif[~np.isnan(step.intercept_dif)])
    for anchor in analysis.anchors:
        yield "clusters", anchor.items and any(set(anchor.items) <= set(step.items) for step in analysis.steps)


def _of_data(data: Dataset) -> Iterator[tuple[str, object]]:
    covariate = data.covariate
    n_items = len(data.items)
    yield "groups", len(set(data.groups)) == len(data.groups) > 1
    yield "groups", len(data.samples) == len(data.persons) == (len(data.groups) if covariate is None else 1)
    yield "groups", covariate is not None or data.samples == data.groups
    if covariate is not None:
        reach = np.array([covariate.lowest, covariate.highest], dtype=float) - covariate.origin
        yield "covariate's values", covariate.step > 0 and reach[0] < reach[1] and _within(reach, 1e6 * covariate.step)
        yield "groups", len(data.groups) == 2 and covariate.degree in (1, 2)
    yield "items", len(set(data.items)) == n_items and set(dict(data.domains)) <= set(data.items)
    yield "items", data.calibrated == tuple(item for item in data.items if item in data.calibrated)
    yield "counts", min(data.persons[data.on_bank :]) > 0 or data.from_table
    yield "counts", np.shape(data.answered) == np.shape(data.score_sums) == (len(data.samples), n_items)
    yield "categories", len(data.categories) == n_items
    yield "categories", list(map(len, data.categories)) == list(map(len, data.category_scores))
    scores = dict(zip(data.items, data.category_scores, strict=True))
    # A real-valued item has a single intercept, like a binary one.
    used = [(0, 1) if data.scales else scores[item] for item in data.calibrated]
    yield "scales", not data.scales or tuple(item for item, _, sd in data.scales if sd > 0) == data.items
    yield "chances of guessing", all(0 <= chance < 1 for _, chance in data.guessing)
    boundaries = [len(set(own)) - 1 for own in used]
    yield "categories", min(boundaries) > 0 and boundaries == list(map(max, used))
    yield "categories", np.array_equal(data.owners, np.repeat(np.arange(len(boundaries)), boundaries))


def _is_fit(fit: Estimates, configural: Estimates, data: Dataset) -> bool:
    seen = ~np.isnan(configural.slopes)
    used = seen[:, data.owners]
    errors = (fit.item_errors().covariances, fit.moment_covariances, fit.item_errors().d)
    variances = np.concatenate([each.diagonal(0, -1, -2).ravel() for each in errors[:2]])
    return bool(
        all(map(_within, (fit.slopes[seen], fit.intercepts[used], fit.d[used], fit.means, fit.log_likelihood)))
        and _within(np.log(fit.variances.clip(1e-300)), np.log(_LARGEST))
        and all(_within(each[~np.isnan(each)], _LARGEST**2) for each in errors)
        and not (variances < -1e-6).any()
        and fit.design_df == configural.design_df != 0
    )


def _is_covariance_of(covariance: Covariance, data: Dataset) -> bool:
    n_groups, width = covariance.left.shape[:2]
    return bool(
        covariance.blocks.shape == (n_groups, width, width)
        and n_groups == len(data.groups)
        and width >= len(data.calibrated) + len(data.owners) + 2
        and _within(covariance.blocks, _LARGEST**2)
        and _within(covariance.left)
        and covariance.blocks.diagonal(0, 1, 2).min() > -1e-6
    )


def _within(values: Any, limit: float = _LARGEST) -> bool:
    return bool((np.abs(values) < limit).all())


def _names_items(settings: Settings, data: Dataset) -> bool:
    try:
        settings.tied_among(data.items)
    except DifAnchorError:
        return False
    return True
