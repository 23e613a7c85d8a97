from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL
from dif_anchor.errors import FitError
from dif_anchor.method.calibration import calibrate, tie_items, tie_slopes
from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.simulation import Design, generate
from tests.support import Meddling, has_note, partition

WIDE_SLOPES = {"slope_range": (0.6, 2.2), "slope_sd": np.inf}


@pytest.mark.parametrize("rule", ["paper", "difficulty"])
def test_large_samples_recover_the_item_sets_and_the_true_difference(rule):
    data = generate(Design(persons=(40_000, 40_000), sds=(1, 1.2), slope_range=(0.95, 1.05)), seed=5)
    result = da.analyze(data.responses, intercept_rule=rule)
    assert result.items["cluster"].tolist() == data.sets.tolist()
    first = result.estimates.iloc[0]
    for name, truth in {"mean_difference": 1, "variance_ratio": 1.44, "standardized_difference": 1 / 1.22**0.5}.items():
        assert abs(first[name] - truth) < 3 * first[f"{name}_se"] < 0.12
    assert result.estimates.loc[2, "variance_ratio"] == pytest.approx(1.44 * np.e, rel=0.06)


@pytest.mark.parametrize("rule", INTERCEPT_RULES)
def test_without_dif_only_the_rules_that_repeat_r_split_the_items_and_they_say_so(rule):
    data = generate(Design(a=0, b=0, persons=(30_000, 30_000), **WIDE_SLOPES), seed=2)
    result = da.analyze(data.responses, intercept_rule=rule)
    sound = rule in ("paper", "difficulty")
    assert (len(result.clusters) == 1) == sound
    assert has_note(result, "reproduce R results") != sound


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from(["paper", "difficulty"]), st.sampled_from([0, 0.2]))
def test_the_partition_depends_on_no_order_and_no_reference(seed, rule, missing_rate):
    frame = generate(Design(set_sizes=(4, 3, 3, 3), missing_rate=missing_rate, **WIDE_SLOPES), seed).frame()
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    plain, mixed, swapped = (
        da.analyze(da.read_responses(table, "group", groups=list(order)), intercept_rule=rule)
        for table, order in ((frame, "AB"), (shuffled, "AB"), (frame, "BA"))
    )
    assert partition(plain) == partition(mixed) == partition(swapped)
    assert set(plain.tied_items) == set(mixed.tied_items) == set(swapped.tied_items)
    first, second = plain.estimates, swapped.estimates
    np.testing.assert_allclose(first["variance_ratio"] * second["variance_ratio"], 1, atol=1e-4)
    np.testing.assert_allclose(first["standardized_difference"], -second["standardized_difference"], atol=1e-4)
    np.testing.assert_allclose(first["standardized_difference_se"], second["standardized_difference_se"], rtol=2e-3)


def test_intervals_under_a_true_anchor_cover():
    design, truth = Design(set_sizes=(3, 2, 2, 1), sds=(1, 1.2)), [1, 1.44, 1 / 1.22**0.5]
    names = ["mean_difference", "variance_ratio", "standardized_difference"]
    covered = []
    for seed in range(400):
        row = da.fit_anchored(generate(design, seed).responses, "item[123]").estimates.iloc[0]
        covered.append(
            [row[f"{name}_lower"] < value < row[f"{name}_upper"] for name, value in zip(names, truth, strict=True)]
        )
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=3 * (0.95 * 0.05 / 400) ** 0.5)


def test_the_papers_values_equal_those_of_the_second_fit_that_it_describes(responses):
    result = da.analyze(responses, n_slope_clusters=1, tied_items=["item05"])
    constraints = replace(tie_slopes(range(12)), intercepts=frozenset({4}), free_means=True)
    fit = calibrate(responses, "2pl", "native").fit(constraints, errors=False)
    assert result.tied_items == ("item05",)
    np.testing.assert_allclose(result.items["intercept_dif"], fit.intercepts[1] - fit.intercepts[0], atol=1e-4)


def test_the_closed_form_for_one_item_equals_its_fit(responses):
    closed = da.fit_anchored(responses, "item07").record.fit
    fit = calibrate(responses, "2pl", "native").fit(tie_items([6]), errors=True)
    np.testing.assert_allclose([closed.slopes, closed.intercepts], [fit.slopes, fit.intercepts], atol=1e-5)
    np.testing.assert_allclose(closed.moment_covariances[1, :2, :2], np.asarray(fit.covariance)[-2:, -2:], rtol=1e-3)
    np.testing.assert_allclose(closed.item_errors().covariances[1, :, 1, 1], np.diag(fit.covariance)[38:50], rtol=1e-3)


def test_the_global_tests_count_their_parameters(result):
    table = result.invariance
    assert table["n_parameters"].tolist() == [48, 37, 26]
    assert table["df"].tolist()[1:] == [11, 22]
    np.testing.assert_allclose(table["bic"] - table["aic"], table["n_parameters"] * (np.log(1600) - 2))
    assert table.loc["scalar", "chi2"] == pytest.approx(-2 * table["log_likelihood"].diff(2).iloc[2])


def test_clusters_are_numbered_by_size_then_first_item(result):
    keys = [(-len(items), items[0]) for items in result.clusters.values()]
    assert keys == sorted(keys)
    assert list(result.clusters) == list(range(1, len(keys) + 1))


def test_cluster_counts_replace_thresholds_and_are_capped(responses):
    assert len(da.analyze(responses, n_slope_clusters=2, n_intercept_clusters=2).clusters) == 4
    assert len(da.analyze(responses, n_slope_clusters=2, n_intercept_clusters=50).clusters) == 12


def test_a_note_says_when_difficulty_would_join_clusters():
    responses = generate(Design(a=0, b=0, persons=(5000, 5000), **WIDE_SLOPES), seed=1).responses
    focal = responses.samples[1].scores.copy()
    lower = generate(Design(a=0, b=0, persons=(5000, 5000), means=(-0.5, -0.5), **WIDE_SLOPES), seed=1)
    focal[:, :8] = lower.responses.samples[1].scores[:, :8]
    shifted = replace(responses, samples=(responses.samples[0], replace(responses.samples[1], scores=focal)))
    assert has_note(da.analyze(shifted, n_slope_clusters=1), "'difficulty' would join")
    assert len(da.analyze(shifted, n_slope_clusters=1, intercept_rule="difficulty").clusters) == 2


def test_a_weak_cluster_keeps_its_row_and_is_marked(frame):
    rng = np.random.default_rng(1)
    frame["weak"] = np.where(
        rng.random(len(frame)) < 0.25, frame["item01"], rng.random(len(frame)) < 0.1 + 0.8 * (frame["group"] == "B")
    )
    result = da.analyze(da.read_responses(frame, "group"))
    number = result.items.loc["weak", "cluster"]
    assert result.estimates.query("weak")["cluster"].tolist() == [number]
    assert has_note(result, f"Cluster {number} is too weak")
    assert f"cluster {number}*" in result.summary()


def give_up(fit):
    raise FitError("it gave up")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda fit: replace(fit, converged=False),
        lambda fit: replace(fit, log_likelihood=0.0),
        lambda fit: replace(fit, log_likelihood=np.nan),
        lambda fit: replace(fit, slopes=fit.slopes * 100),
        lambda fit: replace(fit, variances=-fit.variances),
        lambda fit: replace(fit, covariance=-np.asarray(fit.covariance)),
        give_up,
    ],
    ids=[
        "unconverged",
        "negative chi-square",
        "no likelihood",
        "diverged",
        "negative variance",
        "no maximum",
        "raises",
    ],
)
def test_a_failed_fit_is_empty_and_noted_while_the_others_stand(responses, result, spoil):
    doomed = tie_items(range(12)), tie_items([responses.items.index(item) for item in result.clusters[1]])
    failed = da.analyze(responses, backend=Meddling(lambda asked, fit: spoil(fit) if asked in doomed else fit))
    assert failed.invariance.loc["scalar"].isna().all()
    assert np.isnan(failed.estimates.loc[0, "mean_difference"])
    assert failed.estimates.iloc[1:].equals(result.estimates.iloc[1:])
    assert has_note(failed, "scalar model failed")
    assert has_note(failed, "cluster 1 failed")
    assert "failed" in failed.summary(notes=False)


def test_a_failure_of_step_two_leaves_its_items_out(responses):
    backend = Meddling(lambda asked, fit: replace(fit, converged=asked == CONFIGURAL))
    result = da.analyze(responses, n_slope_clusters=1, backend=backend)
    assert result.clusters == {}
    assert result.estimates.empty
    assert result.items["note"].str.contains("did not converge").all()
    assert len(result.plot().axes) == 3


def test_a_failed_configural_fit_is_an_error(responses):
    with pytest.raises(da.DifAnchorError, match="could not calibrate"):
        da.analyze(responses, backend=Meddling(lambda _, fit: replace(fit, converged=False)))


def test_a_backend_may_return_its_scales_turned_around(responses):
    def turn(asked, fit):
        signs = np.array([1.0, -1.0] if asked == CONFIGURAL else [-1.0, -1.0])
        factors = np.ones((2, 26))
        factors[:, [*range(12), 24]] = signs[:, None]
        covariance = fit.factored_covariance and fit.factored_covariance.transformed(
            np.array([np.diag(own) for own in factors])
        )
        return replace(fit, slopes=fit.slopes * signs[:, None], means=fit.means * signs, covariance=covariance)

    unturned = Meddling(lambda _, fit: replace(fit, covariance=fit.factored_covariance))
    expected = da.analyze(responses, backend=unturned).estimates
    assert da.analyze(responses, backend=Meddling(turn)).estimates.equals(expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"slope_threshold": -1}, "at least 0"),
        ({"intercept_threshold": np.nan}, "finite"),
        ({"slope_threshold": "0.2"}, "number"),
        ({"slope_threshold": 0.2, "n_slope_clusters": 2}, "not both"),
        ({"n_intercept_clusters": 0}, "at least 1"),
        ({"n_slope_clusters": 13}, "only 12 items"),
        ({"intercept_rule": "dificulty"}, "Did you mean 'difficulty'"),
        ({"model": "4pl"}, "no model '4pl'"),
        ({"tied_items": ["item99"]}, "no item to tie"),
        ({"tied_items": ["item01", "item02"], "n_slope_clusters": 1}, "share a slope cluster"),
    ],
)
def test_wrong_settings_are_refused(responses, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.analyze(responses, **keywords)


def test_a_table_in_place_of_responses_is_refused(frame):
    with pytest.raises(da.DifAnchorError, match="read_responses"):
        da.analyze(frame)
