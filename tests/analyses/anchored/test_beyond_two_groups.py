"""Several groups, and a covariate in their place."""

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.simulation.drawing import answer_binary
from tests.analyses.anchored.cases import ANCHOR, as_frame, draw_frame, plain_score, read


def assert_same_numbers(first, second, tolerance):
    pd.testing.assert_frame_equal(first.select_dtypes("number"), second.select_dtypes("number"), atol=tolerance)


def test_each_of_three_groups_is_compared_with_the_reference():
    frame = draw_frame("2pl", persons=(900, 800, 700))
    frame.loc[frame["group"] == "B", "q4"] = np.nan
    # One binary item restricts nothing, so a third group cannot move what the other two say.
    result = da.fit_anchored(read(frame), "q2")
    table, scores = result.item_dif, result.scores(read(frame))
    assert table.groupby("group").size().to_dict() == {"B": 5, "C": 6}
    assert table["p_adjusted"].min() == pytest.approx(11 * table["p_value"].min())
    for at, label in enumerate("BC"):
        responses = read(frame, groups=["A", label])
        pair, own = da.fit_anchored(responses, "q2"), frame["group"] == label
        found = table[table["group"] == label].reset_index(drop=True)
        assert_same_numbers(found.drop(columns="p_adjusted"), pair.item_dif.drop(columns="p_adjusted"), 1e-4)
        assert_same_numbers(result.test_dif[at : at + 1].reset_index(drop=True), pair.test_dif, 1e-4)
        assert_same_numbers(scores[own], pair.scores(responses)[own], 1e-4)
    assert "of 11 comparisons" in result.summary()
    assert da.diagnose(read(frame)).item_fit.groupby("group").size().to_dict() == {"A": 7, "B": 6, "C": 7}


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_a_covariate_of_zeros_and_ones_gives_the_two_group_answers(model):
    frame = draw_frame(model).assign(x=lambda frame: 1 * (frame["group"] == "B"))
    both = read(frame), read(frame, group=None, covariate="x", origin=0, step=1)
    groups, trend = (da.fit_anchored(responses, ANCHOR, model=model) for responses in both)
    assert_same_numbers(trend.item_dif, groups.item_dif, 1e-3)
    assert_same_numbers(trend.test_dif, groups.test_dif, 1e-4)
    assert_same_numbers(trend.scores(both[1]), groups.scores(both[0]), 1e-4)


@pytest.fixture
def ages():
    """The mean and spread grow with age, q6 gets harder, q8 often repeats q7, and q9 fits badly."""
    rng = np.random.default_rng(3)
    age = rng.uniform(20, 60, 1500)
    x = (age - 40) / 10
    traits = 0.5 * x + np.exp(0.1 * x) * rng.normal(size=len(x))
    logits = 1.6 * traits[:, None] - np.linspace(-1, 1, 16) - 0.6 * np.outer(x, np.arange(16) == 5)
    logits[:, 8] = 2 - 3 * (traits - 0.5 * x) ** 2
    scores = 1 * answer_binary(rng, 1, 0, logits)
    scores[::2, 7] = scores[::2, 6]
    return as_frame(scores).assign(age=age)


def test_each_person_is_scored_at_their_own_value_of_the_covariate(ages):
    responses = read(ages, group=None, covariate="age", origin=40, step=10)
    result = da.fit_anchored(responses, ANCHOR)
    fit, scores = result.record.fit, result.scores(responses)
    sds, harder = np.sqrt(fit.variances), result.item_dif.set_index("item").loc["q6"]
    slopes, offsets = fit.slopes * sds[:, None], fit.slopes * fit.means[:, None] - fit.intercepts
    for row in range(0, 1500, 200):
        x, answers = (ages["age"][row] - 40) / 10, ages.iloc[row, :16].to_numpy()
        curves = slopes[0] * (slopes[1] / slopes[0]) ** x, -offsets[0] - (offsets[1] - offsets[0]) * x
        z, error = plain_score("grm", answers, np.arange(16), *curves, 0, 1)
        expected = fit.means[1] * x + sds[1] ** x * z, sds[1] ** x * error
        assert tuple(scores.loc[row, ["eap", "eap_se"]]) == pytest.approx(expected, abs=1e-5)
    assert harder["logit_dif"] == pytest.approx(0.6, abs=3 * harder["logit_dif_se"])
    young = ages[ages["age"] < 30]
    assert_same_numbers(result.scores(read(young, group=None, covariate="age")), scores.loc[young.index], 1e-6)
    assert "at every age" in result.summary()
    with pytest.raises(da.DifAnchorError, match="far beyond the fitted"):
        result.scores(read(ages.assign(age=12 * ages["age"]), group=None, covariate="age"))


def test_diagnose_allows_for_the_covariate(ages):
    diagnosis = da.diagnose(read(ages, group=None, covariate="age"))
    assert diagnosis.dependent_pairs[["item", "other_item"]].to_numpy().tolist() == [["q7", "q8"]]
    assert list(diagnosis.item_fit.query("rmsd > 0.05")["item"]) == ["q9"]
