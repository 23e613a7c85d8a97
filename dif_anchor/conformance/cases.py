"""The simulated data sets and the constraints on which backends are tried."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.backend import Constraints, Fit, FixedItem
from dif_anchor.conformance.reference import chances, further_items, with_guessing
from dif_anchor.data.responses import NO_RESPONSE, Covariate, Replication, Responses, Sample
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Answers

# The labels are out of sorted order: the reference is the first group, whatever its name.
_PERSONS = {"reference": 6000, "focal": 4000, "another": 3000}
_MEANS, _VARIANCES = np.array([0.0, 0.4, -0.5]), np.array([1.0, 1.6, 0.8])
# Few items give few distinct patterns, which keeps slow estimators quick however many persons there are.
_CATEGORIES = np.array([2, 3, 2, 2, 4, 3, 2])
_SLOPES = np.array([1.2, 1.6, 1.4, 1.0, 1.1, 1.8, 1.3])
_INTERCEPTS = np.array([0.3, -0.6, 0.7, -0.2, 0.1, 0.5, -0.9])
# The items without DIF are scattered, so that tying "the first four" cannot pass.
_DIF = np.outer([0, 1, -0.6], [0.5, 0, 0, -0.4, 0, 0.3, 0])
_INVARIANT = frozenset({1, 2, 4, 6})
REVERSED_ITEM = 3
SINGLE_ITEM = 2
# Logits of guessing, or error variances.
_FURTHER = {"3pl": np.linspace(-1.8, -1.0, 7), "linear": np.linspace(0.6, 1.5, 7)}
_BANK_SHIFT = 0.7
_UNITS, _REPLICATES = 200, 8

TIED_SLOPES = Constraints(slopes=_INVARIANT, free_variances=True)
TIED_INTERCEPTS = Constraints(intercepts=_INVARIANT, free_means=True)
TIED_UNEVENLY = Constraints(_INVARIANT, frozenset({0}), free_variances=True)
TIED_ITEMS = Constraints(_INVARIANT, _INVARIANT, free_means=True, free_variances=True)
TIED_SINGLE_ITEM = replace(TIED_ITEMS, slopes=frozenset({SINGLE_ITEM}), intercepts=frozenset({SINGLE_ITEM}))
# One item is free in the reference, one in the last group, and one is shared by the two others alone.
TIED_IN_PART = replace(TIED_ITEMS, apart=frozenset({(1, frozenset({0})), (4, frozenset({2})), (2, frozenset({1, 2}))}))

Change = Callable[[Sample, int], Sample]
"""Makes a variant of a group's sample, given the group's position."""


@dataclass(frozen=True, eq=False)
class Case:
    description: str
    model: str
    responses: Responses


def truth(model: str, n_groups: int = 2) -> Fit:
    """The parameters that generated the data. They satisfy `TIED_ITEMS`."""
    owners, dif = _owners(model), _DIF[:n_groups]
    steps = np.concatenate([1.2 * (np.arange(size) - (size - 1) / 2) for size in np.bincount(owners)])
    unit_slopes = family_of(model).unit_slopes
    slopes = np.ones_like(dif) if unit_slopes else _SLOPES * np.exp(-dif / 2)
    # Where the reference's variance is free it is not 1, so that leaving it fixed shows.
    variances = _VARIANCES[:n_groups] * (1.5 if unit_slopes else 1.0)
    intercepts = (_INTERCEPTS + dif)[:, owners] + steps
    further = {
        block.name: np.tile(_FURTHER[model][further_items(model, owners)], (n_groups, 1))
        for block in family_of(model).further
    }
    return Fit(slopes, intercepts, _MEANS[:n_groups], variances, np.nan, True, further=further)


def fixed_items(model: str) -> Constraints:
    """The items without DIF, at their true values on a scale with another origin. One is free in the focal group."""
    true, owners = truth(model), _owners(model)
    slopes = true.slopes[0].tolist()
    fixed = tuple(
        FixedItem(item, slopes[item], tuple((true.intercepts[0, owners == item] + _BANK_SHIFT * slopes[item]).tolist()))
        for item in sorted(_INVARIANT)
    )
    apart = frozenset({(4, frozenset({1}))})
    return Constraints(free_means=True, free_variances=True, apart=apart, fixed=fixed, free_reference=True)


@cache
def case(model: str, *changes: Change, n_groups: int = 2) -> Case:
    owners, samples = _owners(model), []
    for group, row in enumerate(truth(model, n_groups).parameters):
        samples.append(_draw(model, row, group))
        for change in changes:
            samples[-1] = change(samples[-1], group)
    items = tuple(f"item{number + 1}" for number in range(len(_SLOPES)))
    categories = tuple(tuple(range(size + 1)) for size in np.bincount(owners))
    if family_of(model).answers is Answers.CONTINUOUS:
        categories = ((),) * len(items)
    replication = Replication(1 / (_REPLICATES * 0.25), _REPLICATES) if replicates in changes else None
    features = " and ".join(_FEATURES[change] for change in changes)
    description = f"{n_groups} groups with {features or 'complete data'}, under the model {model!r}"
    return Case(description, model, Responses(items, tuple(samples), categories, replication=replication))


def _owners(model: str) -> Indices:
    return np.repeat(np.arange(len(_SLOPES)), _CATEGORIES - 1 if family_of(model).answers is Answers.ORDERED else 1)


def _draw(model: str, row: Floats, group: int) -> Sample:
    (label, size), rng = list(_PERSONS.items())[group], np.random.default_rng(group)
    owners = _owners(model)
    slopes, intercepts, further = np.split(row[:-2], np.cumsum([len(_SLOPES), len(owners)]))
    theta, columns = rng.normal(row[-2], np.sqrt(row[-1]), size), []
    if family_of(model).answers is Answers.CONTINUOUS:
        return Sample(label, cast(Scores, rng.normal(np.outer(theta, slopes) - intercepts, np.sqrt(further))))
    guesses = dict(zip(further_items(model, owners).tolist(), further, strict=True))
    for item, slope in enumerate(slopes):
        own = chances(model, slope * theta - intercepts[owners == item, None])
        below = (with_guessing(own, guesses[item]) if item in guesses else own).cumsum(axis=0)[:-1]
        columns.append((rng.random(size) > below).sum(axis=0))
    return Sample(label, np.column_stack(columns).astype(np.int8))


def _gap(sample: Sample) -> float:
    return np.nan if sample.scores.dtype.kind == "f" else NO_RESPONSE


def gaps(sample: Sample, group: int) -> Sample:
    """Half of those who fail the third item skip the last two, as when a test is routed."""
    scores = sample.scores.copy()
    scores[::2, -2:][scores[::2, 2] <= 0] = _gap(sample)
    return replace(sample, scores=scores)


def unseen_items(sample: Sample, group: int) -> Sample:
    """The third group lacks an item that the other two have tied."""
    scores = sample.scores.copy()
    scores[:, (0, 5, 1)[group]] = _gap(sample)
    return replace(sample, scores=scores)


def chained(sample: Sample, group: int) -> Sample:
    """The first and the third group each see half of the items without DIF."""
    scores = sample.scores.copy()
    scores[:, ([4, 6], [], [1, 2])[group]] = _gap(sample)
    return replace(sample, scores=scores)


def reversed_item(sample: Sample, group: int) -> Sample:
    scores = sample.scores.copy()
    scores[:, REVERSED_ITEM] = 1 - scores[:, REVERSED_ITEM]
    return replace(sample, scores=scores)


def weights(sample: Sample, group: int) -> Sample:
    """They average 1 and depend on a response, so that ignoring them moves the estimates."""
    values = np.full(len(sample.scores), 1.5)
    values[np.argsort(sample.scores[:, 3], kind="stable")[: len(values) // 2]] = 0.5
    return replace(sample, weights=values)


def units(sample: Sample, group: int) -> Sample:
    """Each holds persons of like ability from all groups, so that ignoring them, or that they span groups, shows."""
    noisy = np.nansum(sample.scores, axis=1) + np.random.default_rng(group).normal(0, 4, len(sample.scores))
    return replace(sample, units=noisy.argsort().argsort() * _UNITS // len(noisy))


def replicates(sample: Sample, group: int) -> Sample:
    """In Fay's manner: each counts a random half of the persons 1.5 times, and the rest 0.5 times."""
    assert sample.weights is not None, "replicates come with weights"
    factors = np.random.default_rng(group).choice([0.5, 1.5], (len(sample.scores), _REPLICATES))
    values = sample.weights[:, None] * factors
    return replace(sample, replicate_weights=values / values.mean(axis=0))


def resampled(sample: Sample, group: int) -> Sample:
    return sample.take(np.random.default_rng(group).integers(len(sample.scores), size=len(sample.scores)))


def other_focal(sample: Sample, group: int) -> Sample:
    return resampled(sample, group) if group else sample


def over_a_covariate(responses: Responses) -> Responses:
    """Two groups as one sample, with a covariate of 0 or 1."""
    steps = np.repeat([0.0, 1.0], list(responses.persons.values()))
    everybody = Sample("all", np.concatenate([sample.scores for sample in responses.samples]), covariate=steps)
    return replace(responses, samples=(everybody,), covariate=Covariate("x", 0.0, 1.0, 0.0, 1.0))


_FEATURES: dict[Change, str] = {
    gaps: "missing responses",
    unseen_items: "an item that each never saw",
    chained: "items that only neighbours share",
    reversed_item: "a reverse-keyed item",
    weights: "weights",
    units: "sampling units",
    replicates: "replicate weights",
    resampled: "resampled persons",
    other_focal: "other focal persons",
}
