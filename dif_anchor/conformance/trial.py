"""One backend's fits on the kit's cases, each made once however many checks look at it, and what must hold of them."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import CONFIGURAL, Backend, Constraints, Fit, Fitter
from dif_anchor.backend.registry import gives_errors
from dif_anchor.conformance import cases
from dif_anchor.conformance.cases import TIED_ITEMS, Case, Change
from dif_anchor.conformance.reference import Surface
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.fitting.checks import check_maximum, check_shape
from dif_anchor.model.families import family_of
from dif_anchor.model.layout import Layout

_ROUNDING = 1e-6
LOG_LIKELIHOOD_TOLERANCE = 0.01
_EVENTS = {"grm": "P(k or above)", "gpcm": "P(k, given k or k - 1)", "pcm": "P(k, given k or k - 1)"}
_OTHER_MODELS = {
    "3pl": "P = c + (1 - c) expit(slope * theta - intercept), with one c per item and the prior N(logit 0.2, 1) on its "
    "logit, counted once. Ordered items are those of 'gpcm'",
    "linear": "x = slope * theta - intercept + a normal error, whose variance is free in each group",
}


class ConformanceError(DifAnchorError, AssertionError):
    """A backend broke a promise of the contract."""


def require(kept: object, complaint: str) -> None:
    if not kept:
        raise ConformanceError(complaint)


@dataclass(frozen=True, eq=False)
class Attempt:
    """A fit of the right form. `fit` is a copy, taken before the backend could change what it `returned`."""

    case: Case
    constraints: Constraints
    exact: bool
    with_errors: bool
    returned: Fit
    fit: Fit

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.case.responses, self.case.model, self.constraints, self.fit.parameters)

    @cached_property
    def names(self) -> list[str]:
        """A name for each of the fit's flattened `parameters`."""
        items, groups = self.case.responses.items, self.case.responses.groups
        own = [f"the slope of {item}" for item in items]
        for item, size in zip(items, np.bincount(self.case.responses.owners), strict=True):
            own += [f"{f'intercept {at + 1}' if size > 1 else 'the intercept'} of {item}" for at in range(size)]
        layout = Layout.of(self.case.responses, self.case.model)
        for name, columns in layout.further.items():
            own += [f"the {name.replace('_', ' ')} of {items[item]}" for item in layout.items[columns]]
        return [f"{name} in the group {group!r}" for group in groups for name in (*own, "the mean", "the variance")]

    def require(self, kept: object, complaint: str) -> None:
        require(kept, f"{_where(self.case, self.constraints)}, {complaint}")


@dataclass(frozen=True, eq=False)
class Trial:
    """One backend under one item model."""

    backend: Backend
    model: str
    attempts: dict[tuple[Case, Constraints], Attempt] = field(default_factory=dict)
    _fitters: dict[Case, Fitter] = field(default_factory=dict)

    def attempt(self, constraints: Constraints, *changes: Change, n_groups: int = 2) -> Attempt:
        case, constraints = cases.case(self.model, *changes, n_groups=n_groups), self._asked(constraints)
        if (case, constraints) not in self.attempts:
            self.attempts[case, constraints] = self.attempt_with(self.fitter(case), case, constraints)
        return self.attempts[case, constraints]

    def attempt_with(self, fitter: Fitter, case: Case, constraints: Constraints) -> Attempt:
        constraints = self._asked(constraints)
        # Errors are dear, so only the kinds of fit whose errors results rest on ask for them.
        rested_on = constraints in (CONFIGURAL, self._asked(TIED_ITEMS)) or bool(constraints.apart or constraints.fixed)
        covariance = gives_errors(self.backend, case.responses) and rested_on
        fit = fitter.fit(constraints, covariance=covariance)
        _require_form(fit, case, constraints, covariance)
        return Attempt(case, constraints, self.backend.capabilities.exact, covariance, fit, deepcopy(fit))

    def fitter(self, case: Case) -> Fitter:
        if case not in self._fitters:
            self._fitters[case] = self.backend.prepare(case.responses, self.model)
        return self._fitters[case]

    def _asked(self, constraints: Constraints) -> Constraints:
        """Where slopes are 1, the contract has none tied and no variance to free."""
        if family_of(self.model).unit_slopes:
            return replace(constraints, slopes=frozenset(), free_variances=False)
        return constraints


def _require_form(fit: object, case: Case, constraints: Constraints, covariance: bool) -> None:
    where, layout = _where(case, constraints), Layout.of(case.responses, case.model)
    if not isinstance(fit, Fit):
        raise ConformanceError(f"{where}, fit() returned a {type(fit).__name__}, not a Fit.")
    try:
        check_shape(fit, layout)
        check_maximum(fit, layout, covariance)
    except FitError as error:
        n_groups, size = len(layout.seen), layout.width * len(layout.seen)
        raise ConformanceError(
            f"{where}, the core would reject the fit: {error}. It expects a converged fit with slopes of shape "
            f"{layout.seen.shape} and intercepts of shape {(n_groups, len(layout.owners))}, NaN just where a group "
            f"never saw an item, means and variances of shape {(n_groups,)}"
            f"{f', and a finite covariance of shape {(size, size)}' if covariance else ''}."
        ) from error
    require(
        isinstance(fit.notes, tuple) and all(isinstance(note, str) for note in fit.notes),
        f"{where}, the notes are {fit.notes!r}, not a tuple of sentences.",
    )
    falling = (np.diff(fit.intercepts) <= 0) & (np.diff(layout.owners) == 0)
    require(
        case.model != "grm" or not falling.any(),
        f"{where}, an item's intercepts do not rise. The model is logit P(k or above) = slope * theta - intercept.",
    )


def _where(case: Case, constraints: Constraints) -> str:
    if constraints == CONFIGURAL:
        return f"On {case.description} with nothing tied"
    further = f", apart={sorted((item, sorted(own)) for item, own in constraints.apart)}" if constraints.apart else ""
    if constraints.fixed:
        further += f", fixed={constraints.fixed}, free_reference={constraints.free_reference}"
    return (
        f"On {case.description} with Constraints(slopes={sorted(constraints.slopes)}, "
        f"intercepts={sorted(constraints.intercepts)}, free_means={constraints.free_means}, "
        f"free_variances={constraints.free_variances}{further})"
    )


@dataclass(frozen=True)
class Tolerance:
    estimates: float
    """In standard errors."""
    covariances: float
    """As a share of the product of the two standard errors."""


_EXACT = Tolerance(estimates=0.02, covariances=0.02)
_APPROXIMATE = Tolerance(estimates=0.5, covariances=0.25)


def tolerance(attempt: Attempt) -> Tolerance:
    return _EXACT if attempt.exact else _APPROXIMATE


def require_near(attempt: Attempt, values: Floats, expected: Floats, limit: float, source: str) -> None:
    """Every free parameter lies within `limit` standard errors of what `source` says."""
    values, expected = values.ravel(), expected.ravel()
    gaps = np.abs(values - expected) / attempt.surface.errors
    at = int(np.nanargmax(gaps))
    attempt.require(
        gaps[at] <= limit,
        f"{attempt.names[at]} is {values[at]:.4f}, but {source} {expected[at]:.4f}: {gaps[at]:.3g} standard errors "
        f"away, where {limit:g} are allowed. {_model_in_words(attempt)}",
    )


def require_constraints(attempt: Attempt) -> None:
    """Tied parameters are equal, and all that are not free have their values."""
    values, free, names = attempt.fit.parameters.ravel(), attempt.surface.free, attempt.names
    for first, *others in map(np.flatnonzero, free.T):
        for other in others:
            attempt.require(
                abs(values[other] - values[first]) < _ROUNDING,
                f"{names[first]} ({values[first]:.6f}) and {names[other]} ({values[other]:.6f}) must be equal.",
            )
    fixed = attempt.surface.constants
    for at in np.flatnonzero(~free.any(axis=1) & np.isfinite(values)):
        attempt.require(
            abs(values[at] - fixed[at]) < _ROUNDING,
            f"{names[at]} is {values[at]:.6f}, but is fixed at {fixed[at]:g}.",
        )


def require_maximum(attempt: Attempt) -> None:
    """The fit obeys the constraints, and no other that does is more likely."""
    require_constraints(attempt)
    attempt.require(
        attempt.surface.at_a_peak,
        f"the estimates are far from any maximum of the likelihood. {_model_in_words(attempt)}",
    )
    values = attempt.fit.parameters.ravel()
    best = values + attempt.surface.step
    require_near(attempt, values, best, tolerance(attempt).estimates, "the likelihood is highest near")


def require_log_likelihood(attempt: Attempt) -> None:
    reported, actual = attempt.fit.log_likelihood, attempt.surface.log_likelihood
    attempt.require(
        abs(reported - actual) < LOG_LIKELIHOOD_TOLERANCE,
        f"the log-likelihood is reported as {reported:.3f}, but is {actual:.3f} at the returned estimates. "
        "It is the natural logarithm, summed over all persons of all groups, each times its weight.",
    )


def require_covariance_layout(attempt: Attempt) -> None:
    """Rows of fixed and unseen parameters are zero, and those of tied ones repeat."""
    covariance, free, names = _covariance(attempt), attempt.surface.free, attempt.names
    attempt.require(np.abs(covariance - covariance.T).max() < _ROUNDING, "the covariance is not symmetric.")
    layout = "It runs over Fit.parameters, row by row: a group's slopes, intercepts, further blocks, mean and variance."
    for at, row in enumerate(covariance):
        if not free[at].any():
            attempt.require(not row.any(), f"the covariance of {names[at]} must be zero: it is not estimated. {layout}")
            continue
        attempt.require(row[at] > 0, f"the covariance gives {names[at]} no error, though it is estimated. {layout}")
        twin = int((free @ free[at]).argmax())
        attempt.require(
            np.abs(row - covariance[twin]).max() < _ROUNDING,
            f"the covariance must repeat the row of {names[twin]} for {names[at]}, as they are tied. {layout}",
        )


def require_covariance_size(attempt: Attempt) -> None:
    covariance, expected, errors = _covariance(attempt), attempt.surface.covariance, attempt.surface.errors
    gaps = np.abs(covariance - expected) / np.outer(errors, errors)
    row, column = np.unravel_index(np.nanargmax(gaps), gaps.shape)
    pair = f"{attempt.names[row]} with {'itself' if row == column else attempt.names[column]}"
    plain = "the sandwich" if family_of(attempt.case.model).sandwich else "the inverse of the observed information"
    source = plain if attempt.case.responses.design_df is None else "the sample design"
    attempt.require(
        gaps[row, column] <= tolerance(attempt).covariances,
        f"the covariance of {pair} is {covariance[row, column]:.3g}, but {source} "
        f"gives {expected[row, column]:.3g}. Check the signs and scales of the parameters, and their order.",
    )


def _covariance(attempt: Attempt) -> Floats:
    assert attempt.fit.covariance is not None, "the form of the fit has been checked"
    return np.asarray(attempt.fit.covariance)


def _model_in_words(attempt: Attempt) -> str:
    if attempt.case.model in _OTHER_MODELS:
        return f"The model is {_OTHER_MODELS[attempt.case.model]}."
    event = _EVENTS.get(attempt.case.model, "P")
    return f"The model is logit {event} = slope * theta - intercept, without a factor 1.7."
