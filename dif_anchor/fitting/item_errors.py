"""The errors of a very long test's items under a small anchor, without the whole information.

A `Guide` G inverts the configural information under the ties. The fit's own information H differs from that mostly
where the ties moved the curves: at the anchor. So H is probed along D, the guide's steps for the ties' own parameters.
With the falls F = D H and W = (D F')^-1 D, the covariance

    D' W + (1 - W' F) G (1 - F' W)  =  G + W' K + K' W,   where K = (D + F G F' W) / 2 - F G,

is exact along those directions. Random probes then tell how well it does along all others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.fitting.arrow import inverse
from dif_anchor.fitting.guide import Guide, Inverted
from dif_anchor.fitting.objective import JointObjective
from dif_anchor.fitting.probing import PROBE_LENGTH
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.covariance import Covariance, Entries
from dif_anchor.model.jacobian import Jacobian
from dif_anchor.model.scaling import fit_jacobian
from dif_anchor.threads import numerics

# With fewer, the whole information takes only a moment.
_FEWEST_CURVES = 1000
# The whole information and its inverse cost about as much as one probe for every so many curves.
_CURVES_PER_PROBE = 25
_N_TRIALS = 2
# The share by which the variances may be off, as a root mean square over all directions.
_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class ProbedEntries:
    """`Covariance.entries` at a maximum, for columns of curves. Where probing would not do, they are `whole`'s."""

    objective: JointObjective
    location: Floats
    ties: Ties
    inverted: Inverted
    whole: Callable[[], Covariance]

    def __call__(self, first: Indices, second: Indices) -> Floats:
        return self._entries(first, second)

    @staticmethod
    def may_pay(ties: Ties, n_curves: int) -> bool:
        n_probes = len(np.unique(ties.shape.slots[:, ties.touched])) + _N_TRIALS
        return n_curves >= max(_FEWEST_CURVES, n_probes * _CURVES_PER_PROBE)

    @cached_property
    def _entries(self) -> Entries:
        with numerics():
            standard, jacobian = self.ties.standard(self.location)
            guide = self.inverted.under(self.ties, jacobian)
            if guide is None or (correction := self._correction(guide)) is None:
                return self.whole().entries
            return _entries_of(guide, correction, self.ties, fit_jacobian(standard, jacobian))

    def _correction(self, guide: Guide) -> tuple[Floats, Floats] | None:
        """W and K; None if even with them the guide is too poor."""
        falls_along = partial(self._falls, self._gradient_at(self.location))
        wanted = (guide.free[:, None] == np.arange(self.ties.size)).astype(float)
        directions = guide(wanted)
        falls = falls_along(directions, wanted)
        curvatures = directions @ falls.T
        if (inverted := inverse((curvatures + curvatures.T) / 2)) is None:
            return None
        weighted, guided = inverted @ directions, guide(falls)
        halves = (directions + guided @ falls.T @ weighted) / 2 - guided

        def solve(rows: Floats) -> Floats:
            return guide(rows) + rows @ weighted.T @ halves + rows @ halves.T @ weighted

        trials = np.random.default_rng(0).choice(np.array([-1.0, 1.0]), (_N_TRIALS, self.ties.size))
        steps = solve(trials)
        missed = trials - falls_along(steps, trials)
        return (weighted, halves) if np.vdot(missed, solve(missed)) <= _TOLERANCE**2 * np.vdot(trials, steps) else None

    def _gradient_at(self, location: Floats) -> Floats:
        return self.objective(self.ties, location, False).gradient

    def _falls(self, gradient: Floats, steps: Floats, pulls: Floats) -> Floats:
        """The information times each of the steps, which the guide took for those pulls."""
        lengths = PROBE_LENGTH / np.sqrt(np.vecdot(steps, pulls))[:, None]
        falls = [gradient - self._gradient_at(self.location + step) for step in steps * lengths]
        return np.asarray(falls / lengths, dtype=float)


def _entries_of(guide: Guide, correction: tuple[Floats, Floats], ties: Ties, to_fit: Jacobian) -> Entries:
    """Within a group, G is C less the part that the touched curves explain, plus what follows the ties' parameters."""
    layout, places = to_fit.layout, np.flatnonzero(ties.touched)
    signs = np.pad(guide.signs, ((0, 0), (0, 2)))
    regressions = np.pad(guide.regressions.mT, ((0, 0), (0, 2), (0, 0))) * signs[..., None]
    of_touched = guide.covariances[:, guide.touched[:, None], guide.touched]
    following = regressions @ guide.derivatives
    following[:, places] = np.eye(len(places))
    weighted, halves = (np.pad(rows, ((0, 0), (0, 1))).T[ties.shape.slots] for rows in correction)
    of_ties = guide.solve.covariance().within
    left = to_fit @ np.dstack([-regressions @ of_touched, following @ of_ties, weighted, halves])
    right = to_fit @ np.dstack([regressions, following, halves, weighted])
    # C covers the curves alone, so the moments stay out of this Jacobian.
    by_slope = tuple((block, own * signs[:, layout.slopes][:, layout.owners]) for block, own in to_fit.by_slope)
    by_curves = Jacobian(layout, to_fit.diagonal * signs, by_slope, slice(0), to_fit.by_common[..., :0])

    def entries(first: Indices, second: Indices) -> Floats:
        of_factors: Floats = np.vecdot(left[:, first], right[:, second])
        return by_curves.sandwich_entries(guide.covariances, first, second) + of_factors

    return entries
