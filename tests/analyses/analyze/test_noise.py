from dataclasses import replace

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.analyses.analyze import noise
from dif_anchor.analyses.analyze.noise import NoiseCheck, check_together, cluster_counts, draw_null_dif, noise_check
from dif_anchor.analyses.analyze.summary import noise_sentences
from dif_anchor.backend import Capabilities
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.paper import TwoStep
from dif_anchor.method.relative_dif import FittedDif
from dif_anchor.method.settings import make_settings
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.scenarios import Scenario
from tests import ordered
from tests.support import Meddling


def null_of(record, n_draws):
    return draw_null_dif(record, record.configural_covariance, n_draws, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("model", "means", "rule"),
    [
        ("2pl", (0, 1), "paper"),
        ("2pl", (0, 1), "supplement"),
        ("rasch", (0, 1), "difficulty"),
        ("gpcm", (0, 0.5), "measurement_invariance"),
        ("2pl", (0, 0.5, -0.5), "paper"),
    ],
)
def test_the_draws_give_as_many_clusters_as_refitted_data_without_dif(model, means, rule):
    rng, sizes = np.random.default_rng(4), [3 if model == "gpcm" else 2] * 10
    items, options = ordered.draw_items(rng, model, sizes), {"model": model, "intercept_rule": rule}
    options["intercept_threshold"], refitted, drawn = 0.25, [], []
    for replication in range(60):
        scores = [ordered.draw(rng, model, *items, rng.normal(mean, 1, 600)) for mean in means]
        responses = ordered.as_responses(scores, sizes)
        splits = TwoStep(FittedDif(calibrate(responses, model, "native"))).splits(make_settings(**options))
        refitted.append((len(splits), sum(len(split.clusters) for split in splits)))
        if replication < 4:
            record = da.analyze(responses, **options).record
            drawn.extend(cluster_counts(null_of(record, 60), record.settings))
    assert np.mean(drawn, axis=0) == pytest.approx(np.mean(refitted, axis=0), rel=0.12)


@pytest.mark.parametrize("n_groups", [2, 4])
@pytest.mark.parametrize(("threshold", "expected"), [(0, [6, 5]), (9, [1, 1])])
def test_items_that_step_2_left_out_count_only_in_step_1(n_groups, threshold, expected):
    responses = Scenario(n_items=6, persons=500, n_groups=n_groups).draw(np.random.default_rng(0))
    record = da.analyze(responses, slope_threshold=threshold, intercept_threshold=threshold).record
    null = replace(null_of(record, 5), members=np.arange(6) != 3)
    assert cluster_counts(null, record.settings).tolist() == [expected] * 5


def test_under_significance_each_step_splits_at_its_level(responses):
    record = da.analyze(responses, significance=0.2).record
    slopes, final = cluster_counts(null_of(record, 600), record.settings).T
    assert ((slopes > 1).mean(), (final[slopes == 1] > 1).mean()) == pytest.approx((0.2, 0.2), abs=0.045)


@pytest.mark.parametrize("design", [{}, {"schools": True}, {"n_groups": 3}, {"covariate": True}, {"model": "grm"}])
def test_neither_columns_nor_names_nor_saving_change_it(design, tmp_path):
    scenario = Scenario(n_items=6, persons=400, **design)
    responses = scenario.draw(np.random.default_rng(0))
    samples = tuple(replace(sample, scores=sample.scores[:, ::-1].copy()) for sample in responses.samples)
    result, turned = (
        da.analyze(each, model=scenario.model) for each in (responses, replace(responses, samples=samples))
    )
    result.save(tmp_path / "saved.json")
    for other in (turned, da.load(tmp_path / "saved.json")):
        assert null_of(other.record, 5).shifts == pytest.approx(null_of(result.record, 5).shifts, abs=1e-3)
        assert noise_check(other.record) == noise_check(result.record)


def test_copies_of_a_person_in_one_unit_do_not_lessen_the_noise(frame):
    copied = frame.loc[frame.index.repeat(4)]
    plain, honest = (
        da.read_responses(copied, group="group", **unit) for unit in ({}, {"unit": copied.index.to_numpy()})
    )
    spreads = [null_of(da.analyze(each).record, 400).ratios.std() for each in (plain, honest)]
    assert spreads[1] / spreads[0] == pytest.approx(2, rel=0.1)


def test_the_sentences_tell_dif_from_noise():
    clear = da.analyze(generate(Design(persons=(10_000, 10_000)), seed=1).responses).record
    assert noise_check(clear).exceeds_noise
    assert noise_check(clear) is noise_check(clear)
    assert "are more than noise explains" in noise_sentences(clear)
    none = da.analyze(generate(Design(a=0, b=0), seed=1).responses).record
    assert f"The {len(none.anchors)} found are no more than that" in noise_sentences(none)


@pytest.mark.parametrize(
    "options", [{}, {"intercept_rule": "supplement", "tied_items": ["item01"]}, {"model": "rasch"}, {"model": "grm"}]
)
def test_a_sweep_checks_its_pairs_together_as_each_would_be_alone(options):
    responses = Scenario(options.get("model", "2pl"), n_items=10, persons=500, n_dif=4).draw(np.random.default_rng(1))
    records = list(da.sweep(responses, [0.05, 0.3], [0.4, 0.1], **options).records.values())
    alone = [noise_check(replace(record)) for record in records]
    check_together(records)
    assert [noise._known[record] for record in records] == alone
    assert len({check.median for check in alone}) > 1


def test_the_percentile_is_exceeded_by_a_twentieth_at_most():
    drawn = np.arange(199)
    assert NoiseCheck.of(190, drawn) == NoiseCheck(190, 99, 189, 0.05)
    assert [NoiseCheck.of(found, drawn).exceeds_noise for found in (189, 190)] == [False, True]


def test_there_is_no_check_without_errors_or_with_given_numbers(responses):
    blind = da.analyze(responses, backend=Meddling(capabilities=Capabilities(covariance=False))).record
    given = da.analyze(responses, n_slope_clusters=2, n_intercept_clusters=2).record
    assert (noise_check(blind), noise_check(given), noise_sentences(given)) == (None, None, "")
    assert "Without standard errors" in noise_sentences(blind)
    half = noise_check(da.analyze(responses, n_slope_clusters=3, intercept_threshold=9).record)
    assert half == NoiseCheck(3, 3, 3, 1.0)


def test_the_spelling_of_a_tied_item_does_not_change_the_check():
    responses = generate(Design(persons=(600, 600), set_sizes=(3, 3, 3, 3))).responses
    exact, folded, default = (da.analyze(responses, tied_items=tied).noise for tied in (["item02"], ["ITEM02"], None))
    assert exact == folded != default
