"""What a change of the configural estimates would do to the test for DIF and to the groups' difference.

The scalar model is fitted to the estimates by minimum distance. In its own standard-normal z, group g then has the log
slopes log a + log sd_g and the offsets d + a_g m_g, where m_g is its mean over its SD. No group is the reference.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.checks.score_tests import solved
from dif_anchor.method.comparison import LEVEL, critical_value

_ROUNDS = 2
_SD_PER_MAD = 1.4826
# Chi2 rises by this many of its SDs before false findings of DIF have doubled.
_NOTICEABLE = 0.4
# One Newton step can miss half of a large change, and so three quarters of its chi2.
_UNDERRATED = 4.0
_NUDGE = 0.01
# Ignored guessing shrinks or stretches a difference by at most about this share.
_GREATEST_DISTORTION = 0.35


@dataclass(frozen=True, eq=False)
class Curves:
    """The configural estimates, with 0 where a group lacks the item."""

    values: Floats
    """Groups x parameters: each item's log slope, then each line's offset."""
    signs: Floats
    """Groups x items: of the slopes."""
    information: Floats
    """Groups x parameters x parameters."""
    owners: Indices
    mean_inflation: Floats
    """Per group, how much more its mean varies under the sample design than `information` says."""


class ScalarFit:
    """Weighted least squares of the curves on the common curves and each group's (log sd, m)."""

    def __init__(self, curves: Curves, values: Floats) -> None:
        self._curves = curves
        self._n_items = n_items = curves.signs.shape[1]
        self._slopes = (curves.signs * np.exp(values[:, :n_items].clip(max=5)))[:, curves.owners]
        self._design = np.zeros((*values.shape, 2))
        self._design[:, :n_items, 0] = 1
        self._design[:, n_items:, 1] = self._slopes
        self.links = np.zeros((len(values), 2))
        for _ in range(_ROUNDS):
            self._weigh(self.links[:, 1])
            self.links, self._residuals = self._solve(values)
        self.chi2 = self._distance(self._residuals)

    def _weigh(self, means: Floats) -> None:
        """The weights of (log a_g, d_g - a_g m_g), as the errors of the slopes enter the offsets."""
        n_items, owners = self._n_items, self._curves.owners
        self._carried = np.zeros((*self._slopes.shape, n_items))
        self._carried[:, np.arange(len(owners)), owners] = self._slopes * means[:, None]
        weights = self._curves.information.copy()
        weights[..., :n_items] += weights[..., n_items:] @ self._carried
        weights[:, :n_items] += self._carried.mT @ weights[:, n_items:]
        weighted_design = weights @ self._design
        self._link_covariances = np.linalg.inv(self._design.mT @ weighted_design)
        self._to_links = self._link_covariances @ weighted_design.mT
        self._item_precisions = np.diagonal(weights, axis1=1, axis2=2)[:, n_items:].copy()
        weights -= weighted_design @ self._to_links
        self._weights = weights

    def _solve(self, values: Floats) -> tuple[Floats, Floats]:
        """The links, which a heavy penalty makes add up to 0, and the residuals."""
        total = self._to_links.sum(axis=0)
        penalty = 1e3 / self._link_covariances.diagonal(axis1=1, axis2=2).min()
        normal = self._weights.sum(axis=0) + penalty * total.T @ total
        right = (self._weights @ values[..., None] + penalty * total.T @ (self._to_links @ values[..., None])).sum(0)
        gaps = (values - solved(normal, right[:, 0]))[..., None]
        links = self._to_links @ gaps
        return links[..., 0], (gaps - self._design @ links)[..., 0]

    def _distance(self, residuals: Floats) -> float:
        return float((residuals[:, None] @ self._weights @ residuals[..., None]).sum())

    def chi2_of(self, changes: Floats) -> float:
        """The chi2 of curves that fit exactly, after these changes."""
        moved = changes.copy()
        moved[:, self._n_items :] -= (self._carried @ changes[:, : self._n_items, None])[..., 0]
        return self._distance(self._solve(moved)[1])

    @property
    def differences(self) -> Floats:
        """Each group's mean less that of the others, in its own SD."""
        sds = np.exp(self.links[:, 0])
        means = self.links[:, 1] * sds
        differences: Floats = (means - means.mean()) / sds * len(sds) / (len(sds) - 1)
        return differences

    @property
    def errors(self) -> Floats:
        """Of `differences`: from the sampling of persons, and from DIF that is scattered over most items."""
        n_groups = len(self.links)
        sampling = self._link_covariances[:, 1, 1] * self._curves.mean_inflation
        sampling += (sampling.sum() - sampling) / (n_groups - 1) ** 2
        linking = np.array([self._linking_variance(group) for group in range(n_groups)])
        errors: Floats = np.sqrt(sampling + linking * (n_groups / (n_groups - 1)) ** 2)
        return errors

    def _linking_variance(self, group: int) -> float:
        """From medians, as a few items with DIF would be left out of any anchor."""
        seen = self._slopes[group] != 0
        slopes = self._slopes[group, seen]
        implied = self._residuals[group, self._n_items :][seen] / slopes
        scatter = (_SD_PER_MAD * np.median(np.abs(implied - np.median(implied)))) ** 2
        noise = np.median(1 / (self._item_precisions[group, seen] * slopes**2)) * (1 - 1 / len(self.links))
        return float(max(scatter - noise, 0) / np.count_nonzero(self._curves.signs[group]))


def matters(curves: Curves, changes: Floats, *, same_in_all: bool) -> bool:
    """Whether these changes move a difference by a standard error, or could account for the DIF that is found.

    A misfit that is the `same_in_all` groups distorts the differences that there are, and makes none by itself.
    """
    before = ScalarFit(curves, curves.values)
    # The changes hold to first order only, so their effect is taken from a small part of them.
    nudged = ScalarFit(curves, curves.values + _NUDGE * changes)
    shifts = np.abs(nudged.differences - before.differences) / _NUDGE
    if same_in_all:
        apart = np.abs(before.differences) + np.abs(before.links[:, 0])
        return bool((np.minimum(shifts, _GREATEST_DISTORTION * apart) >= before.errors).any())
    has = curves.information.any(axis=1)
    df = max(int(has.sum() - has.any(axis=0).sum()) - 2 * (len(has) - 1), 1)
    false_chi2 = before.chi2_of(changes)
    noticeable = false_chi2 > _NOTICEABLE * np.sqrt(2 * df)
    could_be_all = before.chi2 - _UNDERRATED * false_chi2 < chdtri(df, LEVEL)
    # Each group's shift is estimated on its own, and the largest of many is too large. So errors are simultaneous ones.
    widening = critical_value(None, LEVEL / (len(has) - 1)) / critical_value(None)
    return bool((shifts >= widening * before.errors).any() or (noticeable and could_be_all))
