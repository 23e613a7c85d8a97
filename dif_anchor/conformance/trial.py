"""One backend's fits on the kit's cases, each made once however many checks look at it."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dif_anchor.backend import CONFIGURAL, Backend, Constraints, Fit, Fitter
from dif_anchor.backend.registry import gives_errors
from dif_anchor.conformance import cases
from dif_anchor.conformance.cases import TIED_ITEMS, Case, Change
from dif_anchor.conformance.surface import Surface
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.fitting.checks import check_maximum, check_shape
from dif_anchor.model.families import family_of
from dif_anchor.model.layout import Layout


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
        return Surface(self.case, self.constraints, self.fit.parameters)

    @cached_property
    def names(self) -> list[str]:
        """A name for each of the fit's flattened `parameters`."""
        items, groups = self.case.responses.items, self.case.responses.groups
        own = [f"the slope of {item}" for item in items]
        for item, size in zip(items, np.bincount(self.case.responses.owners), strict=True):
            own += [f"{f'intercept {at + 1}' if size > 1 else 'the intercept'} of {item}" for at in range(size)]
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
        # Errors are dear, so only the two kinds of fit whose errors results rest on ask for them.
        covariance = gives_errors(self.backend, case.responses) and constraints in (CONFIGURAL, self._asked(TIED_ITEMS))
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
        n_groups, size = len(layout.seen), layout.used.size + 2 * len(layout.seen)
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
    return (
        f"On {case.description} with Constraints(slopes={sorted(constraints.slopes)}, "
        f"intercepts={sorted(constraints.intercepts)}, free_means={constraints.free_means}, "
        f"free_variances={constraints.free_variances})"
    )
