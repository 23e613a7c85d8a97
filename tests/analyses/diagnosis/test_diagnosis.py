import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.method import posterior
from dif_anchor.simulation import misfits
from dif_anchor.simulation.drawing import answer_binary
from tests import ordered
from tests.analyses.anchored.cases import MODELS, as_frame, diagnosed_fit, draw_frame, plain_posterior, read
from tests.support import has_note


@pytest.mark.parametrize("model", MODELS)
def test_data_from_the_model_passes_despite_dif(model):
    diagnosis = da.diagnose(read(draw_frame(model)), model=model)
    assert (len(diagnosis.item_fit), len(diagnosis.q3)) == (14, 42)
    assert diagnosis.item_fit["rmsd"].max() < 0.05
    assert diagnosis.dependent_pairs.empty
    assert "No item has an RMSD above 0.12" in diagnosis.summary()
    assert "None was detected" in diagnosis.summary()


@pytest.mark.parametrize("model", ["2pl", "gpcm", "grm"])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_both_statistics_follow_their_definitions(model, missing, monkeypatch):
    monkeypatch.setattr(posterior, "_CHUNK_CELLS", 3000)
    frame = draw_frame(model, persons=(400, 160), missing=missing)
    frame.loc[frame["group"] == "B", "q1"] = np.nan
    diagnosis = da.diagnose(read(frame), model=model)
    fit, owners = diagnosed_fit(read(frame), model), read(frame).owners
    answers = frame[frame["group"] == "B"].filter(like="q").dropna(how="all").fillna(-1).to_numpy()
    both = [plain_posterior(model, own, owners, fit.slopes[1], fit.intercepts[1], 0, 1) for own in answers]
    z, weights, residuals, rmsd = both[0][0], np.array([own for _, own in both]), {}, []
    for item in range(1, 7):
        own, parameters = answers[:, item], (model, fit.slopes[1, item], fit.intercepts[1, owners == item])
        fitted = ordered.chances(*parameters, z)
        categories = np.arange(fitted.shape[1])
        residuals[item] = np.where(own < 0, np.nan, own - ordered.chances(*parameters, weights @ z) @ categories)
        counts = weights.T @ (own[:, None] == categories)
        squares = ((counts / counts.sum(axis=1, keepdims=True) - fitted) ** 2).mean(axis=1)
        rmsd.append(np.average(squares, weights=np.exp(-(z**2) / 2)) ** 0.5)
    q3 = pd.DataFrame(residuals).corr().to_numpy()[np.triu_indices(6, 1)]
    found = diagnosis.q3.query("group == 'B'")
    assert list(found["q3"]) == pytest.approx(q3, abs=1e-5)
    assert list(found["q3_adjusted"]) == pytest.approx(q3 - q3.mean(), abs=1e-5)
    assert list(diagnosis.item_fit.query("group == 'B'")["rmsd"]) == pytest.approx(rmsd, abs=1e-5)


def long_test(seed):
    """Twenty binary items in two groups of 1,500, with each person's trait."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=3000)
    scores = ordered.draw(rng, "2pl", *ordered.draw_items(rng, "2pl", [2] * 20), traits)
    return as_frame(scores).assign(group=np.repeat(["A", "B"], 1500)), traits, rng


def test_trouble_is_found_in_the_group_that_has_it():
    frame, traits, rng = long_test(1)
    focal = frame["group"] == "B"
    frame["q2"] = frame["q2"].mask(focal & (rng.random(3000) < 0.5), frame["q1"])
    frame["q9"] = frame["q9"].mask(~focal, 1.0 * answer_binary(rng, -3, -2, traits**2)[:, 0])
    diagnosis = da.diagnose(read(frame))
    assert diagnosis.dependent_pairs[["group", "item", "other_item"]].to_numpy().tolist() == [["B", "q1", "q2"]]
    assert diagnosis.item_fit.query("misfit")[["group", "item"]].to_numpy().tolist() == [["A", "q9"]]
    assert "1 item has an RMSD above 0.12" in diagnosis.summary()
    assert "Yes, 1 pair" in diagnosis.summary()
    lenient = da.diagnose(read(frame), rmsd_threshold=0.5, q3_threshold=0.9)
    assert lenient.dependent_pairs.empty
    assert not lenient.item_fit["misfit"].any()


@pytest.mark.parametrize("missing", [0, 0.1])
def test_whole_weights_count_like_copies_of_a_row(missing):
    frame = draw_frame("gpcm", missing=missing).assign(weight=lambda frame: 1 + frame.index % 3)
    weighted = da.diagnose(read(frame, weights="weight"), model="gpcm")
    copied = da.diagnose(read(frame.loc[frame.index.repeat(frame["weight"])]), model="gpcm")
    assert list(weighted.q3["q3"]) == pytest.approx(list(copied.q3["q3"]), abs=1e-5)
    assert list(weighted.item_fit["rmsd"]) == pytest.approx(list(copied.item_fit["rmsd"]), abs=1e-5)
    assert weighted.q3["n_answered"][0] == len(frame.query("group == 'A'").dropna(subset=["q1", "q2"]))


def test_booklets_give_only_the_pairs_that_met_and_thin_ones_raise_no_alarm():
    frame, *_ = long_test(2)
    position = frame.index % 1500
    frame.loc[position < 720, "q1":"q6"] = frame.loc[position >= 750, "q15":"q20"] = np.nan
    frame.loc[position < 740, "q1"] = frame.loc[position < 750, "q2"] = np.nan
    diagnosis = da.diagnose(read(frame))
    pairs = diagnosis.q3.set_index(["group", "item", "other_item"]).sort_index()
    assert ("A", "q2", "q20") not in pairs.index
    assert pairs.loc[("A", "q1", "q20"), "n_answered"] == 10
    assert list(pairs["q3"].isna()) == list(pairs["n_answered"] < 20)
    assert has_note(diagnosis, "Q3 is empty for 6 pairs of items in A")
    assert (pairs["q3_adjusted"] > 0.2).sum() > 3
    assert diagnosis.dependent_pairs.empty


def test_removed_and_rarely_answered_items_are_named():
    frame = draw_frame("2pl").assign(q9=lambda frame: frame["q1"])
    frame.loc[150:, "q5"] = np.nan
    diagnosis = da.diagnose(read(frame))
    assert "could not be fitted to q9" in diagnosis.summary(notes=False)
    assert has_note(diagnosis, "Fewer than 200 persons in A answered q5")


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_a_pair_that_takes_over_a_short_test_is_found_and_no_other(model):
    frame, _, rng = long_test(3)
    frame["q2"] = frame["q2"].mask(rng.random(3000) < 0.5, frame["q1"])
    found = da.diagnose(read(frame, items="q[1-6]"), model=model).dependent_pairs
    assert found[["item", "other_item"]].to_numpy().tolist() == [["q1", "q2"]] * 2
    assert (found["q3"] < 0.1).all() == (model == "2pl")
    assert has_note(da.diagnose(read(frame, items="q[3-6]")), "fewer than 5 items")


def test_independent_items_have_residuals_that_do_not_correlate_though_q3_is_negative():
    rng = np.random.default_rng(4)
    pairs = da.diagnose(misfits.sound(rng, 4000, 5, n_categories=5).read(), model="grm").q3
    assert pairs["q3"].mean() < -0.12
    assert pairs["residual_correlation"].abs().max() < 0.05


@pytest.mark.parametrize("value", [-0.1, 12, float("nan"), "0.2", True])
def test_bad_thresholds_are_refused(responses, value):
    with pytest.raises(da.DifAnchorError, match=r"q3_threshold .* from 0 to 1"):
        da.diagnose(responses, q3_threshold=value)
