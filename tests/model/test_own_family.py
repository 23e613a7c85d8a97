"""Item families that exist only in this file run through the whole product."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_expit, logit

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, get_backend
from dif_anchor.model.families import FAMILIES
from dif_anchor.model.family import Answers, Family, ParameterBlock
from dif_anchor.model.likelihood import NO_ITEM, LogChances, TabulatedLikelihood
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, grid_for
from dif_anchor.simulation.drawing import TrueItem, answer_in_groups, as_frame
from dif_anchor_native import GroupLikelihood

NAMED = {"label": "Toy", "title": "toy", "description": "toy model", "citation": "Doe, 2000", "work": "Doe (2000)."}
SLOPES = np.array([1.4, 1.8, 1.2, 1.6, 2.0, 1.5, 1.3, 1.7])
INTERCEPTS = np.array([0.2, 1.0, 0.5, 1.5, 0.8, 0.0, 0.6, 1.2])
SHIFTS = np.array([0, 0, 0, 0, 0, 0, 1.2, 1.2])
ANCHOR = [f"q0{item}" for item in range(1, 7)]
MEAN, GUESSING, LAST_STEP = 0.5, 0.2, 0.7
WIDE = {"slope_threshold": 2.0, "intercept_threshold": 0.7}


class Sequential(Logistic):
    """A person tries an item's steps in turn, and stops at the first failure."""

    def encode(self, scores):
        own = scores[:, self.owners]
        return np.where(own >= self.levels - 1, own >= self.levels, -1).astype(np.int8)

    def reached(self, logits):
        passed = super().reached(logits)
        for line in np.flatnonzero(self.levels > 1):
            passed[line] *= passed[line - 1]
        return passed


class Guessing(Logistic):
    def reached(self, logits):
        floor = expit(self.further["guessing_logit"]).reshape(-1, *[1] * (logits.ndim - 1))
        return floor + (1 - floor) * expit(logits)

    def log_joint(self, scores, lines, grid):
        right = self.reached(lines[0] * grid.nodes + lines[1]).clip(max=1 - 1e-16)
        return np.log(right).T @ (scores == 1).T + np.log1p(-right).T @ (scores == 0).T + grid.log_weights[:, None]


def guessing_chances(curves, nodes):
    """With u the item's logit and g that of guessing, P(wrong) = expit(-u) expit(-g)."""
    moves = np.array([[nodes, 0 * nodes], [1 + 0 * nodes, 0 * nodes], [0 * nodes, 1 + 0 * nodes]]).transpose(2, 0, 1)
    for item, (slope, offset, guess) in enumerate(curves.reshape(3, -1).T):
        logits = np.column_stack([slope * nodes + offset, guess + 0 * nodes])
        log_wrong = log_expit(-logits).sum(axis=1)
        gradient = -(moves @ expit(logits)[..., None])
        hessian = -(moves * (expit(logits) * expit(-logits))[:, None]) @ moves.mT
        odds = (1 / np.expm1(-log_wrong))[:, None, None]
        yield LogChances(
            item,
            item + len(curves) // 3 * np.arange(3),
            np.array([log_wrong, np.log(-np.expm1(log_wrong))]),
            np.array([gradient, -odds * gradient])[..., 0],
            np.array([hessian, -odds * (hessian + (1 + odds) * gradient * gradient.mT)]),
        )


def guessing_likelihood(scores, owners, weights):
    def quadrature(curves, reach):
        slopes = np.abs(curves[: len(owners)])
        return grid_for(slopes @ slopes / 4, slopes.max(), reach) if slopes.max() < IMPOSSIBLE_SLOPE else None

    return TabulatedLikelihood(scores, weights, lambda *at: list(guessing_chances(*at)), quadrature)


SEQUENTIAL = Family("sequential", **NAMED, kernel=Sequential, answers=Answers.ORDERED)
GUESSED = Family(
    "guessed",
    **NAMED,
    kernel=Guessing,
    further=(ParameterBlock("guessing_logit", lambda owners: owners, logit(GUESSING), prior_sd=0.5, shared=True),),
    likelihood=guessing_likelihood,
)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for family in (SEQUENTIAL, GUESSED):
        monkeypatch.setitem(FAMILIES, family.name, family)


def responses_of(model, size=2000):
    rng = np.random.default_rng(3)
    traits = {"A": rng.normal(size=size), "B": rng.normal(MEAN, size=size)}
    shifts = {"A": 0, "B": SHIFTS}
    if model == "guessed":
        items = {
            group: [TrueItem(*each, guessing=GUESSING) for each in zip(SLOPES, INTERCEPTS + own, strict=True)]
            for group, own in shifts.items()
        }
        frame = answer_in_groups(rng, {group: (items[group], traits[group]) for group in traits})
    else:
        logits = np.vstack([np.outer(traits[group], SLOPES) - INTERCEPTS - shifts[group] for group in traits])
        first, second = rng.random((2, *logits.shape)) < expit([logits, logits - LAST_STEP])
        frame = as_frame(first * (1.0 + second)).assign(group=np.repeat(list(traits), size))
    return da.read_responses(frame, group="group")


@pytest.mark.parametrize("model", ["sequential", "guessed"])
def test_a_new_family_runs_through_analysis_summary_figure_report_and_saving(model, tmp_path):
    result = da.analyze(responses_of(model), model=model, **WIDE)
    assert list(result.clusters.values()) == [tuple(ANCHOR), ("q07", "q08")]
    found = result.estimates.iloc[0]
    assert abs(found["mean_difference"] - MEAN) < 3 * found["mean_difference_se"] < 0.2
    assert "Model Toy" in " ".join(str(result.summary()).split())
    assert result.plot().axes
    result.report(tmp_path / "report.html")
    assert "toy model (Doe, 2000)" in (tmp_path / "report.html").read_text(encoding="utf-8")
    result.save(tmp_path / "result.json")
    loaded = da.load(tmp_path / "result.json")
    assert str(loaded.summary()) == str(result.summary())
    assert loaded.parameters.equals(result.parameters)


@pytest.mark.parametrize("model", ["sequential", "guessed"])
def test_a_new_family_gives_item_dif_scores_and_a_diagnosis(model):
    responses = responses_of(model)
    anchored = da.fit_anchored(responses, ANCHOR, model=model)
    assert (abs(anchored.item_dif["intercept_dif"] - SHIFTS[6:]) < 3 * anchored.item_dif["intercept_dif_se"]).all()
    # At the maximum, a group's mean is the average of its persons' posterior means.
    averages = anchored.scores(responses).groupby("group")["eap"].mean()
    assert list(averages) == pytest.approx(anchored.record.fit.means, abs=1e-3)
    assert da.diagnose(responses, model=model).item_fit["rmsd"].max() < 0.04


def test_a_shared_block_is_counted_once_and_reported_with_its_errors():
    result = da.analyze(responses_of("guessed"), model="guessed", **WIDE)
    assert list(result.invariance["n_parameters"]) == [8 * 5, 8 * 4 + 1, 8 * 3 + 2]
    table = result.parameters.query("fit == 'cluster 1'")
    assert (table.groupby("item")["guessing_logit"].nunique() == 1).all()
    assert (abs(table["guessing_logit"] - logit(GUESSING)) < 3 * table["guessing_logit_se"]).all()
    assert table["guessing_logit_se"].between(0.05, 0.5).all()


def test_with_a_shared_block_one_anchor_item_gives_in_closed_form_what_a_fit_gives():
    responses = responses_of("guessed")
    closed = da.fit_anchored(responses, ["q02"], model="guessed").record
    one = frozenset({1})
    ties = replace(CONFIGURAL, slopes=one, intercepts=one, free_means=True, free_variances=True)
    fit = get_backend("native").prepare(responses, "guessed").fit(ties, covariance=True)
    np.testing.assert_allclose(closed.fit.parameters, fit.parameters, atol=2e-3)
    np.testing.assert_allclose(np.asarray(closed.covariance()), np.asarray(fit.covariance), atol=2e-3)


def test_a_tabulated_likelihood_has_the_derivatives_of_its_value_also_by_the_weights_of_its_nodes():
    def tabulate(curves, nodes):
        """The last parameter tilts the weights by exp(tilt * z^3 / 20)."""
        cubes = nodes[None, :, None] ** 3 / 20
        tilt = LogChances(NO_ITEM, np.array([24]), curves[24] * cubes[..., 0], cubes, 0 * cubes[..., None])
        return [*guessing_chances(curves[:24], nodes), tilt]

    rng = np.random.default_rng(0)
    scores, weights = rng.integers(-1, 2, (60, 8)).astype(np.int8), rng.lognormal(size=60)
    likelihood = TabulatedLikelihood(scores, weights, tabulate, lambda _, reach: grid_for(6, 2, reach))
    curves, nudges = np.concatenate([SLOPES, -INTERCEPTS, rng.normal(-1.5, 0.2, 8), [0.3]]), 1e-5 * np.eye(25)
    point = likelihood(curves, True)
    ahead, behind = ([likelihood(curves + sign * nudge, False) for nudge in nudges] for sign in (1, -1))
    pairs = list(zip(ahead, behind, strict=True))
    np.testing.assert_allclose(point.gradient, [(a.value - b.value) / 2e-5 for a, b in pairs], atol=1e-5)
    np.testing.assert_allclose(point.information, [(b.gradient - a.gradient) / 2e-5 for a, b in pairs], atol=1e-5)
    without_guessing = np.concatenate([curves[:16], np.full(8, -30.0), [0]])
    plain = GroupLikelihood(scores, weights=weights)(curves[:16], False)
    assert likelihood(without_guessing, False).value == pytest.approx(plain.value, abs=1e-3)


def test_what_cannot_fit_a_family_refuses_it_by_name():
    responses = responses_of("guessed", 200)
    with pytest.raises(da.DifAnchorError, match="There is no model 'unheard'"):
        get_backend("native").prepare(responses, "unheard")
    with pytest.raises(da.DifAnchorError, match="'girth' does not support the model 'guessed'"):
        da.analyze(responses, model="guessed", backend="girth")
