"""Simulated items as the arrays that a backend takes and returns, and their textbook likelihood."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm

from dif_anchor.data.responses import Responses, Sample
from dif_anchor.simulation.drawing import answer, with_gaps
from dif_anchor.simulation.scenarios import TRUE_MODELS, items_of


def chances(model, slope, intercepts, traits):
    """Traits x categories, for one item."""
    return TRUE_MODELS[model][0](slope, intercepts).chances(traits)


def draw_items(rng, model, n_categories):
    """Slopes, and a list of each item's intercepts."""
    items = items_of(rng, model, n_categories)
    return np.array([item.slope for item in items]), [item.intercepts for item in items]


def draw(rng, model, slopes, intercepts, traits, missing=0.0):
    items = [TRUE_MODELS[model][0](*item) for item in zip(slopes, intercepts, strict=True)]
    return np.nan_to_num(with_gaps(rng, answer(rng, items, traits), missing), nan=-1).astype(np.int8)


def as_responses(scores_by_group, n_categories):
    samples = tuple(map(Sample, "ABC", scores_by_group))
    items = tuple(f"q{number + 1:02}" for number in range(len(n_categories)))
    return Responses(items, samples, tuple(tuple(range(size)) for size in n_categories))


def person_log_likelihoods(model, scores, owners, row, nodes=201):
    """`row` is one group's row of `Fit.parameters`."""
    z, spacing = np.linspace(-9, 9, nodes, retstep=True)
    n_items, traits = scores.shape[1], row[-2] + np.sqrt(row[-1]) * z
    total = np.tile(norm.logpdf(z) + np.log(spacing), (len(scores), 1))
    for item in np.flatnonzero(np.isfinite(row[:n_items])):
        table = chances(model, row[item], row[n_items:-2][owners == item], traits)
        # A last row of zeros is what the score -1 picks.
        total += np.pad(np.log(table.T + 1e-300), ((0, 1), (0, 0)))[scores[:, item]]
    return logsumexp(total, axis=1)
