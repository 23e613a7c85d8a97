"""The log-likelihood around a fit: where its maximum lies, and how sure that is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from dif_anchor.arrays import Floats
from dif_anchor.backend import Constraints
from dif_anchor.conformance.cases import Case
from dif_anchor.conformance.quadrature import Group
from dif_anchor.model.families import family_of

_STEPS_PER_REPLICATE = 4


@dataclass(frozen=True, eq=False)
class Surface:
    """All vectors and matrices run over the fit's flattened `parameters`."""

    case: Case
    constraints: Constraints
    parameters: Floats

    @cached_property
    def free(self) -> Floats:
        """A 0/1 column per free parameter, marking the places that it fills."""
        responses, wanted, unit_slopes = self.case.responses, self.constraints, family_of(self.case.model).unit_slopes
        numbers = np.arange(self.parameters.size).reshape(self.parameters.shape)
        columns = [] if unit_slopes else [(item, item, wanted.slopes) for item in range(len(responses.items))]
        columns += [(at, item, wanted.intercepts) for at, item in enumerate(responses.owners, len(responses.items))]
        places = []
        for column, item, tied in columns:
            own = numbers[responses.seen[:, item], column]
            places += [own] if item in tied else list(own)
        places += list(numbers[1:, -2]) * wanted.free_means
        places += list(numbers[:, -1]) if unit_slopes else list(numbers[1:, -1]) * wanted.free_variances
        return np.array([np.isin(numbers.ravel(), own) for own in places], dtype=float).T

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
        """By replicates if there are any, by the sandwich under another design, or else the inverse information."""
        responses = self.case.responses
        if responses.replication is not None:
            columns = (each.replicate_weights.T for each in responses.samples if each.replicate_weights is not None)
            deviations = np.array([self._deviation(list(weights)) for weights in zip(*columns, strict=True)])
            return np.asarray(responses.replication.multiplier * deviations.T @ deviations, dtype=float)
        if responses.design_df is None:
            return self._inverse
        deviations = self._unit_gradients() @ self._inverse
        return deviations.T @ deviations * len(deviations) / (len(deviations) - 1)

    def _deviation(self, weights: list[Floats | None]) -> Floats:
        """From the fit to the maximum under other weights."""
        rows = self._rows
        for _ in range(_STEPS_PER_REPLICATE):
            rows = rows + (self._inverse @ self._evaluate(rows, weights)[1]).reshape(rows.shape)
        return (rows - self._rows).ravel()

    def _unit_gradients(self) -> Floats:
        samples = self.case.responses.samples
        persons = block_diag(*map(Group.person_gradients, self._groups, self._rows))
        if weights := [each.weights for each in samples if each.weights is not None]:
            persons *= np.concatenate(weights)[:, None]
        if units := [each.units for each in samples if each.units is not None]:
            return np.array([np.bincount(np.concatenate(units), column) for column in persons.T], dtype=float).T
        return np.asarray(persons, dtype=float)

    def _evaluate(self, rows: Floats, weights: list[Floats | None]) -> tuple[float, Floats]:
        values, gradients = zip(*map(Group.evaluate, self._groups, rows, weights), strict=True)
        return sum(values), np.concatenate(gradients)

    @cached_property
    def _information(self) -> Floats:
        """By the free parameters."""
        return self.free.T @ block_diag(*map(Group.information, self._groups, self._rows, self._weights)) @ self.free

    @cached_property
    def _inverse(self) -> Floats:
        return self.free @ np.linalg.inv(self._information) @ self.free.T

    @cached_property
    def _groups(self) -> list[Group]:
        responses = self.case.responses
        return [Group.of(sample.scores, self.case.model, responses.owners) for sample in responses.samples]

    @property
    def _rows(self) -> Floats:
        return np.nan_to_num(self.parameters)

    @property
    def _weights(self) -> list[Floats | None]:
        return [sample.weights for sample in self.case.responses.samples]
