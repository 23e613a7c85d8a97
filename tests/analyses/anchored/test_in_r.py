"""WLEs are TAM's, the generated R code gives our estimates, and R can call the package."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.saved.format import as_json
from dif_anchor.simulation.drawing import TruePartialCreditItem, answer_in_groups, random_items
from dif_anchor.simulation.scenarios import three_sets_over_age
from tests.analyses.anchored.cases import ANCHOR, draw_frame, read
from tests.needs_r import require_r, rscript
from tests.run import ROOT

live = pytest.mark.r
ODD_NAMES = {"q1": 'q"); stop("ran', "q2": "q\\ Größe 😀", "q3": "q'`{{ x }}", "q4": "group", "q5": "q\n# 5"}
_RUN_ALL = """
answers <- lapply(commandArgs(TRUE), function(file) {
  own <- new.env()
  options(warn = 2)
  capture.output(suppressMessages(source(file, own, chdir = TRUE)))
  fitted <- if (grepl("mirt.R$", file)) subset(mod2values(own$fit), name == "a1")$value
  c(own$comparison, list(items = own$items, slopes = fitted))
})
cat(jsonlite::toJSON(answers, digits = NA))
"""


@live
def test_wles_and_their_reliability_are_tams(tmp_path):
    require_r()
    cases, ours = [], []
    for model in ("2pl", "rasch", "pcm", "gpcm"):
        frame = draw_frame(model)
        result = da.fit_anchored(read(frame), ANCHOR, model=model)
        scores, fit = result.scores(read(frame), "wle"), result.record.fit
        for at, group in enumerate("AB"):
            own = frame["group"] == group
            d = [part.tolist() for part in np.split(fit.d[at], result.record.layout.firsts[1:])]
            cases.append({"scores": frame[own].filter(like="q").to_numpy(), "slopes": fit.slopes[at], "d": d})
            ours.append((scores[own], result.reliability(read(frame)).loc[group, "wle"]))
    (tmp_path / "cases.json").write_text(as_json({str(at): case for at, case in enumerate(cases)}))
    answers = json.loads(rscript(Path(__file__).with_name("tam.R"), tmp_path / "cases.json"))
    for (scores, reliability), theirs in zip(ours, answers.values(), strict=True):
        assert list(scores["wle"]) == pytest.approx(theirs["wle"], abs=1e-4)
        assert list(scores["wle_se"]) == pytest.approx(theirs["se"], abs=1e-4)
        assert [reliability] == pytest.approx(theirs["reliability"], abs=1e-3)


def _plain(model, **options):
    responses = read(draw_frame(model))
    return da.fit_anchored(responses, ANCHOR, model=model, **options), responses


def _awkward(model, *, unseen):
    """Three weighted groups, a freed cell, odd names, a reversed item and a merged category."""
    frame = draw_frame(model, persons=(500, 400, 400))
    frame["q5"] = frame["q5"].max() - frame["q5"]
    frame.loc[(frame["group"] == "B") & (frame["q6"] == 3), "q6"] = 2
    if unseen:
        frame.loc[frame["group"] == "C", "q2"] = np.nan
    land = frame.pop("group").replace({"A": "NA's", "B": 'B"', "C": "1"})
    frame = frame.rename(columns=ODD_NAMES)
    weights = np.random.default_rng(1).uniform(5, 15, len(frame))
    names = list(frame.columns)
    responses = da.read_responses(frame, land, items=names, weights=weights, reverse=[names[4]])
    anchor = responses.items[:4]
    return da.fit_anchored(responses, anchor, free=[(anchor[2], 'B"')], model=model), responses


def _guessed():
    rng = np.random.default_rng(2)
    items = [*random_items(rng, [2] * 6, guessing=0.2), *random_items(rng, [3], TruePartialCreditItem)]
    frame = answer_in_groups(rng, {"A": (items, rng.normal(size=900)), "B": (items, rng.normal(-0.4, 1, 900))})
    responses = read(frame, guessing={"q02": 0.25})
    return da.fit_anchored(responses, "q0[1-4]", model="3pl"), responses


def _linear():
    frame = draw_frame("grm")
    responses = read(frame.assign(q2=-frame["q2"], w=1 + frame.index % 3 / 2), reverse="q2", weights="w")
    return da.fit_anchored(responses, ANCHOR, model="linear"), responses


CASES = {
    ("mirt", "3pl"): _guessed,
    ("lavaan", "linear"): _linear,
    ("mirt", "2pl"): lambda: _plain("2pl"),
    ("mirt", "pcm"): lambda: _plain("pcm"),
    ("mirt", "all slopes"): lambda: _plain("grm", tie_all_slopes=True),
    ("mirt", "awkward"): lambda: _awkward("gpcm", unseen=True),
    ("lavaan", "2pl"): lambda: _plain("2pl"),
    ("lavaan", "rasch"): lambda: _plain("rasch"),
    ("lavaan", "awkward"): lambda: _awkward("grm", unseen=False),
}


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """Each case's fit, and what its code found. One R process runs them all."""
    require_r()
    fits, files = [], []
    for (language, _), make in CASES.items():
        result, responses = make()
        fits.append(result.record)
        files.append(result.export_syntax(tmp_path_factory.mktemp("code"), responses, language)[0])
    script = tmp_path_factory.mktemp("code") / "all.R"
    script.write_text(_RUN_ALL)
    return dict(zip(CASES, zip(fits, json.loads(rscript(script, *files)), strict=True), strict=True))


@live
@pytest.mark.parametrize("case", [case for case in CASES if case[0] == "mirt"], ids=str)
def test_mirt_repeats_the_estimates(case, repeated):
    record, theirs = repeated[case]
    assert (theirs["group"], theirs["items"]) == (list(record.data.groups), list(record.data.calibrated))
    assert theirs["mean"] == pytest.approx(record.fit.means, abs=1e-3)
    assert theirs["variance"] == pytest.approx(record.fit.variances, abs=2e-3)
    seen = record.layout.seen
    assert np.reshape(theirs["slopes"], seen.shape)[seen] == pytest.approx(record.fit.slopes[seen], abs=2e-3)


@live
@pytest.mark.parametrize("case", [case for case in CASES if case[0] == "lavaan" and case[1] != "linear"], ids=str)
def test_lavaan_comes_within_half_a_standard_error(case, repeated):
    record, theirs = repeated[case]
    assert (theirs["group"], theirs["items"]) == (list(record.data.groups), list(record.data.calibrated))
    errors = np.sqrt(record.fit.moment_covariances[1:, 0, 0])
    assert np.all(np.abs(theirs["mean"] - record.fit.means)[1:] < errors / 2)
    ratios = np.divide(theirs["variance"], theirs["variance"][0])
    assert ratios == pytest.approx(record.fit.variances / record.fit.variances[0], rel=0.1)


@live
def test_lavaan_repeats_the_linear_model(repeated):
    record, theirs = repeated["lavaan", "linear"]
    assert theirs["mean"] == pytest.approx(record.fit.means, abs=1e-4)
    assert theirs["variance"] == pytest.approx(record.fit.variances, abs=1e-4)


def test_what_r_cannot_repeat_is_refused_by_name():
    along_age = da.read_responses(three_sets_over_age(500, 1), covariate="age")
    for result, language, complaint in [
        (_plain("gpcm")[0], "lavaan", "no counterpart of the GPCM"),
        (_awkward("grm", unseen=True)[0], "lavaan", "every item in every group"),
        (_linear()[0], "mirt", "no counterpart of the linear"),
        (_plain("2pl", trait="flexible")[0], "mirt", "cannot repeat trait='flexible'"),
        (_plain("2pl")[0], "mplus", "no syntax 'mplus'"),
        (da.fit_anchored(along_age, along_age.items[:4]), "mirt", "along a covariate"),
    ]:
        with pytest.raises(da.DifAnchorError, match=complaint):
            result.syntax(language)


def test_the_command_writes_the_code_of_a_saved_fit(csv_file, responses, tmp_path):
    def run(saved):
        options = [saved, csv_file, "--group", "group", "--language", "lavaan", "--out", tmp_path / "r"]
        return CliRunner().invoke(main, ["syntax", *map(str, options)])

    result = da.fit_anchored(responses, ["item01", "item02"])
    result.save(tmp_path / "fit.json")
    assert run(tmp_path / "fit.json").exit_code == 0
    assert (tmp_path / "r" / "lavaan.R").read_text() == result.syntax("lavaan")
    da.analyze(responses).save(tmp_path / "other.json")
    assert "has no common scale" in run(tmp_path / "other.json").output


@live
def test_the_manuals_example_calls_the_package_from_r(csv_file, responses, tmp_path):
    require_r()
    page = (ROOT / "docs" / "coming-from-r.md").read_text(encoding="utf-8")
    (example,) = [code for code in re.findall(r"```r\n(.*?)```", page, re.S) if "reticulate" in code]
    csv_file.rename(tmp_path / "data.csv")
    opening = "setwd(commandArgs(TRUE))"
    (tmp_path / "example.R").write_text(f"{opening}\n{example}\ncat('\\n', estimates$mean_difference, scores$wle[1])")
    printed = rscript(tmp_path / "example.R", tmp_path).split()
    result = da.fit_anchored(responses, ["item01", "item02", "item03"])
    expected = result.estimates["mean_difference"].item(), result.scores(responses, "wle")["wle"].iloc[0]
    assert list(map(float, printed[-2:])) == pytest.approx(expected, abs=1e-5)
