import io
from dataclasses import replace
from itertools import combinations, pairwise

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from scipy.special import expit

import dif_anchor as da
from dif_anchor.presentation.figures.marks import short_names
from dif_anchor.presentation.figures.palette import cluster_style
from dif_anchor.simulation import Design, generate
from tests.report.pages import many_groups, over_age


def marks_of(axes, cluster):
    return [each for each in axes.get_children() if (each.get_gid() or "").startswith(f"cluster-{cluster}-")]


def rows_of(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_the_forest_shows_the_estimates(result):
    for axes, quantity in zip(result.plot(kind="comparison").axes, ("mean_difference", "variance_ratio"), strict=True):
        for row in result.estimates.to_dict("records"):
            line = marks_of(axes, row["cluster"])[0]
            assert list(line.get_xdata()) == [row[quantity + end] for end in ("_lower", "", "_upper")]


def test_the_heat_map_shows_the_relative_dif(result):
    axes = result.plot(kind="item_pairs").axes[0]
    at = {item: row for row, item in enumerate(rows_of(axes))}
    slopes, intercepts = (image.get_array() for image in axes.images)
    for row in result.relative_dif.itertuples():
        first, second = at[row.item], at[row.other_item]
        if first > second:
            shown = slopes[first, second] if row.step == "slope" else intercepts[second, first]
            assert shown == pytest.approx(abs(row.relative_dif))


def test_the_curves_are_those_of_the_chosen_clusters_fit(result):
    parameters, total = result.parameters.query("fit == 'cluster 2'"), 0
    for axes in result.plot(kind="item_curves", cluster=2).axes:
        own = parameters[parameters["item"] == axes.get_title("left")]
        trait = axes.lines[0].get_xdata()
        expected = expit(np.outer(own["slope"], trait) - own[["intercept"]].to_numpy())
        np.testing.assert_allclose([line.get_ydata() for line in axes.lines], expected)
        total = total + expected
    curves, gaps = result.plot(kind="test_curves", cluster=2).axes
    np.testing.assert_allclose([line.get_ydata() for line in curves.lines], total)
    np.testing.assert_allclose(marks_of(gaps, 2)[0].get_ydata(), total[1] - total[0], atol=1e-12)


def test_a_cluster_has_one_colour_in_every_figure(full):
    for kind, figure in full.result.figures(**full.further).items():
        for cluster in full.result.clusters:
            lines = [each for axes in figure.axes for each in marks_of(axes, cluster) if isinstance(each, Line2D)]
            expected = set() if kind in ("item_curves", "sweep", "item_fit") else {cluster_style(cluster)[0]}
            assert {to_hex(line.get_color()) for line in lines} == expected, kind
    assert len({cluster_style(cluster) for cluster in range(1, 64)}) == 63


def test_many_groups_jointly_and_in_pairs():
    responses = da.read_responses(many_groups(7), "group")
    joint, pairs = da.analyze(responses, slope_threshold=2, intercept_threshold=1.5), da.analyze_pairs(responses)
    for result, (axes,) in ((joint, joint.plot(kind="comparison").axes), (pairs, pairs.plot().axes)):
        dots = [each.get_offsets() for each in axes.collections if hasattr(each, "get_sizes")]
        shown = {(rows_of(axes)[int(row)], mean) for mean, row in np.concatenate(dots)}
        assert shown == set(result.estimates.query("not weak")[["group", "mean_difference"]].itertuples(index=False))
    axes = joint.plot().axes[0]
    slopes = axes.images[0].get_array()
    np.testing.assert_allclose(np.abs(slopes).max(axis=1), joint.items["slope_dif"][rows_of(axes)].abs())
    assert [label.get_text() for label in axes.get_xticklabels()] == list(joint.groups[1:])


def test_the_trend_passes_through_the_origin_and_the_estimate_one_step_on():
    result = da.analyze(da.read_responses(over_age(), covariate="age", origin=50, step=20), slope_threshold=1)
    means, spreads = result.plot(kind="trend").axes
    assert len(result.clusters) > 1
    for row in result.estimates.itertuples():
        ages, mean = marks_of(means, row.cluster)[0].get_data()
        np.testing.assert_allclose(np.interp([50, 70], ages, mean), [0, row.mean_difference], atol=1e-12)
        log_sd = np.log(marks_of(spreads, row.cluster)[0].get_ydata())
        assert np.interp(70, ages, log_sd) == pytest.approx(np.log(row.variance_ratio) / 2)


def test_clusters_that_cannot_link_are_named_but_not_drawn():
    record = da.analyze(da.read_responses(over_age(500), covariate="age")).record
    fit = record.anchors[0].estimates
    weak = replace(fit, moment_covariances=fit.moment_covariances * 1e6)
    anchors = [replace(anchor, estimates=None if at else weak) for at, anchor in enumerate(record.anchors)]
    figures = da.Result(replace(record, anchors=tuple(anchors))).figures()
    assert set(figures) == {"clusters", "item_pairs", "comparison", "trend"}
    assert [each.get_text() for each in marks_of(figures["comparison"].axes[0], 1)] == ["too weak to link"]
    assert [each.get_text() for each in marks_of(figures["clusters"].axes[-1], 1)] == ["1: too weak to link"]
    assert marks_of(figures["trend"].axes[0], 1) == []
    assert "left out" in " ".join(figures["trend"].get_supxlabel().split())


def test_a_hundred_long_names_neither_overlap_nor_leave_the_figure():
    frame = generate(Design(set_sizes=(25,) * 4, persons=(500, 500))).frame()
    frame = frame.rename(columns=lambda name: name.replace("item", "How often, in the past seven days, did you feel "))
    figure = da.analyze(da.read_responses(frame, "group"), model="rasch").plot()
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 100
    assert not any(first.overlaps(second) for first, second in pairwise(boxes))
    boxes += [text.get_window_extent() for text in figure.texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@given(st.lists(st.text("ab _", min_size=1, max_size=60), min_size=1, max_size=6, unique=True))
def test_cut_names_stay_short_and_distinct(names):
    cut = short_names(names, 20)
    assert max(map(len, cut)) <= 20
    assert all(first != second for first, second in combinations(cut, 2))


def test_users_settings_are_followed_and_left_alone(result):
    with matplotlib.rc_context({"font.family": "serif"}):
        before = dict(matplotlib.rcParams.find_all("font|axes|text|tick"))
        figure = result.plot(kind="comparison")
        figure.savefig(io.BytesIO())
        assert dict(matplotlib.rcParams.find_all("font|axes|text|tick")) == before
    assert figure.axes[0].get_xticklabels()[-1].get_fontfamily() == ["serif"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"kind": "item_curve"}, "Did you mean 'item_curves'"),
        ({"kind": "trend"}, "no figure"),
        ({"cluster": 0}, "no cluster 0"),
    ],
)
def test_an_unknown_figure_is_refused(result, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        result.plot(**keywords)
