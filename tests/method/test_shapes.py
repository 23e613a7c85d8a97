"""A floor, a flexible trait and a curved trend, from the responses to the report, against simulated truths."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.data.responses import Covariate
from dif_anchor.method.record import Curve
from dif_anchor.presentation.shapes import course
from dif_anchor.simulation import misfits
from dif_anchor.simulation.drawing import answer, as_frame, random_items
from dif_anchor.simulation.scenarios import THREE_SETS, three_sets_over_age
from tests.support import Meddling

SHARES = np.array([0.3, 0.45, 0.0])
MEANS = np.array([0, 0.5, -0.4])


def near(table, column, truth):
    return bool((abs(table[column] - truth) < 3 * table[f"{column}_se"]).all())


def said(result):
    return " ".join(result.summary().split())


@pytest.fixture(scope="module")
def symptoms():
    """Three groups with gaps, and who is at the floor. The third group has nobody there."""
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], 1200)
    scores = answer(rng, random_items(rng, [3] * 8), MEANS[groups] + rng.normal(size=len(groups)))
    at_floor = rng.random(len(groups)) < SHARES[groups]
    scores[at_floor] = 0
    scores[:, 2:][rng.random((len(groups), 6)) < 0.15] = np.nan
    return as_frame(scores).assign(group=np.array(list("ABC"))[groups]), at_floor


def fitted(frame, **reading):
    responses = da.read_responses(frame, "group", items="q*", **reading)
    return responses, da.fit_anchored(responses, "q*", model="grm", trait="floor")


def test_a_floor_gives_the_shares_and_the_others_means(symptoms):
    _, result = fitted(symptoms[0])
    assert near(result.estimates, "mean_difference", MEANS[1:])
    assert near(result.shapes[:2], "floor_share", SHARES[:2])
    assert near(result.shapes[1:], "difference", SHARES[1:] - SHARES[0])
    assert 0 <= result.shapes["floor_share_lower"][2] < result.shapes["floor_share_upper"][2] < 0.06
    assert "among the persons above the floor" in said(result)


@pytest.mark.parametrize("n_reversed", [1, 4, 6])
def test_reverse_keyed_items_do_not_hide_the_floor(symptoms, n_reversed):
    frame = symptoms[0].copy()
    frame.iloc[:, :n_reversed] = 2 - frame.iloc[:, :n_reversed]
    (clean, expected), (responses, result) = fitted(symptoms[0]), fitted(frame)
    pd.testing.assert_frame_equal(result.estimates, expected.estimates)
    pd.testing.assert_frame_equal(result.scores(responses), expected.scores(clean))
    assert any(note.startswith("Reversed the scores of q01") for note in result.notes)


def test_scores_and_plausible_values_know_the_floor(symptoms):
    frame, at_floor = symptoms
    responses, result = fitted(frame)
    scores = result.scores(responses)
    assert np.corrcoef(scores["at_floor"], at_floor)[0, 1] > 0.9
    # At the maximum, shares and means are the averages of the persons' posteriors.
    assert list(scores.groupby("group")["at_floor"].mean()) == pytest.approx(result.shapes["floor_share"], abs=1e-3)
    values = result.plausible_values(responses, 20).set_index("group").filter(like="pv")
    assert list(values.isna().groupby("group").mean().mean(axis=1)) == pytest.approx(
        result.shapes["floor_share"], abs=0.01
    )
    assert list(values.groupby("group").mean().mean(axis=1)) == pytest.approx(result.record.fit.means, abs=0.02)


@pytest.mark.parametrize("trait", ["floor", "flexible"])
def test_a_shapes_error_follows_the_sample_design(symptoms, trait):
    """Each person twice, as one unit, is no more than each person once."""
    frame = symptoms[0].assign(person=np.arange(3600))
    frame = frame.query("group != 'C'") if trait == "floor" else frame[~symptoms[1]]
    once, twice = (
        da.fit_anchored(da.read_responses(own, "group", items="q*", unit=unit), "q*", model="grm", trait=trait)
        for own, unit in ((frame, None), (pd.concat([frame] * 2), "person"))
    )
    assert list(twice.shapes["difference_se"][1:]) == pytest.approx(once.shapes["difference_se"][1:], rel=0.25)
    assert list(twice.estimates["mean_difference_se"]) == pytest.approx(once.estimates["mean_difference_se"], rel=0.1)


def test_a_flexible_trait_takes_up_skew_that_would_pass_for_dif():
    responses = misfits.skew(np.random.default_rng(1), 3000, 14).read()
    assert da.analyze(responses).invariance.loc["scalar", "p_value"] < 0.001
    result = da.analyze(responses, trait="flexible")
    assert result.invariance.loc["scalar", "p_value"] > 0.05
    assert near(result.shapes[:1], "skewness", 0)
    assert result.shapes["difference_lower"][1] > 0.5
    anchored = da.fit_anchored(responses, "q*", trait="flexible")
    assert list(anchored.scores(responses).groupby("group")["eap"].mean()) == pytest.approx(
        anchored.record.fit.means, abs=2e-3
    )
    values = anchored.plausible_values(responses, 5).query("group == 'B'").filter(like="pv").stack()
    assert 1.3 < values.skew() < 2.3


@pytest.mark.parametrize("trait", ["floor", "flexible"])
@pytest.mark.parametrize(("persons", "n_items"), [(200, 4), (300, 6), (3000, 12)])
def test_a_shape_does_not_run_away_on_normal_data_or_a_short_test(trait, persons, n_items):
    responses = misfits.sound(np.random.default_rng(persons), persons, n_items).read()
    normal, shaped = (da.fit_anchored(responses, "q*", trait=own).estimates for own in ("normal", trait))
    assert abs(shaped["mean_difference"] - normal["mean_difference"]).item() < shaped["mean_difference_se"].item()
    assert shaped["mean_difference_se"].item() < 2 * normal["mean_difference_se"].item()


def test_the_shape_travels_with_a_result(symptoms, tmp_path):
    responses = da.read_responses(symptoms[0], "group", groups=["A", "B"])
    result = da.analyze(responses, model="grm", trait="Floor")
    linked = result.link()
    assert (linked.model, linked.trait) == ("grm", "floor")
    assert da.fit_anchored(responses, result.clusters[1]).record.model == linked.fit().record.model == "grm+floor"
    for each in (result, linked):
        assert "The share at the floor is higher in B than in A." in said(each)
        each.save(tmp_path / "result.json")
        assert da.load(tmp_path / "result.json").shapes.equals(result.shapes)
        assert "Share at the floor" in each.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert da.analyze(responses, model="grm").shapes.empty


def test_what_cannot_take_a_shape_is_refused_by_name(symptoms):
    responses = da.read_responses(symptoms[0], "group")
    with pytest.raises(da.DifAnchorError, match=r"There is no trait 'flor'.*'floor'"):
        da.analyze(responses, trait="flor")
    with pytest.raises(da.DifAnchorError, match="'flexible' cannot be used with the model 'linear'"):
        da.analyze(responses, model="linear", trait="flexible")
    with pytest.raises(da.DifAnchorError, match="'meddling' does not support the trait 'floor'"):
        da.analyze(misfits.sound(np.random.default_rng(0), 100, 4).read(), trait="floor", backend=Meddling())


@pytest.mark.parametrize(("model", "n_categories"), [("2pl", 2), ("grm", 4)])
def test_an_inverted_u_is_shown_as_one(model, n_categories, tmp_path):
    responses = misfits.inverted_u(np.random.default_rng(0), 2000, 8, n_categories).read(curved=True)
    result = da.analyze(responses, model=model)
    assert result.invariance.loc["scalar", "p_value"] > 0.05
    for each in (result, result.link(), da.fit_anchored(responses, "q*", model=model)):
        assert near(each.estimates[:1], "mean_difference", 0)
        assert near(each.estimates[:1], "curvature", -0.3)
        trend = each.trend[:21].query("value != 0")
        assert near(trend, "mean", -0.3 * trend["value"] ** 2)
        assert "the mean rises to a peak near x = " in said(each)
        each.save(tmp_path / "result.json")
        assert da.load(tmp_path / "result.json").summary() == each.summary()
        line = each._figures()["trend"]() if each is not result else result.plot(kind="trend")
        assert line.axes[0].lines[1].get_ydata()[[0, -1]] == pytest.approx(trend["mean"].iloc[[0, -1]])
    scores = each.scores(responses)["eap"]
    assert np.polyfit(responses.samples[0].covariate, scores, 2)[0] == pytest.approx(
        each.estimates["curvature"][0], abs=0.01
    )


def test_strong_slope_dif_outside_the_anchor_gets_curved_intercepts_unless_ruled_out():
    drawn = misfits.slope_dif(np.random.default_rng(3), 6000, 9)
    chosen, straight = (da.fit_anchored(drawn.read(curved=curved), "q0[1-6]") for curved in (None, False))
    assert any(note.startswith("Chose a curved trend") for note in chosen.notes)
    assert near(chosen.estimates, "mean_difference", misfits.DIFFERENCE)
    assert "curvature" not in straight.estimates


@pytest.mark.parametrize(
    ("slope", "curvature", "words"),
    [
        (0.0, -0.3, "rises to a peak near age = 50 and then falls"),
        (0.3, 0.3, "falls to a low near age = 45 and then rises"),
        (0.6, -0.1, "rises over the whole range of age, ever more slowly"),
        (-0.6, -0.1, "falls over the whole range of age, ever faster"),
        (0.6, 0.0, "rises over the whole range of age"),
        (0.4, -0.1, "rises at low values of age, but shows no clear trend at high ones"),
        (0.06, 0.0, "rises in the middle of the range of age, and is uncertain at its ends"),
        (0.0, 0.0, "shows no clear rise or fall over age"),
    ],
)
def test_a_curve_in_words(slope, curvature, words):
    curve = Curve(np.array([slope, curvature]), 0.02**2 * np.eye(2), None)
    assert course(curve, Covariate("age", 50, 10, 30, 70, degree=2)) == words


def test_a_curve_needs_a_covariate_with_three_values(symptoms):
    with pytest.raises(da.DifAnchorError, match="has no effect without covariate="):
        da.read_responses(symptoms[0], "group", curved=True)
    with pytest.raises(da.DifAnchorError, match="only two values, but a curve takes three"):
        da.read_responses(symptoms[0], covariate=np.arange(3600) % 2, items="q*", curved=True)


def test_the_commands_take_the_shape_and_the_curve(symptoms, tmp_path):
    symptoms[0].assign(x=np.arange(3600) % 7)[::3].to_csv(tmp_path / "data.csv", index=False)
    anchor = ["anchor", str(tmp_path / "data.csv"), "--items", "q*", "--anchor", "q*", "--model", "gpcm"]
    assert "Share at the floor" in CliRunner().invoke(main, [*anchor, "--group", "group", "--trait", "floor"]).output
    assert "Curvature" in CliRunner().invoke(main, [*anchor, "--covariate", "x", "--curved"]).output


def test_slope_dif_brings_the_curve_before_its_bend_shows_and_sound_data_stay_straight():
    responses = da.read_responses(three_sets_over_age(3000, 0, curved=True), covariate="age")
    assert not da.analyze(responses).checks.loc["curve", "failed"]
    assert "since some items' slopes change so much" in said(da.fit_anchored(responses, sorted(THREE_SETS[0])))
    sound = misfits.straight(np.random.default_rng(0), 3000, 8).read()
    assert "curvature" not in da.fit_anchored(sound, "q*").estimates
