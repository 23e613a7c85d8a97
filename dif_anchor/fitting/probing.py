"""A few columns of the inverse information, from gradients alone.

The information times a direction is the fall in the gradient along it. Block conjugate gradients need only such
products, and with a good guide one round is mostly enough.
"""

from collections.abc import Callable

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.fitting.arrow import inverse
from dif_anchor.fitting.newton import Solver

# In standard errors: short enough for the curvature to be constant, and long enough for rounding not to matter.
_STEP = 1e-4
# The share of a variance that may rest on the guide alone. The error is a small part of that.
_GUESSED_SHARE = 5e-3
_MOST_ROUNDS = 5


def probed_covariance(
    gradient_at: Callable[[Floats], Floats], location: Floats, gradient: Floats, guide: Solver, slots: Indices
) -> Floats | None:
    """The inverse information at those parameters; None if the guide is too poor. `gradient` is that at `location`.

    With E their unit vectors and D all directions tried, X = E D' (D H D')^-1 D solves X H = E within D's span. What
    X E' then lacks is R H^-1 R' for the residual R = E - X H, and there the guide stands in for H^-1.
    """
    wanted = residuals = (slots[:, None] == np.arange(len(location))).astype(float)
    directions = falls = np.empty((0, len(location)))
    known = np.zeros((len(slots), len(slots)))
    for _ in range(_MOST_ROUNDS + 1):
        steps = guide(residuals)
        guessed = steps @ residuals.T
        if (guessed.diagonal() <= _GUESSED_SHARE * known.diagonal()).all():
            return np.asarray(known + (guessed + guessed.T) / 2, dtype=float)
        steps *= _STEP / np.sqrt(guessed.diagonal())[:, None]
        directions = np.vstack([directions, steps])
        falls = np.vstack([falls, [gradient - gradient_at(location + step) for step in steps]])
        curvatures = directions @ falls.T
        if (inverted := inverse((curvatures + curvatures.T) / 2)) is None:
            break
        weights = directions[:, slots].T @ inverted
        known = weights @ directions[:, slots]
        residuals = wanted - weights @ falls
    return None
