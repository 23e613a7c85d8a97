"""What the Newton engine asks of one sample's likelihood, and such a likelihood for any items with categories."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.model.posterior import integrate
from dif_anchor.model.quadrature import Quadrature, Reach

NO_ITEM = -1
# Nodes with less of a person's posterior add nothing to the information that a float can hold.
NEGLIGIBLE = 1e-12
_CHUNK_PATTERNS = 250

Matrix = TypeVar("Matrix")


class Point(NamedTuple, Generic[Matrix]):
    """An objective's value, its gradient and, if asked for, minus its Hessian."""

    value: float
    gradient: Floats
    information: Matrix | None


class Likelihood(Protocol):
    """One sample's marginal log-likelihood, by its curves. It must be the same with all slopes negated."""

    pattern_of: Indices
    """Each person's row in `pattern_scores`."""

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]: ...

    def roughly(self, curves: Floats) -> Point[Floats]:
        """The exact value and gradient, with an information that need only be fit to guide steps."""
        ...

    def pattern_scores(self, curves: Floats) -> Floats:
        """Patterns x parameters: the gradient of each pattern's own log-likelihood."""
        ...

    def reweighted(self, weights: Floats) -> Self:
        """With other weights of the same persons."""
        ...


class LogChances(NamedTuple):
    """One item's log chance of each category at each node, with its derivatives by the curves in `columns`.

    A factor on the nodes' weights, as for a trait that is not normal, is `NO_ITEM` with a single category.
    """

    item: int
    columns: Indices
    values: Floats
    """Categories x nodes."""
    gradients: Floats
    """Categories x nodes x columns."""
    hessians: Floats
    """Categories x nodes x columns x columns."""


class TabulatedLikelihood:
    """A `Likelihood` from nothing but each item's `LogChances`.

    `tabulate` takes the curves and the nodes. `quadrature` takes the curves and a reach, and gives None for
    impossible curves.
    """

    def __init__(
        self,
        scores: Scores,
        weights: Floats | None,
        tabulate: Callable[[Floats, Floats], Sequence[LogChances]],
        quadrature: Callable[[Floats, float], Quadrature | None],
    ) -> None:
        patterns, self.pattern_of = np.unique(scores, axis=0, return_inverse=True)
        # Everybody gives the one category of `NO_ITEM`.
        self._patterns = np.pad(patterns, ((0, 0), (0, 1)))
        self._counts = np.bincount(self.pattern_of, weights).astype(float)
        self._tabulate = tabulate
        self._quadrature = quadrature
        self._reach = Reach()

    def reweighted(self, weights: Floats) -> Self:
        other = copy(self)
        other._counts = np.bincount(self.pattern_of, weights).astype(float)
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._reach.cover(lambda reach: self._evaluate(curves, reach, information))[0]

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self(curves, True)

    def pattern_scores(self, curves: Floats) -> Floats:
        return self._evaluate(curves, self._reach.extent, False)[0][1]

    def _evaluate(self, curves: Floats, reach: float, information: bool) -> tuple[tuple[Point[Floats], Floats], float]:
        """The point and the patterns' scores; and the expected number of persons at the quadrature's two ends."""
        scores = np.zeros((len(self._counts), len(curves)))
        grid = self._quadrature(curves, reach)
        if grid is None:
            return (Point(-np.inf, np.zeros_like(curves), None), scores), 0.0
        tables = self._tabulate(curves, grid.nodes)
        chosen = [1.0 * (self._patterns[:, table.item, None] == np.arange(len(table.values))) for table in tables]
        log_joint = np.vstack([table.values for table in tables]).T @ np.hstack(chosen).T + grid.log_weights[:, None]
        posterior = integrate(log_joint, grid)
        weights = posterior.weights.T
        # Fisher's identity: a pattern's score is the posterior mean of its score if z were known.
        for table, own in zip(tables, chosen, strict=True):
            scores[:, table.columns] += (own.T[..., None] * (weights @ table.gradients)).sum(axis=0)
        matrix = self._information(tables, chosen, weights, scores) if information else None
        point = Point(float(self._counts @ posterior.log_likelihoods), self._counts @ scores, matrix)
        return (point, scores), float(self._counts @ (weights[:, 0] + weights[:, -1]))

    def _information(
        self, tables: Sequence[LogChances], chosen: list[Floats], weights: Floats, scores: Floats
    ) -> Floats:
        """Louis's identity: minus the posterior mean of the Hessian, less the posterior covariance of the score."""
        persons = weights * self._counts[:, None]
        information: Floats = scores.T * self._counts @ scores
        for table, own in zip(tables, chosen, strict=True):
            information[np.ix_(table.columns, table.columns)] -= np.tensordot(own.T @ persons, table.hessians)
        # An added category of zeros answers for `NO_RESPONSE`.
        gradients = [np.pad(table.gradients, ((0, 1), (0, 0), (0, 0))) for table in tables]
        for first in range(0, len(weights), _CHUNK_PATTERNS):
            patterns, nodes = (weights[first : first + _CHUNK_PATTERNS] > NEGLIGIBLE).nonzero()
            patterns += first
            at_nodes = np.zeros((len(nodes), len(information)))
            for table, own in zip(tables, gradients, strict=True):
                at_nodes[:, table.columns] += own[self._patterns[patterns, table.item], nodes]
            at_nodes *= np.sqrt(persons[patterns, nodes])[:, None]
            information -= at_nodes.T @ at_nodes
        return information
