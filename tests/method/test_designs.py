"""Design-based errors and tests, against the textbook likelihood, brute force and R's survey."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.linalg import hadamard

import dif_anchor as da
from dif_anchor.analyses.bootstrap.resampling import scheme_for
from dif_anchor.backend import Capabilities, Covariance
from dif_anchor.cli import main
from dif_anchor.method.comparison import p_value
from dif_anchor.simulation.drawing import answer_in_groups, random_items
from tests.needs_r import rscript
from tests.ordered import draw, draw_items, person_log_likelihoods
from tests.support import Meddling, has_note

ANCHOR = ["q0", "q1", "q2"]
ERRORS = ["mean_difference_se", "variance_ratio_se", "standardized_difference_se"]
JACKKNIFE = {"weights": "w", "jackknife": ("zone", "half")}
FAY = {"weights": "w", "replicate_weights": "r*", "replicate_multiplier": 4 / 64}


def study(model="2pl", n_categories=(2,) * 6, schools=24, pupils=25, groups="AB"):
    """Weighted pupils in schools. Every school teaches all groups, so units reach across them."""
    rng, school = np.random.default_rng(5), np.arange(schools).repeat(pupils)
    items, parts = draw_items(rng, model, n_categories), []
    level = rng.normal(0, 0.5, schools)[school]
    for number, label in enumerate(groups):
        traits = level + rng.normal(0.4 * number, 1, len(school))
        part = pd.DataFrame(draw(rng, model, *items, traits)).add_prefix("q")
        parts.append(part.assign(group=label, school=school, w=rng.uniform(1, 4 + 9 * number, len(school))))
    return pd.concat(parts, ignore_index=True).eval("zone = school // 2 \n half = school % 2")


def read(data, **design):
    return da.read_responses(data, "group", items="q*", **design)


def anchored(data, model="2pl", anchor=ANCHOR, **design):
    return da.fit_anchored(read(data, **design), anchor, model=model)


def slope_of(function, point, step=1e-3):
    moves = step * np.eye(len(point))
    return np.array([function(point + move) - function(point - move) for move in moves]) / (2 * step)


def textbook_sandwich(each_person, point, data, unit):
    """`each_person` gives the persons' log-likelihoods at some parameters."""
    weights = (data["w"] / data.groupby("group")["w"].transform("mean")).to_numpy()
    scores = slope_of(each_person, point).T * weights[:, None]
    assert np.abs(scores.sum(axis=0)).max() < 5e-3
    bread = np.linalg.inv(slope_of(lambda at: slope_of(each_person, at) @ weights, point))
    totals = pd.DataFrame(scores).groupby(data[unit] if unit else data.index).sum().to_numpy()
    strata = np.zeros(len(totals)) if unit else data["group"].to_numpy()
    return bread @ sum(len(own) * own.cov().to_numpy() for _, own in pd.DataFrame(totals).groupby(strata)) @ bread


@pytest.mark.parametrize(
    ("model", "n_categories", "tied", "unit"),
    [
        ("2pl", [2] * 4, 2, None),
        ("2pl", [2] * 4, 1, "school"),
        ("gpcm", [3, 2, 2], 1, "school"),
        ("grm", [3, 2, 2], 2, "school"),
    ],
)
def test_errors_are_the_sandwich_of_the_textbook_likelihood(model, n_categories, tied, unit):
    data = study(model, n_categories)
    result = anchored(data, model, ANCHOR[:tied], weights="w", unit=unit)
    owners = np.repeat(np.arange(len(n_categories)), np.array(n_categories) - 1)
    free = np.r_[np.arange(len(n_categories)), owners] >= tied
    tables, row = [own for _, own in result.parameters.groupby("group")], result.estimates.iloc[0]
    first, second = (np.r_[own.groupby("item")["slope"].first(), own["intercept"]] for own in tables)
    patterns = [
        np.unique(own.filter(like="q").to_numpy(), axis=0, return_inverse=True) for _, own in data.groupby("group")
    ]

    def each_person(at):
        reference, focal = at[: len(first)], at[: len(first)].copy()
        focal[free] = at[len(first) : -2]
        rows = zip(patterns, (np.r_[reference, 0, 1], np.r_[focal, at[-2:]]), strict=True)
        return np.concatenate([person_log_likelihoods(model, own, owners, at, 61)[of] for (own, of), at in rows])

    point = np.r_[first, second[free], row["mean_difference"], row["variance_ratio"]]
    errors = np.sqrt(textbook_sandwich(each_person, point, data, unit).diagonal())
    np.testing.assert_allclose(row[ERRORS[:2]].astype(float), errors[-2:], rtol=1e-3)
    np.testing.assert_allclose(tables[0]["intercept_se"], errors[len(n_categories) : len(first)], rtol=1e-3)


def test_the_design_effects_are_those_of_equal_intercept_shifts():
    data = study("rasch", [2] * 4)
    result = da.analyze(read(data, weights="w", unit="school"), model="rasch")
    fit, scores = result.record.models[0], [own.filter(like="q").to_numpy() for _, own in data.groupby("group")]

    def each_person(at):
        rows = (np.r_[np.ones(4), own[:4], 0, own[4]] for own in at.reshape(2, 5))
        return np.concatenate(
            [person_log_likelihoods("rasch", s, np.arange(4), r, 41) for s, r in zip(scores, rows, strict=True)]
        )

    point = np.column_stack([fit.intercepts, fit.variances]).ravel()
    contrasts = np.kron([1, -1], np.diff(np.eye(5)[:4], axis=0))
    covariance = contrasts @ textbook_sandwich(each_person, point, data, "school") @ contrasts.T
    weights = (data["w"] / data.groupby("group")["w"].transform("mean")).to_numpy()
    plain = contrasts @ np.linalg.inv(-slope_of(lambda at: slope_of(each_person, at) @ weights, point)) @ contrasts.T
    effects = np.linalg.eigvals(np.linalg.solve(plain, covariance)).real
    ratio = 2 * (fit.log_likelihood - result.invariance.loc["scalar", "log_likelihood"])
    squares = max(23**2 / (22 * 25) * (effects @ effects - effects.sum() ** 2 / 23), effects.sum() ** 2 / 3)
    df, test = effects.sum() ** 2 / squares, result.invariance.loc["scalar"]
    expected = ratio / effects.mean(), 3, effects.mean(), df, stats.f.sf(ratio / effects.sum(), df, 23 * df)
    assert tuple(test[["chi2", "df", "design_effect", "effective_df", "p_value"]]) == pytest.approx(expected, rel=5e-3)
    assert result.invariance[["aic", "bic"]].isna().all(axis=None)


def test_the_f_test_holds_its_level_where_chi_square_does_not():
    """With normal unit totals the statistic is Hotelling's."""
    units = np.random.default_rng(1).normal(size=(3000, 30, 12))
    walds = [30 * own.mean(axis=0) @ np.linalg.solve(np.cov(own.T), own.mean(axis=0)) for own in units]
    assert stats.kstest([p_value(wald, 12, 29) for wald in walds], "uniform").pvalue > 0.05
    assert np.mean([p_value(wald, 12, None) < 0.05 for wald in walds]) > 0.3


@pytest.mark.parametrize(("model", "n_categories"), [("2pl", [2] * 6), ("grm", [3] * 5), ("pcm", [3] * 5)])
def test_equal_weights_give_about_the_plain_errors_and_tests(model, n_categories):
    data = study(model, n_categories, schools=400).assign(w=3.0)
    plain, weighted = (
        da.analyze(read(data, weights=weights), model=model, n_slope_clusters=1, n_intercept_clusters=1)
        for weights in (None, "w")
    )
    np.testing.assert_allclose(weighted.estimates[ERRORS], plain.estimates[ERRORS], rtol=0.03)
    np.testing.assert_allclose(weighted.invariance["chi2"], plain.invariance["chi2"], rtol=0.05)


def test_counting_every_person_twice_within_a_unit_gains_nothing():
    data = study().reset_index()
    once, twice = (anchored(own, weights="w", unit="index").estimates for own in (data, pd.concat([data, data])))
    np.testing.assert_allclose(twice[ERRORS], once[ERRORS], rtol=1e-4)


def test_the_size_of_a_group_s_weights_does_not_matter():
    data = study()
    scaled = data.assign(w=data["w"] * np.where(data["group"] == "A", 1000, 0.01))
    pd.testing.assert_frame_equal(anchored(scaled, **JACKKNIFE).estimates, anchored(data, **JACKKNIFE).estimates)


@pytest.mark.parametrize(
    ("model", "n_categories", "tied"), [("2pl", [2] * 6, 3), ("rasch", [2] * 6, 1), ("gpcm", [3] * 4, 1)]
)
def test_the_jackknife_equals_refitting_by_hand(model, n_categories, tied):
    data, anchor = study(model, n_categories), ANCHOR[:tied]
    full = anchored(data, model, anchor, **JACKKNIFE)
    factors = (np.where(data["zone"] == school // 2, 2 * (data["school"] == school), 1) for school in range(24))
    refits = [anchored(data, model, anchor, weights=data["w"] * factor) for factor in factors]
    for table, column in (("estimates", "mean_difference"), ("parameters", "intercept"), ("parameters", "slope")):
        deviations = np.array([getattr(refit, table)[column] - getattr(full, table)[column] for refit in refits])
        expected = np.sqrt(0.5 * (deviations**2).sum(axis=0))
        np.testing.assert_allclose(getattr(full, table)[f"{column}_se"], expected, rtol=1e-3)


def reach(row):
    return (row["mean_difference_upper"] - row["mean_difference"]) / row["mean_difference_se"]


@pytest.mark.parametrize(
    ("design", "df"),
    [({"weights": "w"}, 1198), ({"unit": "school"}, 23), ({"unit": "school", "strata": "zone"}, 12), (JACKKNIFE, 12)],
)
def test_equal_units_give_their_number_less_the_strata(design, df):
    """A zone's two replicates mirror each other, so each zone gives one."""
    row = anchored(study().assign(w=2.0), **design).estimates.iloc[0]
    assert reach(row) == pytest.approx(stats.t.ppf(0.975, df))


def uneven_study():
    """Groups with schools of their own: 80, 6 and 40."""
    data = study(schools=80, pupils=15, groups="ABC").assign(w=1.0)
    return data[data["school"] < data["group"].map({"A": 80, "B": 6, "C": 40})].reset_index(drop=True)


def with_fay_replicates(data):
    factors = 1 + 0.5 * hadamard(64)[1 + data["zone"]] * (2 * data["half"].to_numpy() - 1)[:, None]
    return read(data.join(pd.DataFrame(factors).add_prefix("r")), **FAY)


def test_each_comparison_has_welch_s_degrees_of_freedom(tmp_path):
    result = da.analyze(read(uneven_study(), unit=["group", "school"]), n_slope_clusters=1, n_intercept_clusters=1)
    welch = [(1 / 80 + 1 / n) ** 2 / (1 / 80**2 / 79 + 1 / n**2 / (n - 1)) for n in (6, 40)]
    np.testing.assert_allclose(reach(result.estimates), stats.t.ppf(0.975, welch))
    np.testing.assert_allclose(reach(result.average()), stats.t.ppf(0.975, welch))
    assert result.record.models[0].group_df == pytest.approx((79, 5, 39))
    assert has_note(result, "few effective degrees of freedom for B (5.8)")
    result.save(tmp_path / "result.json")
    loaded = da.load(tmp_path / "result.json")
    pd.testing.assert_frame_equal(loaded.estimates, result.estimates)
    pd.testing.assert_frame_equal(loaded.invariance, result.invariance)


def test_a_group_in_few_of_the_shared_schools_has_few_degrees_of_freedom():
    assert 4 < read(uneven_study(), unit="school").comparison_df[1] < 7


def test_under_fay_replicates_a_group_has_the_degrees_of_freedom_of_its_zones():
    responses = with_fay_replicates(uneven_study())
    assert responses.group_df == pytest.approx((40, 3, 20), rel=1e-6)
    assert 3 < responses.comparison_df[1] < 4


def test_under_fay_replicates_a_pair_counts_only_its_own_zones():
    data = uneven_study()
    pairs = da.analyze_pairs(with_fay_replicates(data.assign(group=data["group"].replace("A", "D"))))
    assert {group: result.record.models[0].design_df for group, result in pairs.items()} == {"C": 20, "D": 40}


def test_more_constraints_than_zones_still_get_a_p_value():
    result = da.analyze(read(study(schools=16), **JACKKNIFE))
    assert result.invariance.loc["scalar", "df"] == 10
    assert 0.05 < result.invariance.loc["scalar", "p_value"] < 1


@pytest.mark.parametrize("seed", range(5))
def test_the_traces_of_a_product_are_those_of_the_whole_matrices(seed):
    rng = np.random.default_rng(seed)
    first, second = (
        Covariance(*(rng.normal(size=(3, 4, n)) for n in (4, rank, rank))) for rank in rng.integers(4, size=2)
    )
    first, second = (replace(each, blocks=each.blocks + each.blocks.mT) for each in (first, second))
    product = np.asarray(first) @ np.asarray(second)
    assert first.product_traces(second) == pytest.approx((np.trace(product), np.trace(product @ product)))


def test_a_covariate_of_0_and_1_has_the_design_effects_of_two_groups():
    data = study().assign(w=lambda frame: frame["w"] / frame.groupby("group")["w"].transform("mean"))
    design = {"items": "q*", "weights": "w", "unit": "school"}
    along = da.read_responses(data, covariate=(data["group"] == "B").astype(int), origin=0, step=1, **design)
    tests = [da.analyze(each).invariance for each in (along, da.read_responses(data, "group", **design))]
    pd.testing.assert_frame_equal(*tests, rtol=2e-3)


def test_a_backend_without_design_effects_gives_no_global_p_value():
    backend = Meddling(capabilities=Capabilities(weights=True, design_errors=True))
    result = da.analyze(read(study(), weights="w"), backend=backend)
    assert result.invariance["p_value"].isna().all()
    assert has_note(result, "gives no design effects")


def test_the_command_takes_strata_and_tied_slopes(tmp_path):
    data, path = study(), tmp_path / "study.csv"
    data.to_csv(path, index=False)
    options = "--group group --items q* --unit school --strata zone --tie-all-slopes --json"
    printed = CliRunner().invoke(main, ["analyze", str(path), *options.split()]).stdout
    expected = da.analyze(read(data, unit="school", strata="zone"), tie_all_slopes=True)
    assert json.loads(printed)["estimates"] == json.loads(expected.to_json())["estimates"]
    assert "24 sampling units and 12 strata" in " ".join(str(expected.summary()).split())


def test_very_uneven_weights_do_not_pass_for_dif():
    """A Wald test rejects about a third of these."""
    p_values = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        items = random_items(rng, [2] * 12)
        data = answer_in_groups(rng, {label: (items, rng.normal(size=600)) for label in "AB"})
        responses = read(data, weights=rng.lognormal(0, 1.4, len(data)))
        p_values.append(da.analyze(responses, n_slope_clusters=1).invariance.loc["scalar", "p_value"])
    assert np.count_nonzero(np.less(p_values, 0.05)) <= 4
    assert 0.3 < np.mean(p_values) < 0.6


def test_a_stratum_of_one_unit_joins_its_neighbour_whatever_the_order_of_rows():
    data = study().assign(stratum=lambda frame: np.where(frame["school"] == 8, 35, 10 * (frame["school"] // 3 + 1)))
    design = {"unit": "school", "strata": "stratum"}
    lonely = anchored(data.sample(frac=1, random_state=0), **design)
    joined = anchored(data.replace({"stratum": {35: 40}}), **design)
    pd.testing.assert_frame_equal(lonely.estimates, joined.estimates)
    assert has_note(lonely, "1 of the strata held a single sampling unit")


def test_a_unit_in_several_strata_is_refused():
    with pytest.raises(da.DifAnchorError, match="numbered within strata"):
        read(study(), unit="half", strata="zone")


def test_the_bootstrap_draws_within_strata_and_keeps_their_weight():
    data = study().assign(stratum=lambda frame: np.where(frame["school"] < 3, "b", "a"))
    scheme = scheme_for(read(data, unit="school", strata="stratum"))
    for seed in range(5):
        sample = scheme.draw(np.random.default_rng(seed)).samples[0]
        assert np.bincount(sample.strata).tolist() == [20 * 25, 2 * 25]
        assert np.bincount(sample.strata, sample.weights) / sample.weights.sum() == pytest.approx([21 / 24, 3 / 24])


def test_a_replicate_that_loses_a_rare_answer_leaves_the_comparison_its_error():
    data = study()
    data["q5"] = (data["school"] == 3) & (data.index % 3 == 0)
    result = anchored(data, "rasch", **JACKKNIFE)
    assert has_note(result, "no maximum under 1 replicate")
    assert result.estimates["mean_difference_se"][0] == pytest.approx(
        anchored(data, "rasch", weights="w", unit="school").estimates["mean_difference_se"][0], rel=0.3
    )


def test_a_backend_without_design_errors_gives_none():
    responses = read(study(), weights="w", unit="school")
    result = da.fit_anchored(responses, ANCHOR, backend=Meddling(capabilities=Capabilities(weights=True)))
    assert result.estimates[ERRORS].isna().all(axis=None)
    assert has_note(result, "gives no design-based standard errors")
    with pytest.raises(da.DifAnchorError, match="weights"):
        da.fit_anchored(responses, ANCHOR, backend=Meddling())


@pytest.mark.r
def test_errors_agree_with_the_survey_package(tmp_path):
    data, path = study("rasch", [2] * 4, schools=14), tmp_path / "study.csv"
    data.to_csv(path, index=False)
    answer = json.loads(rscript(Path(__file__).with_name("survey.R"), path))
    data = data.join(pd.DataFrame(answer["fay_weights"]).add_prefix("r"))
    fay = {"weights": "w", "replicate_weights": "r*", "replicate_multiplier": answer["fay_multiplier"]}
    schools, apart = {"weights": "w", "unit": "school"}, {"weights": "w", "unit": ["group", "school"]}
    designs = {
        "sandwich": schools,
        "strata": schools | {"strata": "zone"},
        "apart": apart,
        "apart_strata": apart | {"strata": "zone"},
        "persons": {"weights": "w"},
        "jackknife": JACKKNIFE,
        "fay": fay,
    }
    for name, design in designs.items():
        row = anchored(data, "rasch", **design).estimates.iloc[0]
        assert read(data, **design).design_df == answer["df"][name]
        assert row["mean_difference"] == pytest.approx(answer["mean"], abs=1e-4)
        assert row["mean_difference_se"] == pytest.approx(answer[name], rel=1e-3)
