"""`compare_anchors` and `dif-anchor compare`, as users call them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import dif_anchor as da
from dif_anchor.analyses.rivals.catalogue import METHODS
from dif_anchor.backend import Capabilities
from dif_anchor.cli import main
from dif_anchor.errors import FitError
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.banks import Drift
from dif_anchor.simulation.drawing import answer_in_groups
from tests.support import Meddling, has_note

MOMENTS = ["mean_difference", "mean_difference_se", "variance_ratio", "variance_ratio_se"]
NEED_ERRORS = ["all_other", "purification", "single_anchor", "forward", "regularization"]


def compare(frame, read=None, **settings):
    return da.compare_anchors(da.read_responses(frame, group="group", **read or {}), **settings)


def rows(result):
    return result.estimates.set_index("method")


def as_sets(result):
    return {method: set(items) for method, items in result.anchors.items()}


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_every_anchor_has_the_comparison_of_fit_anchored(responses, model):
    result = da.compare_anchors(responses, model=model)
    assert result.estimates.method.tolist() == list(METHODS)
    assert result.analysis.clusters == da.analyze(responses, model=model).clusters
    found = {method: anchor for method, anchor in result.anchors.items() if anchor}
    assert set(result.anchors) - set(found) <= {"all_other", "purification"}
    for method, anchor in found.items():
        expected = da.fit_anchored(responses, anchor, model=model).estimates.loc[0, MOMENTS]
        assert_allclose(rows(result).loc[method, MOMENTS].astype(float), expected.astype(float), atol=1e-4)
        assert result.items.index[result.items[method]].tolist() == list(anchor)
        homes = result.items.cluster[list(anchor)].value_counts()
        assert homes[rows(result).cluster[method]] == homes.max() == rows(result).n_in_cluster[method]


@pytest.mark.parametrize(("model", "slopes"), [("2pl", (0.7, 1.5)), ("rasch", (1, 1))])
def test_methods_find_the_truth_where_their_assumptions_hold(model, slopes):
    design = Design(
        set_sizes=(10, 2, 0, 0), persons=(20_000, 20_000), sds=(1, 1.2), slope_range=slopes, missing_rate=0.1
    )
    table = rows(da.compare_anchors(generate(design, seed=1).responses, model=model))
    robust = table.loc[["single_anchor", "forward", "gini", "alignment", "regularization", "largest_cluster"]]
    assert_allclose(robust.mean_difference, 1, atol=0.08)
    assert_allclose(robust.variance_ratio, 1.44, rtol=0.2)
    assert (table.mean_difference_upper[["all_items", "equal_mean"]] < 0.95).all()


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_errors_of_equal_mean_are_its_spread_over_samples(model):
    population = generate(Design(set_sizes=(3, 3, 0, 0), persons=(40_000, 40_000), intercept_sd=0.5), seed=2).responses
    tables = []
    for first in range(0, 40_000, 1000):
        part = tuple(sample.take(np.arange(first, first + 1000)) for sample in population.samples)
        tables.append(
            da.compare_anchors(replace(population, samples=part), methods="equal_mean", model=model).estimates
        )
    table = pd.concat(tables)
    for name in ("mean_difference", "variance_ratio"):
        assert table[f"{name}_se"].mean() == pytest.approx(table[name].std(), rel=0.25)


@pytest.mark.parametrize("settings", [{}, {"model": "rasch"}, {"slope_threshold": 0}, {"significance": 0.05}])
def test_column_order_changes_no_answer(frame, settings):
    first, second = compare(frame, **settings), compare(frame[frame.columns[::-1]], **settings)
    assert as_sets(first) == as_sets(second)
    assert_allclose(rows(first)[MOMENTS], rows(second)[MOMENTS], atol=1e-5)
    homes = [[set(each.analysis.clusters[at]) for at in each.estimates.cluster.dropna()] for each in (first, second)]
    assert homes[0] == homes[1]


def test_a_tie_for_the_largest_cluster_is_told(frame):
    renamed = frame.rename(columns=lambda name: name.replace("item0", "item")).drop(columns="item1")
    result = compare(renamed, slope_threshold=0, methods=["largest_cluster"])
    assert result.anchors == {"largest_cluster": ("item2",)}
    assert has_note(result, "equally large", "takes cluster 1")


def test_an_empty_anchor_gives_an_empty_row_and_a_note():
    result = da.compare_anchors(generate(Design(b=2, set_sizes=(3, 3, 0, 0), persons=(3000, 3000))).responses)
    row = rows(result).loc["all_other"]
    assert (result.anchors["all_other"], row.n_items) == ((), 0)
    assert row[[*MOMENTS, "cluster"]].isna().all()
    assert has_note(result, "No answer from all_other", "anchor is empty")
    assert "no answer" in result.summary()
    assert "all_other (no anchor)" in [label.get_text() for label in result.plot().axes[0].get_yticklabels()]
    assert json.loads(result.to_json())["estimates"][2]["mean_difference"] is None


def test_items_that_cannot_be_anchors_are_in_no_chosen_anchor(frame):
    frame["item01"] = 1 - frame.item01
    frame["item02"] = 1
    frame["item03"] = frame.item03.where(frame.group == "A")
    result = compare(frame)
    assert result.items.loc[["item01", "item02", "item03"], list(result.anchors)].sum(axis=1).tolist() == [1, 0, 0]
    assert "item01" in result.anchors["all_items"]
    assert rows(result).n_items["alignment"] == 9
    assert rows(result).mean_difference.notna().all()
    assert all(has_note(result, item) for item in ("item01", "item02", "item03"))


def test_a_backend_without_errors_answers_what_it_can(responses):
    result = da.compare_anchors(responses, backend=Meddling(capabilities=Capabilities(covariance=False)))
    means, full = rows(result).mean_difference, rows(da.compare_anchors(responses)).mean_difference
    assert means.index[means.isna()].tolist() == NEED_ERRORS
    # link answers too, but otherwise, since it weighs the items by their errors.
    assert np.isfinite(means["link"])
    assert_allclose(means.dropna().drop("link"), full.drop([*NEED_ERRORS, "link"]), atol=1e-4)
    assert rows(result).mean_difference_se.drop("link").isna().all()
    assert has_note(result, *NEED_ERRORS, "no standard errors")


def test_a_failed_fit_keeps_its_anchor_and_spares_the_rest(responses):
    anchor = da.compare_anchors(responses).anchors["forward"]

    def fail(constraints, fit):
        if constraints.intercepts == set(map(responses.items.index, anchor)):
            raise FitError("no luck")
        return fit

    result = da.compare_anchors(responses, methods=["forward", "gini"], backend=Meddling(fail))
    assert result.anchors["forward"] == anchor
    assert result.estimates.mean_difference.isna().tolist() == [True, False]
    assert has_note(result, anchor[0], "no luck")


def test_copies_of_a_person_count_once_if_they_share_a_unit(frame):
    frame["person"] = np.arange(len(frame))
    methods = [method for method in METHODS if method != "regularization"]  # Its BIC counts rows.
    once, often = (compare(pd.concat([frame] * n), {"unit": "person"}, methods=methods) for n in (1, 4))
    assert as_sets(once) == as_sets(often)
    assert_allclose(rows(once)[MOMENTS], rows(often)[MOMENTS], atol=1e-3)


def test_few_units_leave_only_the_lasso_without_an_answer(frame):
    result = compare(frame.assign(school=np.arange(len(frame)) % 15), {"unit": "school"})
    assert rows(result).query("n_items == 0").index.tolist() == ["regularization"]
    assert has_note(result, "regularization", "22 contrasts", "14 degrees of freedom")


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda data: data.assign(item01=data.item01 + data.item02), {}, "'item01' has more than two codes"),
        (lambda data: data.assign(group=np.arange(len(data)) % 3), {"methods": "gini"}, "two groups.* 3 groups"),
        (lambda data: data.iloc[:, :4].assign(item01=1 - data.item01), {}, "at least 3 items.*item01"),
        (lambda data: data, {"model": "3pl"}, "do not cover the model '3pl'"),
        (lambda data: data, {"methods": ["gin"]}, "Did you mean 'gini'"),
        (lambda data: data, {"methods": []}, "is empty"),
        (lambda data: data, {"forward_ranking": "best"}, "no forward ranking 'best'"),
    ],
)
def test_what_is_not_covered_is_refused_by_name(frame, change, settings, message):
    with pytest.raises(da.DifAnchorError, match=message):
        compare(change(frame), **settings)


def test_a_covariate_and_a_bare_table_are_refused(frame):
    with pytest.raises(da.DifAnchorError, match="covariate such as 'group'"):
        da.compare_anchors(da.read_responses(frame.assign(group=np.arange(len(frame)) % 40), covariate="group"))
    with pytest.raises(da.DifAnchorError, match="read_responses"):
        da.compare_anchors(frame)


def test_forest_plot_draws_every_method_and_cluster_at_its_estimate(frame):
    result = compare(frame.replace({"group": {"A": "$a^$"}}))
    figure = result.plot()
    figure.draw_without_rendering()
    table, axes = pd.concat([result.estimates, result.analysis.estimates], ignore_index=True), figure.axes[0]
    drawn = {line.get_ydata()[0]: line.get_xdata() for line in axes.lines if len(line.get_xdata()) == 3}
    expected = table.loc[~table.weak, ["mean_difference_lower", "mean_difference", "mean_difference_upper"]]
    assert list(drawn) == expected.index.tolist()
    assert_allclose(list(drawn.values()), expected)
    labels = [label.get_text().partition(" (")[0] for label in axes.get_yticklabels()]
    assert labels == [*METHODS, *(f"Cluster {number}" for number in result.analysis.clusters)]


def test_the_command_mirrors_the_call(csv_file, frame, tmp_path):
    arguments = ["compare", str(csv_file), "--group", "group", "--methods", "forward,gini", "--forward-ranking", "mpt"]
    expected = compare(frame, methods=["forward", "gini"], forward_ranking="mpt")
    assert expected.anchors != compare(frame, methods=["forward", "gini"]).anchors
    text = CliRunner().invoke(main, [*arguments, "--plot", str(tmp_path / "forest.svg")])
    assert text.stdout.strip() == expected.summary(notes=False)
    assert "<svg" in (tmp_path / "forest.svg").read_text()
    assert CliRunner().invoke(main, [*arguments, "--json"]).stdout == expected.to_json()
    assert CliRunner().invoke(main, [*arguments, "--plot", str(csv_file)]).exit_code == 2
    refused = CliRunner().invoke(main, [*arguments, "--save", str(csv_file)])
    assert refused.exit_code == 2
    assert "will not be overwritten" in refused.stderr


@pytest.mark.parametrize("model", ["grm", "gpcm", "pcm"])
def test_ordered_items_are_chosen_among_like_binary_ones(model):
    drift, rng = Drift(model, n_items=12, n_new=0), np.random.default_rng(3)
    items = drift.items(rng)
    later = [item.with_dif(0.9 * (place < 3)) for place, item in enumerate(items)]
    frame = answer_in_groups(rng, {"A": (items, rng.normal(size=1500)), "B": (later, rng.normal(0.5, 1, 1500))})
    rivals = da.compare_anchors(da.read_responses(frame, group="group"), model=model)
    for method in ("forward", "regularization"):
        assert len(rivals.anchors[method]) > 3
        assert not {"q01", "q02", "q03"} & set(rivals.anchors[method])
    means = rivals.estimates.set_index("method")["mean_difference"]
    assert (abs(means[["forward", "alignment", "link"]] - 0.5) < 0.1).all()
    assert means["equal_mean"] < means["forward"] - 0.1


@pytest.mark.parametrize(("model", "n_groups"), [("2pl", 3), ("pcm", 6)])
def test_many_groups_get_a_row_for_each_method_that_takes_them(model, n_groups, tmp_path):
    drift, rng = (
        Drift(model, n_items=10, n_drifting=0, n_new=0, means=(0, 1, -1, 0.5, 0, 0)[:n_groups], sd=1),
        np.random.default_rng(3),
    )
    rivals = da.compare_anchors(da.read_responses(drift.responses(rng, drift.items(rng)), group="group"), model=model)
    means = rivals.estimates.pivot(index="method", columns="group", values="mean_difference")
    assert list(means.index) == ["alignment", "all_items", "largest_cluster", "link"]
    assert (abs(means.drop("largest_cluster") - list(drift.means[1:])) < 0.2).all(axis=None)
    rivals.export(tmp_path)
    assert str(da.load(tmp_path / "result.json").summary()) == str(rivals.summary())
