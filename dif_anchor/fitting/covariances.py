"""From the inverse information under some ties to the covariance of a `Fit`: whole, or put off in part."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.fitting.arrow import Arrow
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.covariance import Covariance, Entries, PendingCovariance
from dif_anchor.model.fit import Fit
from dif_anchor.model.scaling import fit_jacobian
from dif_anchor.threads import numerics


def with_pending(fit: Fit, moments: Floats, whole: Callable[[], Covariance], entries: Entries | None = None) -> Fit:
    """`moments` is the covariance at each group's `Ties.moment_slots` in turn. A variance moves by twice its SD."""
    derivatives = np.ones(len(moments))
    derivatives.reshape(len(fit.variances), -1)[:, -1] = 2 * np.sqrt(fit.variances)
    at_hand = Covariance.of(moments * derivatives * derivatives[:, None], len(fit.variances))
    return replace(fit, covariance=PendingCovariance(at_hand, whole, entries))


def moved_in_part(covariance: Covariance, ties: Ties, location: Floats) -> PendingCovariance:
    """From each sample's parameters to the fit's. Moving all of it would double the memory that many groups take."""
    standard, jacobian = ties.standard(location)
    to_fit, moments = fit_jacobian(standard, jacobian), slice(jacobian.layout.mean, None)
    return PendingCovariance(
        covariance.restricted(moments).transformed(to_fit.by_common[:, moments]),
        partial(covariance.transformed, to_fit),
        lambda first, second: to_fit.sandwich_entries(covariance.within, first, second),
        bulky=True,
    )


def moved_to_fit(covariance: Covariance | None, ties: Ties, location: Floats) -> Covariance:
    """From each sample's parameters to each row of the fit's. None, as from a singular information, gives NaN."""
    standard, jacobian = ties.standard(location)
    if covariance is None:
        return Covariance.apart(np.full((*standard.shape, standard.shape[1]), np.nan))
    moved = covariance.transformed(fit_jacobian(standard, jacobian))
    return Covariance.of(np.asarray(moved), len(standard)) if ties.layout.one_sample else moved


def fit_covariance(ties: Ties, location: Floats, information: Arrow | None) -> Covariance:
    """For a `PendingCovariance`, so it may be called at any time."""
    with numerics():
        inverse = None if information is None else information.inverse
        return moved_to_fit(None if inverse is None else inverse.covariance(), ties, location)


def covariance_at(maximum: Maximum[Arrow]) -> Covariance | None:
    """Of each sample's parameters."""
    inverse = maximum.information.inverse if maximum.converged and maximum.information else None
    return None if inverse is None else inverse.covariance()
