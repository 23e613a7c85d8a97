from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, Constraints, GroupData, GroupEstimates, SeparateBackend, from_calibrations
from dif_anchor.conformance import checks_for
from tests.backend.calibrations import exact
from tests.support import has_note, partition


def adapted(change=lambda estimates, group: estimates):
    return SeparateBackend(lambda group: change(exact(group), group), name="mine", version="1", missing_responses=True)


def with_entry(array, at, value):
    changed = array.copy()
    changed[at] = value
    return changed


@pytest.fixture
def stored(responses):
    return {group.label: replace(exact(group), items=group.items) for group in GroupData.each_of(responses)}


@pytest.mark.parametrize("check", checks_for(adapted()), ids=str)
def test_the_adapter_conforms(check):
    check()


@pytest.mark.parametrize("tied", [[0, 1, 4], list(range(12))])
def test_a_fit_is_the_minimum_distance_solution(responses, stored, tied):
    reference, focal = stored.values()

    def residuals(free):
        own, other, (mean, sd) = free[:24].reshape(2, -1), free[24:48].reshape(2, -1).copy(), free[48:]
        other[:, tied] = own[0, tied] * sd, own[1, tied] - own[0, tied] * mean
        gaps = (
            (each, found.ravel() - np.r_[each.slopes, each.intercepts])
            for each, found in zip(stored.values(), (own, other), strict=True)
        )
        return np.concatenate([np.linalg.solve(np.linalg.cholesky(each.covariance), gap) for each, gap in gaps])

    start = np.r_[reference.slopes, reference.intercepts, focal.slopes, focal.intercepts, 0, 1]
    best = least_squares(residuals, start, ftol=1e-14, xtol=1e-14)
    constraints = Constraints(frozenset(tied), frozenset(tied), free_means=True, free_variances=True)
    fit = from_calibrations(stored).prepare(responses, "2pl").fit(constraints, covariance=False)
    assert [fit.means[1], fit.variances[1]] == pytest.approx([best.x[48], best.x[49] ** 2], abs=1e-4)
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood + focal.log_likelihood - best.cost, abs=1e-5)


def test_results_say_that_they_are_approximate(responses, result):
    mine = da.analyze(responses, backend=adapted())
    assert partition(mine) == partition(result)
    assert not mine.provenance.exact
    assert has_note(mine, "approximate", "'mine'")
    assert has_note(mine, "minimum distance", "scalar model")
    assert not has_note(mine, "log-likelihoods")
    assert mine.invariance.loc["configural", "aic"] == pytest.approx(result.invariance.loc["configural", "aic"])


def test_without_a_log_likelihood_only_its_level_changes(responses):
    full = da.analyze(responses, backend=adapted())
    bare = da.analyze(responses, backend=adapted(lambda e, g: replace(e, log_likelihood=None) if g.label == "B" else e))
    assert bare.invariance.loc["configural", "log_likelihood"] == 0
    assert bare.invariance.loc["scalar", "chi2"] == pytest.approx(full.invariance.loc["scalar", "chi2"])
    assert has_note(bare, "relative to the configural model")


@pytest.mark.parametrize("turned", ["A", "B", "AB"])
def test_the_direction_of_a_groups_scale_does_not_matter(responses, turned):
    def turn(estimates, group):
        signs = np.repeat([-1 if group.label in turned else 1, 1], 12)
        covariance = estimates.covariance * np.outer(signs, signs)
        return replace(estimates, slopes=estimates.slopes * signs[0], covariance=covariance)

    plain, other = (da.analyze(responses, backend=each).estimates for each in (adapted(), adapted(turn)))
    np.testing.assert_allclose(other.select_dtypes(float), plain.select_dtypes(float), atol=1e-8)


def test_a_diverged_item_is_removed_and_the_rest_calibrated_again(responses):
    calls = []

    def diverge(estimates, group):
        calls.append((group.label, len(group.items)))
        if group.items[0] != "item01":
            return estimates
        return replace(estimates, slopes=with_entry(estimates.slopes, 0, 40), covariance=estimates.covariance * np.nan)

    assert has_note(da.analyze(responses, backend=adapted(diverge)), "Removed item01", "diverge")
    assert calls == [("A", 12), ("B", 12), ("A", 11), ("B", 11)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: (e.slopes, e.intercepts), "returned a tuple for A"),
        (lambda e: replace(e, slopes=e.slopes[1:]), "shapes"),
        (lambda e: replace(e, covariance=e.covariance.diagonal()), r"need .* \(24, 24\)"),
        (lambda e: replace(e, slopes=["steep"]), "Cannot read the slopes"),
        (lambda e: replace(e, log_likelihood=812.0), "not the deviance"),
        (lambda e: replace(e, log_likelihood=np.nan), "log-likelihood is nan"),
        (lambda e: GroupEstimates(e.slopes[:3], e.intercepts[:3], np.eye(6)), "A has 3 items, but the group has 12"),
        (lambda e: replace(e, items=["one"]), "1 name for 12 slopes"),
        (lambda e: replace(e, items=["one"] * 12), "repeats one"),
        (lambda e: replace(e, intercepts=with_entry(e.intercepts, 2, np.nan)), "A has no finite estimates of item03"),
        (lambda e: replace(e, covariance=with_entry(e.covariance, (13, 13), 0)), "no positive variance for item02"),
        (lambda e: replace(e, covariance=with_entry(e.covariance, (0, 1), np.nan)), "not finite"),
        (lambda e: replace(e, covariance=np.tril(e.covariance)), "not symmetric"),
        (lambda e: replace(e, covariance=2 - np.eye(24)), "not positive definite"),
        (lambda e: replace(e, converged=False), "did not converge"),
    ],
)
def test_unusable_estimates_are_refused(responses, change, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.analyze(responses, backend=adapted(lambda estimates, group: change(estimates)))


def test_missing_responses_need_to_be_declared(frame):
    frame.loc[0, "item01"] = np.nan
    with pytest.raises(da.DifAnchorError, match="does not support missing responses"):
        da.analyze(da.read_responses(frame, "group"), backend=SeparateBackend(exact, name="mine", version="1"))


def test_difficulties_are_converted_by_the_delta_method(stored):
    given = stored["A"]
    a, b = given.slopes, given.intercepts
    jacobian = np.block([[np.eye(12), np.zeros((12, 12))], [np.diag(-b / a**2), np.diag(1 / a)]])
    back = GroupEstimates.from_difficulties(a, b / a, jacobian @ given.covariance @ jacobian.T, items=given.items)
    np.testing.assert_allclose(back.intercepts, b)
    np.testing.assert_allclose(back.covariance, given.covariance, atol=1e-12)


def test_calibrations_from_elsewhere_are_matched_by_label_and_name(frame, responses, stored):
    shuffled = frame[frame.columns[::-1]].assign(group=frame["group"].map({"A": 1, "B": 2}))
    backend = from_calibrations({2: stored["B"], 1: stored["A"]})
    found = da.fit_anchored(da.read_responses(shuffled, "group"), "item0[1-3]", backend=backend).estimates
    expected = da.fit_anchored(responses, "item0[1-3]", backend=adapted()).estimates
    np.testing.assert_allclose(found.select_dtypes(float), expected.select_dtypes(float), atol=1e-6)


def test_removing_an_imported_item_keeps_the_others_estimates_and_errors(responses, stored):
    stored["B"] = replace(stored["B"], slopes=with_entry(stored["B"].slopes, 4, 40))
    backend = from_calibrations(stored)
    result = da.analyze(responses, backend=backend)
    assert has_note(result, "Removed item05")
    assert has_note(result, "also holds item05")
    assert has_note(result, "relative to the configural model")
    fit = backend.prepare(responses.without(["item05"]), "2pl").fit(CONFIGURAL, covariance=True)
    np.testing.assert_allclose(fit.slopes[0], np.delete(stored["A"].slopes, 4))
    np.testing.assert_allclose(np.diag(fit.covariance)[:22], np.delete(stored["A"].covariance.diagonal(), [4, 16]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda s: from_calibrations({"A": s["A"], "b": s["B"]}), "no calibration of the group 'B'. Did you mean 'b'"),
        (lambda s: from_calibrations(s | {"B": replace(s["B"], items=list("abcdefghijkl"))}), "B lacks item01"),
        (lambda s: from_calibrations(s | {"B": replace(s["B"], items=None)}), "B must name its items"),
        (lambda s: from_calibrations(list(s.values())), "takes a mapping"),
        (lambda s: SeparateBackend(s, name="mine", version="1"), "use from_calibrations"),
    ],
)
def test_calibrations_that_do_not_match_are_refused(responses, stored, build, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.analyze(responses, backend=build(stored))
