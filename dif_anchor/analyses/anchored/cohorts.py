"""Persons to be scored, matched with a fit by the names of their groups, items and codes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import ALONE, NO_RESPONSE, Covariate, Responses, Sample, given
from dif_anchor.data.standardizing import standardized
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.admission import require_responses
from dif_anchor.method.posterior import Population, in_chunks
from dif_anchor.method.record import Dataset
from dif_anchor.model.quadrature import Quadrature
from dif_anchor.reading.cells import fold, label_of
from dif_anchor.text import listing, suggestion

_READ_ALIKE = "Read the responses with the options that you used for the fit"


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """Some persons of a cohort. `scores` is their items x persons, and `logs` nodes x persons."""

    persons: slice
    population: Population
    scores: Scores
    logs: Floats
    """The log chance of each person's answers, up to a term per person."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """The persons of one sample who answered an item of the fit, and their group's model."""

    label: str
    group: int
    """Its row in the fit."""
    population: Population
    rows: Indices
    """Where each person stands in the input."""
    scores: Scores
    """Persons x calibrated items, scored as in the fit."""
    weights: Floats
    shares: Floats | None
    """With a covariate, its `shares`."""

    @cached_property
    def n_answered(self) -> Indices:
        counts: Indices = np.count_nonzero(given(self.scores), axis=1)
        return counts

    def take(self, persons: slice | Indices) -> "Cohort":
        shares = None if self.shares is None else self.shares[persons]
        rows, scores, weights = self.rows[persons], self.scores[persons], self.weights[persons]
        return replace(self, rows=rows, scores=scores, weights=weights, shares=shares)

    def likelihoods(self, nodes: Floats) -> Iterator[Likelihoods]:
        """At any values of the population's z, and under no assumption on how it is distributed."""
        flat = Quadrature(nodes, np.zeros(len(nodes)), nodes ** np.arange(3.0)[:, None])
        for persons, own, scores in in_chunks(self.population, self.scores, self.shares, len(nodes)):
            logs = own.model.log_joint(scores.T, np.array([own.slopes, own.offsets]), flat)
            yield Likelihoods(persons, own, scores, logs)


def n_rows(responses: Responses) -> int:
    """Of the input, kept or not."""
    return sum(responses.persons.values()) if responses.index is None else len(responses.index)


def rows_by_sample(responses: Responses) -> list[Indices]:
    ends = np.cumsum([len(sample.scores) for sample in responses.samples])
    return [
        np.arange(end - len(sample.scores), end) if sample.rows is None else sample.rows
        for sample, end in zip(responses.samples, ends, strict=True)
    ]


def in_group(data: Dataset, responses: Responses, group: object) -> Responses:
    """The responses, checked against the fit. `group` names the group of persons who were read without one."""
    require_responses(responses)
    unlabelled = responses.covariate is None and responses.groups == (ALONE,) and ALONE not in data.groups
    sampled = data.groups[1:] if data.on_bank else data.groups
    if group is None and unlabelled and len(sampled) == 1:
        group = sampled[0]
    if group is not None:
        if not unlabelled:
            raise DifAnchorError("group= (--as-group) is for persons who were read without a group. These have theirs.")
        label = next((own for own in data.groups if fold(own) == fold(label_of(group))), None)
        if label is None:
            raise DifAnchorError(f"The fit has no group {group!r}. {suggestion(group, data.groups)}")
        responses = replace(responses, samples=(replace(responses.samples[0], label=label),))
    elif unlabelled and data.covariate is None:
        raise DifAnchorError(
            "These persons were read without a group, but each group's scores rest on its own model "
            f"({listing(sampled)}). Name theirs, as in group={data.groups[-1]!r} (--as-group), or read the "
            "group column."
        )
    _require_known(data, responses)
    return responses


def cohorts_of(anchoring: Anchoring, responses: Responses) -> list[Cohort]:
    """One for each sample of responses that passed `in_group`."""
    data, cohorts = anchoring.data, []
    if data.scales:
        responses = standardized(responses, data.scales)
    for sample, rows in zip(responses.samples, rows_by_sample(responses), strict=True):
        row = 0 if data.covariate else data.groups.index(sample.label)
        population = Population.of(anchoring.fit, anchoring.layout, row)
        scores = _as_fitted(data, responses, sample, population.items)
        shares = _shares(sample, responses.covariate, data.covariate)
        cohort = Cohort(sample.label, row, population, rows, scores, sample.weights_or_ones, shares)
        cohorts.append(cohort if cohort.n_answered.all() else cohort.take(np.flatnonzero(cohort.n_answered)))
    return cohorts


def _require_known(data: Dataset, responses: Responses) -> None:
    fitted, read = (
        "groups" if own is None else f"the covariate {own.name!r}" for own in (data.covariate, responses.covariate)
    )
    if fitted != read:
        raise DifAnchorError(f"The fit has {fitted}, but these responses have {read}. {_READ_ALIKE}.")
    if not data.covariate and (groups := [label for label in responses.groups if label not in data.groups]):
        raise DifAnchorError(
            f"The fit has no parameters for {listing(map(repr, groups))}; its groups are "
            f"{listing(map(repr, data.groups))}. Choose among them with groups=."
        )
    if responses.continuous and not data.scales:
        raise DifAnchorError(f"These responses were read with continuous=True, unlike the fitted ones. {_READ_ALIKE}.")
    if items := [item for item in responses.items if item not in data.items]:
        raise DifAnchorError(f"The fit has no parameters for {listing(items)}. Leave those out with items=.")


def _as_fitted(data: Dataset, responses: Responses, sample: Sample, known: Indices) -> Scores:
    """Persons x calibrated items, with each code scored as in the fit."""
    measured = sample.scores.dtype.kind == "f"
    gap = np.nan if measured else NO_RESPONSE
    scores = np.full((len(data.calibrated), len(sample.scores)), gap, dtype=sample.scores.dtype)
    fitted = dict(zip(data.items, zip(data.categories, data.category_scores, strict=True), strict=True))
    for item, codes, column in zip(responses.items, responses.categories, sample.scores.T, strict=True):
        if item not in data.calibrated or not given(column).any():
            continue
        at, score_of = data.calibrated.index(item), dict(zip(*fitted[item], strict=True))
        if at not in known:
            raise DifAnchorError(
                f"{item} has no parameters in {sample.label}, because nobody there answered it in the fitted data. "
                "Leave it out with items=, or fit these responses."
            )
        if strange := [code for code in codes if code not in score_of]:
            raise DifAnchorError(
                f"{item} has the code {listing(strange)} here, but only {listing(score_of, 20)} in the fitted data. "
                f"{_READ_ALIKE}, or translate the code with recode=."
            )
        scores[at] = column if measured else np.array([*map(score_of.get, codes), gap], dtype=np.int8)[column]
    return scores.T


def _shares(sample: Sample, read: Covariate | None, fitted: Covariate | None) -> Floats | None:
    """Other data has its own default origin and step."""
    if sample.covariate is None or read is None or fitted is None:
        return None
    reach = 2 * (fitted.highest - fitted.lowest)
    if read.lowest < fitted.lowest - reach or read.highest > fitted.highest + reach:
        raise DifAnchorError(
            f"{read.name} runs from about {read.lowest:.6g} to {read.highest:.6g} here, far beyond the fitted "
            f"{fitted.lowest:.6g} to {fitted.highest:.6g}. Check its unit and missing codes, or leave those rows out."
        )
    return fitted.shares((read.origin - fitted.origin + read.step * sample.covariate) / fitted.step)
