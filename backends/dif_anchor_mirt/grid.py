"""mirt's quadrature: one even grid on the common scale, which silently cuts off a group that reaches beyond it."""

import math
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.backend import Fit
from dif_anchor.errors import FitError
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of

_REACH = 6.0
_WIDEST_SPACING = 0.3
# A new grid exceeds the need by this factor, so that it still serves when the estimates have moved a little.
_HEADROOM = 1.15
MAX_NODES = 2001


@dataclass(frozen=True)
class MirtGrid:
    lower: float
    upper: float
    nodes: int

    def cuts_off(self, fit: Fit, reach: float = _REACH) -> Flags:
        """For each group, whether less than `reach` standard deviations lie on one side of its mean."""
        lower, upper = _spans(fit, reach)
        return (lower < self.lower) | (self.upper < upper)

    def serves(self, fit: Fit, layout: Layout) -> bool:
        return not self.cuts_off(fit).any() and (self.upper - self.lower) / (self.nodes - 1) <= _spacing(fit, layout)


MIRT_GRID = MirtGrid(-6.0, 6.0, 61)


def grid_for(fit: Fit, layout: Layout) -> MirtGrid:
    """A grid that is wide and fine enough for these estimates."""
    lowers, uppers = _spans(fit, _REACH * _HEADROOM)
    lower, upper = float(lowers.min()), float(uppers.max())
    intervals = (upper - lower) / _spacing(fit, layout) * _HEADROOM
    if not intervals < MAX_NODES:
        raise FitError(
            f"the groups differ too much in mean or variance for mirt's one grid of up to {MAX_NODES:,} nodes"
        )
    return MirtGrid(lower, upper, math.ceil(intervals) + 1)


def _spans(fit: Fit, reach: float) -> tuple[Floats, Floats]:
    sds = np.sqrt(fit.variances)
    return fit.means - reach * sds, fit.means + reach * sds


def _spacing(fit: Fit, layout: Layout) -> float:
    """The widest spacing that resolves each group's prior, its narrowest posterior and its steepest item."""
    peaks = _peak_information(fit, layout)
    sharpest = np.sqrt(np.maximum(1 + peaks.sum(axis=1), 4 * peaks.max(axis=1)))
    return float((np.sqrt(fit.variances) * np.minimum(_WIDEST_SPACING, 1 / sharpest)).min())


def _peak_information(fit: Fit, layout: Layout) -> Floats:
    """Groups x items: the most that an item tells about anybody, on the group's own standard scale."""
    curves = np.nan_to_num(curves_of(fit, layout))
    by_group = np.stack([curves[:, layout.slopes][:, layout.owners], curves[:, layout.intercepts]], axis=1)
    kernel = layout.family.items(layout.owners)
    return np.array([kernel.peak_information(lines) for lines in by_group])
