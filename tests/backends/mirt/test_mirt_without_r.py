"""The parts of the backend that are plain Python, and its reading of replies that real data rarely provoke."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from dif_anchor import DifAnchorError
from dif_anchor.backend import CONFIGURAL, Constraints, Fit
from dif_anchor.errors import FitError
from dif_anchor.model.layout import Layout
from dif_anchor_mirt import MirtBackend
from dif_anchor_mirt.grid import MIRT_GRID, grid_for
from dif_anchor_mirt.session import Reply
from dif_anchor_mirt.translation import Model, Problem
from tests.ordered import as_responses


def estimates(mean=0.0, variance=1.0, slope=1.0):
    return Fit(np.full((2, 6), slope), np.zeros((2, 6)), np.array([0, mean]), np.array([1, variance]), -1.0, True)


@pytest.mark.parametrize("fit", [estimates(1.9, 7.7), estimates(-3), estimates(variance=0.1), estimates(slope=8)])
def test_the_grid_follows_wide_shifted_narrow_and_steep_groups(small, fit):
    layout = Layout.of(small, "2pl")
    assert MIRT_GRID.serves(estimates(), layout)
    assert not MIRT_GRID.serves(fit, layout)
    assert grid_for(fit, layout).serves(fit, layout)


def test_ordered_items_get_a_finer_grid(small):
    ordered, fit = replace(small, categories=((0, 1, 2, 3, 4),) * 6), estimates(slope=3)
    nodes = [grid_for(replace(fit, intercepts=np.zeros((2, 24))), Layout.of(ordered, m)).nodes for m in ("grm", "gpcm")]
    assert grid_for(fit, Layout.of(small, "2pl")).nodes < nodes[0] < nodes[1]


@pytest.mark.parametrize(("unseen", "linked"), [([(0, 1), (2, 0)], True), ([(0, 0), (0, 1)], False)])
def test_a_group_may_be_linked_to_the_reference_through_another(small, unseen, linked):
    scores = [sample.scores.copy() for sample in (*small.samples, small.samples[1])]
    for group, item in unseen:
        scores[group][:, item] = -1
    problem = Problem(as_responses(scores, [2] * 6), "rasch")
    with nullcontext() if linked else pytest.raises(FitError, match="a free mean needs"):
        assert Model(problem, Constraints(intercepts=frozenset({0, 1}), free_means=True)).size == 19


def test_a_grid_beyond_reason_is_refused(small):
    with pytest.raises(FitError, match="differ too much"):
        grid_for(estimates(variance=1e6), Layout.of(small, "2pl"))


@pytest.mark.parametrize(
    "settings",
    [{"tolerance": 0}, {"tolerance": "1e-6"}, {"max_cycles": 0}, {"max_cycles": 9, "mirt_defaults": True}],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(DifAnchorError, match=next(iter(settings))):
        MirtBackend(**settings)


@pytest.fixture
def fit_with_reply(small, monkeypatch):
    def fit(warnings=(), **changes):
        numbers = {"values": estimates().parameters, "log_likelihood": -1, "converged": 1, "n_parameters": 24} | changes
        reply = Reply({name: np.ravel(value) for name, value in numbers.items()}, warnings)
        monkeypatch.setattr("dif_anchor_mirt.translation.session", lambda: SimpleNamespace(fit=lambda _: reply))
        return MirtBackend().prepare(small, "2pl").fit(CONFIGURAL, covariance=True)

    return fit


def test_a_model_of_another_size_is_refused(fit_with_reply):
    with pytest.raises(FitError, match="estimated 23 parameters where the model has 24"):
        fit_with_reply(n_parameters=23)


def test_estimates_that_are_not_numbers_are_refused(fit_with_reply):
    with pytest.raises(FitError, match="not finite"):
        fit_with_reply(values=estimates(slope=np.nan).parameters)


def test_warnings_become_notes_unless_they_tell_nothing(fit_with_reply):
    fit = fit_with_reply(warnings=("M-step optimizer converged immediately", "Could not invert information matrix"))
    assert set(fit.notes) == {"mirt warned: Could not invert information matrix."}
    assert fit.covariance is None


def test_mirts_own_m_step_takes_over_when_a_newton_step_fails(small, monkeypatch):
    def improve(self, *_, newton):
        if newton:
            raise FitError("the log-likelihood is not a number")
        return estimates()

    monkeypatch.setattr(Model, "improve", improve)
    assert MirtBackend().prepare(small, "2pl").fit(CONFIGURAL, covariance=False).converged
