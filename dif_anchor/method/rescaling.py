"""The fit under one binary item with a free slope, in closed form.

That anchor restricts nothing: it only moves the configural fit onto one scale. A group's SD is a / a0 and its mean
(b0 - b) / a0, where a0 and b0 are the reference's slope and intercept. The errors follow by the delta method.
"""

from dataclasses import dataclass, replace

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Fit
from dif_anchor.model.covariance import Covariance, PendingCovariance
from dif_anchor.model.jacobian import Jacobian
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of, fit_derivative, fit_from_curves, fit_jacobian


def rescaled(configural: Fit, layout: Layout, item: int) -> Fit:
    slope, intercept = columns = layout.columns_of(item)
    rows = configural.parameters
    a0, b0 = rows[0, slope], rows[0, intercept]
    means = (b0 - rows[:, intercept]) / a0
    sds = rows[:, slope] / a0
    standard = np.column_stack([np.where(layout.used, curves_of(configural, layout), 0), means, sds])
    fit = fit_from_curves(standard, layout, configural.log_likelihood, True)
    if configural.factored_covariance is None:
        return fit
    by_own, by_reference = np.zeros((2, len(rows), 2, 2))
    by_own[1:] = [[0, -1 / a0], [1 / a0, 0]]
    by_reference[1:, 0, 0] = -means[1:] / a0
    by_reference[1:, 0, 1] = 1 / a0
    by_reference[1:, 1, 0] = -sds[1:] / a0
    delta = _DeltaMethod(configural.factored_covariance, layout, standard, columns, by_own, by_reference)
    return replace(fit, covariance=PendingCovariance(delta.moments(), delta.whole, delta.entries))


@dataclass(frozen=True, eq=False)
class _DeltaMethod:
    configural: Covariance
    layout: Layout
    standard: Floats
    columns: Indices
    """Of the item's a and b."""
    by_own: Floats
    by_reference: Floats
    """Both are groups x (mean, SD) x (a, b): the derivatives by the item's parameters there, and in the reference."""

    def whole(self) -> Covariance:
        own, of_reference = self._jacobians()
        # The reference's row stays as it is, so its a and b are the same after `own`.
        return self.configural.transformed(own).following(self.columns, of_reference)

    def entries(self, first: Indices, second: Indices) -> Floats:
        """Those of `whole`. With many groups, moving all of the blocks for every item would take minutes."""
        own, of_reference = self._jacobians()
        blocks = self.configural.blocks
        factors = Covariance(blocks, own @ self.configural.left, own @ self.configural.right)
        factors = factors.following(self.columns, of_reference)
        of_factors: Floats = np.vecdot(factors.left[:, first], factors.right[:, second])
        return own.sandwich_entries(blocks, first, second) + of_factors

    def moments(self) -> Covariance:
        # A variance moves by twice its SD.
        scales = np.ones((len(self.standard), 2, 1))
        scales[:, 1, 0] = 2 * self.standard[:, self.layout.variance]
        focal = self.configural.restricted(self.columns).of_contrasts(scales * self.by_own, scales * self.by_reference)
        # The reference's are fixed.
        parts = focal.blocks, focal.left, focal.right
        return Covariance(*(np.concatenate([np.zeros_like(part[:1]), part]) for part in parts))

    def _jacobians(self) -> tuple[Jacobian, Floats]:
        """Of the fit's parameters, by the group's configural ones and by the reference's a and b."""
        # Along a covariate too, this covariance has a block for each row.
        layout = replace(self.layout, one_sample=False) if self.layout.one_sample else self.layout
        by_own, by_reference = np.zeros((2, *self.standard.shape, 2))
        by_own[:, layout.mean :] = self.by_own
        by_reference[:, layout.mean :] = self.by_reference
        diagonal = np.zeros(self.standard.shape)
        diagonal[:, layout.curves] = 1
        diagonal[:, layout.intercepts] = -1
        by_slope = ((layout.intercepts, np.zeros_like(diagonal[:, layout.intercepts])),)
        own = fit_jacobian(self.standard, Jacobian(layout, diagonal, by_slope, self.columns, by_own))
        return own, fit_derivative(self.standard, layout, by_reference)
