"""Answers as real numbers on one scale, for the linear model: each item less its pooled mean, over its pooled SD."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Responses, Sample, given


def pooled_scales(responses: Responses) -> tuple[tuple[str, float, float], ...]:
    """Each item with its mean and SD over all groups, by the persons' weights. An item that does not vary has SD 1."""
    values = np.concatenate([_real_numbers(responses, sample) for sample in responses.samples])
    answered = given(values)
    weights = np.concatenate([sample.weights_or_ones for sample in responses.samples])
    counts = answered.sum(axis=0)
    totals = np.where(counts > 0, weights @ answered, 1.0)
    means = weights @ np.where(answered, values, 0) / totals
    squares = weights @ np.where(answered, values - means, 0) ** 2
    sds = np.sqrt(squares / totals * counts / (counts - 1).clip(min=1))
    return tuple(zip(responses.items, means.tolist(), np.where(sds > 0, sds, 1.0).tolist(), strict=True))


def standardized(responses: Responses, scales: Sequence[tuple[str, float, float]]) -> Responses:
    """`scales` must name all of the items."""
    of_item = {item: (mean, sd) for item, mean, sd in scales}
    means, sds = np.array([of_item[item] for item in responses.items]).T
    samples = (replace(own, scores=(_real_numbers(responses, own) - means) / sds) for own in responses.samples)
    return replace(responses, samples=tuple(samples), categories=((),) * len(responses.items))


def _real_numbers(responses: Responses, sample: Sample) -> Floats:
    """A rating counts by its code, and with a minus sign if the item was reversed."""
    if responses.continuous:
        return np.asarray(sample.scores, dtype=float)
    values = np.empty(sample.scores.shape)
    for item, codes in enumerate(responses.categories):
        sign = -1 if codes[-1:] < codes[:1] else 1
        values[:, item] = sign * np.array([*codes, np.nan])[sample.scores[:, item]]
    return values
