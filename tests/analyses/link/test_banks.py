"""New samples on a bank's scale, and the bank that comes of them."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.simulation.banks import Drift
from tests.support import has_note

DRIFTED = ["q01", "q02", "q03"]
STABLE = [f"q{item:02}" for item in range(4, 13)]


def drawn(model="2pl", means=(0.5,), persons=1500):
    drift = Drift(model, n_items=12, n_drifting=3, n_new=2, shift=0.9, persons=persons, means=means)
    rng = np.random.default_rng(7)
    items = drift.items(rng)
    return drift.bank(items), drift.responses(rng, items)


def read(frame, **options):
    return da.read_responses(frame, group="group", **options)


@pytest.mark.parametrize("means", [(0.5,), (0.5, -0.3)])
@pytest.mark.parametrize("model", ["2pl", "rasch", "3pl", "grm", "gpcm", "pcm"])
def test_samples_land_on_the_banks_scale_and_the_drifted_items_are_listed(model, means):
    bank, frame = drawn(model, means)
    linked = da.link(read(frame), bank=bank)
    assert (linked.model, sorted(set(linked.drifted["item"]))) == (model, DRIFTED)
    for found in (linked.estimates.query("assumption == 'largest_set'"), linked.fit().estimates):
        assert (abs(found["mean_difference"] - list(means)) < 3 * found["mean_difference_se"]).all()
        assert (abs(found["variance_ratio"] - 1.2**2) < 3 * found["variance_ratio_se"]).all()


@pytest.mark.parametrize(("model", "form"), [("2pl", "difficulty"), ("gpcm", "intercept"), ("3pl", "intercept")])
def test_the_updated_bank_reads_back_and_then_nothing_has_drifted(model, form, tmp_path):
    bank, frame = drawn(model)
    if form == "difficulty":
        bank = bank.assign(difficulty=bank.pop("intercept") / bank["slope"])
    responses = read(frame.drop(columns="q12"))
    fitted = da.link(responses, bank=bank).fit()
    statuses = fitted.bank.drop_duplicates("item")["status"].tolist()
    assert statuses == ["recalibrated"] * 3 + ["kept"] * 9 + ["new"] * 2
    columns = ["item", "slope", form]
    kept = fitted.bank.query("status == 'kept'")[columns]
    pd.testing.assert_frame_equal(kept, bank[bank["item"].isin(STABLE)][columns], check_dtype=False, check_exact=True)
    fitted.write_bank(tmp_path / "bank.csv")
    assert da.link(responses, bank=tmp_path / "bank.csv").drifted.empty
    again = da.fit_anchored(responses, "*", bank=tmp_path / "bank.csv")
    assert again.record.fit.log_likelihood == pytest.approx(fitted.record.fit.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(again.scores(responses)["eap"], fitted.scores(responses)["eap"], atol=1e-3)


def test_a_fits_own_parameters_start_a_bank_whose_errors_count():
    _, frame = drawn(means=(0, 0.4, 0.8))
    first = da.fit_anchored(read(frame, groups=["s1", "s2"]), "*").parameters
    with pytest.raises(da.DifAnchorError, match="A bank has one set of parameters"):
        da.link(read(frame, groups=["s3"]), bank=first)
    bank = first.query("group == 's1'")
    tables = bank, bank[["item", "slope", "intercept"]]
    doubtful, exact = (da.link(read(frame, groups=["s3"]), bank=each).estimates.iloc[0] for each in tables)
    assert abs(doubtful["mean_difference"] - 0.8) < 3 * doubtful["mean_difference_se"]
    assert doubtful["mean_difference_se"] > 1.1 * exact["mean_difference_se"]


def test_an_item_can_be_freed_in_one_sample_or_from_the_bank():
    bank, frame = drawn(means=(0.5, 0))
    fitted = da.fit_anchored(read(frame), ["q01", *STABLE], free=[("q01", "bank"), ("q04", "s2")], bank=bank)
    values = fitted.parameters.pivot(index="item", columns="group", values="intercept").round(8)
    assert values.loc["q01", "s1"] == values.loc["q01", "s2"] != values.loc["q01", "bank"]
    assert values.loc["q04", "bank"] == values.loc["q04", "s1"] != values.loc["q04", "s2"]
    assert fitted.bank.set_index("item")["status"][["q01", "q04"]].tolist() == ["recalibrated", "kept"]


def test_an_item_with_fewer_categories_is_not_linked_and_stays_in_the_bank():
    bank, frame = drawn("gpcm")
    linked = da.link(read(frame.assign(q06=frame["q06"].clip(0, 2))), bank=bank)
    assert has_note(linked, "values of q06 were not used")
    assert linked.fit().bank.query("item == 'q06'")["status"].tolist() == ["kept"] * 3


def test_results_on_a_bank_are_saved_and_reported(tmp_path):
    bank, frame = drawn()
    frame["weight"] = np.linspace(0.5, 1.5, len(frame))
    responses = da.read_responses(frame.drop(columns="group"), weights="weight")
    linked = da.link(responses, bank=bank)
    assert {"drifted.csv", "classical.csv", "report.html"} <= {path.name for path in linked.export(tmp_path)}
    loaded = da.load(tmp_path / "result.json")
    assert str(loaded.summary()) == str(linked.summary())
    loaded.fit(responses).save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(da.load(tmp_path / "fit.json").bank, linked.fit().bank)


def test_the_commands_write_the_bank_but_never_over_the_old_one(tmp_path):
    bank, frame = drawn("rasch")
    old, new, data = (str(tmp_path / name) for name in ("old.csv", "new.csv", "data.csv"))
    bank.to_csv(old, index=False)
    frame.drop(columns="group").to_csv(data, index=False)
    for words in (["link"], ["anchor", "--anchor", "q04-q12"]):
        done = CliRunner().invoke(main, [*words, data, "--bank", old, "--write-bank", new])
        assert "9 kept, 3 recalibrated and 2 new" in done.stderr
        assert da.read_parameters(new).model == "rasch"
        assert CliRunner().invoke(main, [*words, data, "--bank", old, "--write-bank", old]).exit_code == 2
    assert len(pd.read_csv(old)) == len(bank)


@pytest.mark.parametrize(
    ("change", "settings", "complaint"),
    [
        (lambda bank: bank.assign(item="x" + bank["item"]), {}, "No item has the same name"),
        (lambda bank: bank.drop(columns="model"), {}, "graded or partial credit"),
        (lambda bank: bank, {"model": "gpcm"}, "Graded items cannot"),
        (lambda bank: bank, {"anchor": "q13"}, "No anchor item connects the group s1 with the bank"),
        (lambda bank: bank, {"trait": "floor"}, "normal trait"),
    ],
)
def test_a_bank_that_does_not_fit_is_refused(change, settings, complaint):
    bank, frame = drawn("grm", persons=300)
    with pytest.raises(da.DifAnchorError, match=complaint):
        da.fit_anchored(read(frame), bank=change(bank), **{"anchor": STABLE} | settings)


@pytest.mark.r
@pytest.mark.parametrize("model", ["2pl", "grm"])
def test_the_mirt_backend_gives_the_same_fit(model):
    bank, frame = drawn(model, persons=400)
    ours, theirs = (da.fit_anchored(read(frame), STABLE, bank=bank, backend=name) for name in ("native", "mirt"))
    for column in ("mean_difference", "variance_ratio"):
        assert abs(ours.estimates[column] - theirs.estimates[column]).item() < 0.02 * ours.estimates[f"{column}_se"][0]
    new = ours.bank["status"] != "kept"
    assert (abs(ours.bank["intercept"] - theirs.bank["intercept"]) < 0.02 * ours.bank["intercept_se"])[new].all()
