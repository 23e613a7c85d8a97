"""Sound backends pass the kit, and each kind of mistake fails the check that is named after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, Capabilities
from dif_anchor.conformance import ConformanceError, cases, check_backend, checks_for, failures_of
from dif_anchor.conformance.reference import Surface
from dif_anchor.data.responses import Sample
from dif_anchor.model.scaling import oriented
from dif_anchor_native import NativeBackend
from tests.ordered import person_log_likelihoods


def unchanged(value):
    return value


@dataclass(frozen=True)
class Altered:
    """The native backend, with a change to what it reads, is asked for, or returns."""

    data: Callable = unchanged
    request: Callable = unchanged
    answer: Callable = unchanged
    fitter: Callable = unchanged
    model: Callable = unchanged
    capabilities: Capabilities = Capabilities(many_groups=True)
    name: str = "altered"
    version: str = "1"

    def prepare(self, responses, model):
        native = NativeBackend().prepare(self.data(responses), self.model(model))

        def fit(constraints, *, covariance):
            found = native.fit(self.request(constraints), covariance=covariance)
            return self.answer(replace(found, covariance=np.asarray(found.covariance) if covariance else None))

        return SimpleNamespace(fit=self.fitter(fit))


def returning(**changes):
    def answer(fit):
        present = {name: change for name, change in changes.items() if getattr(fit, name) is not None}
        return replace(fit, **{name: change(getattr(fit, name)) for name, change in present.items()})

    return Altered(answer=answer)


def reading(change, **details):
    return Altered(data=lambda responses: replace(responses, samples=tuple(map(change, responses.samples))), **details)


def asked(**changes):
    return Altered(request=lambda wanted: replace(wanted, **{name: way(wanted) for name, way in changes.items()}))


def gaps_as_wrong(sample):
    return Sample(sample.label, np.where(sample.answered > 0, sample.scores.clip(0), sample.scores))


def complete_rows(sample):
    return Sample(sample.label, sample.scores[(sample.scores[:, sample.answered > 0] >= 0).all(axis=1)])


def negated_intercept_rows(covariance):
    signs = np.resize(np.repeat([1, -1, 1], [7, 7, 2]), len(covariance))
    return covariance * np.outer(signs, signs)


def item_by_item(covariance):
    own = np.r_[np.arange(14).reshape(2, 7).T.ravel(), 14, 15]
    order = np.concatenate([own + first for first in range(0, len(covariance), 16)])
    return covariance[np.ix_(order, order)]


def drifting(fit):
    earlier = []

    def drifted(constraints, *, covariance):
        earlier.append(fit(constraints, covariance=covariance))
        return replace(earlier[-1], slopes=earlier[-1].slopes + 0.01 * (len(earlier) - 1))

    return drifted


def reusing_its_array(fit):
    shared = np.zeros((2, 7))

    def reused(constraints, *, covariance):
        found = fit(constraints, covariance=covariance)
        shared[:] = found.slopes
        return replace(found, slopes=shared)

    return reused


def refusing_negative_slopes(fit):
    if fit.slopes.min() < 0:
        raise da.DifAnchorError("Something is wrong.")
    return fit


def third_group_like_second(fit):
    return replace(fit, means=fit.means[[0, 1, 1][: len(fit.means)]])


def declaring(backend, *models, **more):
    return replace(backend, capabilities=Capabilities(frozenset(models or ["2pl"]), **more))


def with_design(backend):
    return declaring(backend, weights=True, design_errors=True)


def summed_intercepts(fit):
    """As mirt reports partial credit items."""
    owners = cases.case("gpcm").responses.owners
    return replace(fit, intercepts=fit.intercepts @ np.triu(owners[:, None] == owners))


def reference_variance_of_one(fit):
    return replace(fit, variances=fit.variances / fit.variances[0])


def units_within_groups(sample):
    return replace(sample, units=sample.units + 1000 * len(sample.label))


def unweighted_if_ordered(sample):
    return replace(sample, weights=None) if sample.scores.max() > 1 else sample


def without_replicates(responses):
    samples = (replace(sample, replicate_weights=None) for sample in responses.samples)
    return replace(responses, samples=tuple(samples), replication=None)


class Stale(Altered):
    def prepare(self, responses, model):
        fitter = super().prepare(responses, model)
        return SimpleNamespace(fit=fitter.fit, prepare_near=lambda _: fitter)


def halved_steps(sample):
    return replace(sample, covariate=sample.covariate / 2)


MISTAKES = {
    "no version": (Altered(version=""), "describes_itself", "version"),
    "a dictionary": (Altered(answer=vars), "returns_well_formed_fits", "not a Fit"),
    "items by groups": (returning(slopes=np.transpose), "returns_well_formed_fits", r"shape \(2, 7\)"),
    "never converges": (returning(converged=lambda _: False), "returns_well_formed_fits", "did not converge"),
    "one note as text": (returning(notes=lambda _: "Fine."), "returns_well_formed_fits", "tuple of sentences"),
    "crashes": (Altered(answer=lambda _: 1 / 0), "returns_well_formed_fits", "ZeroDivisionError"),
    "easiness": (returning(intercepts=np.negative), "recovers_the_truth", "intercept of item"),
    "normal ogive": (returning(slopes=lambda slopes: slopes / 1.7), "recovers_the_truth", "factor 1.7"),
    "reference minus focal": (returning(means=np.negative), "recovers_the_truth", "mean in the group 'focal'"),
    "stops early": (returning(slopes=lambda slopes: slopes * 1.002), "calibrates_groups_separately", "highest near"),
    "ties the first items": (
        asked(slopes=lambda wanted: frozenset(range(len(wanted.slopes)))),
        "ties_slopes_alone",
        "must be equal",
    ),
    "variance stays fixed": (asked(free_variances=lambda _: False), "ties_slopes_alone", "highest near"),
    "intercepts bring slopes": (
        asked(slopes=lambda wanted: wanted.slopes | wanted.intercepts),
        "ties_intercepts_alone",
        "highest near",
    ),
    "frees the mean unasked": (
        asked(free_means=lambda wanted: bool(wanted.intercepts)),
        "ties_slopes_and_intercepts_of_different_items",
        "fixed at 0",
    ),
    "ties no intercept": (
        asked(intercepts=lambda _: frozenset(), free_means=lambda _: False),
        "ties_whole_items",
        "must be equal",
    ),
    "SD for variance": (returning(variances=np.sqrt), "matches_the_closed_form_of_a_single_anchor", "variance"),
    "deviance": (returning(log_likelihood=lambda value: -2 * value), "reports_the_log_likelihood", "reported as"),
    "approximate deviance": (
        replace(returning(log_likelihood=lambda value: -2 * value), capabilities=Capabilities(exact=False)),
        "approximates_likelihood_ratios",
        "should be near",
    ),
    "covariance by item": (returning(covariance=item_by_item), "lays_out_the_covariance", "as they are tied"),
    "covariance backwards": (returning(covariance=np.flip), "lays_out_the_covariance", "no error"),
    "errors for fixed moments": (
        returning(covariance=lambda matrix: matrix + 1e-4),
        "lays_out_the_covariance",
        "must be zero",
    ),
    "covariance too large": (
        returning(covariance=lambda matrix: matrix * 1.05),
        "inverts_the_observed_information",
        "with itself",
    ),
    "covariance of easiness": (
        returning(covariance=negated_intercept_rows),
        "inverts_the_observed_information",
        "signs",
    ),
    "drifts": (Altered(fitter=drifting), "fits_in_any_order", "another order"),
    "reuses an array": (Altered(fitter=reusing_its_array), "fits_in_any_order", "overwrote"),
    "bounds its slopes": (
        returning(slopes=lambda slopes: slopes.clip(0.2)),
        "keeps_or_refuses_negative_slopes",
        "reverse-keyed",
    ),
    "refuses vaguely": (Altered(answer=refusing_negative_slopes), "keeps_or_refuses_negative_slopes", "name the item"),
    "gaps as wrong": (reading(gaps_as_wrong), "skips_missing_responses", "missing responses"),
    "drops persons with gaps": (reading(complete_rows), "skips_missing_responses", "missing responses"),
    "zeros for unseen items": (
        returning(slopes=np.nan_to_num, intercepts=np.nan_to_num),
        "leaves_unseen_items_empty",
        "never saw",
    ),
    "loses a tie that the reference lacks": (
        asked(intercepts=lambda wanted: wanted.intercepts - {6}),
        "follows_a_chain_of_groups",
        "must be equal",
    ),
    "ignores partial ties": (
        replace(asked(apart=lambda _: frozenset()), capabilities=Capabilities(many_groups=True, partial_ties=True)),
        "ties_items_in_some_groups",
        "the likelihood is highest near",
    ),
    "holds the reference beside fixed items": (
        replace(asked(free_reference=lambda _: False), capabilities=Capabilities(fixed_items=True)),
        "holds_fixed_items",
        "free_reference=True",
    ),
    "one focal mean": (Altered(answer=third_group_like_second), "fits_three_groups", "3 groups"),
    "ignores weights": (
        reading(lambda sample: replace(sample, weights=None), capabilities=Capabilities(weights=True)),
        "weights_persons",
        "with weights",
    ),
    "weights not of mean 1": (
        declaring(reading(lambda sample: replace(sample, weights=2 * sample.weights)), weights=True),
        "weights_persons",
        "times its weight",
    ),
    "model-based errors for units": (
        with_design(reading(lambda sample: replace(sample, units=None))),
        "sums_within_sampling_units",
        "the sample design gives",
    ),
    "units end with the group": (with_design(reading(units_within_groups)), "sums_within_sampling_units", "focal"),
    "sandwich for replicates": (
        with_design(Altered(data=without_replicates)),
        "refits_under_replicate_weights",
        "the sample design gives",
    ),
    "keeps the earlier data": (Stale(), "only_starts_from_earlier_work", "resampled persons"),
    "another step": (declaring(reading(halved_steps), covariate=True), "fits_a_covariate_of_two_values", "focal|far"),
    "graded for partial credit": (
        declaring(Altered(model=lambda _: "grm"), "2pl", "gpcm"),
        "fits_the_model[gpcm]",
        "given k or k - 1",
    ),
    "partial credit for graded": (
        declaring(Altered(model=lambda _: "gpcm"), "2pl", "grm"),
        "fits_the_model[grm]",
        "k or above",
    ),
    "summed intercepts": (declaring(Altered(answer=summed_intercepts), "gpcm"), "recovers_the_truth", "intercept [23]"),
    "free slopes in Rasch": (
        declaring(Altered(model=lambda _: "2pl"), "2pl", "rasch"),
        "fits_the_model[rasch]",
        "slope of item1 .* fixed at 1",
    ),
    "fixed reference variance": (
        declaring(Altered(answer=reference_variance_of_one), "2pl", "pcm"),
        "fits_the_model[pcm]",
        "highest near",
    ),
    "guesses too much": (
        declaring(returning(further=lambda blocks: {name: own + 0.1 for name, own in blocks.items()}), "2pl", "3pl"),
        "fits_the_model[3pl]",
        r"one c per item",
    ),
    "error SDs for variances": (
        declaring(returning(further=lambda blocks: {name: own**0.5 for name, own in blocks.items()}), "2pl", "linear"),
        "fits_the_model[linear]",
        "the error variance of",
    ),
    "weights for binary items only": (
        declaring(reading(unweighted_if_ordered), "2pl", "grm", weights=True),
        "combines_its_capabilities[grm]",
        "weights, under the model 'grm'",
    ),
}


@pytest.mark.parametrize("check", checks_for("native"), ids=str)
def test_the_native_backend_conforms(check):
    check()


@pytest.mark.parametrize(("backend", "name", "complaint"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_fails_the_check_made_for_it(backend, name, complaint):
    (check,) = (each for each in checks_for(backend) if each.name == name)
    with pytest.raises(ConformanceError, match=complaint):
        check()


def test_every_check_has_a_mistake_that_fails_it():
    checks = checks_for("native") + checks_for(declaring(Altered(), exact=False))
    assert {check.promise.__name__ for check in checks} == {name.split("[")[0] for _, name, _ in MISTAKES.values()}


@pytest.mark.parametrize("mistake", ["gaps as wrong", "bounds its slopes", "ignores weights"])
def test_a_narrow_mistake_fails_nothing_unrelated(mistake):
    backend, name, _ = MISTAKES[mistake]
    assert failures_of(backend).keys() - {"combines_its_capabilities[2pl]"} == {name}


def test_one_call_lists_every_failure():
    with pytest.raises(ConformanceError, match=r"fails 3 checks.\n- describes_itself: .*\n- skips_missing_responses"):
        check_backend(reading(gaps_as_wrong, version=""))


def test_capabilities_choose_the_checks():
    able = Capabilities(missing_responses=False, covariance=False)
    assert (
        failures_of(reading(gaps_as_wrong, answer=lambda fit: replace(fit, covariance=None), capabilities=able)) == {}
    )
    with pytest.raises(ConformanceError, match="one or more of '2pl'"):
        checks_for(declaring(Altered(), "4pl"))


@pytest.mark.parametrize("model", ["rasch", "grm"])
def test_a_backend_of_one_other_model_gets_the_general_checks_under_it(model):
    asked = set()
    assert failures_of(declaring(Altered(model=lambda name: asked.add(name) or name), model)) == {}
    assert asked == {model}


def test_a_scale_that_points_the_other_way_is_no_mistake():
    def turned(fit):
        return oriented(fit, CONFIGURAL, replace(fit, slopes=-fit.slopes))

    assert turned(cases.truth("2pl")).slopes.max() < 0
    assert failures_of(Altered(answer=turned)) == {}


def test_the_kit_makes_few_fits_and_none_before_a_check_runs():
    requests = []
    checks = checks_for(Altered(request=lambda constraints: requests.append(constraints) or constraints))
    assert requests == []
    for check in checks:
        check()
    assert len(requests) == 15


@pytest.mark.parametrize("model", ["2pl", "gpcm", "grm"])
def test_the_kits_quadrature_matches_a_finer_one(model):
    rows, case = cases.truth(model).parameters, cases.case(model, cases.gaps)
    groups = zip(case.responses.samples, rows, strict=True)
    expected = sum(person_log_likelihoods(model, each.scores, case.responses.owners, row).sum() for each, row in groups)
    assert Surface(case.responses, case.model, cases.TIED_ITEMS, rows).log_likelihood == pytest.approx(
        expected, abs=1e-6
    )
