"""From separate calibrations to the findings. It needs no responses, and knows no item model."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from dif_anchor.analyses.link.assumptions import (
    Assumed,
    Links,
    Scale,
    Stream,
    largest_slots,
    link_of_all_items,
    link_of_sets,
    overlapping_slots,
)
from dif_anchor.analyses.link.cells import Cells, misfit
from dif_anchor.analyses.link.partitions import COUNT, Restaurant
from dif_anchor.analyses.link.points import Calibrations, Points, name_order, points_of
from dif_anchor.analyses.link.record import CANCELS_OUT, LARGEST_SET, TRUSTED, Answer, CellFindings, Findings, ItemSet
from dif_anchor.analyses.link.sampler import (
    SHOWN_SETS,
    SHOWN_WITHOUT_DIF,
    Draws,
    Mode,
    draw,
    likeliest_scatter,
    mode_of,
)
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import MIN_ITEMS
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.comparison import LEVEL, critical_value
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing


@dataclass(frozen=True, eq=False)
class Linker:
    """Works on groups and items sorted by name, so that neither their order nor the reference changes any draw."""

    calibrations: Calibrations
    given_order: Indices
    """Where each group, as the caller ordered them, lies among the sorted ones."""
    seed: int

    @classmethod
    def of(cls, calibrations: Calibrations, seed: int) -> "Linker":
        groups, items = name_order(calibrations.groups), name_order(calibrations.items)
        shared = calibrations.of(groups, items[calibrations.present.sum(axis=0)[items] > 1])
        _require_shared_items(shared)
        return cls(shared, groups.argsort(), seed)

    @cached_property
    def points(self) -> Points:
        return points_of(self.calibrations)

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.points)

    @cached_property
    def draws(self) -> Draws:
        return draw(self.cells, self.random(Stream.SETS))

    @cached_property
    def p_value(self) -> float:
        return self._p_value(np.ones(len(self.calibrations.items), dtype=bool))

    @cached_property
    def shown_sets(self) -> Restaurant:
        if self.p_value > LEVEL:
            return SHOWN_WITHOUT_DIF
        return Restaurant(self.draws.concentration) if self.cells.many else SHOWN_SETS

    @cached_property
    def scatter(self) -> int:
        """The most probable one, by its place among the cells' scatters; none where the test finds no DIF."""
        if self.p_value > LEVEL:
            return 0
        if self.cells.n_layers == 1:
            return likeliest_scatter(self.cells, self.shown_sets, self.random(Stream.SCATTER))
        return int(np.bincount(self.draws.scatters).argmax())

    @cached_property
    def mode(self) -> Mode:
        return mode_of(self.cells, self.scatter, self.shown_sets, self.draws.residuals)

    @cached_property
    def largest(self) -> Indices:
        return largest_slots(self.draws, self.random(Stream.TIES))

    @cached_property
    def in_largest(self) -> Floats:
        """Items x layers."""
        return np.asarray((self.draws.labels == self.largest).mean(axis=1), dtype=float)

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.points.weights[self.given_order], self.points.unit_slopes, self.points.log_sd, self.seed)

    @cached_property
    def numbers(self) -> Indices:
        """Items x layers: each cell's set in the mode, from 1 by falling size; 0 in an empty cell.

        Of sets of one size, that comes first which is the largest in most draws, and then that with the first item.
        """
        present, labels = self.cells.present, self.mode.labels
        members = (labels == np.arange(self.mode.sums.shape[1])[:, None, None]) & present
        sizes = members.sum(axis=1)
        mostly_largest = (members * self.in_largest).sum(axis=1) > sizes / 2
        order = np.lexsort((members.argmax(axis=1), ~mostly_largest, -sizes), axis=0)
        return np.asarray((np.take_along_axis(order.argsort(axis=0), labels, axis=0) + 1) * present, dtype=np.intp)

    def largest_set_links(self) -> Links:
        """In the caller's order of groups, as all that follows."""
        return self._links(self.cells, self.draws.sums_of(self.largest))

    def assumed(self, trust: Collection[str], testlets: Mapping[str, str]) -> list[Assumed]:
        items, present = self.calibrations.items, self.cells.present
        all_items = link_of_all_items(self.points, _testlet_numbers(items, testlets), self.random(Stream.ALL_ITEMS))
        trusted = np.isin(items, list(trust))
        return [
            Assumed(LARGEST_SET, self.largest_set_links(), self.in_largest, (self.numbers == 1).sum(axis=0)),
            Assumed(CANCELS_OUT, all_items.reordered(self.given_order), present.astype(float), present.sum(axis=0)),
            *([self._trusting(trusted)] if trusted.any() else []),
        ]

    def findings(self, assumed: Sequence[Assumed], trust: Collection[str]) -> Findings:
        items = self.calibrations.items
        trusted = np.isin(items, list(trust))
        return Findings(
            groups=tuple(self.calibrations.groups[group] for group in self.given_order),
            items=items,
            answers=tuple(map(self.answer, assumed)),
            sets=tuple(self._sets()) if self.cells.n_layers == 1 else (),
            cells=self._cell_findings(),
            scatter=float(self.cells.scatters[self.scatter] * self.points.span),
            p_value=self.p_value,
            trusted=tuple(item for item in items if item in trust),
            notes=tuple(self._doubts_about(trusted)) if trusted.any() else (),
        )

    def random(self, purpose: Stream) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def _links(self, cells: Cells, sums: Floats) -> Links:
        return link_of_sets(self.points, cells, sums, self.random(Stream.ERRORS)).reordered(self.given_order)

    def _by_group(self, of_layers: Floats, *, signed: bool = False) -> Floats:
        """The last axis, of layers, becomes the first, of groups. Of two groups, the first sees `signed` reversed."""
        rows = np.moveaxis(of_layers, -1, 0)
        if len(rows) == 1:
            rows = np.concatenate([-rows if signed else rows, rows])
        return rows[self.given_order]

    def answer(self, assumed: Assumed) -> Answer:
        n_items = self._by_group(assumed.n_items.astype(float)).astype(np.intp)
        return self.scale.answer(assumed.name, assumed.links, n_items)

    def _trusting(self, trusted: Flags) -> Assumed:
        cells = self.cells.trusting(trusted)
        draws = draw(cells, self.random(Stream.TRUSTED_SETS))
        # The trusted items share one slot in every draw.
        sums = np.where(cells.present[trusted].any(axis=0), draws.sums_of(draws.labels[trusted.argmax()]), 0)
        members = (draws.labels == draws.labels[trusted.argmax()]).mean(axis=1)
        return Assumed(TRUSTED, self._links(cells, sums), members, np.median(sums[COUNT], axis=0).round())

    def _doubts_about(self, trusted: Flags) -> Iterator[str]:
        groups = np.array(self.calibrations.groups)
        if len(lacking := groups[~self.calibrations.present[:, trusted].any(axis=1)]):
            yield Note(
                "trust_doubtful",
                f"No trusted item is usable in {listing(lacking)}, so that assumption says nothing there. "
                "Trust an item that all groups answered.",
            )
        if (p_value := self._p_value(trusted)) < LEVEL:
            yield Note(
                "trust_doubtful",
                f"The trusted items do not behave alike (p = {p_value:.2g}), so they cannot all be free of DIF.",
            )

    def _p_value(self, items: Flags) -> float:
        chi2, df = misfit(self.cells, items)
        return float(chdtrc(df, chi2)) if df > 0 and self.points.errors_known else math.nan

    def _sets(self) -> Iterator[ItemSet]:
        numbers, names = self.numbers[:, 0], np.array(self.calibrations.items, dtype=object)
        slots = [self.mode.labels[numbers == number, 0][0] for number in range(1, numbers.max() + 1)]
        points, covariances = self.cells.links(self.mode.sums[:, slots])
        # A set's mean in the reference's SD is location x exp(power x log SD); its error, by the delta method.
        power = 0 if self.points.unit_slopes else self.scale.weights[1] * (1 if self.given_order[0] == 0 else -1)
        factors = np.exp(power * points[:, 0, 0])
        means = points[:, 0, 1] * factors
        products = np.column_stack([(power * means) ** 2, 2 * power * means * factors, factors**2])
        of_means = (products * covariances[:, 0]).sum(axis=1)
        gaps, variances = means - means[0], of_means + of_means[0]
        # The search has picked these sets out of all items, so the level is shared among them.
        apart = np.abs(gaps) > critical_value(None, LEVEL / len(numbers)) * np.sqrt(variances)
        for number, is_apart in enumerate(apart.tolist(), 1):
            members = numbers == number
            links = self._links(self.cells, self.draws.sums_of(overlapping_slots(self.draws, members)))
            yield ItemSet(tuple(names[members]), self.scale.comparisons(links)[1], is_apart)

    def _cell_findings(self) -> CellFindings:
        """DIF is a cell's distance from its item's effect plus the link of its group's largest set."""
        cells, points, mode = self.cells, self.points, self.mode
        slots = np.take_along_axis(mode.labels, (self.numbers == 1).argmax(axis=0)[None], axis=0)
        links = cells.links(np.take_along_axis(mode.sums, slots[None], axis=1))[0][0]
        gaps = mode.residuals * cells.units[:, None, None] + (cells.centres - links.T)[:, None]
        errors = np.sqrt(points.variances.T.clip(0))
        # At the group's own mean, a cell's logit is its location less the link, times the common slope.
        slopes = points.slopes[:, None]

        def table(values: Floats, *, signed: bool = False, known: bool = True) -> Floats:
            return self._by_group(np.where(cells.present & known, values, np.nan), signed=signed)

        return CellFindings(
            sets=self._by_group(self.numbers.astype(float)).astype(np.intp),
            in_largest=table(self.in_largest),
            slope_dif=table(gaps[0] * (not points.unit_slopes), signed=True),
            slope_dif_se=table(errors[0], known=points.errors_known and not points.unit_slopes),
            logit_dif=table(-gaps[1] * slopes, signed=True),
            logit_dif_se=table(errors[1] * slopes, known=points.errors_known),
        )


def _testlet_numbers(items: tuple[str, ...], testlets: Mapping[str, str]) -> Indices:
    """An item in no testlet is one of its own."""
    keys = [(item in testlets, testlets.get(item, item)) for item in items]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < 2:
        raise DifAnchorError(
            "All items lie in one testlet, but a linking error needs two. Check testlets= (--testlets)."
        )
    return np.array([numbers[key] for key in keys], dtype=np.intp)


def _require_shared_items(calibrations: Calibrations) -> None:
    present, groups = calibrations.present, np.array(calibrations.groups)
    for group, count in zip(groups, present.sum(axis=1).tolist(), strict=True):
        if count < MIN_ITEMS:
            raise DifAnchorError(
                f"{group} shares only {counted(count, 'item')} with a clearly positive slope with other groups, but "
                f"linking needs {MIN_ITEMS}. Check the items' keys; with few persons, try model='rasch' or 'pcm'."
            )
