"""The likelihood by brute force, and its surface around a fit: where the maximum lies, and how sure that is.

It shares no arithmetic with any backend or item family, so that it can judge them all.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp, softmax

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.backend import Constraints
from dif_anchor.data.responses import MAX_CATEGORIES, Responses
from dif_anchor.model.families import family_of

MODELS = ("2pl", "gpcm", "grm", "pcm", "rasch", "3pl", "linear")
"""Those that are written out here, the simplest with free slopes first."""
_STEPS_PER_REPLICATE = 4
_NODES = np.linspace(-8, 8, 121)
_LOG_WEIGHTS = -(_NODES**2) / 2 - logsumexp(-(_NODES**2) / 2)
_DIFFERENCE = 1e-5
_LEAST_CHANCE = 1e-300
_PRIOR_MEAN, _PRIOR_SD = np.log(0.2 / 0.8), 1.0


def chances(model: str, logits: Floats) -> Floats:
    """One item's categories x traits, from its boundaries x traits."""
    ones = np.ones_like(logits[:1])
    if model == "grm":
        return -np.diff(np.vstack([ones, expit(logits), 0 * ones]), axis=0)
    return np.asarray(softmax(np.vstack([0 * ones, logits]).cumsum(axis=0), axis=0), dtype=float)


def with_guessing(own: Floats, guessing_logit: float) -> Floats:
    """A binary item's two chances x traits, if some who would fail it guess right."""
    c = expit(guessing_logit)
    return np.asarray((1 - c) * own + [[0], [c]], dtype=float)


def further_items(model: str, owners: Indices) -> Indices:
    """The item of each parameter between the intercepts and the mean: a logit of guessing, or an error variance."""
    sizes = np.bincount(owners)
    return np.flatnonzero((sizes == 1) & (model in ("3pl", "linear")))


def _by_logits(model: str, logits: Floats, own: Floats) -> Floats:
    """Categories x boundaries x traits: the derivative of the log of an item's `own` chances."""
    shape = len(own), len(logits)
    if model == "grm":
        sides = np.eye(*shape, k=-1) - np.eye(*shape)
        return np.asarray(sides[..., None] * expit(logits) * expit(-logits) / own[:, None], dtype=float)
    passed = np.tri(*shape, k=-1)
    return passed[..., None] - passed.T @ own


class Group(ABC):
    """One group's answers. Its methods take that group's row of `Fit.parameters`."""

    @abstractmethod
    def evaluate(self, row: Floats, weights: Floats | None) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""

    @abstractmethod
    def person_gradients(self, row: Floats) -> Floats: ...

    def information(self, row: Floats, weights: Floats | None) -> Floats:
        nudges = np.eye(len(row)) * _DIFFERENCE
        falls = [self.evaluate(row - nudge, weights)[1] - self.evaluate(row + nudge, weights)[1] for nudge in nudges]
        return np.array(falls) / (2 * _DIFFERENCE)


@dataclass(frozen=True, eq=False)
class NormalGroup(Group):
    """Real numbers, which the linear model makes multivariate normal."""

    values: Floats

    @cached_property
    def _booklets(self) -> list[tuple[Flags, Indices]]:
        """Each set of answered items, and its persons."""
        sets, set_of = np.unique(~np.isnan(self.values), axis=0, return_inverse=True)
        return [(items, np.flatnonzero(set_of == at)) for at, items in enumerate(sets)]

    def evaluate(self, row: Floats, weights: Floats | None) -> tuple[float, Floats]:
        values, gradients = self._persons(row)
        weights = np.ones(len(values)) if weights is None else weights
        return float(weights @ values), weights @ gradients

    def person_gradients(self, row: Floats) -> Floats:
        return self._persons(row)[1]

    def _persons(self, row: Floats) -> tuple[Floats, Floats]:
        """With K for the inverse covariance and e = K (x - mu), d log L = e' d mu + tr((e e' - K) d Sigma) / 2."""
        mean, variance = row[-2:]
        values, gradients = np.zeros(len(self.values)), np.zeros((len(self.values), len(row)))
        for items, persons in self._booklets:
            slopes, intercepts, error_variances = row[:-2].reshape(3, -1)[:, items]
            inverse = np.linalg.inv(variance * np.outer(slopes, slopes) + np.diag(error_variances))
            gaps = self.values[persons][:, items] - (slopes * mean - intercepts)
            e = gaps @ inverse
            along = (e @ slopes)[:, None]
            values[persons] = (np.linalg.slogdet(inverse / (2 * np.pi))[1] - (e * gaps).sum(axis=1)) / 2
            by_slopes = e * mean + variance * (e * along - inverse @ slopes)
            by_variance = (along**2 - slopes @ inverse @ slopes) / 2
            own = np.hstack([by_slopes, -e, (e**2 - inverse.diagonal()) / 2, along, by_variance])
            gradients[persons[:, None], np.flatnonzero([*np.tile(items, 3), True, True])] = own
        return values, gradients


@dataclass(frozen=True, eq=False)
class PatternGroup(Group):
    """The distinct patterns of answers that are categories."""

    model: str
    owners: Indices
    chosen: Floats
    """Patterns x the categories of all items: 1 for each that was given."""
    pattern_of: Indices

    @classmethod
    def of(cls, scores: Scores, model: str, owners: Indices) -> "PatternGroup":
        codes = (scores + 1) @ (MAX_CATEGORIES + 1) ** np.arange(scores.shape[1])
        _, first, pattern_of = np.unique(codes, return_index=True, return_inverse=True)
        chosen = [scores[first, item, None] == np.arange(size + 1) for item, size in enumerate(np.bincount(owners))]
        return cls(model, owners, 1.0 * np.hstack(chosen), pattern_of)

    def evaluate(self, row: Floats, weights: Floats | None) -> tuple[float, Floats]:
        counts = np.bincount(self.pattern_of, weights)
        marginal, posterior, pulls = self._integrate(row)
        gradient = np.einsum("cn,cwn->w", (self.chosen.T * counts) @ posterior, pulls)
        return float(counts @ np.log(marginal)), gradient

    def person_gradients(self, row: Floats) -> Floats:
        _, posterior, pulls = self._integrate(row)
        gradients: Floats = np.einsum("pc,cwp->pw", self.chosen, pulls @ posterior.T)
        return gradients[self.pattern_of]

    def _integrate(self, row: Floats) -> tuple[Floats, Floats, Floats]:
        """Each pattern's chance and posterior; and categories x parameters x nodes, the derivatives of log chances."""
        slopes, intercepts, guesses = np.split(row[:-2], np.cumsum([self.owners[-1] + 1, len(self.owners)]))
        theta = row[-2] + np.sqrt(row[-1]) * _NODES
        logits = [slope * theta - intercepts[self.owners == item, None] for item, slope in enumerate(slopes)]
        tables = [chances(self.model, own).clip(_LEAST_CHANCE) for own in logits]

        of_item = block_diag(*(np.ones((len(table), 1)) for table in tables))
        by_logit = np.zeros((len(of_item), len(self.owners), len(theta)))
        for item, (own, table) in enumerate(zip(logits, tables, strict=True)):
            by_logit[np.ix_(of_item[:, item] > 0, self.owners == item)] = _by_logits(self.model, own, table)
        by_guess = np.zeros((len(of_item), len(guesses), len(theta)))
        for entry, (item, guess) in enumerate(zip(further_items(self.model, self.owners), guesses, strict=True)):
            c, known, own = expit(guess), tables[item], of_item[:, item] > 0
            tables[item] = with_guessing(known, guess)
            by_logit[own] *= ((1 - c) * known / tables[item])[:, None]
            by_guess[own, entry] = c * (1 - c) * ([[0], [1]] - known) / tables[item]
        joint = np.exp(self.chosen @ np.log(np.vstack(tables)) + _LOG_WEIGHTS)

        by_all = by_logit.sum(axis=1, keepdims=True)
        by_theta = by_all * (of_item @ slopes)[:, None, None]
        by_variance = by_theta * _NODES / (2 * np.sqrt(row[-1]))
        pulls = [by_all * theta * of_item[..., None], -by_logit, by_guess, by_theta, by_variance]
        return joint.sum(axis=1), joint / joint.sum(axis=1, keepdims=True), np.concatenate(pulls, axis=1)


@dataclass(frozen=True, eq=False)
class Surface:
    """All vectors and matrices run over the fit's flattened `parameters`."""

    responses: Responses
    model: str
    constraints: Constraints
    parameters: Floats

    @cached_property
    def free(self) -> Floats:
        """A 0/1 column per free parameter, marking the places that it fills."""
        wanted, unit_slopes = self.constraints, family_of(self.model).unit_slopes
        n_items = len(self.responses.items)
        numbers = np.arange(self.parameters.size).reshape(self.parameters.shape)
        columns = [] if unit_slopes else [(item, item, wanted.slopes) for item in range(n_items)]
        columns += [(at, item, wanted.intercepts) for at, item in enumerate(self.responses.owners, n_items)]
        places = []
        for column, item, tied in columns:
            places += [numbers[groups, column] for groups in self._sharing(item, item in tied) if groups]
        for column, item in enumerate(self._further_items, n_items + len(self.responses.owners)):
            takers = numbers[self.responses.seen[:, item], column]
            places += [takers] if self.model == "3pl" else list(takers)
        freed = numbers if wanted.free_reference else numbers[1:]
        if wanted.free_means:
            places += list(freed[:, -2])
        if unit_slopes:
            places += list(numbers[:, -1])
        elif wanted.free_variances:
            places += list(freed[:, -1])
        return np.array([np.isin(numbers.ravel(), own) for own in places], dtype=float).T

    @property
    def _further_items(self) -> Indices:
        return further_items(self.model, self.responses.owners)

    @cached_property
    def _precisions(self) -> Floats:
        """Of the prior on the logits of guessing, which the groups that saw an item divide among them."""
        precisions = np.zeros(self.parameters.shape)
        if self.model == "3pl":
            seen = self.responses.seen[:, self._further_items]
            precisions[:, -2 - seen.shape[1] : -2] = seen / seen.sum(axis=0) / _PRIOR_SD**2
        return precisions.ravel()

    def _sharing(self, item: int, tied: bool) -> list[list[int]]:
        """The sets of groups that share one free parameter of an item."""
        takers = set(np.flatnonzero(self.responses.seen[:, item]).tolist())
        fixed = any(each.item == item for each in self.constraints.fixed)
        if not (tied or fixed):
            return [[group] for group in sorted(takers)]
        apart = [sorted(takers & groups) for own, groups in self.constraints.apart if own == item]
        return apart if fixed else [sorted(takers.difference(*apart)), *apart]

    @property
    def constants(self) -> Floats:
        """What every parameter must be if it is not free."""
        values = np.ones_like(self.parameters)
        values[:, -2] = 0
        for each in self.constraints.fixed:
            values[:, each.item] = each.slope
            values[:, len(self.responses.items) + np.flatnonzero(self.responses.owners == each.item)] = each.intercepts
        return values.ravel()

    @property
    def log_likelihood(self) -> float:
        return self._evaluate(self._rows, self._weights)[0]

    @property
    def at_a_peak(self) -> bool:
        return bool(np.linalg.eigvalsh(self._information).min() > 0)

    @property
    def step(self) -> Floats:
        """From the fit to the constrained maximum, by Newton's method."""
        return self._inverse @ self._evaluate(self._rows, self._weights)[1]

    @property
    def errors(self) -> Floats:
        """Standard errors; NaN for what is fixed or unseen."""
        return np.where(self.free.any(axis=1), np.sqrt(np.abs(self.covariance.diagonal())), np.nan)

    @cached_property
    def covariance(self) -> Floats:
        """By replicates if there are any, by the sandwich under another design or the linear model."""
        responses = self.responses
        if responses.replication is not None:
            columns = (each.replicate_weights.T for each in responses.samples if each.replicate_weights is not None)
            deviations = np.array([self._deviation(list(weights)) for weights in zip(*columns, strict=True)])
            return np.asarray(responses.replication.multiplier * deviations.T @ deviations, dtype=float)
        if responses.design_df is None and self.model != "linear":
            return self._inverse
        deviations = self._unit_gradients() @ self._inverse
        of_prior = self._inverse * self._precisions @ self._inverse
        return deviations.T @ deviations * len(deviations) / (len(deviations) - 1) + of_prior

    def _deviation(self, weights: list[Floats | None]) -> Floats:
        """From the fit to the maximum under other weights."""
        rows = self._rows
        for _ in range(_STEPS_PER_REPLICATE):
            rows = rows + (self._inverse @ self._evaluate(rows, weights)[1]).reshape(rows.shape)
        return (rows - self._rows).ravel()

    def _unit_gradients(self) -> Floats:
        samples = self.responses.samples
        persons = block_diag(
            *(group.person_gradients(row) for group, row in zip(self._groups, self._rows, strict=True))
        )
        if weights := [each.weights for each in samples if each.weights is not None]:
            persons *= np.concatenate(weights)[:, None]
        if units := [each.units for each in samples if each.units is not None]:
            return np.array([np.bincount(np.concatenate(units), column) for column in persons.T], dtype=float).T
        return np.asarray(persons, dtype=float)

    def _evaluate(self, rows: Floats, weights: list[Floats | None]) -> tuple[float, Floats]:
        """The log-likelihood, and the gradient of its sum with the log prior."""
        each = (group.evaluate(row, own) for group, row, own in zip(self._groups, rows, weights, strict=True))
        values, gradients = zip(*each, strict=True)
        return sum(values), np.concatenate(gradients) - self._precisions * (rows.ravel() - _PRIOR_MEAN)

    @cached_property
    def _information(self) -> Floats:
        """By the free parameters."""
        of_groups = block_diag(*map(Group.information, self._groups, self._rows, self._weights))
        information: Floats = self.free.T @ (of_groups + np.diag(self._precisions)) @ self.free
        return information

    @cached_property
    def _inverse(self) -> Floats:
        return self.free @ np.linalg.inv(self._information) @ self.free.T

    @cached_property
    def _groups(self) -> list[Group]:
        responses = self.responses
        if responses.continuous:
            return [NormalGroup(np.asarray(sample.scores, dtype=float)) for sample in responses.samples]
        return [PatternGroup.of(sample.scores, self.model, responses.owners) for sample in responses.samples]

    @property
    def _rows(self) -> Floats:
        return np.nan_to_num(self.parameters)

    @property
    def _weights(self) -> list[Floats | None]:
        return [sample.weights for sample in self.responses.samples]
