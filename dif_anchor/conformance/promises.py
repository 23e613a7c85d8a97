"""One function per promise of the contract. Its name is the name of the check."""

from dataclasses import replace

import numpy as np

from dif_anchor.backend import CONFIGURAL
from dif_anchor.backend.contract import Forerunner
from dif_anchor.conformance import cases
from dif_anchor.conformance.cases import TIED_ITEMS
from dif_anchor.conformance.trial import (
    Attempt,
    ConformanceError,
    Trial,
    require,
    require_constraints,
    require_covariance_layout,
    require_covariance_size,
    require_log_likelihood,
    require_maximum,
    require_near,
    tolerance,
)
from dif_anchor.errors import DifAnchorError
from dif_anchor.model.scaling import oriented

_SAMPLING_ERRORS = 4.0
# Minimum distance gives a Wald statistic, which differs this much from the likelihood ratio when the ties hold.
_APPROXIMATE_CHI2 = 0.5


def describes_itself(trial: Trial) -> None:
    for attribute in ("name", "version"):
        value = getattr(trial.backend, attribute)
        require(isinstance(value, str) and value.strip(), f"The {attribute} is {value!r}; results need it as text.")


def returns_well_formed_fits(trial: Trial) -> None:
    for attempt in _main_fits(trial):
        require_constraints(attempt)


def recovers_the_truth(trial: Trial) -> None:
    attempt, truth = trial.attempt(TIED_ITEMS), cases.truth(trial.model)
    found = oriented(attempt.fit, TIED_ITEMS, truth).parameters
    require_near(attempt, found, truth.parameters, _SAMPLING_ERRORS, "the data were simulated with")


def calibrates_groups_separately(trial: Trial) -> None:
    require_maximum(trial.attempt(CONFIGURAL))


def ties_slopes_alone(trial: Trial) -> None:
    require_maximum(trial.attempt(cases.TIED_SLOPES))


def ties_intercepts_alone(trial: Trial) -> None:
    require_maximum(trial.attempt(cases.TIED_INTERCEPTS))


def ties_slopes_and_intercepts_of_different_items(trial: Trial) -> None:
    require_maximum(trial.attempt(cases.TIED_UNEVENLY))


def ties_whole_items(trial: Trial) -> None:
    require_maximum(trial.attempt(TIED_ITEMS))


def matches_the_closed_form_of_a_single_anchor(trial: Trial) -> None:
    """One tied item restricts nothing: it only moves the separate calibrations onto one scale."""
    separate, attempt = (trial.attempt(each) for each in (CONFIGURAL, cases.TIED_SINGLE_ITEM))
    slopes = separate.fit.slopes[:, cases.SINGLE_ITEM]
    intercepts = separate.fit.intercepts[:, separate.case.responses.owners == cases.SINGLE_ITEM].ravel()
    found = oriented(attempt.fit, attempt.constraints, separate.fit).parameters
    expected = found.copy()
    expected[1, -2:] = (intercepts[0] - intercepts[1]) / slopes[0], (slopes[1] / slopes[0]) ** 2
    # Each of the two fits may use up the tolerance.
    limit = 2 * tolerance(attempt).estimates
    require_near(attempt, found, expected, limit, "the configural fit implies")


def reports_the_log_likelihood(trial: Trial) -> None:
    for attempt in _main_fits(trial):
        require_log_likelihood(attempt)


def approximates_likelihood_ratios(trial: Trial) -> None:
    free, tied = _main_fits(trial)
    reported = 2 * (free.fit.log_likelihood - tied.fit.log_likelihood)
    actual = 2 * (free.surface.log_likelihood - tied.surface.log_likelihood)
    tied.require(
        abs(reported - actual) < _APPROXIMATE_CHI2,
        f"twice the fall in log-likelihood from the configural fit is {reported:.2f}, but should be near {actual:.2f}.",
    )


def lays_out_the_covariance(trial: Trial) -> None:
    for attempt in _main_fits(trial):
        require_covariance_layout(attempt)


def inverts_the_observed_information(trial: Trial) -> None:
    for attempt in _main_fits(trial):
        require_covariance_size(attempt)


def fits_in_any_order(trial: Trial) -> None:
    """Earlier fits may serve as starting values, but must neither move a later fit nor be changed by it."""
    before, backwards = _main_fits(trial), Trial(trial.backend, trial.model)
    for attempt in reversed(before):
        again = oriented(backwards.attempt(attempt.constraints).fit, attempt.constraints, attempt.fit)
        limit = 2 * tolerance(attempt).estimates
        require_near(attempt, attempt.fit.parameters, again.parameters, limit, "fits in another order give")
    for attempt in backwards.attempts.values():
        attempt.require(
            np.array_equal(attempt.returned.parameters, attempt.fit.parameters),
            "a later fit overwrote the arrays of this one. Return new arrays each time.",
        )


def keeps_or_refuses_negative_slopes(trial: Trial) -> None:
    """An estimator that bounds its slopes must say so, and not return the bound."""
    try:
        attempt = trial.attempt(CONFIGURAL, cases.reversed_item)
    except ConformanceError:
        raise
    except DifAnchorError as error:
        item = cases.case(trial.model).responses.items[cases.REVERSED_ITEM]
        require(item in str(error), f"The refusal of a negative slope must name the item, {item}, but was: {error}")
    else:
        require_maximum(attempt)


def skips_missing_responses(trial: Trial) -> None:
    _require_all(trial.attempt(TIED_ITEMS, cases.gaps))


def leaves_unseen_items_empty(trial: Trial) -> None:
    _require_all(trial.attempt(TIED_ITEMS, cases.unseen_items))


def fits_three_groups(trial: Trial) -> None:
    for constraints in (CONFIGURAL, TIED_ITEMS):
        _require_all(trial.attempt(constraints, n_groups=3))


def follows_a_chain_of_groups(trial: Trial) -> None:
    """The third group shares no tied item with the first."""
    _require_all(trial.attempt(TIED_ITEMS, cases.chained, n_groups=3))


def ties_items_in_some_groups(trial: Trial) -> None:
    _require_all(trial.attempt(cases.TIED_IN_PART, n_groups=3))


def holds_fixed_items(trial: Trial) -> None:
    """They settle the scale, so that the first group's mean and variance are estimated too."""
    constraints = cases.fixed_items(trial.model)
    if not trial.backend.capabilities.partial_ties:
        constraints = replace(constraints, apart=frozenset())
    _require_all(trial.attempt(constraints))


def weights_persons(trial: Trial) -> None:
    _require_all(trial.attempt(TIED_ITEMS, cases.weights))


def sums_within_sampling_units(trial: Trial) -> None:
    for constraints in (CONFIGURAL, TIED_ITEMS):
        _require_all(trial.attempt(constraints, cases.units))


def refits_under_replicate_weights(trial: Trial) -> None:
    for constraints in (CONFIGURAL, TIED_ITEMS):
        _require_all(trial.attempt(constraints, cases.weights, cases.replicates))


def fits_a_covariate_of_two_values(trial: Trial) -> None:
    """With values of 0 and 1, it is the same model as that of two groups."""
    case = cases.case(trial.model)
    fitter = trial.backend.prepare(cases.over_a_covariate(case.responses), trial.model)
    for constraints in (CONFIGURAL, TIED_ITEMS):
        _require_all(trial.attempt_with(fitter, case, constraints))


def only_starts_from_earlier_work(trial: Trial) -> None:
    """A fitter need not offer `prepare_near`. If it does, the new fitter must answer for the new data."""
    earlier = trial.fitter(trial.attempt(TIED_ITEMS).case)
    if isinstance(earlier, Forerunner):
        for change in (cases.resampled, cases.other_focal):
            case = cases.case(trial.model, change)
            _require_all(trial.attempt_with(earlier.prepare_near(case.responses), case, TIED_ITEMS))


def fits_the_model(trial: Trial) -> None:
    """The three kinds of fit that every analysis makes."""
    for constraints in (CONFIGURAL, cases.TIED_SLOPES, TIED_ITEMS):
        _require_all(trial.attempt(constraints))


def combines_its_capabilities(trial: Trial) -> None:
    able = trial.backend.capabilities
    declared = {
        cases.gaps: able.missing_responses,
        cases.unseen_items: able.missing_responses,
        cases.weights: able.weights,
        cases.units: able.design_errors,
    }
    changes = (change for change, wanted in declared.items() if wanted)
    _require_all(trial.attempt(TIED_ITEMS, *changes, n_groups=3 if able.many_groups else 2))


def _main_fits(trial: Trial) -> list[Attempt]:
    return [trial.attempt(constraints) for constraints in (CONFIGURAL, TIED_ITEMS)]


def _require_all(attempt: Attempt) -> None:
    require_maximum(attempt)
    if attempt.exact:
        require_log_likelihood(attempt)
    if attempt.with_errors:
        require_covariance_layout(attempt)
        require_covariance_size(attempt)
