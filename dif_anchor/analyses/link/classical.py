"""The classical links of two calibrations, each with its linking error (Kolen & Brennan, 2014, chapter 6).

A link puts the focal group on the reference's scale: theta = mean + factor * (the focal group's own theta).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.analyses.link.record import LARGEST_SET, Answer, CellFindings, LinkRecord
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import MIN_ITEMS
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.presentation.document import Chapter, Grid, number, with_error

METHODS = {"mean_mean": "Mean/mean", "mean_sigma": "Mean/sigma", "haebara": "Haebara", "stocking_lord": "Stocking-Lord"}
ALL_ITEMS = "all"
_COLUMNS = (
    *("method", "items", "group", "reference", "n_items"),
    *("mean_difference", "linking_error", "scale_factor", "scale_factor_linking_error", "variance_ratio"),
)
# On the reference's scale, with equal weights.
_THETA = np.linspace(-4, 4, 100)
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class CommonItems:
    """The items that link two groups. A link is its mean and log factor."""

    layout: Layout
    """Of those items alone."""
    rows: Floats
    """The reference's and the focal group's `curves`."""
    testlets: Indices
    """Each item's, numbered without gaps."""

    def link(self, method: str) -> tuple[Floats, Floats]:
        """The link, and the jackknife's errors of it: over the testlets, which are single items unless named."""
        if method in ("mean_mean", "mean_sigma"):
            link, *others = self._by_moments(method, np.vstack([np.ones(self.layout.n_items), 1 - self._members]))
            changes = np.array(others) - link
        else:
            link, changes = self._by_curves(method == "stocking_lord")
        n = len(changes)
        return link, np.sqrt((n - 1) * changes.var(axis=0)) if n > 1 else np.full(2, np.nan)

    @cached_property
    def _members(self) -> Floats:
        """Testlets x items."""
        return np.eye(self.testlets.max() + 1)[:, self.testlets]

    def _by_moments(self, method: str, used: Floats) -> Floats:
        """A link for each row of `used`. An ordered item has a difficulty for each boundary."""
        layout = self.layout
        slopes = self.rows[:, layout.slopes]
        difficulties = self.rows[:, layout.intercepts] / slopes[:, layout.owners]
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = used[:, layout.owners] / used[:, layout.owners].sum(axis=1, keepdims=True)
            means = difficulties @ shares.T
            if method == "mean_mean":
                factors = (used @ slopes[1]) / (used @ slopes[0])
            else:
                variances = difficulties**2 @ shares.T - means**2
                factors = np.sqrt(variances[0] / np.where(variances.min(axis=0) > _NUDGE, variances[1], np.nan))
            return np.column_stack([means[0] - factors * means[1], np.log(factors)])

    def _by_curves(self, of_test: bool) -> tuple[Floats, Floats]:
        """Least squares between the curves. Without each testlet, one Gauss-Newton step from there gives the change."""
        n_free = 1 if self.layout.unit_slopes else 2
        target = self._curves(0, np.zeros(2), of_test)

        def gaps(free: Floats) -> Floats:
            return self._curves(1, np.pad(free, (0, 2 - n_free)), of_test) - target

        def misfit(free: Any) -> Floats:
            return np.ravel(gaps(free).sum(axis=0) if of_test else gaps(free))

        # Imported here because it adds to every command's start.
        from scipy.optimize import least_squares

        start = self._by_moments("mean_mean", np.ones((1, self.layout.n_items)))[0, :n_free]
        free = least_squares(misfit, start, ftol=1e-12).x
        residuals = gaps(free)
        jacobian = np.stack([(gaps(free + step) - residuals) / _NUDGE for step in _NUDGE * np.eye(n_free)], axis=-1)
        rest = 1 - self._members
        if of_test:
            residuals, jacobian = rest @ residuals, np.tensordot(rest, jacobian, 1)
        hessians, gradients = jacobian.mT @ jacobian, jacobian.mT @ residuals[..., None]
        if not of_test:
            hessians, gradients = np.tensordot(rest, hessians, 1), np.tensordot(rest, gradients, 1)
        changes = -(np.linalg.pinv(hessians, hermitian=True) @ gradients)[..., 0]
        return np.pad(free, (0, 2 - n_free)), np.pad(changes, ((0, 0), (0, 2 - n_free)))

    def _curves(self, row: int, link: Floats, of_test: bool) -> Floats:
        """Items x points: the expected scores, or else the chances of all categories."""
        layout, own = self.layout, self.rows[row]
        theta = (_THETA - link[0]) / np.exp(link[1])
        if of_test:
            return layout.expected_scores(own, theta)
        kernel = layout.kernel(own)
        reached = np.zeros((layout.n_items, kernel.levels.max() + 2, len(theta)))
        reached[:, 0] = 1
        logits = np.outer(own[layout.slopes][layout.owners], theta) - own[layout.intercepts, None]
        reached[layout.owners, kernel.levels] = kernel.reached(logits)
        return -np.diff(reached, axis=1).reshape(layout.n_items, -1)


def classical_table(record: LinkRecord) -> pd.DataFrame:
    """Each group against the reference, or each link of a chain. Empty along a covariate and for real-valued items."""
    layout, findings = record.data.layout(record.model), record.findings
    rows: list[dict[str, Any]] = []
    if record.data.covariate is None and layout.family.answers is not Answers.CONTINUOUS:
        for part in findings.chain.links if findings.chain else [findings]:
            for group in range(1, len(part.groups)):
                rows += _rows(record, layout, part.groups, group, part.items, part.cells, part.answers[0])
    return pd.DataFrame(rows, columns=_COLUMNS)


def classical_chapter(record: LinkRecord) -> Chapter:
    """Of two groups."""
    unit_slopes = record.data.layout(record.model).unit_slopes
    rows = [
        (
            METHODS[row["method"]],
            f"{'all' if row['items'] == ALL_ITEMS else 'largest set,'} {row['n_items']}",
            with_error(row["mean_difference"], row["linking_error"]),
            *([] if unit_slopes else [number(row["scale_factor"])]),
        )
        for row in classical_table(record).to_dict("records")
    ]
    header = "Method", "Items", "Mean difference", *([] if unit_slopes else ["Scale factor"])
    closing = (
        f"Parentheses hold linking errors, by the jackknife over the {'testlets' if record.testlets else 'items'}. "
        "They leave out the sampling of persons, and any drift that the items share."
    )
    return Chapter("What do the classical links say?", [Grid(header, rows, "lr" + "r" * (len(header) - 2)), closing])


def _rows(
    record: LinkRecord,
    layout: Layout,
    groups: Sequence[str],
    group: int,
    items: Sequence[str],
    cells: CellFindings,
    answer: Answer,
) -> Iterator[dict[str, Any]]:
    """Over all common items, and over the largest set if that leaves some out."""
    data, sets = record.data, cells.sets[[0, group]]
    pair = [data.groups.index(groups[0]), data.groups.index(groups[group])]
    common, largest = (sets > 0).all(axis=0), (sets == 1).all(axis=0)
    for label, chosen in {ALL_ITEMS: common, LARGEST_SET: largest & (largest != common).any()}.items():
        if chosen.sum() < (1 if layout.unit_slopes else MIN_ITEMS):
            continue
        used = np.isin(data.calibrated, np.array(items)[chosen])
        linking = _common_items(layout, record.parameters[pair], used, data.calibrated, dict(record.testlets))
        # With slopes of 1 the factor is 1 too, and the calibrations estimate the variances themselves.
        for method in (each for each in METHODS if not (layout.unit_slopes and each == "mean_sigma")):
            (mean, log_factor), errors = linking.link(method)
            factor = float(np.exp(log_factor))
            ratio = answer.comparisons[group, 1, 0] if layout.unit_slopes else factor**2
            values = mean, errors[0], factor, factor * errors[1], ratio
            yield dict(zip(_COLUMNS, (method, label, groups[group], groups[0], int(used.sum()), *values), strict=True))


def _common_items(
    layout: Layout, rows: Floats, used: Flags, names: Sequence[str], testlets: Mapping[str, str]
) -> CommonItems:
    narrowed = Layout(layout.family, used[None], layout.owners)
    keys = [f"testlet {testlets[name]}" if name in testlets else f"item {name}" for name in np.array(names)[used]]
    return CommonItems(narrowed.within(0), rows[:, layout.curves][:, narrowed.used[0]], pd.factorize(np.array(keys))[0])
