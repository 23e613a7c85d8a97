"""One link of a chain: two groups on the items that they share, and how its estimate depends on those items."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.analyses.link.assumptions import N_DRAWS, Assumed, Links, Stream, normal_draws
from dif_anchor.analyses.link.cells import LEAST_ERROR
from dif_anchor.analyses.link.linker import Linker
from dif_anchor.analyses.link.points import Calibrations, Points
from dif_anchor.analyses.link.record import CANCELS_OUT, LARGEST_SET, TRUSTED, CellFindings, ChainLink, ItemSet
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import MIN_ITEMS
from dif_anchor.method.comparison import LEVEL
from dif_anchor.notes import prefixed

_LEAST_DRIFT_WITHOUT_ERRORS = np.array([0.04, 0.1])


@dataclass(frozen=True, eq=False)
class Measured:
    """A link's log SD ratio and mean difference under one assumption."""

    estimate: Floats
    draws: Floats
    df: float
    gains: Floats
    """Items x 2 x 2: the estimate's derivative by each item's point."""


@dataclass(frozen=True, eq=False)
class Neighbours:
    groups: Indices
    items: Indices
    """Both are positions in the whole design, in the order of their names."""
    linker: Linker

    @classmethod
    def of(cls, calibrations: Calibrations, groups: Indices, items: Indices, seed: int) -> "Neighbours":
        return cls(groups, items, Linker(calibrations.of(groups, items), np.arange(2), seed))

    @property
    def points(self) -> Points:
        return self.linker.points

    @property
    def is_thin(self) -> bool:
        """Too few items to tell which of them has DIF."""
        return len(self.items) < MIN_ITEMS

    @property
    def shows_no_dif(self) -> bool:
        return not self.is_thin and self.linker.p_value > LEVEL

    def derivatives(self, gains: Floats) -> Floats:
        """Groups x 2 x parameters: of a link with these gains, by each group's log slopes and then its intercepts."""
        by_points = gains.transpose(1, 2, 0).reshape(2, -1)
        jacobians = self.points.jacobians @ np.eye(by_points.shape[1])
        return np.asarray(by_points @ jacobians * [[[-1]], [[1]]], float)

    def measure(
        self, trust: Collection[str], testlets: Mapping[str, str], drift: Floats
    ) -> tuple[ChainLink, dict[str, Measured], list[str]]:
        """With its notes. `drift`, the variance of DIF in the whole chain, stands in for that of a thin link."""
        linker, names = self.linker, self.linker.calibrations.items
        notes: list[str] = []
        if self.is_thin:
            gains, assumed = self._thin(np.isin(names, list(trust)), np.maximum(drift, drift_variance([self])))
            link = self._described(assumed)
        else:
            assumed = linker.assumed(trust, {} if self.lies_in_one_testlet(testlets) else testlets)
            scatter = linker.cells.scatters[linker.scatter] ** 2
            gains = [self._gains(each.name, each.members[:, 0], scatter) for each in assumed]
            found = linker.findings(assumed, trust)
            link = ChainLink(found.groups, names, found.answers, found.sets, found.cells, found.scatter, found.p_value)
            notes = [prefixed(f"In the link {link.name}: ", note) for note in found.notes]
        measured = {
            each.name: Measured(each.links.estimate[1], each.links.draws[:, 1], float(each.links.df[1]), own)
            for each, own in zip(assumed, gains, strict=True)
        }
        return link, measured, notes

    def lies_in_one_testlet(self, testlets: Mapping[str, str]) -> bool:
        found = {testlets.get(item) for item in self.linker.calibrations.items}
        return len(found) == 1 and None not in found

    @cached_property
    def own_variances(self) -> Floats:
        """Items x 2."""
        return np.asarray(np.maximum(self.points.variances[0], LEAST_ERROR**2), dtype=float)

    def _gains(self, assumption: str, members: Floats | Flags, scatter: Floats) -> Floats:
        """(sum of m P)^-1 m P, for each item's membership m and precision P. All items weigh alike if DIF cancels."""
        errors = np.eye(2) * np.ones((len(self.items), 1, 1))
        if assumption != CANCELS_OUT:
            errors *= (self.own_variances + scatter)[:, None]
            if not (self.points.unit_slopes or self.is_thin):
                most = 0.99 * np.sqrt(self.own_variances.prod(axis=1))
                errors[:, 0, 1] = errors[:, 1, 0] = self.points.own[0, :, 0, 1].clip(-most, most)
        precisions = np.linalg.inv(errors) * members[:, None, None]
        return np.asarray(np.linalg.solve(precisions.sum(axis=0), precisions), dtype=float)

    def _thin(self, trusted: Flags, drift: Floats) -> tuple[list[Floats], list[Assumed]]:
        """The weighted mean of the items. Unless trusted, each may have drifted as far as items do elsewhere."""
        everything, covariance = np.ones_like(trusted), self.linker.calibrations.covariance
        cases = [(LARGEST_SET, everything, drift), (CANCELS_OUT, everything, drift)]
        if trusted.any():
            cases.append((TRUSTED, trusted, drift * (covariance is None)))
        all_gains, assumed = [], []
        for name, members, variances in cases:
            gains = self._gains(name, members, variances)
            error = (gains * variances @ gains.mT).sum(axis=0)
            if covariance is not None:
                error += np.asarray(covariance.transformed(self.derivatives(gains))).reshape(2, 2, 2, 2).sum((0, 2))
            estimate = np.einsum("icd,id->c", gains, self.points.values[0])[None]
            errors = normal_draws(error, N_DRAWS // 2, self.linker.random(Stream.ERRORS))[:, None]
            links = Links.of_layers(estimate, estimate + np.concatenate([errors, -errors]), self.points.df)
            all_gains.append(gains)
            assumed.append(Assumed(name, links, members[:, None].astype(float), members.sum(keepdims=True)))
        return all_gains, assumed

    def _described(self, assumed: Sequence[Assumed]) -> ChainLink:
        """A thin link's items are one set."""
        linker, points, n_items = self.linker, self.points, len(self.items)
        answers = tuple(map(linker.answer, assumed))
        gaps = (points.values[0] - assumed[0].links.estimate[1]) * np.array([-1, 1])[:, None, None]
        ones, unknown = np.ones((2, n_items)), np.full((2, n_items), math.nan)
        slope_dif, logit_dif = gaps[..., 0] * (not points.unit_slopes), -gaps[..., 1] * points.slopes
        cells = CellFindings(ones.astype(np.intp), ones, slope_dif, unknown, logit_dif, unknown)
        groups, names = linker.calibrations.groups, linker.calibrations.items
        only_set = ItemSet(names, answers[0].comparisons[1], False)
        return ChainLink(groups, names, answers, (only_set,), cells, 0.0, linker.p_value if n_items > 1 else math.nan)


def drift_variance(links: Sequence[Neighbours]) -> Floats:
    """The variance of the items' points beyond their own errors, pooled over links (DerSimonian and Laird, 1986).

    With precisions w it is (Q - df) / sum over the links of (sum w - sum w^2 / sum w).
    """
    excess, scale = np.zeros((2, 2))
    for link in links:
        precisions, values = 1 / link.own_variances, link.points.values[0]
        total = precisions.sum(axis=0)
        excess += (precisions * (values - (precisions * values).sum(axis=0) / total) ** 2).sum(axis=0) - len(values) + 1
        scale += (total - (precisions**2).sum(axis=0) / total) * (len(values) > 1)
    points = links[0].points
    least = 0.0 if points.errors_known else _LEAST_DRIFT_WITHOUT_ERRORS**2
    variances = np.maximum(np.divide(excess, scale, out=np.zeros(2), where=scale > 0), least)
    return np.asarray(variances * [not points.unit_slopes, 1], dtype=float)
