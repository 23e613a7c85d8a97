"""Safeguarded Newton ascent."""

import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.fitting.arrow import Arrow, solving
from dif_anchor.model.likelihood import Point

# The decrement is the squared length of the next step in standard errors. That step is mostly
# still taken, so estimates end far closer to the maximum than the root of this.
TOLERANCE = 1e-6
# Where a grid gains a node the objective has a tiny seam. A maximum on it is stepped over, back and forth.
_SEAM_TOLERANCE = 1e-4
MAX_STEPS = 200
MAX_HALVINGS = 25
# So many steps in a row, each cut so short, are creeping up to an edge of the parameter space.
_CREEP_STEPS, _CREEP_HALVINGS = 3, 7
# Two values that differ by less than this share are equal as far as quadrature can tell. Were it smaller than
# a seam, no step could cross one.
_VALUE_NOISE = 1e-7
# Two steps on borrowed curvature must shrink the decrement this much to be cheaper than Newton's.
_GUIDED_RATE = 0.2
# With many parameters an information costs so many gradients that this many steps may take as long.
_MANY_PARAMETERS, _PATIENT_STEPS = 150, 6
# A guided step that lands out of bounds is halved while more than this share of it is left.
_LEAST_SHARE = 0.1
# At a maximum, the last step moves no parameter by this share of 1 + its size.
_LAST_STEP = 0.02
# A last step that moves no parameter further than this is taken without an evaluation.
_BLIND_STEP = 0.001
# A curvature below minus `_FLAT` marks a saddle, which is left by a step of at least `_SADDLE_STEP`.
_FLAT = 1e-4
_SADDLE_STEP = 0.2

Matrix = TypeVar("Matrix", bound=Floats | Arrow)
Solver: TypeAlias = Callable[[Floats], Floats]
"""Turns a gradient into Newton's step, or rows of them into rows of steps."""


Objective: TypeAlias = Callable[[Floats, bool], Point[Matrix]]
"""Takes the parameters, and whether the information is wanted."""


class Query(NamedTuple):
    """Where a search wants its objective evaluated."""

    location: Floats
    information: bool


@dataclass(frozen=True, eq=False)
class Maximum(Generic[Matrix]):
    """Where the ascent ended. `information` is None if it was never needed there."""

    location: Floats
    value: float
    converged: bool
    information: Matrix | None
    last_gradient: tuple[Floats, Floats] | None = None
    """If gradients alone led here: the last place of evaluation, a negligible step away, and the gradient there."""


def solver(information: Floats | Arrow | None) -> Solver | None:
    """None unless the information is positive definite."""
    if isinstance(information, Arrow):
        return information.solver
    return None if information is None else solving(information)


def maximize(objective: Objective[Matrix], start: Floats, **options: Any) -> Maximum[Matrix]:
    """An `ascent` on its own."""
    search: Generator[Query, Point[Matrix], Maximum[Matrix]] = ascent(start, **options)
    try:
        query = next(search)
        while True:
            query = search.send(objective(*query))
    except StopIteration as end:
        maximum: Maximum[Matrix] = end.value
        return maximum


def ascent(
    start: Floats,
    *,
    guide: Solver | None = None,
    first: Point[Matrix] | None = None,
    information: bool = True,
    hopeless: Callable[[Floats], bool] = lambda _: False,
    patience: int = MAX_STEPS,
) -> Generator[Query, Point[Matrix], Maximum[Matrix]]:
    """Climb from `start` until the next step is negligible and the curvature is that of a maximum.

    It yields its queries and is sent their points, so that several searches can share each evaluation.
    `guide` solves with an information matrix close to the final one. While it serves,
    steps need only gradients. `first` is the point at the start, if known.
    `hopeless` ends the search at parameters that are running away, and `patience` after so many Newton steps.
    """
    location = start
    if guide is not None:
        guided = yield from _follow_guide(start, first or (yield Query(start, False)), guide, information)
        if guided.converged:
            return guided
        location = guided.location
    point = yield Query(location, True)
    last_step = np.zeros(len(start))
    creeping = 0
    for _ in range(patience):
        if point.information is None or not math.isfinite(point.value):
            break
        solve = solver(point.information)
        step = _uphill(point.information, point.gradient) if solve is None else solve(point.gradient)
        decrement = float(step @ point.gradient)
        undoes_last = -float(last_step @ point.gradient) < 2 * decrement and last_step @ step < 0
        settled = decrement < (_SEAM_TOLERANCE if undoes_last else TOLERANCE)
        if settled and (np.linalg.norm(step) < _SADDLE_STEP / 2 if solve is None else _short(step, location)):
            return Maximum(*_arrival(location, point, step), solve is not None, point.information)
        # With many groups, two informations at a time would be too much to hold.
        point, solve = point._replace(information=None), None
        better: tuple[Floats, Point[Matrix], int] | None
        better = yield from _search_line(location, point.value, capped(step, location))
        if better is None:
            break
        location, point, halvings = better
        del better
        last_step = step
        creeping = creeping + 1 if halvings >= _CREEP_HALVINGS else 0
        if hopeless(location) or creeping == _CREEP_STEPS:
            break
    return Maximum(location, point.value, False, None)


def closer(roughly: Callable[[Floats], Point[Matrix]], start: Floats, n_steps: int) -> tuple[Floats, Point[Matrix]]:
    """A few steps on a rough information, as long as they gain. The information where they end can guide the rest."""
    location, point = start, roughly(start)
    for _ in range(n_steps):
        if (solve := solver(point.information)) is None:
            break
        further = location + capped(solve(point.gradient), location)
        after = roughly(further)
        if not after.value > point.value:
            break
        location, point = further, after
    return location, point


def _follow_guide(
    location: Floats, point: Point[Matrix], guide: Solver, information: bool
) -> Generator[Query, Point[Matrix], Maximum[Matrix]]:
    """Take steps on borrowed curvature, corrected by what each step shows, for as long as they close in quickly."""
    secants: list[tuple[Floats, Floats]] = []
    decrements = deque([np.inf], maxlen=2 if len(location) < _MANY_PARAMETERS else _PATIENT_STEPS)
    share = 1.0
    while math.isfinite(point.value):
        step = _corrected(guide, secants, point.gradient)
        decrement = float(step @ point.gradient)
        if not decrement <= _GUIDED_RATE * decrements[0]:
            break
        step = capped(step, location)
        if decrement < TOLERANCE or (information and decrement**2 < TOLERANCE / 4 * min(decrements[-1], 1.0)):
            if not information and _short(step, location):
                return Maximum(*_arrival(location, point, step), True, None, (location, point.gradient))
            # The evaluation that gives the information also confirms the maximum.
            return Maximum(location + step, point.value + decrement / 2, False, None)
        step = share * step
        trial = yield Query(location + step, False)
        if not math.isfinite(trial.value) and share > _LEAST_SHARE:
            # Out of bounds, as when two boundaries of a graded item cross.
            share /= 2
            continue
        share = 1.0
        change = point.gradient - trial.gradient
        curvature = step @ change
        if math.isfinite(trial.value) and curvature > 0:
            secants.append((step / curvature**0.5, change / curvature**0.5))
        if _no_worse(trial.value, point.value):
            location, point = location + step, trial
        decrements.append(decrement)
    return Maximum(location, point.value, False, None)


def _corrected(guide: Solver, secants: list[tuple[Floats, Floats]], gradient: Floats) -> Floats:
    """The step of the BFGS method, from earlier steps and the falls in gradient over them, whose products are 1."""
    if not secants:
        return guide(gradient)
    step, change = secants[-1]
    share = step @ gradient
    rest = _corrected(guide, secants[:-1], gradient - share * change)
    return np.asarray(rest + (share - change @ rest) * step, dtype=float)


def _uphill(information: Floats | Arrow, gradient: Floats) -> Floats:
    """An ascent direction where the curvature is not that of a maximum."""
    if isinstance(information, Arrow):
        solve = information.inverted(_positive_inverse)
        return np.full_like(gradient, np.nan) if solve is None else solve(gradient)
    curvatures, axes = np.linalg.eigh(information)
    lengths = axes.T @ gradient / _positive(curvatures)
    # On a saddle, as between two items with the same answers, the gradient is zero but the value can rise.
    if curvatures[0] < -_FLAT and abs(lengths[0]) < _SADDLE_STEP:
        lengths[0] = np.copysign(_SADDLE_STEP, lengths[0])
    step: Floats = axes @ lengths
    return step


def _positive_inverse(matrix: Floats) -> Floats | None:
    if not np.isfinite(matrix).all():
        return None
    curvatures, axes = np.linalg.eigh(matrix)
    inverse: Floats = axes / _positive(curvatures) @ axes.T
    return inverse


def _positive(curvatures: Floats) -> Floats:
    sizes = np.abs(curvatures)
    return np.asarray(np.maximum(sizes, 1e-8 * sizes.max() + 1e-12), dtype=float)


def _arrival(location: Floats, point: Point[Matrix], step: Floats) -> tuple[Floats, float]:
    """The last step is never evaluated. A long one runs along a flat valley, which may bend, so it is left out."""
    if np.abs(step).max() > _BLIND_STEP:
        return location, point.value
    return location + step, point.value + float(step @ point.gradient) / 2


def _short(step: Floats, location: Floats) -> bool:
    """On a ridge that rises for ever, steps gain next to nothing but stay long."""
    return bool(step @ step < _LAST_STEP**2 or (np.abs(step) < _LAST_STEP * (1 + np.abs(location))).all())


def capped(step: Floats, location: Floats) -> Floats:
    """Shorten a step so that no parameter leaves the region where a quadratic is believable."""
    if step @ step <= 1:
        return step
    excess = float((np.abs(step) / (1 + np.abs(location) / 2)).max())
    return step / excess if excess > 1 else step


def _search_line(
    origin: Floats, value: float, step: Floats
) -> Generator[Query, Point[Matrix], tuple[Floats, Point[Matrix], int] | None]:
    for halvings in range(MAX_HALVINGS):
        location = origin + step / 2**halvings
        # A whole step mostly succeeds. The others are not worth an information until one does.
        point = yield Query(location, halvings == 0)
        if _no_worse(point.value, value):
            return location, (yield Query(location, True)) if halvings else point, halvings
    return None


def _no_worse(value: float, before: float) -> bool:
    return math.isfinite(value) and value >= before - _VALUE_NOISE * (1 + abs(before))
