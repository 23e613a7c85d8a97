import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dif_anchor.backend import CONFIGURAL, Constraints
from dif_anchor.model.layout import Layout
from dif_anchor.model.slots import parameter_slots
from dif_anchor_native import GroupLikelihood, NativeBackend
from tests.ordered import as_responses, draw, draw_items, person_log_likelihoods

MIXED = [3, 2, 5, 4, 2, 3, 4]


def example(model, layout, seed=0, n_categories=MIXED, steepness=1.0):
    rng = np.random.default_rng(seed)
    slopes, intercepts = draw_items(rng, model, n_categories)
    scores = draw(rng, model, slopes * steepness, intercepts, rng.normal(size=700), missing=0.2 * (layout == "gaps"))
    if layout == "booklets":
        scores[:330, 0] = scores[330:660, -1] = -1
    owners, weights = np.repeat(np.arange(len(slopes)), np.array(n_categories) - 1), rng.uniform(0.2, 2, 700)
    return scores, owners, weights, np.concatenate([slopes * steepness, *(-own for own in intercepts)])


def textbook(model, scores, owners, curves, nodes=201):
    row = np.concatenate([curves[: scores.shape[1]], -curves[scores.shape[1] :], [0, 1]])
    return person_log_likelihoods(model, scores, owners, row, nodes)


@pytest.mark.parametrize("layout", ["complete", "gaps", "booklets"])
@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_gradient_hessian_and_persons_scores_match_finite_differences(model, layout):
    scores, owners, weights, curves = example(model, layout)
    likelihood, moves = GroupLikelihood(scores, model, owners, weights), 1e-5 * np.eye(len(curves))
    point = likelihood(curves, True)
    pairs = [(likelihood(curves + move, False), likelihood(curves - move, False)) for move in moves]
    np.testing.assert_allclose(point.gradient, [(up.value - down.value) / 2e-5 for up, down in pairs], atol=1e-5)
    np.testing.assert_allclose(
        point.information, [(down.gradient - up.gradient) / 2e-5 for up, down in pairs], atol=1e-5
    )
    own = [
        textbook(model, scores, owners, curves + move) - textbook(model, scores, owners, curves - move)
        for move in moves
    ]
    np.testing.assert_allclose(
        likelihood.pattern_scores(curves)[likelihood.pattern_of].T, np.array(own) / 2e-5, atol=1e-5
    )


@given(
    st.sampled_from(["gpcm", "grm"]),
    st.lists(st.integers(2, 9), min_size=3, max_size=20),
    st.sampled_from([0.5, 1, 2.5]),
    st.integers(0, 999),
)
def test_the_value_matches_the_textbook_formula(model, n_categories, steepness, seed):
    scores, owners, weights, curves = example(model, "gaps", seed, n_categories, steepness)
    expected = weights @ textbook(model, scores, owners, curves, nodes=901)
    assert GroupLikelihood(scores, model, owners, weights)(curves, False).value == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("anchored", [False, True])
@pytest.mark.parametrize("model", ["rasch", "pcm", "gpcm", "grm"])
def test_a_fit_is_the_textbook_maximum_with_its_observed_information(model, anchored):
    rng, sizes = np.random.default_rng(1), [2] * 4 if model == "rasch" else [3, 2, 3, 3]
    items = draw_items(rng, model, sizes)
    scores = [draw(rng, model, *items, rng.normal(*moments, 300), missing=0.1) for moments in ((0, 1), (0.5, 1.3))]
    scores[1][:, 2] = -1
    responses, anchor, free_slopes = as_responses(scores, sizes), frozenset({0, 1}), model.startswith("g")
    constraints = (
        Constraints(anchor if free_slopes else frozenset(), anchor, True, free_slopes) if anchored else CONFIGURAL
    )
    fit = NativeBackend().prepare(responses, model).fit(constraints, covariance=True)
    slots = parameter_slots(constraints, Layout.of(responses, model))
    moves = np.array([slots == slot for slot in range(slots.max() + 1)], dtype=float)
    patterns = [np.unique(own, axis=0, return_counts=True) for own in scores]

    def value(move):
        rows = zip(patterns, fit.parameters + 1e-3 * move, strict=True)
        return sum(
            counts @ person_log_likelihoods(model, own, responses.owners, row, 61) for (own, counts), row in rows
        )

    up, down, centre = np.array([value(a) for a in moves]), np.array([value(-a) for a in moves]), value(0 * moves[0])
    both = np.zeros((len(moves),) * 2)
    for a, b in zip(*np.triu_indices(len(moves)), strict=True):
        both[a, b] = both[b, a] = value(moves[a] + moves[b]) + value(-moves[a] - moves[b])
    covariance = np.linalg.inv(-(both - np.add.outer(up + down, up + down) + 2 * centre) / 2e-6)
    gradient, flat = (up - down) / 2e-3, moves.reshape(len(moves), -1)
    assert fit.log_likelihood == pytest.approx(centre, abs=1e-4)
    assert gradient @ covariance @ gradient < 1e-7
    np.testing.assert_allclose(fit.covariance, flat.T @ covariance @ flat, rtol=2e-3, atol=2e-5)
    assert free_slopes or (fit.slopes[responses.seen] == 1).all()
