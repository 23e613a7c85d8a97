"""Each fit must be the maximum of the textbook likelihood, and its covariance that maximum's curvature."""

from threading import current_thread
from unittest.mock import patch

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from dif_anchor import read_responses
from dif_anchor.backend import CONFIGURAL, Constraints
from dif_anchor.data.responses import Responses, Sample
from dif_anchor.fitting.newton import solver
from dif_anchor.method.calibration import calibrate
from dif_anchor.simulation.drawing import answer_in_groups, random_items
from dif_anchor_native import NativeBackend, separate
from dif_anchor_native.guessing import GuessingLikelihood
from tests.support import draw_scores, plain_log_likelihood

SLOPES, INTERCEPTS = np.array([1.0, 1.6, 0.8, 1.3, 1.1]), np.array([-0.5, 0.2, 0.9, 0.0, -1.0])
CASES = {
    "configural": CONFIGURAL,
    "slopes": Constraints(frozenset({0, 2}), free_variances=True),
    "anchor": Constraints(frozenset({0, 1}), frozenset({0, 1}), True, True),
    "intercept with a fixed mean": Constraints(frozenset({0, 1}), frozenset({1}), False, True),
    "crossed": Constraints(frozenset({0, 1}), frozenset({1, 2}), True, True),
    "intercepts only": Constraints(frozenset(), frozenset({1, 2}), True, False),
}


def make_responses(moments, unseen=False):
    rng = np.random.default_rng(4)
    scores = [draw_scores(rng, SLOPES, INTERCEPTS, 500, mean, sd, missing=0.1) for mean, sd in moments]
    if unseen:
        scores[1][:, 4] = -1
    return Responses(tuple("abcde"), tuple(Sample(str(at), own) for at, own in enumerate(scores)), ((0, 1),) * 5)


def free_directions(constraints, fit):
    """A row per free parameter: how it moves `fit.parameters`."""
    shape, directions = fit.parameters.shape, []
    tied = {*constraints.slopes, *(5 + item for item in constraints.intercepts)}
    for group, column in np.ndindex(shape):
        moment_free = group > 0 and (constraints.free_means, constraints.free_variances)[column % 2]
        if np.isfinite(fit.parameters[group, column]) and (
            moment_free if column >= 10 else not (group and column in tied)
        ):
            direction = np.zeros(shape)
            direction[slice(None) if column in tied else group, column] = 1
            directions.append(direction.ravel())
    return np.array(directions)


@pytest.mark.parametrize(
    ("case", "n_groups", "unseen"), [*((case, 2, False) for case in CASES), ("anchor", 2, True), ("anchor", 3, True)]
)
def test_fit_is_the_maximum_with_its_observed_information(case, n_groups, unseen):
    responses = make_responses([(0, 1), (0.6, 1.3), (-0.4, 0.9)][:n_groups], unseen)
    fit = NativeBackend().prepare(responses, "2pl").fit(CASES[case], covariance=True)
    directions, step = free_directions(CASES[case], fit), 1e-3
    patterns = [np.unique(sample.scores, axis=0, return_counts=True) for sample in responses.samples]
    known = {}

    def of_group(group, row):
        if (key := (group, row.tobytes())) not in known:
            scores = np.repeat(*patterns[group], axis=0)
            known[key] = plain_log_likelihood(scores, row[:5], row[5:10], row[10], row[11], nodes=135)
        return known[key]

    def value(move):
        return sum(of_group(*pair) for pair in enumerate(fit.parameters + step * move.reshape(n_groups, -1)))

    gradient = np.array([value(one) - value(-one) for one in directions]) / (2 * step)
    hessian = np.array(
        [[value(a + b) - value(a - b) - value(b - a) + value(-a - b) for a in directions] for b in directions]
    )
    covariance = np.linalg.inv(-hessian / (4 * step**2))
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(value(0 * directions[0]), abs=1e-4)
    assert gradient @ covariance @ gradient < 1e-7
    np.testing.assert_allclose(fit.covariance, directions.T @ covariance @ directions, rtol=2e-3, atol=2e-5)


def test_a_fit_does_not_depend_on_earlier_fits_or_on_wanting_errors():
    responses = make_responses([(0, 1), (0.6, 1.3)])
    cold = NativeBackend().prepare(responses, "2pl").fit(CASES["anchor"], covariance=True)
    fitter = NativeBackend().prepare(responses, "2pl")
    for constraints in CASES.values():
        fitter.fit(constraints, covariance=False)
    np.testing.assert_allclose(fitter.fit(CASES["anchor"], covariance=False).parameters, cold.parameters, atol=1e-4)


def test_a_far_and_wide_focal_group_is_not_cut_off():
    rng = np.random.default_rng(0)
    slopes, intercepts = np.full(20, 0.8), np.linspace(-2, 5, 20)
    scores = draw_scores(rng, slopes, intercepts, 8000), draw_scores(rng, slopes, intercepts, 8000, 3.0, 3.0)
    responses = Responses(tuple(map(str, range(20))), tuple(map(Sample, "ab", scores)), ((0, 1),) * 20)
    every = frozenset(range(20))
    fit = NativeBackend().prepare(responses, "2pl").fit(Constraints(every, every, True, True), covariance=True)
    errors = np.sqrt(np.diag(fit.covariance)[-2:])
    assert (np.abs(fit.parameters[1, -2:] - [3, 9]) < 3 * errors).all()


def test_threads_do_not_change_a_single_bit(monkeypatch):
    responses, found, names = make_responses([(0, 1), (0.6, 1.3)]), [], set()
    monkeypatch.setattr("dif_anchor_native.backend.CELLS_FOR_THREADS", 0)
    monkeypatch.setattr(separate, "solver", lambda matrix: names.add(current_thread().name) or solver(matrix))
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(NativeBackend().prepare(responses, "2pl").fit(CASES["anchor"], covariance=True))
    assert len(names) > 1
    assert np.array_equal(found[0].parameters, found[1].parameters)
    assert np.array_equal(found[0].covariance, found[1].covariance)


def test_a_long_test_with_guessing_needs_few_exact_informations():
    rng = np.random.default_rng(0)
    items = random_items(rng, [2] * 60, guessing=0.2)
    frame = answer_in_groups(rng, {label: (items, rng.normal(size=500)) for label in "AB"})
    with patch.object(GuessingLikelihood, "__call__", autospec=True, side_effect=GuessingLikelihood.__call__) as calls:
        calibrate(read_responses(frame, "group"), "3pl", "native")
    assert sum(call.args[2] for call in calls.call_args_list) <= 8
