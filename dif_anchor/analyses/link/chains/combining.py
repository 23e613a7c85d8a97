"""From the links to one scale for all groups, with the error that builds up, and the test of whether loops close.

A link measures two things of its second group less its first: the log SD, and the mean in the pair's own average SD.
Arrays of links x 2 with a further first axis hold the estimate in the first row, and then the draws.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.analyses.link.assumptions import N_DRAWS, Links, stretch, summarised
from dif_anchor.analyses.link.chains.graph import incidence
from dif_anchor.analyses.link.chains.pair import Measured, Neighbours
from dif_anchor.analyses.link.points import Calibrations
from dif_anchor.analyses.link.record import Closure
from dif_anchor.arrays import Flags, Floats
from dif_anchor.method.comparison import LEVEL, p_value
from dif_anchor.model.covariance import root

# Links with the same items err almost alike. Without a share of error of its own, one would get a negative weight.
_OWN_SHARE = 0.1
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Network:
    """All links under one assumption."""

    calibrations: Calibrations
    pairs: Sequence[Neighbours]
    measured: Sequence[Measured]
    loops: Floats
    """Loops x links: the sign with which each loop passes each link."""
    rng: np.random.Generator

    def combined(self, assumption: str) -> tuple[Links, Closure | None]:
        """Where the loops do not close, each link on a loop gets as much further error as would explain that."""
        covariance = self._covariance(np.ones(len(self.pairs), dtype=bool))
        values = self._values(covariance)
        closure, further = self._closure(assumption) if len(self.loops) else (None, np.zeros(2))
        values = values[0] + (values - values[0]) * stretch(np.array([each.df for each in self.measured]))[:, None]
        if closure and closure.p_value <= LEVEL:
            sds = np.sqrt(further) * self.loops.any(axis=0)[:, None]
            sds[:, 1] /= self._units(values[:1], covariance)[0]
            values[1:] += sds * self.rng.standard_normal(values[1:].shape)
            covariance = covariance + np.diag(sds.ravel() ** 2)
        units = self._units(values, covariance)
        log_sds = values[..., 0] @ self._solver(covariance[::2, ::2]).T
        means = (values[..., 1] * units) @ self._solver(covariance[1::2, 1::2] * np.outer(units[0], units[0])).T
        both = np.stack([log_sds, means], axis=-1)
        return Links(both[0], both[1:], np.full(both.shape[1], np.inf)), closure

    def _covariance(self, doubted: Flags) -> Floats:
        """Of the links' errors, over links x 2: the sampling error by the delta method, and what is beyond it.

        The first counts a group's persons once, however many links they are in. The rest comes from the scatter and
        the doubt about the sets. It lies in a link's own cells, so two links share it as far as they share those.
        Only the `doubted` links have it.
        """
        sampling, n_links = self._sampling_covariance, len(self.pairs)
        blocks = np.einsum("lcld->lcd", sampling.reshape(n_links, 2, n_links, 2))
        beyond = root(np.array([np.cov(each.draws.T) for each in self.measured]) - blocks) * doubted[:, None, None]
        shared = np.einsum("lce,lm,med->lcmd", beyond, self._overlaps(), beyond, optimize=True)
        return np.asarray(sampling + shared.reshape(sampling.shape), dtype=float)

    @cached_property
    def _sampling_covariance(self) -> Floats:
        covariance, n_links = self.calibrations.covariance, len(self.pairs)
        total = np.zeros((2 * n_links, 2 * n_links))
        if covariance is None:
            return total
        left, right = np.zeros((2, 2 * n_links, covariance.left.shape[2]))
        derivatives = [pair.derivatives(each.gains) for pair, each in zip(self.pairs, self.measured, strict=True)]
        for group, block in enumerate(covariance.blocks):
            links, ends = np.nonzero(np.array([pair.groups for pair in self.pairs]) == group)
            jacobian = np.zeros((len(links), 2, len(block)))
            for own, link, end in zip(jacobian, links, ends, strict=True):
                own[:, self.calibrations.places_of(self.pairs[link].items)] = derivatives[link][end]
            stacked, rows = jacobian.reshape(-1, len(block)), (2 * links[:, None] + [0, 1]).ravel()
            total[np.ix_(rows, rows)] += stacked @ block @ stacked.T
            left[rows] += stacked @ covariance.left[group]
            right[rows] += stacked @ covariance.right[group]
        return np.asarray(total + left @ right.T, dtype=float)

    def _overlaps(self) -> Floats:
        """Links x links: their correlation if every cell erred by itself."""
        weights = np.zeros((len(self.pairs), len(self.calibrations.items)))
        for own, pair, each in zip(weights, self.pairs, self.measured, strict=True):
            own[pair.items] = each.gains[:, 1, 1] / np.linalg.norm(each.gains[:, 1, 1])
        overlaps = weights @ weights.T * (self._incidence @ self._incidence.T) / 2
        return np.asarray((1 - _OWN_SHARE) * overlaps + _OWN_SHARE * np.eye(len(overlaps)), dtype=float)

    def _values(self, covariance: Floats) -> Floats:
        """Each link's own draws, mixed just enough to have this covariance. So a doubt between sets keeps its shape."""
        draws = np.stack([self.rng.permutation(each.draws)[:N_DRAWS] for each in self.measured], axis=1)
        centres = np.array([each.draws.mean(axis=0) for each in self.measured])
        draws -= draws.mean(axis=0)
        flat = draws.reshape(len(draws), -1)
        sds = np.sqrt(covariance.diagonal() + _LEAST_VARIANCE)
        drawn, wanted = (each / np.outer(sds, sds) for each in (flat.T @ flat / len(flat), covariance))
        mixing = np.linalg.pinv(root(drawn), rcond=1e-6, hermitian=True) @ root(wanted)
        mixed = centres + (flat / sds @ mixing * sds).reshape(draws.shape)
        return np.concatenate([[[each.estimate for each in self.measured]], mixed])

    @cached_property
    def _incidence(self) -> Floats:
        return incidence([tuple(pair.groups) for pair in self.pairs], len(self.calibrations.groups))

    def _solver(self, covariance: Floats) -> Floats:
        """Groups x links: generalised least squares, (X' V^-1 X)^+ X' V^-1, whose results add up to 0."""
        covariance = covariance + np.diag(_OWN_SHARE * covariance.diagonal() + _LEAST_VARIANCE)
        weighted = np.linalg.solve(covariance, self._incidence[:, 1:]).T
        solver = np.pad(np.linalg.solve(weighted @ self._incidence[:, 1:], weighted), ((1, 0), (0, 0)))
        return np.asarray(solver - solver.mean(axis=0), dtype=float)

    def _units(self, values: Floats, covariance: Floats) -> Floats:
        """Rows x links: the unit of each link's mean, in the SD of an average group."""
        if self.calibrations.unit_slopes:
            return np.ones(values.shape[:2])
        shares = np.zeros_like(self._incidence)
        for own, pair in zip(shares, self.pairs, strict=True):
            own[pair.groups] = pair.points.weights
        return np.asarray(np.exp(values[..., 0] @ (shares @ self._solver(covariance[::2, ::2])).T), dtype=float)

    def _closure(self, assumption: str) -> tuple[Closure, Floats]:
        """Wald's test that the links add up to 0 around every loop; and the further variance of a link, by moments.

        A link that shows no DIF counts with its sampling error alone, or the test would hardly ever reject.
        """
        covariance = self._covariance(np.array([not pair.shows_no_dif for pair in self.pairs]))
        loops, values = self.loops, self._values(covariance)
        gaps = np.stack([values[..., 0] @ loops.T, values[..., 1] * self._units(values, covariance) @ loops.T], -1)
        df = self._loop_df(covariance)
        of_log_sds, of_means = (summarised(gaps[..., part], np.full(len(loops), df)) for part in (0, 1))
        # With unit slopes a group has one SD in all its links, so only the means can fail to close.
        parts = [1] if self.calibrations.unit_slopes else [0, 1]
        further = np.zeros(2)
        for part in parts:
            chi2, precision = _wald(gaps[..., part])
            further[part] = max(chi2 - len(loops), 0) / np.trace(precision @ loops @ loops.T)

        def chance(own: Floats) -> float:
            own = own[..., parts].reshape(len(own), -1)
            return p_value(_wald(own)[0], own.shape[1], None if math.isinf(df) else df)

        chances, overall = np.array([chance(gaps[:, loop]) for loop in range(len(loops))]), chance(gaps)
        further_sd = math.sqrt(further[1]) if overall <= LEVEL else 0.0
        return Closure(assumption, of_means, of_log_sds, chances, overall, further_sd), further

    def _loop_df(self, covariance: Floats) -> float:
        """Satterthwaite's, of the loop with the fewest; no more than a sample design's, whose units all may share."""
        variances = np.abs(self.loops) * covariance.diagonal()[1::2]
        inverse = (variances**2 @ [1 / each.df for each in self.measured] / variances.sum(axis=1) ** 2).max()
        return float(min(1 / inverse if inverse else math.inf, max(self.calibrations.df, default=math.inf)))


def _wald(values: Floats) -> tuple[float, Floats]:
    """The statistic that the estimates in the first row are 0, and their precision, from the draws below."""
    precision = np.linalg.pinv(np.atleast_2d(np.cov(values[1:].T)), hermitian=True)
    return float(values[0] @ precision @ values[0]), precision
