import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dif_anchor as da
from dif_anchor.backend import Fit
from dif_anchor.method import posterior
from dif_anchor.model.families import family_of
from dif_anchor.model.layout import Layout
from dif_anchor.simulation.drawing import answer_in_groups, random_items
from dif_anchor.simulation.scenarios import three_sets_over_age
from tests import ordered
from tests.analyses.anchored.cases import ANCHOR, MODELS, draw_frame, plain_score, read


def scored(frame, model="2pl", **options):
    responses = read(frame, **options)
    result = da.fit_anchored(responses, ANCHOR, model=model)
    return result, result.scores(responses)


def by_hand(result, answers, group):
    fit, data = result.record.fit, result.record.data
    own = fit.slopes[group], fit.intercepts[group], fit.means[group], fit.variances[group]
    return plain_score(result.record.model, np.nan_to_num(answers.astype(float), nan=-1), data.owners, *own)


@pytest.mark.parametrize("model", MODELS)
def test_scores_are_the_textbook_posteriors_in_the_inputs_order(model, monkeypatch):
    monkeypatch.setattr(posterior, "_CHUNK_CELLS", 5000)
    frame = draw_frame(model).rename(index=lambda row: f"person {row}")
    frame.loc[frame["group"] == "B", "q4"] = np.nan
    result, scores = scored(frame, model)
    assert scores.index.equals(frame.index)
    assert list(scores["group"]) == list(frame["group"])
    assert list(scores["n_answered"]) == list(frame.filter(like="q").count(axis=1))
    for label, row in frame[::60].iterrows():
        expected = by_hand(result, row.filter(like="q").to_numpy(), "AB".index(row["group"]))
        assert tuple(scores.loc[label, ["eap", "eap_se"]]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", ["gpcm", "grm"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_grid_holds_persons_far_from_their_group(model, sign):
    owners = np.repeat(np.arange(60), 2)
    slopes, intercepts = np.full(60, 2.5), np.tile([-1.0, 1.0], 60) + sign * 20
    fit = Fit(slopes[None], intercepts[None], np.zeros(1), np.ones(1), 0.0, True)
    answers = np.repeat(np.arange(3, dtype=np.int8)[:, None], 60, axis=1)
    layout = Layout(family_of(model), np.ones((1, 60), dtype=bool), owners)
    (chunk,) = posterior.posteriors(posterior.Population.of(fit, layout, 0), answers, None)
    expected = np.array([plain_score(model, own, owners, slopes, intercepts, 0, 1) for own in answers])
    assert np.abs(expected).max() > 9
    assert np.column_stack([chunk.mean, chunk.sd]) == pytest.approx(expected, abs=1e-5)


def test_dropped_rows_stay_in_place_without_a_score():
    frame = draw_frame("2pl", persons=(400, 400, 50))
    frame.loc[3, "group"], frame.iloc[7, :7] = None, np.nan
    _, scores = scored(frame, groups=["B", "A"])
    dropped = ~frame["group"].isin(["A", "B"]) | (frame.index == 7)
    assert list(scores["eap"].isna()) == list(scores["group"].isna()) == list(dropped)
    assert set(scores["reference"]) == {"B"}


def test_new_responses_are_matched_by_name_and_code():
    frame = draw_frame("grm")
    frame.loc[(frame["group"] == "B") & (frame["q6"] == 3), "q6"] = 2
    frame["q5"], frame["q9"] = 2 - frame["q5"], 1.0
    result, scores = scored(frame, "grm", reverse=["q5"])
    assert result.record.data.category_scores[5] == (0, 1, 2, 2)
    # Without its lowest code, q3 would be scored from 1 if the new data were taken as read.
    few = frame[(frame["q3"] != 0) & frame["q4"].isna()].iloc[::-1, ::-1].drop(columns="q4")
    found = result.scores(read(few, groups=["B", "A"]))
    columns = ["n_answered", "eap", "eap_se"]
    pd.testing.assert_frame_equal(found[columns], scores.loc[few.index, columns])


def test_who_answered_only_a_removed_item_has_no_score():
    frame = draw_frame("2pl").assign(q9=1.0)
    frame.iloc[0, :7] = np.nan
    assert list(scored(frame)[1]["eap"].isna()[:2]) == [True, False]


def test_long_data_is_indexed_by_its_ids():
    frame = draw_frame("2pl", missing=0)
    wide = scored(frame)[1]
    long = frame.assign(id=frame.groupby("group").cumcount()).melt(["id", "group"], var_name="item")
    scores = scored(long, long=("id", "item", "value"), unit="id")[1]
    assert scores.index.names == ["id", "input_group"]
    means = (own.groupby("group", observed=True)["eap"].mean() for own in (scores, wide))
    assert list(next(means)) == pytest.approx(list(next(means)))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda frame: frame, "Expected Responses, not DataFrame"),
        (lambda frame: read(frame.replace({"group": {"B": "Z"}})), "no parameters for 'Z'"),
        (lambda frame: read(frame.assign(q8=frame["q1"])), "no parameters for q8"),
        (lambda frame: read(frame.assign(q1=frame["q1"] + 1)), "q1 has the code 2 here, but only 0 and 1"),
        (lambda frame: read(frame.fillna({"q4": 1})), "q4 has no parameters in B"),
        (
            lambda frame: read(frame.assign(age=np.arange(len(frame))), group=None, covariate="age"),
            "fit has groups, but these responses have the covariate 'age'",
        ),
    ],
)
def test_responses_that_the_fit_cannot_score_are_refused(change, complaint):
    frame = draw_frame("2pl")
    frame.loc[frame["group"] == "B", "q4"] = np.nan
    result = da.fit_anchored(read(frame), ANCHOR)
    with pytest.raises(da.DifAnchorError, match=complaint):
        result.scores(change(frame))


def test_scores_recover_the_traits_and_their_errors_are_honest():
    rng = np.random.default_rng(5)
    items, traits = ordered.draw_items(rng, "grm", [3] * 12), rng.normal([[0], [0.8]], [[1], [1.3]], (2, 3000))
    responses = ordered.as_responses([ordered.draw(rng, "grm", *items, own, 0.2) for own in traits], [3] * 12)
    scores = da.fit_anchored(responses, "q0*", model="grm").scores(responses)
    standardised = (traits.ravel() - scores["eap"]) / scores["eap_se"]
    assert (standardised.mean(), standardised.std()) == pytest.approx((0, 1), abs=0.05)


def textbook_wle(model, answers, owners, slopes, intercepts):
    """Warm's equation from the categories' chances, solved where its integral is highest on a very fine grid."""
    theta, step = np.linspace(-12, 12, 12001, retstep=True)
    gradient, information, skew = np.zeros((3, len(theta)))
    for item in np.flatnonzero(~np.isnan(answers)):
        chances = ordered.chances(model, slopes[item], intercepts[np.equal(owners, item)], theta) + 1e-14
        first = np.gradient(chances, step, axis=0)
        gradient += (first / chances)[:, int(answers[item])]
        information += (first**2 / chances).sum(axis=1)
        skew += (first * np.gradient(first, step, axis=0) / chances).sum(axis=1)
    equation = gradient + skew / (2 * information)
    at = equation.cumsum().argmax()
    root = theta[at] + step * equation[at] / (equation[at] - equation[at + 1])
    return root, np.interp(root, theta, information) ** -0.5


@pytest.mark.parametrize("model", MODELS)
def test_wles_solve_warms_equation_also_for_perfect_scores_and_single_answers(model):
    frame = draw_frame(model, missing=0.3)
    answers = frame.filter(like="q")
    frame.iloc[0, :7], frame.iloc[1, :7], frame.iloc[2, :7] = answers.max(), 0, [1, *[np.nan] * 6]
    result = da.fit_anchored(read(frame), ANCHOR, model=model)
    scores, fit = result.scores(read(frame), method="WLE"), result.record.fit
    for label, row in frame[:12].iterrows():
        group = "AB".index(row["group"])
        curves = result.record.data.owners, fit.slopes[group], fit.intercepts[group]
        expected = textbook_wle(model, row.filter(like="q").to_numpy(float), *curves)
        assert tuple(scores.loc[label, ["wle", "wle_se"]]) == pytest.approx(expected, abs=2e-4)


def test_along_a_covariate_each_person_has_curves_of_their_own():
    frame = three_sets_over_age(1500, 1)
    responses = da.read_responses(frame, covariate="age", curved=False)
    result = da.fit_anchored(responses, responses.items[:4])
    scores, fit = result.scores(responses, "wle"), result.record.fit
    shares = responses.shares(responses.samples[0])
    for person in (0, frame["age"].argmin(), frame["age"].argmax()):
        slopes = np.exp(shares[person] @ np.log(fit.slopes))
        at_mean = shares[person] @ (fit.slopes * fit.means[:, None] - fit.intercepts)
        curves = slopes, slopes * (shares[person] @ fit.means) - at_mean
        answers = frame.loc[person, list(responses.items)].to_numpy(float)
        expected = textbook_wle("2pl", answers, result.record.data.owners, *curves)
        assert tuple(scores.loc[person, ["wle", "wle_se"]]) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("method", ["eap", "wle"])
def test_a_loaded_fit_scores_one_group_alone_and_a_single_person(method, tmp_path):
    frame = draw_frame("gpcm").assign(pupil=lambda own: [f"p{row}" for row in own.index])
    result = da.fit_anchored(read(frame), ANCHOR, model="gpcm")
    expected = result.scores(read(frame, id="pupil"), method)
    result.save(tmp_path / "fit.json")
    loaded, focal = da.load(tmp_path / "fit.json"), frame[frame["group"] == "B"]
    for part in (focal, focal[:1], focal[5:8]):
        found = [
            loaded.scores(read(part, id="pupil"), method),
            loaded.scores(read(part, group=None, id="pupil"), method, group="b"),
        ]
        for own in found:
            assert list(own.index) == list(part["pupil"])
            assert set(own["group"]) == {"B"}
            assert list(own[method]) == pytest.approx(list(expected.loc[part["pupil"], method]))


def test_persons_without_a_group_are_not_taken_for_the_reference():
    frame = draw_frame("2pl")
    result, unlabelled = da.fit_anchored(read(frame), ANCHOR), read(frame, group=None)
    for responses, options, complaint in [
        (unlabelled, {}, "without a group.*group='B'"),
        (unlabelled, {"group": "C"}, "no group 'C'"),
        (read(frame), {"group": "A"}, "These have theirs"),
        (read(frame), {"method": "map"}, "no scoring method 'map'"),
    ]:
        with pytest.raises(da.DifAnchorError, match=complaint):
            result.scores(responses, **options)


def test_linear_scores_are_the_regression_and_bartletts_also_for_new_persons():
    frame = draw_frame("grm")
    result = da.fit_anchored(read(frame), ANCHOR, model="linear")
    new, fit = frame[frame["group"] == "B"][:40], result.record.fit
    values = ((new.filter(like="q") - frame.filter(like="q").mean()) / frame.filter(like="q").std()).to_numpy()
    pulls = fit.slopes[1] / next(iter(fit.further.values()))[1]
    sums, information = (
        np.nansum(pulls * (values + fit.intercepts[1]), axis=1),
        ~np.isnan(values) @ (pulls * fit.slopes[1]),
    )
    for responses in (read(new), read(new, continuous=True)):
        found = result.scores(responses, "wle")
        assert list(found["wle"]) == pytest.approx(sums / information, abs=1e-5)
        assert list(found["wle_se"]) == pytest.approx(information**-0.5, abs=1e-5)
        eaps = (sums + fit.means[1] / fit.variances[1]) / (information + 1 / fit.variances[1])
        assert list(result.scores(responses)["eap"]) == pytest.approx(eaps, abs=1e-5)
    values = result.plausible_values(read(frame)).groupby("group", observed=True)[["pv1", "pv2", "pv3"]].mean()
    assert list(values.mean(axis=1)) == pytest.approx(fit.means, abs=0.06)


def test_under_guessing_the_wle_is_the_best_root_of_warms_equation():
    rng = np.random.default_rng(3)
    items = random_items(rng, [2] * 12, guessing=0.2)
    frame = answer_in_groups(rng, {label: (items, rng.normal(size=800)) for label in "AB"})
    responses = read(frame, guessing=0.2)
    result = da.fit_anchored(responses, "q*", model="3pl")
    slopes, intercepts = result.record.fit.slopes[0], result.record.fit.intercepts[0]
    theta, step = np.linspace(-12, 12, 48001, retstep=True)
    knows = expit(np.outer(theta, slopes) - intercepts)
    right, first = 0.2 + 0.8 * knows, 0.8 * slopes * knows * (1 - knows)
    weights = first / (right * (1 - right))
    correction = (weights * first * slopes * (1 - 2 * knows)).sum(axis=1) / (2 * (weights * first).sum(axis=1))
    weakest = frame.filter(like="q").sum(axis=1).sort_values().index[:300:6]
    equations = frame.filter(like="q").loc[weakest].to_numpy() @ weights.T - (weights * right).sum(axis=1) + correction
    expected = theta[equations.cumsum(axis=1).argmax(axis=1)]
    assert list(result.scores(responses, "wle").loc[weakest, "wle"]) == pytest.approx(expected, abs=2 * step)
