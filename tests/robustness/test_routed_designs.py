"""Adaptive and multistage tests, judged against a maximum found elsewhere: a zero gradient shows only a peak."""

from types import SimpleNamespace

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.backend import get_backend
from dif_anchor.method.calibration import calibrate
from tests.robustness.awkward import routed_case
from tests.robustness.checks import LOG_LIKELIHOOD_ERROR
from tests.robustness.textbook import Textbook
from tests.support import has_note

ONE_CLUSTER = {"n_slope_clusters": 1, "n_intercept_clusters": 1}
# Without the starts from the routes, this one's configural fit ends on a peak below the scalar model.
TRAPPING = 6


@pytest.mark.parametrize("seed", range(6))
def test_the_fit_is_as_high_as_a_general_optimiser_gets_from_the_truth(seed):
    case, truth = routed_case(seed)
    responses = case.read()
    record = da.analyze(responses, **case.settings, **ONE_CLUSTER).record
    configural, metric, scalar = record.models
    book = Textbook(responses, record.data, case.settings["model"])
    highest = book.climb(truth, book.slots(), 40)[1]
    assert -LOG_LIKELIHOOD_ERROR < configural.log_likelihood - highest < 5
    assert configural.log_likelihood > metric.log_likelihood > scalar.log_likelihood
    assert (np.sign(scalar.slopes[0]) == np.sign(truth[0, : len(responses.items)])).all()
    assert abs(scalar.means[1] - 0.5) < 3 * scalar.moment_covariances[1, 0, 0] ** 0.5


@pytest.fixture
def trapped(monkeypatch):
    """The data, the highest log-likelihoods, and from now on only the starts that lead to a lower peak."""
    responses = routed_case(TRAPPING)[0].read()
    highest = da.analyze(responses, **ONE_CLUSTER)
    monkeypatch.setattr("dif_anchor_native.start._routed", lambda _: False)
    assert calibrate(responses, "2pl", "native").configural.log_likelihood < highest.record.models[2].log_likelihood
    return responses, highest


def test_when_a_restricted_model_wins_the_freer_one_is_searched_again_and_all_steps_follow(trapped):
    responses, highest = trapped
    result = da.analyze(responses, **ONE_CLUSTER)
    np.testing.assert_allclose(result.invariance["log_likelihood"], highest.invariance["log_likelihood"], atol=0.01)
    assert result.clusters == highest.clusters
    assert result.notes == highest.notes


def test_a_backend_that_cannot_search_again_shows_no_impossible_table(trapped):
    native = get_backend("native")
    plain = SimpleNamespace(
        name="plain",
        version="1",
        capabilities=native.capabilities,
        prepare=lambda *job: SimpleNamespace(fit=native.prepare(*job).fit),
    )
    result = da.analyze(trapped[0], backend=plain, **ONE_CLUSTER)
    assert has_note(result, "it beat the configural model")
    assert result.invariance["log_likelihood"].idxmax() == "configural"


@pytest.mark.parametrize("seed", [0, 1, TRAPPING])
def test_giving_up_starts_that_lag_keeps_the_maximum(seed, monkeypatch):
    responses = routed_case(seed)[0].read()
    patient = calibrate(responses, "2pl", "native").configural.log_likelihood
    monkeypatch.setattr("dif_anchor.fitting.maxima._MANY_CURVES", 0)
    assert calibrate(responses, "2pl", "native").configural.log_likelihood == pytest.approx(patient, abs=1e-3)
