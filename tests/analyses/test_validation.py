import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, Capabilities
from dif_anchor.cli import main
from dif_anchor.errors import FitError
from tests.ordered import as_responses, draw, draw_items
from tests.support import Meddling


def command(csv_file, *options):
    return CliRunner().invoke(main, ["validate", str(csv_file), "--group", "group", *options], catch_exceptions=False)


def shifting(moment, errors):
    """Moves the focal mean (-2) or variance (-1) of every anchored fit by so many standard errors."""

    def change(constraints, fit):
        if not constraints.free_means:
            return fit
        name, shift = ("means", "variances")[moment], errors * np.sqrt(np.asarray(fit.covariance)[moment, moment])
        return replace(fit, **{name: getattr(fit, name) + np.array([0, shift])})

    return Meddling(change)


def test_equal_estimators_agree(responses, result):
    validation = da.validate(responses, ["native", Meddling()])
    assert validation.agree
    assert validation
    assert len(validation.gaps) == 2 * (len(result.clusters) + 1)
    assert (validation.gaps["gap_in_se"] == 0).all()
    assert min(validation.seconds) > 0
    assert "Yes: identical clusters" in validation.summary()
    assert "<h4>Do native and meddling agree?</h4>" in validation._repr_html_()


@pytest.mark.parametrize(("moment", "name"), [(-2, "mean difference"), (-1, "variance ratio")])
def test_the_line_is_two_percent_of_a_standard_error(responses, moment, name):
    assert da.validate(responses, ["native", shifting(moment, 0.019)]).agree
    validation = da.validate(responses, ["native", shifting(moment, -0.021)])
    assert not validation
    assert validation.gaps["gap_in_se"].max() == pytest.approx(0.021)
    assert all(name in sentence and "2.1% of a standard error" in sentence for sentence in validation.differences)
    assert validation.differences[0].startswith("Under cluster 1")


def test_large_errors_of_one_backend_do_not_excuse_a_gap(responses):
    shifted = shifting(-2, 0.05).change

    def vague(constraints, fit):
        return (
            fit
            if fit.covariance is None
            else replace(shifted(constraints, fit), covariance=np.multiply(fit.covariance, 100))
        )

    assert not da.validate(responses, [Meddling(vague), "native"])


def test_a_value_on_the_threshold_is_named_with_the_clusters_that_it_changes(responses, result):
    values = [value for step in result.record.steps for value in step.slope_dif[:, 0]]
    span = max(values) - min(values)

    def stretch(constraints, fit):
        ratios = fit.slopes[1] / fit.slopes[0]
        return replace(fit, slopes=fit.slopes * [np.ones(12), ratios**0.001]) if constraints == CONFIGURAL else fit

    validation = da.validate(responses, ["native", Meddling(stretch)], slope_threshold=span + 1e-6)
    assert not validation.agree
    assert any("Among the slope clusters, only native finds {item01, item02" in each for each in validation.differences)
    assert f"spans {span:.4f} in native and {span * 1.001:.4f} in meddling" in validation.close_calls[0]
    assert "change the clusters" in validation.summary()


def test_close_calls_cover_step_two_and_leave_clear_cases_out(responses):
    backends = ["native", Meddling()]
    clear = da.validate(responses, backends, slope_threshold=9, intercept_threshold=9)
    assert clear.close_calls == ()
    span = np.ptp(clear.results[0].record.steps[0].intercept_dif)
    close = da.validate(responses, backends, slope_threshold=9, intercept_threshold=span * 1.01)
    assert close.agree
    assert [sentence[:17] for sentence in close.close_calls] == ["The intercept DIF"]


@pytest.mark.parametrize(
    ("fails", "subject"),
    [
        (lambda wanted: 0 < len(wanted.intercepts) < 12, "cluster 1"),
        (lambda wanted: len(wanted.intercepts) == 12, "the scalar model"),
        (lambda wanted: 0 < len(wanted.slopes) < 12 and not wanted.intercepts, "step 2 for {item"),
    ],
)
def test_a_fit_that_fails_on_both_backends_is_no_agreement(responses, fails, subject):
    def change(constraints, fit):
        if fails(constraints):
            raise FitError("it broke")
        return fit

    validation = da.validate(responses, [Meddling(change), Meddling(change, name="other")])
    assert not validation.agree
    assert f"other failed to fit {subject}" in validation.differences[1]
    assert "nan" not in validation.summary()
    assert json.loads(validation.to_json())["agree"] is False


def test_one_backends_errors_serve_for_both(responses):
    bare = Capabilities(covariance=False)
    validation = da.validate(responses, ["native", Meddling(capabilities=bare)])
    assert validation.agree
    assert "Only native gives standard errors" in validation.summary()
    assert any(note.startswith("meddling: ") for note in validation.notes)
    moved = Meddling(lambda _, fit: replace(fit, means=fit.means * 1.05), capabilities=bare)
    assert not da.validate(responses, [moved, "native"])


def test_without_any_errors_there_is_no_agreement(responses):
    backends = [Meddling(capabilities=Capabilities(covariance=False), name=name) for name in ("one", "other")]
    (sentence,) = da.validate(responses, backends).differences
    assert sentence.startswith("There are no standard errors under cluster 1")


def test_rasch_variances_that_are_off_by_one_factor_are_no_agreement(responses):
    scaled = Meddling(lambda _, fit: replace(fit, variances=fit.variances * 1.01), Capabilities(frozenset({"rasch"})))
    differences = da.validate(responses, ["native", scaled], model="rasch").differences
    assert differences
    assert all("give group A a variance of" in sentence for sentence in differences)


def ordered(n_groups, persons):
    rng, n_categories = np.random.default_rng(2), [2, 3, 4, 5, 3, 5]
    items = draw_items(rng, "grm", n_categories)
    return as_responses([draw(rng, "grm", *items, rng.normal(size=persons)) for _ in range(n_groups)], n_categories)


def test_a_gap_in_the_last_of_three_groups_is_found_and_named():
    def change(constraints, fit):
        return replace(fit, means=fit.means + np.array([0, 0, 0.01 * constraints.free_means]))

    backends = ["native", Meddling(change, Capabilities(frozenset({"grm"}), many_groups=True))]
    settings = {"model": "grm", "slope_threshold": 9, "intercept_threshold": 9}
    validation = da.validate(ordered(3, 500), backends, **settings)
    assert validation.gaps.query("gap_in_se > 0")["group"].tolist() == ["C"]
    assert ["give group C a mean difference" in sentence for sentence in validation.differences] == [True]
    assert "B and C with the reference group A" in validation.summary()
    lowest = validation.results[0].record.margins[0].lower
    close = da.validate(ordered(3, 500), backends, **settings | {"slope_threshold": lowest * 1.01})
    assert f"spans {lowest:.4f} in native" in close.close_calls[0]


def test_uneven_shifts_that_one_backend_cannot_test_are_explained():
    bare = Meddling(capabilities=Capabilities(frozenset({"grm"}), covariance=False))
    first, *_ = (
        each for each in da.validate(ordered(2, 200), ["native", bare], model="grm").differences if "bound" in each
    )
    assert first.startswith("Only meddling finds that the category boundaries of q0")
    assert "by size alone" in first


def test_a_p_value_just_above_the_level_is_a_close_call(responses):
    steps = da.analyze(responses, significance=1e-4).record.steps
    lowest = min(step.test.p_value for step in steps if step.test)
    validation = da.validate(responses, ["native", Meddling()], significance=lowest * 0.99)
    assert any(f"has p = {lowest:.4g} in meddling" in sentence for sentence in validation.close_calls)


def test_an_item_that_only_one_backend_removes_is_named(responses):
    def diverge(constraints, fit):
        return replace(fit, slopes=fit.slopes + 40 * np.eye(12)[3]) if fit.slopes.shape[1] == 12 else fit

    assert "Only meddling removed item04." in da.validate(responses, ["native", Meddling(diverge)]).differences


def test_the_keyword_of_analyze_is_refused(responses):
    with pytest.raises(da.DifAnchorError, match="Did you mean 'backends'"):
        da.validate(responses, backend="native")


def test_the_command_exits_with_1_and_shows_why(csv_file):
    done = command(csv_file, "--backends", "native,girth")
    assert done.exit_code == 1
    assert all(words in done.stdout for words in ("No. Agreement needs", "largest gaps", "Seconds", "all items"))
    assert "Note: girth: The results are approximate" in done.stderr


def test_the_command_takes_the_analysis_options_and_prints_json(csv_file):
    options = "--groups B,A --items item0* --n-slope-clusters 2 --intercept-rule difficulty --json"
    document = json.loads(command(csv_file, "--backends", "girth,native", *options.split()).stdout)
    responses = da.read_responses(csv_file, "group", groups=["B", "A"], items="item0*")
    expected = da.analyze(responses, n_slope_clusters=2, intercept_rule="difficulty")
    assert [run["backend"] for run in document["runs"]] == ["girth", "native"]
    assert list(document["runs"][1]["clusters"].values()) == list(map(list, expected.clusters.values()))
    assert document["gaps"][0]["second"] == pytest.approx(expected.estimates["mean_difference"][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--backends native,native", "always agrees with itself"),
        ("--backends native", "got 1 backend"),
        ("--backends native,girth,mirt", "got 3 backends"),
        ("--backends native,grith", "Did you mean 'girth'"),
        ("--backends native,girth --slope-threshold -1", "at least 0"),
    ],
)
def test_a_users_mistake_exits_with_2(csv_file, options, message):
    done = command(csv_file, *options.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
