import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import dif_anchor as da
from dif_anchor.analyses.anchored import plausible
from dif_anchor.cli import main
from dif_anchor.simulation.drawing import TrueContinuousItem, answer, as_frame, random_items
from dif_anchor.simulation.scenarios import three_sets_over_age
from tests.analyses.anchored.cases import plain_posterior, read


def study(size=3000, seed=0):
    """Eight items. In both groups the trait rises by 0.5 with x, and is 0.6 higher in the north."""
    rng = np.random.default_rng(seed)
    background = pd.DataFrame({"x": rng.normal(size=size), "region": rng.choice(["north", "south"], size)})
    trait = 0.5 * background["x"] + 0.6 * (background["region"] == "north") - 0.3 + rng.normal(0, 0.812, size)
    answers = as_frame(answer(rng, random_items(rng, [2] * 8), trait.to_numpy()))
    return answers.join(background).assign(group=rng.choice(["A", "B"], size), trait=trait, pupil=np.arange(size) + 1)


@pytest.fixture(scope="module")
def frame():
    return study()


@pytest.fixture(scope="module")
def fit(frame):
    return da.fit_anchored(read(frame), "q*")


def slope(values, on, weights=None):
    """Averaged over the columns."""
    columns = pd.DataFrame(values).to_numpy()
    return np.polyfit(np.asarray(on, dtype=float), columns, 1, w=None if weights is None else weights**0.5)[0].mean()


def test_they_keep_what_scores_shrink(frame, fit):
    values = fit.plausible_values(read(frame), condition=frame[["x", "region"]]).filter(like="pv")
    assert list(values.columns) == [f"pv{number}" for number in range(1, 11)]
    eaps = fit.scores(read(frame))["eap"]
    assert slope(eaps, frame["x"]) < 0.8 * slope(frame["trait"], frame["x"])
    for predictor in (frame["x"], frame["region"] == "north"):
        assert slope(values, predictor) == pytest.approx(slope(frame["trait"], predictor), abs=0.05)
    assert values.std().mean() == pytest.approx(frame["trait"].std(), abs=0.04)


def test_a_few_new_persons_get_draws_from_the_textbook_posterior(frame, fit):
    alike = frame[frame["group"] == "B"].iloc[[0] * 25].reset_index(drop=True)
    values = fit.plausible_values(read(alike), n=100).filter(like="pv").to_numpy().ravel()
    own = fit.record.fit
    curves = own.slopes[1], own.intercepts[1], own.means[1], own.variances[1]
    theta, weights = plain_posterior("2pl", alike.filter(like="q").iloc[0].to_numpy(), np.arange(8), *curves)
    assert stats.kstest(values, lambda x: np.interp(x, theta, weights.cumsum() - weights / 2)).pvalue > 0.01


def test_a_gap_is_a_category_and_is_named(frame, fit):
    hidden = frame["trait"] > 1
    background = frame[["x", "region"]].assign(x=frame["x"].mask(hidden), region=frame["region"].mask(frame.index < 9))
    values = fit.plausible_values(read(frame), condition=background)
    assert f"x ({hidden.sum()} persons) and region (9 persons)" in values.attrs["notes"][1]
    assert slope(values.filter(like="pv"), hidden) == pytest.approx(slope(frame["trait"], hidden), abs=0.15)


def test_weights_decide_the_regression():
    frame = study(8000)
    # In the half that hardly counts, x runs the other way.
    light = frame.index % 2 == 1
    frame = frame.assign(x=frame["x"].where(~light, -frame["x"]), w=np.where(light, 0.01, 1.7))
    responses = read(frame, weights="w")
    values = da.fit_anchored(responses, "q*").plausible_values(responses, condition=frame["x"]).filter(like="pv")
    assert slope(values, frame["x"], frame["w"]) == pytest.approx(0.5, abs=0.05)


def test_the_background_is_matched_by_position_label_or_id(frame, fit):
    def drawn(responses, condition):
        return fit.plausible_values(responses, 2, condition).filter(like="pv").to_numpy()

    expected, shuffled = drawn(read(frame), frame[["x"]]), frame.sample(frac=1, random_state=1)
    with_ids = read(frame, id="pupil")
    assert drawn(read(frame), shuffled[["x"]]) == pytest.approx(expected)
    assert drawn(with_ids, frame[["x"]]) == pytest.approx(expected)
    assert drawn(with_ids, shuffled.set_index("pupil")[["x"]]) == pytest.approx(expected)
    with pytest.raises(da.DifAnchorError, match="no labels match them"):
        drawn(with_ids, shuffled[["x"]])
    assert drawn(with_ids, shuffled[["pupil", "x"]].reset_index(drop=True).astype({"pupil": str})) == pytest.approx(
        expected
    )
    assert drawn(read(frame[100:]), frame[["x"]]) == pytest.approx(drawn(read(frame[100:]), frame[["x"]][100:]))


def test_the_seed_decides_and_dropped_rows_stay_empty(frame, fit):
    frame = frame.assign(group=frame["group"].mask(frame.index == 4))
    first, again, other = (fit.plausible_values(read(frame), 3, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not (first["pv1"] == other["pv1"]).any()
    assert list(first.index[first["pv3"].isna()]) == [4]


def test_redundant_constant_and_separating_predictors_do_no_harm(frame, fit):
    perfect = frame.filter(like="q").sum(axis=1) == 8
    rare = perfect & (perfect.cumsum() < 4)
    background = frame[["x", "group"]].assign(twice=2e9 * frame["x"], one=1, nothing=np.nan, rare=rare)
    values = fit.plausible_values(read(frame), condition=background).filter(like="pv")
    assert values.abs().max(axis=None) < 15
    assert slope(values, frame["x"]) == pytest.approx(0.5, abs=0.06)


def test_a_pilot_sample_changes_nothing(frame, fit, monkeypatch):
    expected = fit.plausible_values(read(frame), 2, frame[["x", "region"]])["pv1"]
    monkeypatch.setattr(plausible, "_PILOT_PERSONS", 300)
    assert fit.plausible_values(read(frame), 2, frame[["x", "region"]])["pv1"].corr(expected) > 0.99


@pytest.mark.parametrize(("model", "kind"), [("3pl", {"guessing": 0.2}), ("linear", {"kind": TrueContinuousItem})])
def test_they_keep_a_regression_under_the_further_models(model, kind):
    rng, size = np.random.default_rng(4), 5000
    x = pd.Series(rng.normal(size=size), name="x")
    trait = 0.6 * x + rng.normal(0, 0.8, size)
    frame = as_frame(answer(rng, random_items(rng, [2] * (12 if model == "3pl" else 3), **kind), trait.to_numpy()))
    responses = read(frame.assign(group=x.index % 2), continuous=model == "linear")
    fit = da.fit_anchored(responses, "q*", model=model)
    values = fit.plausible_values(responses, condition=x).filter(like="pv")
    assert slope(values, x) == pytest.approx(slope(trait, x), abs=0.035)
    assert slope(fit.scores(responses)["eap"], x) < slope(trait, x) - 0.06


def test_under_a_floor_they_keep_both_effects():
    """x raises the trait, and `spared` only the chance of being at the floor."""
    rng, size = np.random.default_rng(2), 6000
    background = pd.DataFrame({"x": rng.normal(size=size), "spared": rng.integers(0, 2, size)})
    trait = (0.6 * background["x"] + rng.normal(0, 0.8, size)).mask(rng.random(size) < 0.1 + 0.4 * background["spared"])
    items = [item.with_dif(1.0) for item in random_items(rng, [2] * 10)]
    responses = read(as_frame(answer(rng, items, trait.fillna(-40).to_numpy())).assign(group=np.arange(size) % 2))
    fit = da.fit_anchored(responses, "q*", trait="floor")

    def effects(values):
        on_trait = [slope(own.dropna(), background["x"][own.notna()]) for _, own in values.items()]
        return np.mean(on_trait), slope(values.isna(), background["spared"])

    truth, values = effects(trait.to_frame()), fit.plausible_values(responses, condition=background)
    assert effects(values.filter(like="pv")) == pytest.approx(truth, abs=0.035)
    assert np.less(effects(fit.plausible_values(responses).filter(like="pv")), 0.85 * np.array(truth)).all()
    assert "empty where the draw put the person at the floor" in values.attrs["notes"][-1]


def test_under_a_flexible_trait_they_keep_a_regression():
    rng, size = np.random.default_rng(3), 6000
    x = pd.Series(rng.normal(size=size), name="x")
    trait = 0.5 * x + 0.866 * (rng.gamma(2, size=size) - 2) / 2**0.5
    responses = read(as_frame(answer(rng, random_items(rng, [3] * 6), trait.to_numpy())).assign(group=x.index % 2))
    values = da.fit_anchored(responses, "q*", model="grm", trait="flexible").plausible_values(responses, condition=x)
    assert slope(values.filter(like="pv"), x) == pytest.approx(slope(trait, x), abs=0.03)
    assert "taken as normal" in values.attrs["notes"][-1]


@pytest.mark.parametrize("counts", [(0, 2), (1, 3)])
def test_a_row_of_the_background_serves_all_persons_of_its_pattern(counts, frame, fit, tmp_path):
    """With the first counts there are as many persons as rows."""
    patterns = frame.assign(k=np.resize(counts, len(frame)), x=frame["x"].round())
    persons = patterns.loc[patterns.index.repeat(patterns["k"])].reset_index(drop=True)
    expected = list(fit.plausible_values(read(persons), 1, persons[["x"]])["pv1"])
    assert list(fit.plausible_values(read(patterns, frequencies="k"), 1, patterns[["x"]])["pv1"]) == expected
    fit.save(tmp_path / "fit.json")
    patterns.to_csv(tmp_path / "data.csv", index=False)
    files = [str(tmp_path / name) for name in ("fit.json", "data.csv", "scores.csv")]
    options = "--group", "group", "--items", "q*", "--frequencies", "k", "--plausible-values", "1", "--condition", "x"
    done = CliRunner().invoke(main, ["score", *files[:2], *options, "--out", files[2]])
    assert done.exit_code == 0, done.output
    written = pd.read_csv(files[2])
    assert list(written["pv1"]) == pytest.approx(expected)
    assert list(written["row"]) == list(patterns.index.repeat(patterns["k"]) + 1)


def test_they_keep_a_covariates_trend():
    frame = three_sets_over_age(2000, 1)
    responses = da.read_responses(frame, covariate="age")
    result = da.fit_anchored(responses, responses.items[:4])
    values = result.plausible_values(responses).filter(like="pv")
    expected = result.estimates["mean_difference"].item()
    assert slope(values, responses.samples[0].covariate) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (lambda frame: {"n": 0}, "1 to 100 plausible values"),
        (lambda frame: {"seed": -1}, "seed must be"),
        (lambda frame: {"condition": ["x"]}, "takes a pandas DataFrame"),
        (lambda frame: {"condition": frame[["x"]][5:]}, "no row for 5 persons"),
        (lambda frame: {"condition": frame["pupil"].map("p{}".format)}, "pupil is not numeric and has 3,000"),
        (lambda frame: {"condition": frame["x"] / 0}, "x holds an infinite value"),
        (lambda frame: {"condition": pd.DataFrame({k: frame["pupil"] % k for k in (199, 197)}).astype(str)}, "needs"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, complaint, frame, fit):
    with pytest.raises(da.DifAnchorError, match=complaint):
        fit.plausible_values(read(frame), **options(frame))


def test_pooling_follows_rubins_rules():
    # Within 4, between 1, so the total is 4 + (1 + 1 / 3) * 1, a quarter of it from imputation.
    (row,) = da.pool([1, 2, 3], [2, 2, 2]).to_dict("records")
    se = (16 / 3) ** 0.5
    assert [row[name] for name in ("estimate", "se", "imputation_share", "df")] == pytest.approx([2, se, 0.25, 32])
    assert (row["lower"], row["upper"]) == pytest.approx(stats.t.interval(0.95, 32, 2, se))
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(2 / se, 32))
    assert da.pool([1, 2, 3], [2, 2, 2], df=10)["df"].item() == pytest.approx(1 / (1 / 32 + 13 / (11 * 10 * 0.75)))
    named = da.pool([pd.Series({"a": 1, "b": 5})] * 2, [{"b": 1, "a": 2}] * 2)
    assert named.loc["b", ["se", "upper"]].tolist() == pytest.approx([1, 6.959964])


@pytest.mark.parametrize("arguments", [([1], [1]), ([1, 2], [1]), ([1, 2], [1, -1]), (["a", "b"], [1, 1]), (1, 1)])
def test_what_cannot_be_pooled_is_refused(arguments):
    with pytest.raises(da.DifAnchorError, match="pool"):
        da.pool(*arguments)


def test_the_command_gives_what_the_calls_give(frame, fit, tmp_path):
    def run(*options):
        arguments = [tmp_path / "fit.json", tmp_path / "data.csv", "--group", "group", "--items", "q*", *options]
        return CliRunner().invoke(main, ["score", *map(str, arguments)])

    fit.save(tmp_path / "fit.json")
    frame = frame.assign(region=np.where(frame["region"] == "north", 7, frame.index % 2), x=frame["x"].round(3))
    frame.to_csv(tmp_path / "data.csv", index=False)
    drawing = "--plausible-values", 3, "--condition", "x", "--categorical", "region", "--seed", 4
    done = run("--id", "pupil", "--method", "wle", *drawing, "--out", tmp_path / "scores.csv")
    assert done.exit_code == 0, done.output
    assert f"{fit.reliability(read(frame)).loc['B', 'wle']:.2f}" in done.stdout
    assert "x as numbers" in done.stderr
    written = pd.read_csv(tmp_path / "scores.csv")
    assert list(written.columns) == ["pupil", "group", "reference", "n_answered", "wle", "wle_se", "pv1", "pv2", "pv3"]
    assert list(written["pupil"]) == list(frame["pupil"])
    assert list(written["wle"]) == pytest.approx(list(fit.scores(read(frame), "wle")["wle"]))
    expected = fit.plausible_values(read(frame), 3, frame[["x", "region"]].astype({"region": str}), 4)
    assert list(written["pv3"]) == pytest.approx(list(expected["pv3"]))
    frame.assign(x=frame["x"].mask(frame.index < 7, -99)).to_csv(tmp_path / "data.csv", index=False)
    for code in ("-99", "x=-99"):
        assert "x (7 persons)" in run("--missing", code, *drawing, "--out", tmp_path / "scores.csv").stderr
    for options, complaint in [
        (("--out", tmp_path / "data.csv"), "holds the responses"),
        (("--condition", "x", "--out", tmp_path / "x.csv"), "Add --plausible-values"),
        (("--plausible-values", 2, "--condition", "regoin", "--out", tmp_path / "x.csv"), "Did you mean 'region'"),
    ]:
        done = run(*options)
        assert (done.exit_code, complaint in done.output) == (2, True), done.output
