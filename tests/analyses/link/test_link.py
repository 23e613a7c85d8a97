"""`link` as users call it, on simulated responses with a known truth."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import dif_anchor as da
from dif_anchor.analyses.link import linker
from dif_anchor.cli import main
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.drawing import TrueItem, answer, answer_in_groups, as_frame, random_items
from tests.support import has_note

MEANS = {"A": 0.0, "B": 0.8, "C": -0.6, "D": 0.3}
SHIFTED = {"B": ("q01", "q02", "q03"), "C": ("q04",)}
CLEAN = tuple(f"q{item:02}" for item in range(4, 13))


def table_of(groups, size=1500, n_categories=2, **kind):
    rng = np.random.default_rng(5)
    items = dict(zip(as_frame(np.zeros((1, 12))), random_items(rng, [n_categories] * 12, **kind), strict=True))
    tests = {
        group: [item.with_dif(1.2 * (name in SHIFTED.get(group, ()))) for name, item in items.items()]
        for group in groups
    }
    return answer_in_groups(rng, {group: (tests[group], rng.normal(MEANS[group], 1, size)) for group in groups})


def link(table, groups=None, **options):
    return da.link(da.read_responses(table, "group", groups=groups), **options)


def row(linked, assumption="largest_set"):
    return linked.estimates.set_index("assumption").loc[assumption]


def covers(rows, truth):
    return np.all((rows.mean_difference_lower < truth) & (truth < rows.mean_difference_upper))


def words(result):
    return " ".join(result.summary().split())


@pytest.fixture(scope="module")
def two():
    return table_of("AB")


@pytest.fixture(scope="module")
def linked(two):
    return link(two, trust="q12")


@pytest.fixture(scope="module")
def four():
    table = table_of("ABCD", 800)
    table.loc[table.group == "D", "q11"] = np.nan
    table.loc[table.group == "C", "q10"] = 1
    # A score that follows from other items' diverges.
    in_a = table.group == "A"
    table.loc[in_a, "q09"] = 1.0 * (table.loc[in_a, "q01":"q08"].sum(axis=1) > 4)
    return table


@pytest.fixture(scope="module")
def many(four):
    return link(four)


def test_two_groups(linked):
    assert linked.sets[1] == CLEAN
    assert linked.estimates.assumption.tolist() == ["largest_set", "cancels_out", "trusted"]
    assert covers(row(linked), 0.8)
    assert covers(row(linked, "trusted"), 0.8)
    assert row(linked, "cancels_out").mean_difference < 0.7
    assert linked.set_estimates.mean_difference[1] < 0.2
    cells = linked.cells.set_index(["group", "item"]).loc["B"]
    assert_allclose(cells.logit_dif[:3], 1.2, atol=0.35)
    assert cells.in_largest[:3].max() < 0.05 < cells.in_largest[3:].min()
    assert (linked.model, linked.trait, linked.scatter) == ("2pl", "normal", 0)
    assert has_note(linked, "'2pl'", "binary")


def test_the_exact_fit_is_that_under_the_largest_set(linked, two):
    fit = linked.fit()
    assert fit.anchor == CLEAN
    assert fit.estimates.mean_difference[0] == pytest.approx(row(linked).mean_difference, abs=0.03)
    loaded = pickle.loads(pickle.dumps(linked))
    with pytest.raises(da.DifAnchorError, match="holds no responses"):
        loaded.fit()
    assert loaded.fit(da.read_responses(two, "group")).estimates.equals(fit.estimates)


def test_an_analysis_links_alike_also_when_loaded(linked, two, tmp_path):
    da.analyze(da.read_responses(two, "group")).save(tmp_path / "result.json")
    pd.testing.assert_frame_equal(da.load(tmp_path / "result.json").link("q12").estimates, linked.estimates, rtol=1e-6)


def test_estimates_do_not_wait_for_the_link(two, monkeypatch):
    monkeypatch.delattr(linker.Linker, "of")
    result = da.analyze(da.read_responses(two, "group"))
    assert len(result.estimates)
    with pytest.raises(AttributeError):
        result.summary()


def test_no_order_and_no_reference_changes_anything(linked, two, many, four):
    for first, table, options in ((linked, two, {"trust": "q12"}), (many, four, {})):
        other = link(table.sample(frac=1, random_state=1).iloc[:, ::-1], first.groups[::-1], **options)
        assert other.sets == first.sets
        for name, keys in (("standings", ["assumption", "group"]), ("cells", ["group", "item"])):
            ours, theirs = (getattr(each, name).sort_values(keys, ignore_index=True) for each in (first, other))
            pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)


def test_another_seed_moves_the_ends_by_little(linked, two):
    ends = ["mean_difference_lower", "mean_difference_upper"]
    first, other = linked.estimates[ends].to_numpy(), link(two, trust="q12", seed=1).estimates[ends].to_numpy()
    assert 0 < np.max(np.abs(first - other) / np.diff(first)) < 0.03


def test_many_groups_with_missing_and_broken_cells(many):
    assert covers(row(many), [0.8, -0.6, 0.3])
    table = many.cells.set_index(["group", "item"])
    cells, shifted = table.set, [(group, item) for group, items in SHIFTED.items() for item in items]
    assert set(cells.index[cells.isna()]) == {("D", "q11"), ("C", "q10"), ("A", "q09")}
    assert (cells[shifted] > 1).all()
    assert (cells.drop(shifted).dropna() == 1).mean() > 0.9
    assert table.logit_dif[shifted].min() > 0.8 > 2 * table.logit_dif.drop(shifted).abs().max()
    assert has_note(many, "q10", "in C alone", "same answer")
    assert has_note(many, "q09", "in A alone", "diverge")
    standings = many.standings.query("assumption == 'largest_set'")
    assert standings.group.tolist() == ["B", "D", "A", "C"]
    assert standings["rank"].between(standings.rank_lower, standings.rank_upper).all()
    assert len(many.contrasts) == 2 * 4 * 3
    assert not many.sets
    assert many.set_estimates.empty


def test_a_result_links_by_an_item_that_its_clusters_had_to_do_without(tmp_path):
    table = table_of("ABC", 600)
    table.loc[table.group == "C", "q10"] = 1
    result = da.analyze(da.read_responses(table, "group"))
    assert has_note(result, "Removed q10 from all groups")
    result.save(tmp_path / "result.json")
    result.report(tmp_path / "report.html")
    expected = link(table, model="2pl", trait="normal")
    for linked in (result.link(), da.load(tmp_path / "result.json").link()):
        assert linked.cells.query("item == 'q10'").set.notna().tolist() == [True, True, False]
        assert has_note(linked, "q10", "in C alone")
        assert not has_note(linked, "Removed")
        pd.testing.assert_frame_equal(linked.estimates, expected.estimates, atol=1e-4)
    assert "q10" in result.link().fit().anchor


def test_the_exact_fit_frees_the_cells_that_stand_apart(many):
    fit = many.fit()
    assert {(item, group) for group, items in SHIFTED.items() for item in items} <= set(fit.free)
    assert len(fit.anchor) == 12
    assert_allclose(fit.estimates.mean_difference, row(many).mean_difference, atol=0.05)


@pytest.mark.parametrize(("model", "n_categories"), [("rasch", 2), ("pcm", 3), ("gpcm", 3), (None, 4)])
def test_other_models_agree_with_their_exact_fit(model, n_categories):
    responses = da.read_responses(table_of("AB", 600, n_categories, unit_slopes=model in ("rasch", "pcm")), "group")
    linked = da.link(responses, model=model)
    assert linked.model == (model or "grm")
    assert not set(linked.sets[1]) & set(SHIFTED["B"])
    fit = da.fit_anchored(responses, linked.sets[1])
    assert fit.record.model == linked.model
    for quantity in ("mean_difference", "variance_ratio", "standardized_difference"):
        assert 0.9 < row(linked)[f"{quantity}_se"] / fit.estimates[f"{quantity}_se"][0] < 1.6
        assert abs(fit.estimates[quantity][0] - row(linked)[quantity]) < 0.6 * row(linked)[f"{quantity}_se"]


def test_a_cluster_is_fitted_under_its_model(responses):
    result = da.analyze(responses, model="rasch")
    fit = da.fit_anchored(responses, result.clusters[1])
    assert fit.estimates.mean_difference[0] == pytest.approx(result.estimates.mean_difference[0], abs=1e-4)
    assert da.fit_anchored(responses, result.clusters[1], model="2pl").record.model == "2pl"


def test_uneven_shifts_are_named_and_stay_out_of_the_exact_fit():
    rng = np.random.default_rng(6)
    items = random_items(rng, [3] * 8)
    spread = TrueItem(items[0].slope, items[0].intercepts + np.array([-0.6, 0.6]))
    groups = {"A": (items, rng.normal(size=1000)), "B": ([spread, *items[1:]], rng.normal(size=1000))}
    linked = link(answer_in_groups(rng, groups))
    assert has_note(linked, "boundaries of q01 shift")
    assert "q01" not in linked.fit().anchor


def test_the_step_of_a_covariate_only_rescales():
    rng = np.random.default_rng(7)
    age = rng.uniform(20, 70, 3000)
    items = [item.with_dif((at < 3) * 0.04 * (age - 45)) for at, item in enumerate(random_items(rng, [2] * 12))]
    table = as_frame(answer(rng, items, rng.normal(0.02 * (age - 45)))).assign(age=age)
    years, decades = (da.link(da.read_responses(table, covariate="age", origin=45, step=step)) for step in (1, 10))
    assert years.sets[1] == decades.sets[1] == CLEAN
    assert covers(row(decades), 0.2)
    assert 10 * row(years).mean_difference == pytest.approx(row(decades).mean_difference, abs=0.01)
    assert "per step of 10 in age" in words(decades)


def test_every_form_of_testlets_is_read_alike(two):
    result = da.analyze(da.read_responses(two, "group"))
    forms = [
        ["q0[1-3]", "q04-q06"],
        {"x": ["q01", "q02", "q03"], "y": ["q04", "q05", "q06"]},
        {f"q0{item}": item > 3 for item in range(1, 7)},
    ]
    errors = {row(result.link(testlets=form), "cancels_out").mean_difference_se for form in forms}
    assert len(errors) == 1
    assert errors.pop() > 1.3 * row(result.link(), "cancels_out").mean_difference_se


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trust": "q99"}, "no item to trust 'q99'"),
        ({"trust": "q12"}, "q12 cannot be trusted"),
        ({"testlets": "q*"}, "one testlet"),
        ({"testlets": ["q0[12]", "q0[23]"]}, "q02 lies in two"),
        ({"seed": -1}, "seed"),
        ({"model": "2lp"}, "2lp"),
    ],
)
def test_mistakes_are_named(two, options, message):
    with pytest.raises(da.DifAnchorError, match=message):
        link(two.assign(q12=1 - two.q12), **options)


def test_the_summary_of_analyze_opens_with_the_answer(two, linked):
    text = words(da.analyze(da.read_responses(two, "group")))
    assert text.index("depends on the anchor") < text.index("cluster 1")
    assert f"is {row(linked).mean_difference:.2f} [" in text
    assert "under a set of 9" in text


def test_close_groups_without_dif_do_not_depend_on_the_anchor():
    result = da.analyze(generate(Design(a=0, b=0, means=(0, 0.1)), 3).responses)
    assert result.estimates.mean_difference_lower.gt(0).nunique() == 2
    assert "No differential item functioning" in words(result)
    assert "depends on the anchor" not in words(result)
    assert len(result.link().sets) == 1


def test_link_is_a_row_of_the_anchor_methods(two, linked):
    rivals = da.compare_anchors(da.read_responses(two, "group"), methods="link").estimates.iloc[0]
    ends = ["mean_difference", "mean_difference_lower", "variance_ratio_upper"]
    assert rivals[ends].tolist() == pytest.approx(row(linked)[ends].tolist())


def test_the_figures_show_the_tables(linked, many):
    points = {line.get_label(): line.get_xdata() for line in linked.plot().axes[0].lines}
    assert_allclose(points["Set 1 (9 items)"], np.sort(linked.cells.query("group == 'B' and set == 1").logit_dif))
    assert [label.get_text() for label in many.plot().axes[0].get_yticklabels()] == ["B", "D", "A", "C"]
    drawn = many.plot(kind="cells").axes[0].images[0].get_array()
    assert_allclose(drawn.filled(np.nan).ravel(), many.cells.logit_dif)
    with pytest.raises(da.DifAnchorError, match="no figure 'cells'"):
        linked.plot(kind="cells")


def test_the_command_mirrors_the_call(two, linked, tmp_path):
    two.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["link", str(tmp_path / "data.csv"), "--group", "group", "--trust", "q12"]
    shown = CliRunner().invoke(main, [*arguments, "--save", str(tmp_path / "saved.json")])
    assert shown.stdout.strip() == linked.summary(notes=False)
    assert da.load(tmp_path / "saved.json").estimates.equals(linked.estimates)
    assert json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["sets"]["1"] == list(CLEAN)


@pytest.mark.r
@pytest.mark.parametrize(
    ("groups", "model", "n_categories"),
    [("AB", "2pl", 2), ("ABC", "2pl", 2), ("AB", "rasch", 2), ("AB", "pcm", 3), ("AB", "gpcm", 3), ("AB", "grm", 3)],
)
def test_mirt_gives_the_same_sets_answers_and_exact_fit(groups, model, n_categories):
    table = table_of(groups, 600, n_categories, unit_slopes=model in ("rasch", "pcm"))
    native, mirt = (link(table, model=model, backend=backend) for backend in ("native", "mirt"))
    assert native.cells.set.equals(mirt.cells.set)
    widths = native.estimates.mean_difference_upper - native.estimates.mean_difference_lower
    assert ((native.estimates.mean_difference - mirt.estimates.mean_difference).abs() < 0.05 * widths).all()
    ours, theirs = native.fit(), mirt.fit()
    assert theirs.record.provenance.backend == "mirt"
    for quantity in ("mean_difference", "variance_ratio"):
        assert (
            (ours.estimates[quantity] - theirs.estimates[quantity]).abs() < 0.02 * ours.estimates[f"{quantity}_se"]
        ).all()
