"""mirt's quadrature: one even grid on the common scale, which silently cuts off a group that reaches beyond it."""

import math
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.backend import Fit
from dif_anchor.errors import FitError
from dif_anchor.model.families import item_model
from dif_anchor.model.scaling import curves_of
from dif_anchor_mirt.problem import Problem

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

    def serves(self, fit: Fit, problem: Problem) -> bool:
        return not self.cuts_off(fit).any() and (self.upper - self.lower) / (self.nodes - 1) <= _spacing(fit, problem)


MIRT_GRID = MirtGrid(-6.0, 6.0, 61)


def grid_for(fit: Fit, problem: Problem) -> MirtGrid:
    """A grid that is wide and fine enough for these estimates."""
    lowers, uppers = _spans(fit, _REACH * _HEADROOM)
    lower, upper = float(lowers.min()), float(uppers.max())
    intervals = (upper - lower) / _spacing(fit, problem) * _HEADROOM
    if not intervals < MAX_NODES:
        raise FitError(f"the groups differ too much in mean or spread for mirt's one grid of up to {MAX_NODES:,} nodes")
    return MirtGrid(lower, upper, math.ceil(intervals) + 1)


def _spans(fit: Fit, reach: float) -> tuple[Floats, Floats]:
    sds = np.sqrt(fit.variances)
    return fit.means - reach * sds, fit.means + reach * sds


def _spacing(fit: Fit, problem: Problem) -> float:
    """The widest spacing that resolves each group's prior, its narrowest posterior and its steepest item."""
    peaks = _peak_information(fit, problem)
    sharpest = np.sqrt(np.maximum(1 + peaks.sum(axis=1), 4 * peaks.max(axis=1)))
    return float((np.sqrt(fit.variances) * np.minimum(_WIDEST_SPACING, 1 / sharpest)).min())


def _peak_information(fit: Fit, problem: Problem) -> Floats:
    """Groups x items: the most that an item tells about anybody, on the group's own standard scale."""
    layout = problem.layout
    slopes, offsets = np.split(np.nan_to_num(curves_of(fit, layout)), [layout.n_items], axis=1)
    model = item_model(problem.model, layout.owners)
    of_lines = np.array([model.sharpness(lines) for lines in np.stack([slopes[:, layout.owners], offsets], axis=1)])
    peaks = layout.sum_by_item(of_lines) / 4
    # However many categories it has, a graded item tells less than the logistic variable that they cut up.
    return np.minimum(peaks, slopes**2 / 3) if problem.model == "grm" else peaks
