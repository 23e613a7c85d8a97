"""Backends from calibrations of one group at a time, made here or elsewhere. Ties are by minimum distance."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from dif_anchor.arrays import Floats, Scores
from dif_anchor.backend.contract import Capabilities, Fitter
from dif_anchor.backend.mix_ups import mix_up
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.fitting.arrow import inverse
from dif_anchor.fitting.checks import MAX_INTERCEPT, MAX_SLOPE
from dif_anchor.fitting.joint import LinkedFitter
from dif_anchor.fitting.maxima import SeparateMaxima
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.search import TiedSearch
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Point
from dif_anchor.reading.cells import as_list
from dif_anchor.text import counted, listing, suggestion

_FALSE_TIES = (
    "Ties were imposed by minimum distance. That is close to the exact fit for items that behave alike, but can be "
    "several standard errors off for items that clearly do not, as in the scalar model when there is DIF."
)
_NO_LOG_LIKELIHOOD = (
    "The separate calibrations came without log-likelihoods for these items, so each one shown is relative to the "
    "configural model's: minus half the squared distance from those calibrations, in standard errors. Differences "
    "in AIC and BIC, and the chi-square tests, keep their meaning."
)


@dataclass(frozen=True, eq=False)
class GroupData:
    """One group's responses to the items that it saw. `scores` is persons x items: 0, 1 or `NO_RESPONSE`."""

    label: str
    items: tuple[str, ...]
    scores: Scores

    @classmethod
    def each_of(cls, responses: Responses) -> list[Self]:
        return [
            cls(sample.label, tuple(responses.items[at] for at in np.flatnonzero(seen)), sample.scores[:, seen])
            for sample, seen in zip(responses.samples, responses.seen, strict=True)
        ]

    def equals(self, other: Self) -> bool:
        return (self.label, self.items) == (other.label, other.items) and np.array_equal(self.scores, other.scores)


@dataclass(frozen=True, eq=False)
class GroupEstimates:
    """One group's estimates of logit P = slope * theta - intercept, with theta standard normal.

    `covariance` runs over all slopes, then all intercepts. Without `items`, the estimates are those of
    `GroupData.items`, in that order.
    """

    slopes: Floats
    intercepts: Floats
    covariance: Floats
    log_likelihood: float | None = None
    _: KW_ONLY
    items: Sequence[str] | None = None
    converged: bool = True
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("slopes", "intercepts", "covariance"):
            object.__setattr__(self, name, _numbers(name, getattr(self, name)))
        object.__setattr__(self, "notes", tuple(map(str, as_list(self.notes))))
        size = self.slopes.size
        shapes = self.slopes.shape, self.intercepts.shape, self.covariance.shape
        if shapes != ((size,), (size,), (2 * size, 2 * size)):
            raise DifAnchorError(
                f"The slopes, intercepts and covariance have the shapes {listing(shapes)}, but {counted(size, 'item')} "
                f"need ({size},), ({size},) and ({2 * size}, {2 * size}): all slopes first, then all intercepts."
            )
        value: object = self.log_likelihood
        if value is not None and not (isinstance(value, Real) and -math.inf < float(value) <= 0):
            raise DifAnchorError(
                f"The log-likelihood is {value!r}. Give a negative number (not the deviance), or leave it out."
            )
        if self.items is not None:
            object.__setattr__(self, "items", _names(self.items, size))

    @classmethod
    def from_difficulties(cls, slopes: Floats, difficulties: Floats, covariance: Floats, **details: Any) -> Self:
        """From logit P = slope * (theta - difficulty), with a covariance over all slopes, then all difficulties."""
        given = cls(slopes, difficulties, covariance, **details)
        a, b, size = given.slopes, given.intercepts, len(given.slopes)
        # The delta method, item by item, so that one item's NaN stays its own.
        moved = given.covariance
        for _ in range(2):
            moved = np.concatenate([moved[:size], b[:, None] * moved[:size] + a[:, None] * moved[size:]]).T
        return replace(given, intercepts=a * b, covariance=moved)

    def matched_to(self, group: GroupData) -> Self:
        """The estimates of just the group's items, in its order."""
        if self.items is None:
            if len(self.slopes) != len(group.items):
                raise DifAnchorError(
                    f"The calibration of {group.label} has {counted(len(self.slopes), 'item')}, but the group has "
                    f"{len(group.items)}: {listing(group.items)}. Estimate just these, or name yours with items=."
                )
            return self
        if absent := [item for item in group.items if item not in self.items]:
            raise DifAnchorError(
                f"The calibration of {group.label} lacks {listing(absent)}; it has {listing(self.items)}. "
                "Use the names of the responses, or leave those items out with items= (--items)."
            )
        kept = np.array([self.items.index(item) for item in group.items])
        both = np.concatenate([kept, len(self.items) + kept])
        # Part of a covariance is still that of its estimates, but a log-likelihood holds only for the whole test.
        spare = [item for item in self.items if item not in group.items]
        unused = f"The calibration of {group.label} also holds {listing(spare)}, whose estimates were not used."
        return replace(
            self,
            slopes=self.slopes[kept],
            intercepts=self.intercepts[kept],
            covariance=self.covariance[np.ix_(both, both)],
            log_likelihood=None if spare else self.log_likelihood,
            items=group.items,
            notes=(*self.notes, unused) if spare else self.notes,
        )


def _numbers(name: str, values: Any) -> Floats:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DifAnchorError(f"Cannot read the {name} ({error}). Give an array of numbers.") from error


def _names(items: Sequence[str], size: int) -> tuple[str, ...]:
    names = tuple(map(str, as_list(items)))
    if len(names) != size:
        raise DifAnchorError(f"items= has {counted(len(names), 'name')} for {counted(size, 'slope')}. Name each item.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DifAnchorError(f"items= repeats {listing(repeated)}. Name each item once.")
    return names


@dataclass(frozen=True)
class SeparateBackend:
    """Calibrates each group once with `calibrate`, and fits every model to those estimates alone.

    Set `missing_responses` only if `calibrate` lets a score of `NO_RESPONSE` contribute nothing.
    """

    calibrate: Callable[[GroupData], GroupEstimates]
    _: KW_ONLY
    name: str
    version: str
    missing_responses: bool = False

    def __post_init__(self) -> None:
        if not callable(self.calibrate):
            raise DifAnchorError(
                f"SeparateBackend takes a function from GroupData to GroupEstimates, not a "
                f"{type(self.calibrate).__name__}. For finished estimates, use from_calibrations()."
            )

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            missing_responses=self.missing_responses, many_groups=True, exact=False, partial_ties=True, fixed_items=True
        )

    def prepare(self, responses: Responses, model: str) -> Fitter:
        return self._prepare(responses, ())

    def _prepare(self, responses: Responses, known: Sequence[tuple[GroupData, GroupEstimates]]) -> Fitter:
        groups = GroupData.each_of(responses)
        found = [
            next((estimates for earlier, estimates in known if earlier.equals(group)), None) or self._estimates(group)
            for group in groups
        ]
        prepare_near = partial(self._prepare, known=list(zip(groups, found, strict=True)))
        notes = [_FALSE_TIES, *(note for each in found for note in each.notes)]
        if any(each.log_likelihood is None for each in found):
            found = [replace(each, log_likelihood=None) for each in found]
            notes.append(_NO_LOG_LIKELIHOOD)
        peaks = [_peak(each, group) for each, group in zip(found, groups, strict=True)]
        separate = SeparateMaxima(peaks, Layout.of(responses, "2pl"))
        linked = LinkedFitter(TiedSearch(list(map(_Quadratic, peaks)), separate))
        return _DistanceFitter(linked, tuple(notes), prepare_near)

    def _estimates(self, group: GroupData) -> GroupEstimates:
        estimates: object = self.calibrate(group)
        if not isinstance(estimates, GroupEstimates):
            raise DifAnchorError(
                f"The backend {self.name!r} returned a {type(estimates).__name__} for {group.label}. "
                "Return GroupEstimates(slopes, intercepts, covariance)."
            )
        matched = estimates.matched_to(group)
        if _peak(matched, group).converged:
            _refuse_mix_ups(estimates, group)
        return matched


def _refuse_mix_ups(estimates: GroupEstimates, group: GroupData) -> None:
    items = list(estimates.items or group.items)
    columns = [items.index(item) for item in group.items]
    if problem := mix_up(group.scores, estimates.slopes, estimates.intercepts, estimates.covariance, columns):
        raise DifAnchorError(f"The calibration of {group.label} {problem}.")


@dataclass(frozen=True, eq=False)
class _DistanceFitter:
    linked: LinkedFitter
    notes: tuple[str, ...]
    prepare_near: Callable[[Responses], Fitter]

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        return replace(self.linked.fit(constraints, covariance=covariance), notes=self.notes)


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """A group's log-likelihood as far as its estimates and their covariance tell."""

    peak: Maximum[Floats]

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        if self.peak.information is None:
            raise FitError("a group's own calibration did not converge")
        # A likelihood is the same with all slopes negated, and the linking may turn a group round.
        n_items = len(curves) // 2
        signs = np.repeat([np.copysign(1.0, curves[:n_items] @ self.peak.location[:n_items]), 1.0], n_items)
        gap = curves * signs - self.peak.location
        pull = self.peak.information @ gap
        curvature = self.peak.information * np.outer(signs, signs) if information else None
        return Point(self.peak.value - float(gap @ pull) / 2, -pull * signs, curvature)


def _peak(estimates: GroupEstimates, group: GroupData) -> Maximum[Floats]:
    """The estimates as curves, whose offsets are minus the intercepts."""
    slopes, intercepts, value = estimates.slopes, estimates.intercepts, estimates.log_likelihood or 0.0
    if empty := [item for item, known in zip(group.items, np.isfinite(slopes + intercepts), strict=True) if not known]:
        raise DifAnchorError(
            f"The calibration of {group.label} has no finite estimates of {listing(empty)}. "
            "Calibrate again, or leave them out with items= (--items)."
        )
    curves = np.concatenate([slopes, -intercepts])
    # A diverged item spoils the covariance. The core removes that item and calibrates again.
    if not estimates.converged or np.abs(slopes).max() > MAX_SLOPE or np.abs(intercepts).max() > MAX_INTERCEPT:
        return Maximum(curves, value, False, None)
    signs = np.repeat([1.0, -1.0], len(slopes))
    return Maximum(curves, value, True, _information(estimates.covariance, group) * np.outer(signs, signs))


def _information(covariance: Floats, group: GroupData) -> Floats:
    usable = (np.isfinite(covariance.diagonal()) & (covariance.diagonal() > 0)).reshape(2, -1).all(axis=0)
    if not usable.all():
        problem = f"has no positive variance for {listing(np.array(group.items)[~usable])}"
    elif not np.isfinite(covariance).all():
        problem = "has entries that are not finite"
    # Loose enough for a matrix from numerical derivatives, or one rounded in a file.
    elif np.abs(covariance - covariance.T).max() > 1e-3 * covariance.max():
        problem = "is not symmetric"
    elif (information := inverse((covariance + covariance.T) / 2)) is None:
        problem = "is not positive definite"
    else:
        return information
    raise DifAnchorError(
        f"The covariance of the calibration of {group.label} {problem}. Give the whole inverse of the "
        "information at the maximum, unrounded: all slopes first, then all intercepts."
    )


def from_calibrations(
    calibrations: Mapping[Any, GroupEstimates], *, name: str = "imported", version: str = "calibrations"
) -> SeparateBackend:
    """A backend that looks estimates up by group label and item name. `name` and `version` appear in results."""
    if not isinstance(calibrations, Mapping) or not calibrations:
        raise DifAnchorError("from_calibrations() takes a mapping from each group's label to its GroupEstimates.")
    for label, estimates in calibrations.items():
        # By position, estimates would pass to the wrong items as soon as the analysis removed one.
        if not isinstance(estimates, GroupEstimates) or estimates.items is None:
            raise DifAnchorError(
                f"The calibration of {label} must name its items: "
                "give GroupEstimates(slopes, intercepts, covariance, items=[...])."
            )
    by_label = {str(label): estimates for label, estimates in calibrations.items()}
    return SeparateBackend(partial(_look_up, by_label), name=name, version=version, missing_responses=True)


def _look_up(calibrations: Mapping[str, GroupEstimates], group: GroupData) -> GroupEstimates:
    if group.label not in calibrations:
        raise DifAnchorError(
            f"There is no calibration of the group {group.label!r}. {suggestion(group.label, calibrations)} "
            "The labels must be those of the responses."
        )
    return calibrations[group.label]
