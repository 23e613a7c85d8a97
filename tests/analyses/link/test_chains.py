"""Chains of forms: against the truth, the exact fit, the dense calibration, and mirt and TAM."""

import json
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.analyses.link.chains import graph
from dif_anchor.analyses.link.finding import find
from dif_anchor.analyses.link.points import Calibrations
from dif_anchor.analyses.link.result import calibrated
from dif_anchor.cli import main
from dif_anchor.data.connectivity import connected_groups
from dif_anchor.simulation.drawing import TrueContinuousItem, TruePartialCreditItem
from dif_anchor.simulation.forms import Forms
from tests.needs_r import require_r, rscript
from tests.support import has_note

DRIFTING = Forms(n_forms=4, block=8, n_drifting=2, drift=(0.9, 1.3))
RING = Forms(n_forms=3, block=8, ring=True)


def frame_of(forms):
    return forms.draw(np.random.default_rng(7))


def link(frame, reading=None, **options):
    responses = da.read_responses(frame, group="form", **reading or {})
    return da.link(responses, **{"model": "2pl", "trait": "normal"} | options)


@cache
def linked(forms):
    return link(frame_of(forms))


def under(table, assumption="largest_set"):
    return table[table["assumption"] == assumption].reset_index(drop=True)


def words(result):
    return " ".join(str(result.summary()).split())


def assert_near_truth(result, truth, assumption="largest_set"):
    found = under(result.estimates, assumption)
    assert (abs(found["mean_difference"] - truth) < 3 * found["mean_difference_se"]).all()
    assert (found["mean_difference_se"] < 0.35).all()


def test_the_drifted_items_are_found_and_the_groups_come_onto_one_scale():
    result = linked(DRIFTING)
    assert_near_truth(result, DRIFTING.means[1:])
    drifted = {f"b{block}_{item}" for block in (2, 3, 4) for item in (1, 2)}
    assert set(result.link_items.query("set > 1")["item"]) == set(result.cells.query("set > 1")["item"]) == drifted
    assert under(result.estimates, "cancels_out")["mean_difference"].iloc[-1] < DRIFTING.means[-1] - 0.3
    assert "6 items stand apart in 3 of the 3 links" in words(result)
    assert_near_truth(link(frame_of(DRIFTING), trust=["b2_8", "b3_8"]), DRIFTING.means[1:], "trusted")


@pytest.mark.parametrize("blocks_per_form", [2, 3])
def test_errors_build_up_as_in_the_exact_fit_and_not_as_if_links_were_independent(blocks_per_form):
    result = linked(Forms(block=10, blocks_per_form=blocks_per_form, spreading=0.08, persons=1500))
    found, exact = under(result.estimates, "cancels_out"), result.fit().estimates
    assert (abs(found["mean_difference"] - exact["mean_difference"]) < 0.6 * exact["mean_difference_se"]).all()
    assert (found["mean_difference_se"] / exact["mean_difference_se"]).between(0.9, 1.3).all()
    # The doubt about the sets can only add to that.
    assert (under(result.estimates)["mean_difference_se"] > 0.9 * exact["mean_difference_se"]).all()
    first_two = under(result.links, "cancels_out").set_index(["reference", "group"]).loc[[("F1", "F2"), ("F2", "F3")]]
    # The second link counts in the SD of its own first group.
    independent = np.linalg.norm(first_two["mean_difference_se"] * [1, np.sqrt(found["variance_ratio"][0])])
    assert found["mean_difference_se"][1] < 0.9 * independent
    assert result.loops.empty


def test_rows_columns_and_the_reference_change_nothing():
    frame = frame_of(RING)
    other = link(frame.sample(frac=1, random_state=0).iloc[:, ::-1], {"groups": ["F3", "F1", "F2"]})
    for name in ("standings", "links", "link_items", "loops"):
        pd.testing.assert_frame_equal(getattr(other, name), getattr(linked(RING), name), atol=1e-4)


def test_a_loop_shows_a_shift_that_whole_links_share():
    assert "they do, within their error" in words(linked(RING))
    shifted = linked(replace(RING, n_drifting=8, drift=(0.5, 0.5)))
    loop = under(shifted.loops).iloc[0]
    assert loop["loop"] == "F1 > F2 > F3 > F1"
    assert loop["mean_gap"] == pytest.approx(-3 * 0.5 / 1.35, abs=0.25)
    assert "The links contradict each other (p < 0.001)" in words(shifted)
    assert (under(shifted.estimates)["mean_difference_se"] > 0.3).all()


@pytest.mark.parametrize("n_items", [1, 2])
def test_a_thin_link_is_used_and_named(n_items):
    frame = frame_of(Forms(n_forms=3, block=8))
    frame.loc[frame["form"] == "F3", [f"b3_{at}" for at in range(n_items + 1, 9)]] = np.nan
    result = link(frame)
    assert under(result.links)["n_shared"].tolist() == [8, n_items]
    assert "carry the link F2 to F3 (b3_1" in words(result)
    found, exact = (each.iloc[1] for each in (result.estimates, result.fit().estimates))
    assert found["mean_difference"] == pytest.approx(exact["mean_difference"], abs=0.03)
    assert found["mean_difference_se"] == pytest.approx(exact["mean_difference_se"], rel=0.3)


@pytest.mark.parametrize(
    ("model", "trait", "design", "forms"),
    [
        ("gpcm", "normal", True, Forms(6, 4, 300, categories=(2, 3), kind=TruePartialCreditItem)),
        ("rasch", "normal", False, Forms(6, 4, 300, unit_slopes=True)),
        ("grm", "flexible", False, Forms(4, 3, 500, categories=(4,))),
        ("linear", "normal", False, Forms(6, 4, 300, kind=TrueContinuousItem)),
    ],
)
def test_the_packed_calibration_is_the_dense_one(model, trait, design, forms):
    frame, reading = frame_of(forms), {"continuous": model == "linear"}
    if design:
        frame = frame.assign(school=np.arange(len(frame)) % 60, weight=1 + np.arange(len(frame)) % 3)
        reading |= {"unit": "school", "weights": "weight"}
    responses = da.read_responses(frame, group="form", **reading)
    dense, packed = (calibrated(responses, model, trait, "native", packed=own)[1] for own in (False, True))
    assert packed.covariance.blocks.shape[1] < dense.covariance.blocks.shape[1] / 1.5
    first, second = (each.link().findings.answers[0].comparisons for each in (dense, packed))
    np.testing.assert_allclose(second, first, atol=2e-3, rtol=2e-3)
    assert (abs(second[1:, 0, 0] - forms.means[1:]) < 3.5 * second[1:, 0, 1]).all()


@pytest.mark.parametrize("reading", [{}, {"unit": "school", "guessing": {"b1_1": 0.1, "b3_2": 0.0}}])
def test_the_packed_calibration_keeps_one_guessing_chance_for_each_item(reading):
    frame = frame_of(Forms(6, 4, 700))
    frame["school"] = np.arange(len(frame)) % 60
    responses = da.read_responses(frame, group="form", items="b*", **reading)
    dense, packed = (calibrated(responses, "3pl", "normal", "native", packed=own) for own in (False, True))
    assert packed[1].covariance.blocks.shape[1] < dense[1].covariance.blocks.shape[1] / 1.5
    np.testing.assert_allclose(packed[0].configural.parameters, dense[0].configural.parameters, atol=1e-3)
    first, second = (each[1].link().findings.answers[0].comparisons for each in (dense, packed))
    np.testing.assert_allclose(second, first, atol=2e-3, rtol=2e-3)


def test_a_result_of_analyze_links_its_chain_too():
    frame = frame_of(Forms(n_forms=3, block=6, blocks_per_form=2))
    with pytest.raises(da.DifAnchorError, match="follows chains"):
        da.analyze(da.read_responses(frame, group="form"))
    frame["all"] = frame[["b2_1", "b4_1"]].max(axis=1)
    frame = frame.drop(columns=["b2_1", "b4_1"])
    result = da.analyze(da.read_responses(frame, group="form"))
    pd.testing.assert_frame_equal(result.link().links, link(frame).links, atol=1e-4)
    assert "form a chain of 2 links" in words(result)


def test_a_chain_is_saved_reported_and_drawn(tmp_path):
    frame_of(RING).to_csv(tmp_path / "ring.csv", index=False)
    outputs = "--save", tmp_path / "ring.json", "--report", tmp_path / "ring.html"
    done = CliRunner().invoke(main, list(map(str, ["link", tmp_path / "ring.csv", "--group", "form", *outputs])))
    assert "Do the loops close?" in done.stdout
    assert "3 links between 3 groups" in (tmp_path / "ring.html").read_text(encoding="utf-8")
    for name in ("estimates", "cells", "links", "link_items", "loops"):
        pd.testing.assert_frame_equal(
            getattr(da.load(tmp_path / "ring.json"), name), getattr(linked(RING), name), atol=1e-6
        )


def test_a_chain_too_long_for_an_exact_fit_says_what_to_do():
    responses = da.read_responses(frame_of(Forms(30, 15, 100, growth=0)), group="form")
    with pytest.raises(da.DifAnchorError, match="takes a stretch of it"):
        da.fit_anchored(responses, "b*_1")


@pytest.mark.parametrize("unit_slopes", [False, True])
def test_parameters_without_errors_are_chained_exactly(unit_slopes):
    """A ring whose last link has a single item."""
    rng, means, sds = np.random.default_rng(1), np.array([[0], [0.5], [1.2]]), np.array([[1], [1.3], [0.8]])
    slopes = np.ones(13) if unit_slopes else rng.uniform(1, 2, 13)
    seen = np.repeat([[1, np.nan, 1], [1, 1, np.nan], [np.nan, 1, 1]], [6, 6, 1], axis=1)
    log_slopes, intercepts = np.log(slopes * sds) * seen, (rng.normal(size=13) - slopes * means) * seen
    items = tuple(f"q{at}" for at in range(13))
    findings = find(Calibrations(("A", "B", "C"), items, log_slopes, intercepts, None, unit_slopes))
    for answer, closure in zip(findings.answers, findings.chain.closures, strict=True):
        np.testing.assert_allclose(answer.comparisons[:, :2, 0], np.hstack([means, sds**2]), atol=1e-6)
        assert closure.p_value > 0.99


def test_a_table_of_parameters_is_chained():
    rng, rows = np.random.default_rng(2), []
    difficulties = rng.normal(size=40)
    for form, mean in enumerate([0, 0.4, 0.8, 1.2]):
        for item in range(8 * form, 8 * form + 16):
            drift = 0.8 * (item == 8 * form)
            rows.append((f"F{form}", f"q{item}", 1.2, difficulties[item] + drift - mean + rng.normal(0, 0.05)))
    table = pd.DataFrame(rows, columns=["group", "item", "slope", "difficulty"])
    result = da.link(da.read_parameters(table.assign(slope_se=0.05, difficulty_se=0.05)))
    assert_near_truth(result, [0.4, 0.8, 1.2])
    assert set(result.link_items.query("set > 1")["item"]) == {"q8", "q16", "q24"}
    assert "form a chain of 3 links" in words(result)


def test_testlets_widen_the_linking_error_of_a_chain():
    testlets = [[f"b{block}_{item}" for item in (first, first + 1)] for block in (2, 3, 4) for first in (1, 3, 5, 7)]
    plain, paired = linked(DRIFTING).estimates, link(frame_of(DRIFTING), testlets=testlets).estimates
    pd.testing.assert_frame_equal(under(plain), under(paired))
    # Each link's two drifting items are one testlet.
    ratios = under(paired, "cancels_out")["mean_difference_se"] / under(plain, "cancels_out")["mean_difference_se"]
    assert (ratios > 1.2).all()
    assert has_note(link(frame_of(DRIFTING), testlets=["b2_*"]), "One testlet holds all items of the link F1 to F2")


def test_replicate_weights_of_a_simple_sample_give_its_plain_errors():
    frame = frame_of(Forms(n_forms=3, block=8))
    frame = frame.assign(zone=np.arange(len(frame)) % 60, half=np.arange(len(frame)) // 60 % 2, weight=1)
    plain = link(frame, {"items": "b*"}).estimates
    replicated = link(frame, {"items": "b*", "weights": "weight", "jackknife": ("zone", "half")}).estimates
    assert (abs(replicated["mean_difference"] - plain["mean_difference"]) < 0.3 * plain["mean_difference_se"]).all()
    assert (replicated["mean_difference_se"] / plain["mean_difference_se"]).between(0.75, 1.35).all()


def test_a_chain_compares_the_persons_above_a_floor():
    forms = Forms(n_forms=3, block=6, categories=(4,))
    frame = frame_of(forms)
    items = frame.columns.drop("form")
    at_floor = np.random.default_rng(0).random(len(frame)) < frame["form"].map({"F1": 0.1, "F2": 0.2, "F3": 0.35})
    frame.loc[at_floor, items] *= 0
    result = link(frame, model="grm", trait="floor")
    assert result.record.findings.chain
    assert_near_truth(result, forms.means[1:])


@pytest.mark.r
def test_mirt_gives_the_same_chain():
    frame = frame_of(replace(DRIFTING, n_forms=3, block=6, persons=400, n_drifting=1, drift=(1.5, 2)))
    native, mirt = (link(frame, backend=backend) for backend in ("native", "mirt"))
    assert native.link_items["set"].equals(mirt.link_items["set"])
    ours, theirs = native.estimates, mirt.estimates
    widths = ours["mean_difference_upper"] - ours["mean_difference_lower"]
    assert (abs(ours["mean_difference"] - theirs["mean_difference"]) < 0.05 * widths).all()


def test_a_thin_link_gets_one_note():
    notes = linked(Forms(n_forms=3, block=2, persons=3000)).notes
    assert sum("F1" in note and "b2_1 and b2_2" in note for note in notes) == 1


def test_a_common_core_is_linked_at_once():
    present = np.ones((6, 12), dtype=bool)
    present[range(6), range(6)] = False
    assert not graph.is_chain(present)
    assert graph.is_chain(np.repeat(~np.eye(3, dtype=bool), 4, axis=1))


@pytest.mark.parametrize("seed", range(20))
def test_in_any_design_the_links_carry_every_item_to_all_its_groups(seed):
    present = np.random.default_rng(seed).random((9, 40)) < 0.3
    pairs = graph.pairs_to_link(present)
    for seen in present.T[present.sum(axis=0) > 1]:
        carried = graph.incidence([pair for pair in pairs if seen[list(pair)].all()], 9).T[seen] != 0
        assert len(connected_groups(carried)) == 1
    assert set(pairs) <= set(combinations(range(9), 2))
    loops = np.array([graph.signs_along(route, pairs) for route in graph.loops_of(pairs, present)])
    assert not (loops @ graph.incidence(pairs, 9)).any()
    assert np.linalg.matrix_rank(loops) == len(loops)


def tam_fit(result, frame, path):
    # A cell with parameters of its own is a column of its own to TAM.
    for group, item in result.cells.query("set > 1")[["group", "item"]].to_numpy():
        frame[f"{item}_{group}"] = frame[item].where(frame["form"] == group)
        frame[item] = frame[item].mask(frame["form"] == group)
    frame.dropna(axis=1, how="all").to_csv(path, index=False)
    return json.loads(rscript(Path(__file__).with_name("chain_tam.R"), path).splitlines()[-1])


@pytest.mark.parametrize("peer", ["mirt", "TAM"])
def test_the_exact_fit_agrees_with_its_peers(peer, tmp_path):
    require_r()
    frame = frame_of(replace(DRIFTING, n_forms=3, block=6, persons=400, n_drifting=1, drift=(1.5, 2), spreading=0.1))
    result = link(frame)
    assert (result.cells["set"] > 1).any()
    found = result.fit().estimates
    theirs = result.fit(backend="mirt").estimates if peer == "mirt" else tam_fit(result, frame, tmp_path / "chain.csv")
    for quantity in ("mean_difference", "variance_ratio"):
        gaps = abs(found[quantity] - theirs[quantity]) / found[f"{quantity}_se"]
        assert gaps.max() < 0.02
