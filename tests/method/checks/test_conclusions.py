"""What results say, and what `link` does, where a check fails."""

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.analyses.anchored import anchoring
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.method.anchoring import anchored_fit
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.checks.choice import choose
from dif_anchor.simulation import misfits
from tests.support import has_note

CLAIMS = "There is differential", "Yes: at the 5%", "was detected", "differs from that of", "DIF is significant"


def words(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def guessed():
    return misfits.guessing(np.random.default_rng(1), 1500, 20)


@pytest.fixture(scope="module")
def floored():
    return misfits.floor(np.random.default_rng(1), 500, 8)


@pytest.mark.parametrize(
    "call",
    [
        lambda responses: da.analyze(responses, model="grm"),
        lambda responses: da.analyze_pairs(responses, model="grm"),
        lambda responses: da.fit_anchored(responses, "q0[1-4]", model="grm"),
        lambda responses: da.link(responses, trait="normal"),
        lambda responses: da.analyze(responses, model="grm").link(),
    ],
    ids=["analyze", "pairs", "anchored", "link", "result.link"],
)
def test_no_result_draws_a_conclusion_from_a_failed_check(call, floored, tmp_path):
    result = call(floored.read())
    summary = words(result.summary())
    assert "lowest answer to every item" in summary
    assert "--trait floor" in summary
    assert not [claim for claim in CLAIMS if claim in summary]
    assert result.checks["failed"].tolist() == [True, False, False]
    result.save(tmp_path / "saved.json")
    assert da.load(tmp_path / "saved.json").checks.equals(result.checks)


def test_nor_does_the_report(floored, tmp_path):
    page = words(da.analyze(floored.read(), model="grm").report(tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "--trait floor" in page
    assert not [claim for claim in CLAIMS[:4] if claim in page]


def test_scales_are_listed_with_the_command_for_one():
    summary = words(da.analyze(misfits.scales(np.random.default_rng(1), 800, 8, r=0.2).read()).summary())
    assert "1 q01, q03, q05, q07 2 q02, q04, q06, q08" in summary
    assert "--items q01,q03,q05,q07" in summary


def test_a_model_that_fits_is_kept():
    linked = da.link(misfits.sound(np.random.default_rng(1), 500, 10).read())
    assert (linked.model, linked.trait) == ("2pl", "normal")
    assert "found no sign of guessing" in words(linked.summary())


@pytest.mark.parametrize(("name", "chosen"), [("guessed", ("3pl", "normal")), ("floored", ("grm", "floor"))])
def test_link_chooses_what_the_data_need_and_says_why(name, chosen, request):
    data = request.getfixturevalue(name)
    linked = da.link(data.read())
    row = linked.estimates.iloc[0]
    assert (linked.model, linked.trait) == chosen
    assert row["mean_difference_lower"] < data.difference < row["mean_difference_upper"]
    assert has_note(linked, "Chose the", "since the checks found")
    assert not linked.checks["failed"].any()


def test_link_bends_a_trend_that_is_curved():
    responses = misfits.inverted_u(np.random.default_rng(1), 1000, 6).read()
    assert "--curved" in da.analyze(responses).summary()
    linked = da.link(responses)
    assert has_note(linked, "Chose a curved trend")
    assert not linked.checks["failed"].any()
    assert abs(linked.estimates.loc[0, "mean_difference"]) < 0.15
    assert linked.fit().record.data.covariate.curved


def test_link_takes_continuous_items():
    frame = misfits.sound(np.random.default_rng(1), 200, 6, n_categories=7).frame
    assert da.link(da.read_responses(frame, "group", continuous=True)).model == "linear"


def test_link_keeps_a_model_that_the_user_named(guessed):
    linked = da.link(guessed.read(), model="2pl")
    assert (linked.model, linked.trait) == ("2pl", "normal")
    assert linked.checks.loc["guessing", "failed"]


def test_the_exact_fit_falls_back_only_from_a_trait_that_link_chose(floored, monkeypatch):
    def failing_under_a_shape(calibration, *arguments, **options):
        if calibration.layout.family.trait != "normal":
            raise FitError("the estimation did not converge")
        return anchored_fit(calibration, *arguments, **options)

    monkeypatch.setattr(anchoring, "anchored_fit", failing_under_a_shape)
    fit = da.link(floored.read()).fit()
    assert has_note(fit, "Took a normal trait", "'floor' failed", "did not converge")
    assert "No conclusion can be drawn" in fit.summary()
    with pytest.raises(DifAnchorError, match=r"did not converge.*trait='normal'"):
        da.link(floored.read(), trait="floor").fit()


def test_where_the_richer_model_cannot_be_had_the_check_stays_failed(floored):
    def lacking(responses, model):
        if model != "grm":
            raise DifAnchorError("The backend 'plain' does not support that.")
        return calibrate(responses, model, "native")

    choice = choose(floored.read(), None, None, lacking)
    assert choice.calibration.model == "grm"
    assert has_note(choice, "Could not choose the trait 'floor'", "'plain' does not support")
    assert choice.checks[0].failed
