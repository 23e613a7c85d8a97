"""The anchor of the items whose DIF a lasso shrinks to 0. It works on the estimates, not on the likelihood."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dger

from dif_anchor.analyses.rivals.selection import NoAnswerError, Separate
from dif_anchor.arrays import Flags, Floats

_NEGLIGIBLE = 1e-10
_MOST_KNOTS_PER_VALUE = 50
# As shares of the smallest penalty that frees nothing.
_PENALTIES = np.logspace(0, -2, 100)


def lasso_path(precision: Floats, values: Floats, penalties: Floats) -> Iterator[tuple[Flags, float]]:
    """Minimise (values - d)' precision (values - d) / 2 + penalty * sum |d|, at each of the falling penalties.

    Yields which d are not 0, and the least that the quadratic form can be if those are free of any penalty.
    `precision` has a unit diagonal, and may be singular.
    """
    pull = precision @ values
    table = np.block([[precision, pull[:, None]], [pull, values @ pull]])
    signs = np.zeros(len(values))
    done = 0
    for _ in range(_MOST_KNOTS_PER_VALUE * len(values)):
        knot, entry, sign = _next_knot(table, signs)
        while penalties[done] >= knot - _NEGLIGIBLE:
            yield signs != 0, float(table[-1, -1])
            if (done := done + 1) == len(penalties):
                return
        table = _swept(table, entry, -1.0 if signs[entry] else 1.0)
        signs[entry] = sign
    raise NoAnswerError("the lasso's path runs in a circle")


def _next_knot(table: Floats, signs: Floats) -> tuple[float, int, float]:
    """The next lower penalty at which an entry changes its sign: that penalty, the entry, and its new sign."""
    # Between knots, level + penalty * rate is a free entry's d, and a fixed entry's pull away from 0.
    levels = table[:-1, -1]
    rates = table[:-1, :-1] @ signs
    can_enter = (signs == 0) & (np.diagonal(table)[:-1] > _NEGLIGIBLE)
    # A row for each new sign: -1, 0, 1.
    distances = np.array([-levels, -signs * levels, levels])
    speeds = np.array([can_enter * (1 + rates), signs * rates, can_enter * (1 - rates)])
    knots = np.divide(distances, speeds, out=np.zeros_like(speeds), where=speeds > _NEGLIGIBLE)
    row, entry = divmod(int(knots.argmax()), len(signs))
    return float(knots[row, entry]), entry, row - 1.0


def _swept(table: Floats, entry: int, direction: float) -> Floats:
    """The sweep operator, which frees an entry of a least-squares problem or (direction -1) fixes it again."""
    column = table[entry].copy()
    pivot = table[entry, entry]
    table = dger(-1 / pivot, column, column, a=table.T, overwrite_a=True).T
    table[entry] = table[:, entry] = direction * column / pivot
    table[entry, entry] = -1 / pivot
    return table


@dataclass(frozen=True, eq=False)
class Path:
    penalties: Floats
    free: Flags
    """Penalties x kinds of DIF x items."""
    bics: Floats


def regularization(separate: Separate) -> Flags:
    """The anchor with the lowest BIC. The first penalty frees nothing, so there always is one."""
    path = regularization_path(separate)
    anchors = path.free.sum(axis=1) == 0
    anchor: Flags = anchors[np.where(anchors.any(axis=1), path.bics, np.inf).argmin()]
    return anchor


def regularization_path(separate: Separate) -> Path:
    values, covariance = _implied_moments(separate)
    precision = _precision_of_contrasts(separate, covariance)
    weights = np.sqrt(np.diag(precision))
    precision = precision / np.outer(weights, weights)
    values = values * weights
    penalties = np.abs(precision @ values).max() * _PENALTIES
    free, misfits = map(np.array, zip(*lasso_path(precision, values, penalties), strict=True))
    if (design_df := separate.design_df) is not None:
        # An estimated covariance inflates the misfit; this is the factor of the design's F test.
        misfits = misfits * (design_df - _n_contrasts(separate) + 1) / design_df
    bics = misfits + free.sum(axis=1) * math.log(separate.persons)
    return Path(penalties, free.reshape(len(penalties), separate.n_kinds, -1), bics)


def _implied_moments(separate: Separate) -> tuple[Floats, Floats]:
    """The focal mean that each item alone implies, then for the 2PL each log SD; and their covariance."""
    slopes, intercepts, focal_slopes, focal_intercepts = separate.parameters
    k = separate.n_items
    kinds = separate.n_kinds
    zeros = np.zeros_like(slopes)
    means = (intercepts - focal_intercepts) / slopes
    values = np.array([means, np.log(focal_slopes / slopes)])[:kinds]
    jacobian = np.array(
        [[-means / slopes, 1 / slopes, zeros, -1 / slopes], [-1 / slopes, zeros, 1 / focal_slopes, zeros]]
    )[:kinds]
    moved = np.einsum("sai,aibj->sibj", jacobian, separate.known_covariance().reshape(4, k, 4, k))
    return values.ravel(), np.einsum("sibj,tbj->sitj", moved, jacobian).reshape(kinds * k, -1)


def _precision_of_contrasts(separate: Separate, covariance: Floats) -> Floats:
    """The inverse of the covariance once each kind of value is centred, which removes the unknown link."""
    k = separate.n_items
    n_contrasts = _n_contrasts(separate)
    if separate.design_df is not None and separate.design_df < n_contrasts:
        raise NoAnswerError(
            f"the lasso weighs {n_contrasts} contrasts at once, and the sample design has only "
            f"{separate.design_df:.0f} degrees of freedom"
        )
    centring = np.kron(np.eye(separate.n_kinds), np.eye(k) - 1 / k)
    variances, axes = np.linalg.eigh(centring @ covariance @ centring)
    variances = variances[-n_contrasts:]
    axes = axes[:, -n_contrasts:]
    if variances[0] <= 1e-14 * variances[-1]:
        raise NoAnswerError("the covariance of the estimates is singular, so the lasso cannot weigh them")
    precision: Floats = axes / variances @ axes.T
    return precision


def _n_contrasts(separate: Separate) -> int:
    return separate.n_kinds * (separate.n_items - 1)
