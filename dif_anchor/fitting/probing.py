"""A few rows of the inverse information, from gradients alone.

The information times a direction is the fall in the gradient along it. Block conjugate gradients need only such
products, and with a good guide one round is mostly enough.
"""

from collections.abc import Callable

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.fitting.arrow import Arrow, inverse
from dif_anchor.fitting.newton import Maximum, Solver
from dif_anchor.fitting.objective import JointObjective
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.slots import NOT_FREE

# In standard errors: short enough for the curvature to be constant, and long enough for rounding not to matter.
PROBE_LENGTH = 1e-4
# The share of a variance that may rest on the guide alone. The error is a small part of that.
_GUESSED_SHARE = 5e-3
# A sandwich needs the whole rows, which err by the root of that share.
_GUESSED_IN_SANDWICH = 1e-4
_MOST_ROUNDS = 5


def moment_units(ties: Ties) -> Floats:
    """The unit vector of each group's `moment_slots` in turn, among the free parameters; zeros for a fixed one."""
    return np.asarray(ties.moment_slots.reshape(-1, 1) == np.arange(ties.size), dtype=float)


def moment_rows(
    objective: JointObjective, ties: Ties, maximum: Maximum[Arrow], guide: Solver | None, *, sandwich: bool = False
) -> Floats | None:
    """`moment_units` times the inverse information; None unless the search's guide led all the way, and serves."""
    if maximum.last_gradient is None or guide is None:
        return None
    slots = np.unique(ties.moment_slots[ties.moment_slots != NOT_FREE])
    share = _GUESSED_IN_SANDWICH if sandwich else _GUESSED_SHARE
    probed = probed_rows(lambda at: objective(ties, at, False).gradient, *maximum.last_gradient, guide, slots, share)
    return None if probed is None else moment_units(ties)[:, slots] @ probed


def probed_rows(
    gradient_at: Callable[[Floats], Floats],
    location: Floats,
    gradient: Floats,
    guide: Solver,
    slots: Indices,
    guessed_share: float = _GUESSED_SHARE,
) -> Floats | None:
    """The inverse information's rows at `slots`; None if the guide is too poor. `gradient` is that at `location`.

    With E their unit vectors and D all directions tried, X = E D' (D H D')^-1 D solves X H = E within D's span. What
    X E' then lacks is R H^-1 R' for the residual R = E - X H, and there the guide stands in for H^-1.
    That is far more accurate than the rows X + R H^-1 with the guide in them, which are therefore scaled to agree.
    """
    wanted = residuals = (slots[:, None] == np.arange(len(location))).astype(float)
    directions = falls = np.empty((0, len(location)))
    rows = np.zeros_like(wanted)
    for _ in range(_MOST_ROUNDS + 1):
        known, steps = rows[:, slots], guide(residuals)
        guessed = steps @ residuals.T
        if (guessed.diagonal() <= guessed_share * known.diagonal()).all():
            rows += steps
            return np.asarray((known + (guessed + guessed.T) / 2) @ np.linalg.solve(rows[:, slots], rows), dtype=float)
        steps *= PROBE_LENGTH / np.sqrt(guessed.diagonal())[:, None]
        directions = np.vstack([directions, steps])
        falls = np.vstack([falls, [gradient - gradient_at(location + step) for step in steps]])
        curvatures = directions @ falls.T
        if (inverted := inverse((curvatures + curvatures.T) / 2)) is None:
            break
        weights = directions[:, slots].T @ inverted
        rows = weights @ directions
        residuals = wanted - weights @ falls
    return None
