"""One data set on one backend: its configural fit, and every further fit made once and checked."""

from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import CONFIGURAL, Backend, Constraints, Fit, Fitter, get_backend
from dif_anchor.backend.contract import Forerunner, Foresighted, Resumable
from dif_anchor.backend.registry import gives_errors, require_constraints, require_support
from dif_anchor.data.broken_cells import without_cells, without_constant_cells
from dif_anchor.data.responses import Responses, boundary_levels
from dif_anchor.data.screening import Screened, screen
from dif_anchor.data.small_groups import refuse_costly_groups, without_diverging_groups
from dif_anchor.data.standardizing import pooled_scales, standardized
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.fitting.checks import check_maximum, check_shape
from dif_anchor.method.admission import (
    diverging_cells,
    require_groups,
    require_responses,
    require_room,
    require_suitable_items,
    require_trait,
    require_two_units,
    worst_item,
)
from dif_anchor.method.floor_keying import turned_to_the_floor
from dif_anchor.method.packing import PackedFitter, narrowest_fitter
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.model.prior import log_prior_of
from dif_anchor.model.scaling import oriented
from dif_anchor.model.traits import FLOOR
from dif_anchor.progress import working_on
from dif_anchor.text import counted, listing

# A restricted model may beat the configural one by this much through an estimator's stopping rule.
_LOG_LIKELIHOOD_SLACK = 0.01
# Of larger covariances only the latest is kept, or memory would grow with the number of clusters.
_SMALL_COVARIANCE = 100_000
_DIVERGED = "the estimates diverge there, as when a score follows from other items' or few persons answered"


@dataclass(eq=False)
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
    scales: tuple[tuple[str, float, float], ...] = ()
    """For a model of real numbers: each item, and the mean and SD by which `responses` are standardized."""
    revision: int = 0
    """Rises when an earlier fit, perhaps the configural one, gives way to a higher maximum. Start over then."""
    _fits: dict[Constraints, Fit | FitError] = field(default_factory=dict)
    _expected_with_errors: set[Constraints] = field(default_factory=set)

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
        levels = boundary_levels(layout.owners)
        shares = reached[layout.owners, levels] / reached[layout.owners, 0]
        weights: Floats = shares * (1 - shares)
        return weights / layout.sum_by_item(weights)[layout.owners]

    def applicable(self, constraints: Constraints) -> Constraints:
        """As a backend takes them: slopes of 1 need no tie, and their variances are always free."""
        if self.layout.unit_slopes:
            return replace(constraints, slopes=frozenset(), free_variances=False)
        return constraints

    def expect(self, many: Iterable[Constraints], *, errors: bool) -> None:
        """Tell the fitter which fits are about to be asked for, in case it can make them together.

        One that is expected with errors gets them whoever asks first, so that it is made only once.
        """
        new = [each for each in map(self.applicable, many) if each not in self._fits]
        new = [each for each in new if each not in self._expected_with_errors]
        if errors:
            self._expected_with_errors.update(new)
        if new and self._foresighted:
            self._foresighted.expect(new, covariance=errors and self.errors)

    @cached_property
    def _foresighted(self) -> Foresighted | None:
        return self.fitter if isinstance(self.fitter, Foresighted) else None

    def fit(self, constraints: Constraints, *, errors: bool) -> Fit:
        """A checked fit, oriented like the configural one. Raises `FitError`."""
        constraints = self.applicable(constraints)
        known = self._fits.get(constraints, self.configural if constraints == CONFIGURAL else None)
        covariance = self.errors and (errors or (known is None and constraints in self._expected_with_errors))
        if known is None or (covariance and isinstance(known, Fit) and known.covariance is None):
            require_constraints(self.backend, constraints)
            if covariance and self.layout.used.size * len(self.layout.items) > _SMALL_COVARIANCE:
                self._forget_covariances()
            try:
                known = self._checked(constraints, covariance)
                self._raise_freer_models(known, constraints)
                known = oriented(known, constraints, self.configural)
            except FitError as error:
                known = error
            self._fits[constraints] = known
        if isinstance(known, FitError):
            raise FitError(*known.args)
        return known

    def _checked(self, constraints: Constraints, covariance: bool) -> Fit:
        fit = _estimate(self.backend, self.fitter, self.layout, constraints, covariance)
        check_maximum(fit, self.layout, covariance)
        return fit

    def _raise_freer_models(self, fit: Fit, constraints: Constraints) -> None:
        """A restricted model that beats a freer one shows that the freer one is on a lower peak. Search again."""
        if self._beats(fit, self.configural):
            better = self._searched_again(fit, constraints, CONFIGURAL, self.configural)
            self.configural = _as_configural(better, self.layout)
            # They all started from the lower peak.
            self._fits.clear()
            self._expected_with_errors.clear()
        freer = self.applicable(tie_slopes(constraints.slopes))
        known = self._fits.get(freer)
        nested = not (constraints.apart or constraints.fixed)
        if nested and isinstance(known, Fit) and self._beats(fit, known):
            self._fits[freer] = oriented(self._searched_again(fit, constraints, freer, known), freer, self.configural)

    def _searched_again(self, start: Fit, restricted: Constraints, freer: Constraints, beaten: Fit) -> Fit:
        if isinstance(self.fitter, Resumable):
            self.fitter.search_from(start, restricted)
            self.fitter.search_from(start, freer)
            better = self._checked(freer, beaten.covariance is not None)
            if not self._beats(start, better):
                self.revision += 1
                return better
        name = "the configural model" if freer == CONFIGURAL else "a freer model"
        raise FitError(f"it beat {name}, so one of the two is not at its maximum")

    def _beats(self, fit: Fit, other: Fit) -> bool:
        gain = fit.log_likelihood - other.log_likelihood
        gain += log_prior_of(fit, self.layout) - log_prior_of(other, self.layout)
        return gain > _LOG_LIKELIHOOD_SLACK

    def _forget_covariances(self) -> None:
        for constraints, fit in self._fits.items():
            if isinstance(fit, Fit) and fit.covariance is not None and constraints != CONFIGURAL:
                self._fits[constraints] = replace(fit, covariance=None)


def tie_slopes(items: Collection[int]) -> Constraints:
    return Constraints(slopes=frozenset(items), free_variances=True)


def tie_items(items: Collection[int], free: Collection[tuple[int, int]] = ()) -> Constraints:
    """`free` holds pairs of one of the items and a group in which it has parameters of its own."""
    apart = frozenset((item, frozenset({group})) for item, group in free)
    return Constraints(frozenset(items), frozenset(items), free_means=True, free_variances=True, apart=apart)


def shared_items(layout: Layout) -> list[int]:
    """What the global models tie: every item that two or more groups saw, across the groups that did."""
    return [int(item) for item in np.flatnonzero(layout.seen.sum(axis=0) > 1)]


@working_on("Calibrating")
def calibrate(
    responses: Responses,
    model: str,
    backend: str | Backend,
    *,
    errors: bool = True,
    configural_errors: bool = True,
    near: Calibration | None = None,
    by_cell: bool = False,
    packed: bool = False,
    alone: bool = False,
) -> Calibration:
    """Fit the configural model, removing items that diverge, the worst first.

    Without `configural_errors`, only later fits carry a covariance.
    `near` is a calibration of similar data, with the same model and backend, whose work may be reused.
    `by_cell` removes an item from only the groups in which it is constant or diverges, if two others keep it.
    `packed` is for callers who need no further fit: a `PackedFitter` may then hold the covariance.
    `alone` allows a single group, which a bank will stand beside.
    """
    require_responses(responses)
    if not alone:
        require_groups(responses)
    estimator = get_backend(backend)
    errors = errors and gives_errors(estimator, responses)
    require_suitable_items(responses, model)
    by_cell = by_cell and len(responses.samples) > 2
    if by_cell:
        # No group then costs the others an item, so all stay.
        responses = replace(without_constant_cells(responses), all_wanted=True)
    scales = pooled_scales(responses) if family_of(model).answers is Answers.CONTINUOUS else ()
    prepared = standardized(responses, scales) if scales else responses
    if not packed:
        require_room(prepared)
    require_support(estimator, responses, model)
    refuse_costly_groups(prepared)
    diverged: dict[str, str] = {}
    try:
        while True:
            screened = screen(prepared, diverged)
            if family_of(model).trait == FLOOR.name:
                screened = turned_to_the_floor(screened)
            if errors:
                require_two_units(screened.responses)
            layout = Layout.of(screened.responses, model)
            if near is not None and isinstance(near.fitter, Forerunner):
                fitter = near.fitter.prepare_near(screened.responses)
            elif packed:
                fitter = narrowest_fitter(estimator, screened.responses, layout)
            else:
                fitter = estimator.prepare(screened.responses, model)
            fit = _estimate(estimator, fitter, layout, CONFIGURAL, errors and configural_errors)
            if not (worst := worst_item(fit, layout, screened.responses)):
                require_trait(fit, responses)
                if isinstance(fitter, PackedFitter):
                    fitter.check(errors and configural_errors)
                else:
                    check_maximum(fit, layout, errors and configural_errors)
                fit = _as_configural(fit, layout)
                # Later fits of this data, and resamples of it, must keep its groups.
                responses = replace(responses, all_wanted=True)
                return Calibration(responses, screened, model, layout, estimator, fitter, fit, errors, scales)
            if by_cell and (spared := _without_diverged_cells(prepared, screened, fit, layout, worst)) is not prepared:
                responses = without_cells(responses, ~spared.seen, _DIVERGED)
                prepared = spared
            elif others := _without_spoiling_groups(responses, screened, fit, layout, worst):
                return calibrate(
                    others, model, backend, errors=errors, configural_errors=configural_errors, packed=packed
                )
            else:
                diverged |= worst
    except FitError as error:
        sizes = listing(f"{label} has {counted(size, 'person')}" for label, size in responses.persons.items())
        raise DifAnchorError(
            f"The backend {estimator.name!r} could not calibrate the groups: {error}. "
            f"Check that the items measure one trait and that the groups are large enough ({sizes})."
        ) from error


def _without_diverged_cells(
    responses: Responses, screened: Screened, fit: Fit, layout: Layout, items: Collection[str]
) -> Responses:
    cells = np.zeros(responses.seen.shape, dtype=bool)
    for item in items:
        cells[:, responses.items.index(item)] = diverging_cells(fit, layout)[:, screened.responses.items.index(item)]
    return without_cells(responses, cells, _DIVERGED)


def _without_spoiling_groups(
    responses: Responses, screened: Screened, fit: Fit, layout: Layout, items: Collection[str]
) -> Responses | None:
    (item,) = items
    diverges = diverging_cells(fit, layout)[:, screened.responses.items.index(item)]
    return without_diverging_groups(responses, item, diverges)


def _as_configural(fit: Fit, layout: Layout) -> Fit:
    """Oriented, and with a covariance that can be drawn from and saved, even if the groups share parameters."""
    fit = oriented(fit, CONFIGURAL, None)
    if layout.separable or fit.factored_covariance is None:
        return fit
    return replace(fit, covariance=fit.factored_covariance.with_one_factor())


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
