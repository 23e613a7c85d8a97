"""Choosing the checks that a backend's capabilities call for, and running them."""

from collections.abc import Callable
from dataclasses import dataclass

from dif_anchor.backend import Backend, Capabilities, get_backend
from dif_anchor.conformance import promises
from dif_anchor.conformance.reference import MODELS
from dif_anchor.conformance.trial import ConformanceError, Trial, require
from dif_anchor.model.families import FAMILIES, family_of
from dif_anchor.model.family import Answers
from dif_anchor.text import counted, listing


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """One promise of one backend. Calling it raises `ConformanceError` if the promise is broken."""

    name: str
    promise: Callable[[Trial], None]
    trial: Trial

    def __repr__(self) -> str:
        return self.name

    def __call__(self) -> None:
        try:
            self.promise(self.trial)
        except ConformanceError:
            raise
        except Exception as error:
            raise ConformanceError(f"The check ended in {type(error).__name__}: {error}") from error


def checks_for(backend: str | Backend) -> list[Check]:
    """The checks that apply to a backend. They share their fits, and make none until called.

    With pytest: `@pytest.mark.parametrize("check", checks_for(backend), ids=str)`, and call `check()`.
    """
    estimator = get_backend(backend)
    able = estimator.capabilities
    require(isinstance(able, Capabilities), f"The backend's capabilities are {able!r}, not a Capabilities.")
    require(
        able.models and set(able.models) <= set(FAMILIES),
        f"The backend's models are {able.models!r}. Give a set of one or more of "
        f"{listing(map(repr, sorted(FAMILIES)))}.",
    )
    # The first of these gets every check; each of them gets the two that name a model.
    trials = [Trial(estimator, model) for model in MODELS if model in able.models]
    require(trials, f"The kit can check the models {listing(map(repr, MODELS))}, and the backend fits none of them.")
    general = [Check(promise.__name__, promise, trials[0]) for promise in _general_promises(able, trials[0].model)]
    of_models = (promises.fits_the_model, promises.combines_its_capabilities)
    return general + [Check(f"{each.__name__}[{trial.model}]", each, trial) for trial in trials for each in of_models]


def _general_promises(able: Capabilities, model: str) -> list[Callable[[Trial], None]]:
    slopes, design = not family_of(model).unit_slopes, able.covariance and able.design_errors
    applies = {
        promises.describes_itself: True,
        promises.returns_well_formed_fits: True,
        promises.recovers_the_truth: True,
        promises.calibrates_groups_separately: True,
        promises.ties_slopes_alone: slopes,
        promises.ties_intercepts_alone: True,
        promises.ties_slopes_and_intercepts_of_different_items: True,
        promises.ties_whole_items: True,
        promises.matches_the_closed_form_of_a_single_anchor: slopes,
        promises.reports_the_log_likelihood: able.exact,
        promises.approximates_likelihood_ratios: not able.exact,
        promises.lays_out_the_covariance: able.covariance,
        promises.inverts_the_observed_information: able.covariance,
        promises.fits_in_any_order: True,
        promises.only_starts_from_earlier_work: True,
        promises.keeps_or_refuses_negative_slopes: slopes,
        promises.skips_missing_responses: able.missing_responses,
        promises.leaves_unseen_items_empty: able.missing_responses,
        promises.fits_three_groups: able.many_groups,
        promises.follows_a_chain_of_groups: able.many_groups and able.missing_responses,
        promises.ties_items_in_some_groups: able.many_groups and able.partial_ties,
        promises.holds_fixed_items: able.fixed_items,
        promises.fits_a_covariate_of_two_values: able.covariate and family_of(model).answers is Answers.BINARY,
        promises.weights_persons: able.weights,
        promises.sums_within_sampling_units: design,
        promises.refits_under_replicate_weights: design and able.weights,
    }
    return [promise for promise, wanted in applies.items() if wanted]


def failures_of(backend: str | Backend) -> dict[str, str]:
    """Run every check that applies: the name of each that fails, and what is wrong."""
    failures = {}
    for check in checks_for(backend):
        try:
            check()
        except ConformanceError as error:
            failures[check.name] = str(error)
    return failures


def check_backend(backend: str | Backend) -> None:
    """Run every check that applies, and raise one `ConformanceError` that lists all failures."""
    failures = failures_of(backend)
    lines = (f"- {name}: {complaint}" for name, complaint in failures.items())
    require(not failures, "\n".join([f"The backend fails {counted(len(failures), 'check')}.", *lines]))
