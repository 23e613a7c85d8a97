"""Linking tables of parameters, and the classical links."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.simulation.banks import Drift
from dif_anchor.simulation.drawing import answer_in_groups
from dif_anchor.simulation.forms import Forms

KEYS = ["group", "item", "boundary", "slope", "slope_se"]


def analysed(model):
    drift, rng = Drift(model, n_items=12, n_new=0), np.random.default_rng(3)
    items = drift.items(rng)
    later = [item.with_dif(0.8 * (place < 3)) for place, item in enumerate(items)]
    frame = answer_in_groups(rng, {"A": (items, rng.normal(size=1500)), "B": (later, rng.normal(0.5, 1.2, 1500))})
    return da.analyze(da.read_responses(frame, group="group"), model=model)


def exact_table(model, noise=0.0):
    """B's own scale, if it has mean 0.5 and SD 1.25 on A's."""
    drift, rng = Drift(model, n_items=12, n_new=0), np.random.default_rng(4)
    first = drift.bank(drift.items(rng)).assign(group="A")
    shifts = rng.normal(0, noise, 12)[pd.factorize(first["item"])[0]]
    second = first.assign(group="B", intercept=first["intercept"] - 0.5 * first["slope"] + shifts)
    return pd.concat([first, second.assign(slope=second["slope"] * (1 if model in ("rasch", "pcm") else 1.25))])


@pytest.mark.parametrize("model", ["2pl", "rasch", "grm", "gpcm"])
def test_a_table_with_errors_gives_the_answer_of_its_responses_in_every_form(model):
    result = analysed(model)
    wanted, table = result.link(), result.parameters.query("fit == 'configural'")
    expected = wanted.estimates.iloc[0]
    for form in ("intercept", "difficulty", "d"):
        linked = da.link(da.read_parameters(table[[*KEYS, form, f"{form}_se"]], model=model))
        found = linked.estimates.iloc[0]
        assert found["mean_difference"] == pytest.approx(expected["mean_difference"], abs=0.01)
        assert found["mean_difference_se"] == pytest.approx(expected["mean_difference_se"], rel=0.12)
        assert linked.sets == wanted.sets


@pytest.mark.parametrize("errors", [{}, {"slope_se": 0, "intercept_se": 0}])
def test_without_errors_the_scatter_is_never_zero(errors):
    linked = da.link(da.read_parameters(exact_table("2pl").assign(**errors)))
    found = linked.estimates.iloc[0]
    assert linked.scatter > 0
    assert found[["mean_difference", "variance_ratio"]].tolist() == pytest.approx([0.5, 1.25**2], abs=0.01)
    assert found["mean_difference_se"] > 0.01


def test_a_table_on_one_scale_counts_its_groups_own_means_and_variances():
    first = exact_table("2pl").query("group == 'A'").assign(mean=0.0, variance=1.0)
    table = pd.concat([first, first.assign(group="B", mean=0.5, variance=1.25**2)])
    found = da.link(da.read_parameters(table)).estimates.iloc[0]
    assert found[["mean_difference", "variance_ratio"]].tolist() == pytest.approx([0.5, 1.25**2], abs=0.01)


def test_rasch_difficulties_alone_claim_no_variance_ratio(tmp_path):
    linked = da.link(da.read_parameters(exact_table("rasch", 0.2).drop(columns="slope")))
    assert linked.estimates["variance_ratio"].isna().all()
    assert "failed" not in str(linked.summary())
    linked.export(tmp_path)
    assert str(da.load(tmp_path / "result.json").summary()) == str(linked.summary())
    with pytest.raises(da.DifAnchorError, match="needs responses"):
        linked.fit()


@pytest.mark.parametrize("model", ["2pl", "rasch", "3pl", "grm", "gpcm"])
def test_without_dif_every_classical_link_is_exact(model):
    found = da.link(da.read_parameters(exact_table(model))).classical
    assert len(found) == (3 if model == "rasch" else 4)
    np.testing.assert_allclose(found["mean_difference"], 0.5, atol=1e-6)
    np.testing.assert_allclose(found["scale_factor"], 1 if model == "rasch" else 1.25, atol=1e-6)
    np.testing.assert_allclose(found["linking_error"], 0, atol=1e-6)


def test_linking_errors_are_those_of_leaving_out_each_item_in_turn():
    def over_all_items(table):
        return da.link(da.read_parameters(table)).classical.query("items == 'all'")

    table = exact_table("gpcm", 0.25)
    means = np.array([over_all_items(table[table["item"] != item])["mean_difference"] for item in set(table["item"])])
    np.testing.assert_allclose(over_all_items(table)["linking_error"], np.sqrt(11 * means.var(axis=0)), rtol=0.03)


def test_a_chain_has_classical_links_for_each_link_and_is_linked_from_its_table():
    responses = da.read_responses(Forms(n_forms=3, n_drifting=0).draw(np.random.default_rng(1)), group="form")
    linked = da.link(responses, model="2pl", trait="normal")
    links = linked.links.query("assumption == 'cancels_out'")
    found = linked.classical.query("method == 'stocking_lord' and items == 'all'")
    assert found[["reference", "group"]].to_numpy().tolist() == links[["reference", "group"]].to_numpy().tolist()
    np.testing.assert_allclose(found["mean_difference"], links["mean_difference"], atol=0.05)
    rows, layout = linked.record.parameters, linked.record.data.layout("2pl")
    items = linked.record.data.calibrated
    tables = {
        group: pd.DataFrame({"item": items, "slope": row[layout.slopes], "intercept": row[layout.intercepts]}).dropna()
        for group, row in zip(linked.groups, rows, strict=True)
    }
    from_table = da.link(da.read_parameters(tables))
    np.testing.assert_allclose(from_table.estimates["mean_difference"], linked.estimates["mean_difference"], atol=0.06)


def test_the_command_recognises_a_table(tmp_path):
    table = exact_table("2pl", 0.1)
    table.to_csv(tmp_path / "both.csv", index=False)
    for group, own in table.groupby("group"):
        own.drop(columns="group").to_csv(tmp_path / f"{group}.csv", index=False)
    expected = str(da.link(da.read_parameters(table)).summary(notes=False))
    for words in ([str(tmp_path / "both.csv")], [f"A={tmp_path}/A.csv", f"B={tmp_path}/B.csv", "--parameters"]):
        assert CliRunner().invoke(main, ["link", *words]).stdout.strip() == expected.strip()


@pytest.mark.parametrize(
    ("change", "settings", "complaint"),
    [
        (lambda table: table.query("group == 'A'"), {}, "two groups, but the table has one"),
        (lambda table: table.assign(item=table["item"] + table["group"]), {}, "No item of A and B occurs"),
        (lambda table: table.assign(slope=np.where(table["group"] == "A", 1, table["slope"])), {}, "no slopes for A"),
        (lambda table: table, {"model": "rasch"}, "slopes other than 1"),
        (lambda table: table, {"trait": "floor"}, "normal trait"),
    ],
)
def test_a_table_that_cannot_be_linked_is_refused(change, settings, complaint):
    with pytest.raises(da.DifAnchorError, match=complaint):
        da.link(da.read_parameters(change(exact_table("2pl"))), **settings)
