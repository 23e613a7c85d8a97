"""The statistics of linking, on points whose truth is known, against enumeration and closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from dif_anchor.analyses.link import sampler
from dif_anchor.analyses.link.cells import LINK_SD, Cells
from dif_anchor.analyses.link.finding import find
from dif_anchor.analyses.link.linker import Linker
from dif_anchor.analyses.link.partitions import Partitions, Restaurant
from dif_anchor.analyses.link.points import Calibrations, points_of
from dif_anchor.errors import DifAnchorError
from dif_anchor.model.covariance import Covariance


def calibrations(log_slopes, intercepts, own=0.01, shared=0.001, **further):
    """Every parameter has the variance `own`, and those of one kind and group share `shared`."""
    n_groups, n_items = intercepts.shape
    block = own * np.eye(2 * n_items) + shared * np.kron(np.eye(2), np.ones((n_items, n_items)))
    covariance = Covariance.apart(np.tile(block, (n_groups, 1, 1)))
    names = tuple(f"g{group}" for group in range(n_groups)), tuple(f"i{item}" for item in range(n_items))
    return Calibrations(*names, log_slopes, intercepts, covariance, **further)


def exact(means, sds, shifts, **options):
    """The parameters that groups with these moments and these shifts of the intercepts would give without noise."""
    rng = np.random.default_rng(0)
    slopes, intercepts = rng.uniform(0.7, 1.5, shifts.shape[1]), rng.normal(size=shifts.shape[1])
    return calibrations(np.log(np.outer(sds, slopes)), intercepts + shifts - np.outer(means, slopes), **options)


def rasch(differences, **options):
    intercepts = np.array([0 * differences, -differences])
    return calibrations(0 * intercepts, intercepts, unit_slopes=True, **options)


def all_partitions(n):
    if n == 0:
        yield []
        return
    for labels in all_partitions(n - 1):
        for label in range(max(labels, default=-1) + 2):
            yield [*labels, label]


def log_posterior(cells, labels, scatter, prior):
    """By the textbook: the points are jointly normal, and the prior seats them one by one."""
    first, cross, second = cells.errors[..., 0]
    covariance = np.kron(np.equal.outer(labels, labels), np.eye(2))
    seating = 0
    for item, label in enumerate(labels):
        added = np.diag((cells.scatters[scatter] * np.array([1, cells.reaches[item]]) / LINK_SD) ** 2)
        own = [[first[item], cross[item]], [cross[item], second[item]]]
        covariance[2 * item : 2 * item + 2, 2 * item : 2 * item + 2] += own + added
        before = labels[:item]
        opening = prior.concentration + prior.discount * len(set(before))
        seating += math.log(before.count(label) - prior.discount if label in before else opening)
    density = stats.multivariate_normal(cov=covariance).logpdf(cells.points[..., 0].T.ravel())
    return density + seating + cells.log_priors[scatter]


@pytest.fixture(scope="module")
def five():
    rng = np.random.default_rng(3)
    intercepts = np.array([[0, 0, 0, 0, 0], [-0.5, -0.6, -0.3, 0.3, 0.5]])
    return Cells.of(points_of(calibrations(rng.normal(0, 0.15, (2, 5)), intercepts)))


def test_the_draws_follow_the_enumerated_posterior(five):
    partitions, scatters = list(all_partitions(5)), range(len(five.scatters))
    logs = np.array([[log_posterior(five, each, at, five.prior) for at in scatters] for each in partitions])
    posterior = np.exp(logs) / np.exp(logs).sum()
    together = np.einsum("p,pij->ij", posterior.sum(axis=1), [np.equal.outer(each, each) for each in partitions])
    runs = [sampler.draw(five, np.random.default_rng(seed)) for seed in range(8)]
    labels, drawn = np.hstack([run.labels[..., 0] for run in runs]), np.hstack([run.scatters for run in runs])
    assert 0.1 < together[0, 1] < 0.9
    assert_allclose((labels[:, None] == labels).mean(axis=2), together, atol=0.02)
    shares = np.bincount(drawn, minlength=len(scatters)) / len(drawn)
    assert_allclose(shares, posterior.sum(axis=0), atol=0.02)


@pytest.mark.parametrize("scatter", [0, 2])
@pytest.mark.parametrize("prior", [Restaurant(0.05), Restaurant(1), Restaurant(3, 0.2)])
def test_the_mode_is_the_best_of_all_partitions(five, scatter, prior):
    best = max(all_partitions(5), key=lambda labels: log_posterior(five, labels, scatter, prior))
    found = sampler.mode_of(five, scatter, prior, five.points).labels[:, 0]
    assert np.array_equal(np.equal.outer(found, found), np.equal.outer(best, best))


def test_jumps_draw_an_item_effect_from_its_posterior_across_both_readings():
    intercepts = np.zeros((3, 9))
    intercepts[0, 0] = 0.6
    cells = Cells.of(points_of(calibrations(0 * intercepts, intercepts, unit_slopes=True)))
    n_chains, prior, rng = 3000, Restaurant(3), np.random.default_rng(0)
    terms = cells.terms(np.zeros(n_chains, dtype=int), np.repeat(cells.points[:, :, None], n_chains, axis=2))
    partitions = Partitions.of(terms, np.zeros((9, 3 * n_chains), dtype=int))
    partitions.take_out(0)
    drawn = sum(sampler._chances_after_jump(partitions, 0, prior, 3, rng)[1] for _ in range(100))
    # In each group the item joins the other eight, whose points are 0, or has a standard normal link of its own.
    effects, variance = np.linspace(-4, 4, 4001), cells.errors[2, 0, 0]
    gaps = cells.points[1, 0] - effects[:, None]
    joined = stats.norm.pdf(gaps, scale=np.sqrt(variance + 1 / (1 + 8 / variance)))
    density = (8 * joined + 3 * stats.norm.pdf(gaps, scale=np.sqrt(variance + 1))).prod(axis=1)
    shares = density.cumsum() / density.sum()
    assert stats.kstest(drawn, lambda values: np.interp(values, effects, shares)).pvalue > 0.01


@pytest.mark.parametrize(("n_sets", "scatter"), [(1, 0), (1, 0.3), (6, 0)])
def test_a_long_test_gives_up_only_scatters_without_a_chance(monkeypatch, n_sets, scatter):
    rng = np.random.default_rng(n_sets)
    differences = 0.4 * rng.integers(n_sets, size=150) + rng.normal(0, np.hypot(scatter, 0.07), 150)
    cells = Cells.of(points_of(rasch(differences, own=0.0025)))
    pruned = sampler._Filter.run(cells, cells.prior, 100, rng)
    monkeypatch.setattr(sampler, "_HOPELESS_LAG", np.inf)
    whole = sampler._Filter.run(cells, cells.prior, 100, rng)
    assert len(pruned.scatters) < len(whole.scatters) == len(cells.scatters)
    assert np.delete(whole.posterior, pruned.scatters).sum() < 1e-4
    assert pruned.scatters[pruned.posterior.argmax()] == whole.posterior.argmax()


def test_the_errors_split_into_own_and_shared():
    points = points_of(rasch(np.zeros(7), own=0.02, shared=0.003))
    assert_allclose(points.own[0, :, 1, 1], 0.04)
    assert_allclose(points.shared[1, 1], 0.006)


@pytest.mark.parametrize("n_groups", [2, 5])
def test_exact_parameters_give_back_the_moments(n_groups):
    means, sds = np.array([0.3, 1.1, -0.6, 0, 0.5])[:n_groups], np.array([0.8, 1.3, 1, 1.1, 0.7])[:n_groups]
    shifts = np.zeros((n_groups, 12))
    shifts[1, :3] = 1.5
    given = exact(means, sds, shifts, own=0.002, shared=0)
    if n_groups > 2:
        given.intercepts[[0, 2, 3], [4, 4, 7]] = np.nan
    found = find(given, trust=["i9"])
    assert np.array_equal(found.cells.sets[1] > 1, shifts[1] > 0)
    assert_allclose(found.cells.logit_dif[1], shifts[1], atol=0.02)
    for assumption in ("largest_set", "trusted"):
        comparisons = found.under(assumption).comparisons[..., 0]
        assert_allclose(comparisons[:, 0], (means - means[0]) / sds[0], atol=0.015)
        assert_allclose(comparisons[:, 1], (sds / sds[0]) ** 2, rtol=0.015)
    standings = (means - means.mean()) / stats.gmean(sds)
    assert_allclose(found.under("largest_set").means[:, 0], standings, atol=0.015)
    assert_allclose(found.under("largest_set").contrasts[..., 0], np.subtract.outer(standings, standings), atol=0.02)


@pytest.mark.parametrize("size", [1, 3])
def test_if_dif_cancels_out_the_interval_is_students_over_the_testlets(size):
    differences = np.random.default_rng(1).normal(0.5, 0.6, 18)
    testlets = {f"i{item}": str(item // size) for item in range(18)}
    found = find(rasch(differences, own=1e-4, shared=0), testlets=testlets).under("cancels_out").comparisons[1, 0]
    test = stats.ttest_1samp(differences.reshape(-1, size).mean(axis=1), 0)
    assert found[0] == pytest.approx(differences.mean())
    assert_allclose(found[2:], test.confidence_interval(), atol=0.02 * (found[3] - found[2]))


def test_few_degrees_of_freedom_widen_the_interval():
    given = rasch(np.zeros(12), own=1e-4, shared=0.02)
    wide, plain = (find(each).under("largest_set").comparisons[1, 0, 3] for each in (replace(given, df=(5, 5)), given))
    assert wide / plain == pytest.approx(stats.t.ppf(0.975, 5) / stats.norm.ppf(0.975), rel=0.01)


def test_a_trusted_item_leads_where_most_items_share_a_shift():
    found = find(rasch(np.repeat([1.0, 0.0], [6, 14]), own=0.005), trust=["i0"])
    assert found.under("largest_set").comparisons[1, 0, 0] == pytest.approx(0, abs=0.03)
    assert found.under("trusted").comparisons[1, 0, 0] == pytest.approx(1, abs=0.03)
    assert [len(each.items) for each in found.sets] == [14, 6]
    assert not found.notes
    assert "do not behave alike" in find(rasch(np.repeat([1.0, 0.0], [6, 14])), trust=["i0", "i19"]).notes[0]


def test_scatter_is_told_from_sets():
    differences = 0.3 * stats.norm.ppf((np.arange(80) + 0.5) / 80)
    found = find(rasch(differences, own=0.002))
    assert (found.scatter, len(found.sets)) == (0.3, 1)


def test_huge_samples_do_not_split_at_trifles():
    assert len(find(rasch(np.repeat([0.0, 0.04], 10), own=1e-7, shared=0)).sets) == 1


def test_without_errors_the_scatter_carries_the_noise():
    found = find(replace(rasch(np.random.default_rng(2).normal(0.5, 0.2, 30)), covariance=None))
    estimate, _, lower, upper = found.under("largest_set").comparisons[1, 0]
    assert found.scatter > 0
    assert math.isnan(found.p_value)
    assert lower < 0.5 < upper < estimate + 0.4


def test_the_test_of_all_items_keeps_its_level():
    rng = np.random.default_rng(4)
    for n_groups in (2, 4):
        draws = (rng.normal(0, 0.1, (2, n_groups, 8)) for _ in range(60))
        p_values = [Linker.of(calibrations(*each), 0).p_value for each in draws]
        assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_groups_that_nothing_connects_are_refused():
    given = exact(np.zeros(4), np.ones(4), np.zeros((4, 8)))
    given.intercepts[:2, :4] = given.intercepts[2:, 4:] = np.nan
    with pytest.raises(DifAnchorError, match="part 1: g0 and g1; part 2: g2 and g3"):
        find(given)


def test_a_set_is_apart_only_if_it_implies_another_mean():
    shifts = np.zeros((2, 20))
    shifts[1, :3] = 1
    given = exact(np.array([0, 1.5]), np.ones(2), shifts, own=0.002)
    # Steeper at the same intercepts: another variance ratio, and another location, but the same mean.
    given.log_slopes[1, 3:8] += 0.7
    clean, steeper, *harder = find(given).sets
    assert (len(clean.items), len(steeper.items), steeper.apart) == (12, 5, False)
    assert {each.apart for each in harder} == {True}
