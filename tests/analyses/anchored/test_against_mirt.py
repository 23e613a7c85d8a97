"""Scores, effect sizes, Q3 and RMSD are mirt's, given the same parameters."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.saved.format import as_json
from tests.analyses.anchored.cases import ANCHOR, MODELS, diagnosed_fit, draw_frame, read
from tests.needs_r import require_r, rscript

pytestmark = pytest.mark.r
each_model = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    require_r()
    cases = {}
    for model in MODELS:
        frame = draw_frame(model)
        fits = {
            "anchored": da.fit_anchored(read(frame), ANCHOR, model=model).record.fit,
            "configural": diagnosed_fit(read(frame), model),
        }
        data = {"model": model, "scores": frame.filter(like="q").to_numpy(), "group": frame["group"].tolist()}
        cases[model] = data | {
            name: {field: getattr(fit, field) for field in ("slopes", "d", "means", "variances")}
            for name, fit in fits.items()
        }
    path = tmp_path_factory.mktemp("peer") / "cases.json"
    path.write_text(as_json(cases))
    return json.loads(rscript(Path(__file__).with_name("peer.R"), path))


@each_model
def test_scores(model, peer):
    responses = read(draw_frame(model))
    scores = da.fit_anchored(responses, ANCHOR, model=model).scores(responses)
    assert scores[["eap", "eap_se"]].to_numpy() == pytest.approx(np.array(peer[model]["scores"]), abs=1e-5)


@each_model
def test_effect_sizes(model, peer):
    result, theirs = da.fit_anchored(read(draw_frame(model)), ANCHOR, model=model), peer[model]
    items, test = result.item_dif, result.test_dif.iloc[0]
    assert [*items["signed_effect"], test["signed_effect"]] == pytest.approx(theirs["signed"], abs=1e-6)
    assert [*items["unsigned_effect"], test["unsigned_effect"]] == pytest.approx(theirs["unsigned"], abs=1e-5)
    # mirt's own effect sizes average over persons, here 400 quantiles of the focal distribution.
    assert list(items["signed_effect"]) == pytest.approx(theirs["sids"], abs=2e-4)
    assert list(items["unsigned_effect"]) == pytest.approx(theirs["uids"], abs=2e-4)
    totals = test[["signed_effect", "unsigned_item_sum", "unsigned_effect"]]
    assert list(totals) == pytest.approx(theirs["totals"], abs=5e-4)


@each_model
def test_q3_and_rmsd(model, peer):
    diagnosis = da.diagnose(read(draw_frame(model)), model=model)
    assert list(diagnosis.q3["q3"]) == pytest.approx(np.ravel(peer[model]["q3"]), abs=1e-5)
    assert list(diagnosis.item_fit["rmsd"]) == pytest.approx(np.ravel(peer[model]["rmsd"]), abs=1e-5)


@pytest.mark.parametrize("adjust", ["holm", "bh"])
def test_wald_tests_of_mirts_own_fit(adjust, peer):
    found, theirs = da.fit_anchored(read(draw_frame("2pl")), ANCHOR, adjust=adjust).item_dif, peer["2pl"]["wald"]
    assert list(found["chi2"]) == pytest.approx(theirs["chi2"], rel=1e-3)
    assert list(found["p_adjusted"]) == pytest.approx(theirs[adjust], rel=5e-3)


def test_the_parts_of_one_pirls_item_depend_on_each_other():
    code = "data(data.pirlsmissing, package = 'sirt'); write.csv(data.pirlsmissing, row.names = FALSE)"
    frame = pd.read_csv(io.StringIO(rscript("-e", code)))
    responses = da.read_responses(frame, "country", groups=["DEU", "FRA"], items="R31*", missing=[9], weights="studwgt")
    found = da.diagnose(responses).dependent_pairs[["group", "item", "other_item"]].to_numpy().tolist()
    assert found[:2] == [["DEU", "R31G08CZ", "R31G08CA"], ["FRA", "R31G08CZ", "R31G08CA"]]
    assert ["DEU", "R31G08CZ", "R31G08CB"] in found
    assert len(found) < 20
