"""What a joint fit maximises: the sum of the samples' objectives and the prior, by the free parameters."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle
from typing import Any, TypeAlias

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.fitting.arrow import Arrow
from dif_anchor.fitting.newton import Objective
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Point
from dif_anchor.model.prior import log_prior, prior_at

Mapper: TypeAlias = Callable[..., Iterable[Any]]
"""`map`, or its like on threads."""


@dataclass(frozen=True, eq=False)
class JointObjective:
    """An objective may have a method `at_each`, which takes rows of curves and gives a list of points."""

    objectives: Sequence[Objective[Floats]]
    layout: Layout
    mapper: Mapper = map
    bends: bool = True
    """As in `Ties.pull_back`."""

    def __call__(self, ties: Ties, free: Floats, information: bool) -> Point[Arrow]:
        return self.of_each([ties], [free], information)[0]

    def of_each(self, many: Sequence[Ties], locations: Sequence[Floats], information: bool) -> list[Point[Arrow]]:
        """Of several fits at once, which must be of groups and without a prior; or of any one."""
        layout, ties, n_samples = self.layout, Ties.together(many), len(self.objectives)
        standard, jacobian = ties.standard(np.concatenate(locations))
        if standard[:, layout.variance].min() <= 0:
            if len(many) == 1:
                return [Point(-np.inf, locations[0], None)]
            return [self(*fit, information) for fit in zip(many, locations, strict=True)]
        curves = standard[:, layout.curves].reshape(len(many), n_samples, -1)
        seen = (curves[:, sample, positions] for sample, positions in enumerate(self._positions))
        by_fit = list(zip(*self.mapper(_at_each, self.objectives, seen, [information] * n_samples), strict=True))
        values = [sum(point.value for point in points) for points in by_fit]
        gradients = stacked([point.gradient for point in chain(*by_fit)], layout)
        known = [point.information for point in chain(*by_fit) if point.information is not None]
        informations = stacked(known, layout) if len(known) == len(gradients) else None
        if len(many) == 1:
            total = Point(values[0], gradients, informations)
            values[0], gradients, informations = with_prior(total, curves[0], layout)
        elif information and informations is None:
            return [self(*fit, information) for fit in zip(many, locations, strict=True)]
        derivatives = apart(many, *ties.pull_back(jacobian, gradients, informations, bends=self.bends))
        return [Point(value, *own) for value, own in zip(values, derivatives, strict=True)]

    @cached_property
    def _positions(self) -> list[slice | Flags]:
        return [slice(None) if used.all() else used for used in self.layout.by_sample]


def _at_each(objective: Objective[Floats], curves: Floats, information: bool) -> list[Point[Floats]]:
    if (at_each := getattr(objective, "at_each", None)) is None:
        return [objective(own, information) for own in curves]
    points: list[Point[Floats]] = at_each(curves, information)
    return points


def apart(many: Sequence[Ties], gradient: Floats, information: Arrow | None) -> list[tuple[Floats, Arrow | None]]:
    """Each fit's part of the derivatives under `Ties.together`."""
    if len(many) == 1:
        return [(gradient, information)]
    parts, first = [], 0
    for fit, ties in enumerate(many):
        n_samples = len(ties.shape.slots)
        own = information and Arrow(ties.shape, information.matrices[fit * n_samples : (fit + 1) * n_samples])
        parts.append((gradient[first : first + ties.size], own))
        first += ties.size
    return parts


def stacked(arrays: Sequence[Floats], layout: Layout) -> Floats:
    """The samples' vectors or matrices, perhaps for several fits in turn, with zeros for unseen items."""
    rank, width = arrays[0].ndim, layout.by_sample.shape[1]
    if all(len(array) == width for array in arrays):
        return np.array(arrays)
    whole = np.zeros((len(arrays), *[width] * rank))
    for place, array, used in zip(whole, arrays, cycle(layout.by_sample)):
        place[np.ix_(*[used] * rank)] = array
    return whole


def with_prior(point: Point[Floats], curves: Floats, layout: Layout) -> Point[Floats]:
    """Add the layout's prior to a point at these curves, which are one sample's or have a row for each."""
    rows = curves.reshape(layout.used.shape)
    if (prior := prior_at(layout, rows)) is None:
        return point
    centres, precisions = prior
    gradient = point.gradient - (precisions * (rows - centres)).reshape(curves.shape)
    information = point.information
    if information is not None:
        information = information + precisions.reshape(curves.shape)[..., None] * np.eye(curves.shape[-1])
    return Point(point.value + log_prior(layout, rows), gradient, information)
