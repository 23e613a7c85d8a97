"""One data set on one backend: its configural fit, and every further fit made once and checked."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import CONFIGURAL, Backend, Constraints, Fit, Fitter, get_backend
from dif_anchor.backend.contract import Forerunner
from dif_anchor.backend.registry import gives_errors, require_support
from dif_anchor.data.responses import Responses
from dif_anchor.data.screening import Screened, screen
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.fitting.checks import check_maximum, check_shape
from dif_anchor.method.admission import (
    require_binary_items,
    require_responses,
    require_room,
    require_trait,
    require_two_units,
    worst_item,
)
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import oriented
from dif_anchor.progress import working_on
from dif_anchor.text import counted, listing

# A restricted model may beat the configural one by this much through an estimator's stopping rule.
_LOG_LIKELIHOOD_SLACK = 0.01
# Of larger covariances only the latest is kept, or memory would grow with the number of clusters.
_SMALL_COVARIANCE = 100_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """Items are counted by their position in `responses`, which lacks the removed ones."""

    source: Responses
    screened: Screened
    model: str
    layout: Layout
    backend: Backend
    fitter: Fitter
    configural: Fit
    errors: bool
    """Whether the fits that results report carry a covariance."""
    _fits: dict[Constraints, Fit | FitError] = field(default_factory=dict)

    @property
    def responses(self) -> Responses:
        return self.screened.responses

    @cached_property
    def boundary_weights(self) -> Floats:
        """Within each item, in proportion to p (1 - p), for the pooled share p at or above the boundary."""
        layout = self.layout
        if len(layout.owners) == layout.n_items:
            return np.ones(layout.n_items)
        counts = sum(sample.category_counts(weighted=True) for sample in self.responses.samples)
        reached = np.cumsum(np.flip(counts, axis=1), axis=1)[:, ::-1]
        levels = np.arange(len(layout.owners)) - layout.firsts[layout.owners] + 1
        shares = reached[layout.owners, levels] / reached[layout.owners, 0]
        weights: Floats = shares * (1 - shares)
        return weights / layout.sum_by_item(weights)[layout.owners]

    def applicable(self, constraints: Constraints) -> Constraints:
        """As a backend takes them: slopes of 1 need no tie, and their variances are always free."""
        if self.layout.unit_slopes:
            return replace(constraints, slopes=frozenset(), free_variances=False)
        return constraints

    def fit(self, constraints: Constraints, *, errors: bool) -> Fit:
        """A checked fit, oriented like the configural one. Raises `FitError`."""
        constraints = self.applicable(constraints)
        known = self._fits.get(constraints, self.configural if constraints == CONFIGURAL else None)
        covariance = errors and self.errors
        if known is None or (covariance and isinstance(known, Fit) and known.covariance is None):
            try:
                known = _estimate(self.backend, self.fitter, self.layout, constraints, covariance)
                check_maximum(known, self.layout, covariance)
                if known.log_likelihood > self.configural.log_likelihood + _LOG_LIKELIHOOD_SLACK:
                    raise FitError("it beat the configural model, so one of the two is not at its maximum")
                known = oriented(known, constraints, self.configural)
            except FitError as error:
                known = error
            if covariance and self.layout.used.size * len(self.layout.items) > _SMALL_COVARIANCE:
                self._forget_covariances()
            self._fits[constraints] = known
        if isinstance(known, FitError):
            raise FitError(*known.args)
        return known

    def _forget_covariances(self) -> None:
        for constraints, fit in self._fits.items():
            if isinstance(fit, Fit) and fit.covariance is not None and constraints != CONFIGURAL:
                self._fits[constraints] = replace(fit, covariance=None)


def tie_slopes(items: Collection[int]) -> Constraints:
    return Constraints(slopes=frozenset(items), free_variances=True)


def tie_items(items: Collection[int]) -> Constraints:
    return Constraints(frozenset(items), frozenset(items), free_means=True, free_variances=True)


def calibrate(
    responses: Responses,
    model: str,
    backend: str | Backend,
    *,
    errors: bool = True,
    configural_errors: bool = True,
    near: Calibration | None = None,
) -> Calibration:
    """Fit the configural model, removing items that diverge, the worst first.

    Without `configural_errors`, only later fits carry a covariance.
    `near` is a calibration of similar data, with the same model and backend, whose work may be reused.
    """
    require_responses(responses)
    estimator = get_backend(backend)
    errors = errors and gives_errors(estimator, responses)
    require_binary_items(responses, model)
    require_room(responses)
    require_support(estimator, responses, model)
    diverged: dict[str, str] = {}
    try:
        while True:
            screened = screen(responses, diverged)
            if errors:
                require_two_units(screened.responses)
            layout = Layout.of(screened.responses, model)
            if near is not None and isinstance(near.fitter, Forerunner):
                fitter = near.fitter.prepare_near(screened.responses)
            else:
                fitter = estimator.prepare(screened.responses, model)
            fit = _estimate(estimator, fitter, layout, CONFIGURAL, errors and configural_errors)
            if not (worst := worst_item(fit, layout, screened.responses)):
                require_trait(fit, responses)
                check_maximum(fit, layout, errors and configural_errors)
                fit = oriented(fit, CONFIGURAL, None)
                return Calibration(responses, screened, model, layout, estimator, fitter, fit, errors)
            diverged |= worst
    except FitError as error:
        sizes = listing(f"{label} has {counted(size, 'person')}" for label, size in responses.persons.items())
        raise DifAnchorError(
            f"The backend {estimator.name!r} could not calibrate the groups: {error}. "
            f"Check that the items measure one trait and that the groups are large enough ({sizes})."
        ) from error


def _estimate(backend: Backend, fitter: Fitter, layout: Layout, constraints: Constraints, covariance: bool) -> Fit:
    display = working_on(f"{backend.name}: fitting {_describe(constraints)}") if backend.capabilities.slow else None
    with display or nullcontext():
        fit = fitter.fit(constraints, covariance=covariance)
    check_shape(fit, layout)
    return fit


def _describe(constraints: Constraints) -> str:
    if constraints == CONFIGURAL:
        return "the configural model"
    return f"{counted(len(constraints.slopes), 'tied slope')}, {counted(len(constraints.intercepts), 'tied intercept')}"
