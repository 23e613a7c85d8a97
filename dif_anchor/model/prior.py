"""What a fit adds to the log-likelihood: the layout's normal prior, and soft limits on curves that can be guessed.

With guessing, the likelihood often has no maximum: a hard item turns into a step, or one that a group answers at
chance becomes infinitely hard. So beyond the limits a curve's slope and offset get the tail of a normal prior. Within
them nothing is added, and the fit is that of any program with the same prior on c.
"""

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.model.fit import Fit
from dif_anchor.model.guessing import GUESSING, NO_GUESSING
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of

STEEPEST_GUESSED = 5.0
"""Per SD of the group's own trait."""
FARTHEST_GUESSED = 15.0
"""The logit at the group's mean."""
_SD_BEYOND = 2.0


def prior_at(layout: Layout, curves: Floats) -> tuple[Floats, Floats] | None:
    """Centres and precisions, both rows x `curves`, of the normal prior that holds at these curves."""
    if GUESSING not in layout.further:
        return layout.prior
    centres, precisions = layout.prior or (layout.typical, np.zeros(layout.used.shape))
    held = beyond_limits(layout, curves)
    return np.where(held, np.copysign(_limits(layout), curves), centres), precisions + held / _SD_BEYOND**2


def log_prior(layout: Layout, rows: Floats) -> float:
    """Up to a constant, and 0 for a family without a prior. The rows start with the curves."""
    curves = rows[:, layout.curves]
    if (prior := prior_at(layout, curves)) is None:
        return 0.0
    centres, precisions = prior
    # Subtracting from 0 never gives -0.0.
    return 0.0 - float(np.nansum(precisions * (curves - centres) ** 2)) / 2


def log_prior_of(fit: Fit, layout: Layout) -> float:
    return log_prior(layout, curves_of(fit, layout)) if layout.further else 0.0


def beyond_limits(layout: Layout, curves: Floats) -> Flags:
    """Rows x `curves`."""
    return layout.used & (np.abs(curves) > _limits(layout))


def _limits(layout: Layout) -> Floats:
    limits = np.full(len(layout.items), np.inf)
    if (columns := layout.further.get(GUESSING)) is not None:
        guessed = layout.items[columns][layout.typical[columns] > NO_GUESSING]
        limits[layout.slopes.start + guessed] = STEEPEST_GUESSED
        limits[layout.intercepts.start + layout.firsts[guessed]] = FARTHEST_GUESSED
    return limits
