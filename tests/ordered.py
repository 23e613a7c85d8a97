"""Ordered items by their textbook formulas, for drawing data and for checking estimates."""

import numpy as np
from scipy.special import expit, logsumexp, softmax
from scipy.stats import norm

from dif_anchor.data.responses import Responses, Sample


def chances(model, slope, intercepts, traits):
    """Traits x categories, for one item."""
    logits = slope * traits[:, None] - intercepts
    if model == "grm":
        return -np.diff(np.pad(expit(logits), ((0, 0), (1, 1)), constant_values=(1, 0)), axis=1)
    return softmax(np.pad(logits, ((0, 0), (1, 0))).cumsum(axis=1), axis=1)


def draw_items(rng, model, n_categories):
    """Slopes, and a list of each item's intercepts."""
    slopes = np.ones(len(n_categories)) if model in ("rasch", "pcm") else rng.uniform(0.9, 1.8, len(n_categories))
    return slopes, [rng.normal(0, 0.4) + 1.1 * (np.arange(size - 1) - (size - 2) / 2) for size in n_categories]


def draw(rng, model, slopes, intercepts, traits, missing=0.0):
    cumulative = (chances(model, *item, traits).cumsum(axis=1)[:, :-1] for item in zip(slopes, intercepts, strict=True))
    scores = np.column_stack([(rng.random((len(traits), 1)) > own).sum(axis=1) for own in cumulative]).astype(np.int8)
    scores[rng.random(scores.shape) < missing] = -1
    return scores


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
