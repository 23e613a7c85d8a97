"""Linking a configural fit: which of its cells are usable, and what its ordered items add."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from dif_anchor.analyses.link.curves import curves_of_answers
from dif_anchor.analyses.link.finding import find
from dif_anchor.analyses.link.points import Calibrations
from dif_anchor.analyses.link.record import LinkRecord
from dif_anchor.arrays import Flags, Floats
from dif_anchor.data.parameters import Parameters
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.comparison import LEVEL, adjusted, p_values
from dif_anchor.method.defaults import INTERCEPT_THRESHOLD
from dif_anchor.method.packing import Packing
from dif_anchor.method.posterior import implied_boundary_weights
from dif_anchor.method.record import Analysis, CellwiseFit, Dataset, Estimates, ModelCheck, Provenance
from dif_anchor.method.relative_dif import uneven_size
from dif_anchor.model.covariance import Covariance, SparseMap
from dif_anchor.model.layout import Layout
from dif_anchor.notes import Note, code_of
from dif_anchor.reading.names import find_names
from dif_anchor.text import listing

# Nearer to 0, in errors or in size, the logarithm of a slope is far from normal.
_CLEAR_ERRORS, _CLEAR_SLOPE = 1.5, 0.1
# The notes of an analysis that speak only of its clusters.
_OF_CLUSTERS = frozenset(
    {"item_unclustered", "intercept_rule", "option_unused", "clusters_small", "clusters_alike", "largest_tied"}
    | {"weak_anchor", "fit_failed", "no_errors"}
)


@dataclass(frozen=True, eq=False)
class Configural:
    """Each group's own calibration, as a result records it."""

    model: str
    provenance: Provenance
    data: Dataset
    fit: Estimates
    covariance: Covariance | None
    notes: tuple[str, ...]
    checks: Sequence[ModelCheck] = ()
    packing: Packing | None = None
    """Where the parameters stand in `covariance`, if not as in the layout."""
    bank: Parameters | None = None

    @classmethod
    def of(cls, analysis: Analysis) -> "Configural":
        plain = CellwiseFit(analysis.data, analysis.models[0], analysis.configural_covariance, analysis.notes)
        (own,) = analysis.cellwise or (plain,)
        model = analysis.settings.model
        return cls(model, analysis.provenance, own.data, own.fit, own.covariance, own.notes, analysis.checks)

    def link(
        self, trust: Sequence[object] = (), testlets: Mapping[str, str] | None = None, seed: int = 0
    ) -> LinkRecord:
        findings = find(self.calibrations, self._trusted(trust), testlets, seed)
        # A chain describes its thin links itself.
        general = [note for note in self.general_notes if not (findings.chain and code_of(note) == "few_shared_items")]
        notes = [*general, *self._own_notes(), *findings.notes]
        return LinkRecord(
            model=self.model,
            provenance=self.provenance,
            data=self.data,
            findings=findings,
            uneven=tuple((self.data.calibrated[item], self.data.groups[group]) for group, item in self._uneven_cells),
            testlets=tuple((testlets or {}).items()),
            seed=seed,
            parameters=self.fit.parameters,
            bank=self.bank,
            notes=tuple(notes),
            checks=self.checks,
            shape=self.fit.shape,
            curves=curves_of_answers(findings, self.data, self._layout, self.fit, self.covariance, self._averaging),
        )

    @property
    def general_notes(self) -> list[str]:
        """Those that are not about clusters."""
        return [note for note in self.notes if code_of(note) not in _OF_CLUSTERS]

    @cached_property
    def calibrations(self) -> Calibrations:
        layout, usable, n_groups = self._layout, self._usable, len(self.data.groups)
        rows = np.nan_to_num(self.fit.parameters)
        if layout.unit_slopes:
            log_slopes = np.log(rows[:, layout.variance, None]) / 2
        else:
            log_slopes = np.log(np.where(rows[:, layout.slopes] > 0, rows[:, layout.slopes], 1))
        covariance = None
        if self.covariance is not None:
            whole = self.covariance.transformed(SparseMap.of(self._jacobians(log_slopes)))
            covariance = Covariance(whole.blocks[:n_groups], whole.left[:n_groups], whole.right[:n_groups])
        return Calibrations(
            groups=self.data.groups,
            items=self.data.calibrated,
            log_slopes=np.where(usable, log_slopes[:n_groups], np.nan),
            intercepts=np.where(usable, rows[:n_groups, layout.intercepts] @ self._averaging.T, np.nan),
            covariance=covariance,
            unit_slopes=layout.unit_slopes,
            df=self._df,
            span=self._span(covariance),
            slots=self._packing.slots,
        )

    def _jacobians(self, log_slopes: Floats) -> Floats:
        """Of each group's log slopes and mean intercepts, by its parameters."""
        layout, slots, columns = self._layout, self._packing.slots, self._packing.columns
        n_slots = int(slots.max()) + 1
        jacobians = np.zeros((len(log_slopes), 2 * n_slots, columns.max() + 1))
        groups, boundaries = np.nonzero(layout.used[:, layout.intercepts])
        owners, intercepts = layout.owners[boundaries], columns[layout.intercepts][boundaries]
        jacobians[groups, n_slots + slots[owners], intercepts] = self._averaging[owners, boundaries]
        groups, items = np.nonzero(layout.seen)
        if layout.unit_slopes:
            jacobians[groups, slots[items], columns[layout.variance]] = np.exp(-2 * log_slopes[groups, 0]) / 2
        else:
            jacobians[groups, slots[items], columns[layout.slopes][items]] = np.exp(-log_slopes[groups, items])
        return jacobians

    @cached_property
    def _layout(self) -> Layout:
        return self.data.layout(self.model)

    @cached_property
    def _packing(self) -> Packing:
        return self.packing or Packing.plain(self._layout)

    @cached_property
    def _averaging(self) -> Floats:
        """Items x boundaries: from intercepts to each item's weighted mean."""
        owned = self._layout.owners == np.arange(self._layout.n_items)[:, None]
        if len(owned) == owned.shape[1]:
            return np.eye(len(owned))
        # The groups of a table weigh alike.
        persons = [size or 1 for size in self.data.persons]
        return np.asarray(owned * implied_boundary_weights(self.fit, self._layout, persons), dtype=float)

    @cached_property
    def _usable(self) -> Flags:
        """Groups x items: the cells with a clearly positive slope."""
        slopes = np.nan_to_num(self.fit.slopes)
        usable = slopes > _CLEAR_SLOPE
        if self.covariance is not None:
            variances = self.covariance.variances[:, self._packing.columns[self._layout.slopes]]
            usable &= slopes**2 > _CLEAR_ERRORS**2 * variances
        return usable[: len(self.data.groups)]

    @property
    def _df(self) -> tuple[float, ...]:
        if self.fit.design_df is None:
            return ()
        if len(self.data.groups) == 2:
            return (self.fit.df_of(1) or self.fit.design_df,) * 2
        return self.fit.group_df or (self.fit.design_df,) * len(self.data.groups)

    def _span(self, covariance: Covariance | None) -> float:
        """A covariate's step over twice its SD, which is how far two groups of one size lie apart.

        The sizes that the model expects of DIF follow it, so that the step only rescales the results. The record holds
        no SD, but the errors do: a trend's variance per SD equals that of the level at the covariate's mean.
        """
        covariate = self.data.covariate
        if covariate is None or covariance is None:
            return 1.0
        if (covariate.lowest, covariate.highest) == (covariate.origin, covariate.origin + covariate.step):
            return 1.0
        n_items = self._layout.n_items
        both = np.einsum("gihi->gh", np.asarray(covariance).reshape(2, 2, n_items, 2, 2, n_items)[:, 1, :, :, 1])
        of_trend = both[0, 0] - 2 * both[0, 1] + both[1, 1]
        of_level = np.linalg.det(both) / of_trend
        return float(np.sqrt(of_trend / of_level) / 2)

    @cached_property
    def _uneven_cells(self) -> list[tuple[int, int]]:
        """The groups and ordered items whose boundaries lie clearly otherwise than in the remaining groups.

        The distances between an item's intercepts do not depend on a group's mean or SD, so they need no link.
        """
        layout, tested, chances = self._layout, [], []
        if self.covariance is None:
            return []
        df = min(self._df, default=None)
        for item in np.flatnonzero((np.bincount(layout.owners) > 1) & (self._usable.sum(axis=0) > 1)).tolist():
            groups, boundaries = np.flatnonzero(self._usable[:, item]), layout.boundaries(item)
            columns = self._packing.columns[layout.intercepts][boundaries]
            steps = np.diff(np.eye(len(boundaries)), axis=0)
            intercepts = self.fit.intercepts[np.ix_(groups, boundaries)]
            own = self.covariance.within[np.ix_(groups, columns, columns)]
            if len(groups) == 2:
                shifts = intercepts - intercepts[::-1]
                between = self.covariance.left[groups[0], columns] @ self.covariance.right[groups[1], columns].T
                errors = np.broadcast_to(own.sum(axis=0) - between - between.T, own.shape)
            else:
                distances = intercepts - intercepts.mean(axis=1, keepdims=True)
                shifts, errors = distances - np.median(distances, axis=0), own + np.median(own, axis=0) / len(groups)
            gaps, precisions = shifts @ steps.T, np.linalg.pinv(steps @ errors @ steps.T, hermitian=True)
            chances += p_values(np.einsum("gk,gkl,gl->g", gaps, precisions, gaps), len(steps), df).tolist()
            sizes = (uneven_size(shift[None], self._averaging[item, boundaries]) for shift in shifts)
            tested += [(group, item, size) for group, size in zip(groups.tolist(), sizes, strict=True)]
        significant = compress(tested, adjusted(np.array(chances), "bh") <= LEVEL)
        return [(group, item) for group, item, size in significant if size > INTERCEPT_THRESHOLD]

    def _trusted(self, wanted: Sequence[object]) -> list[str]:
        names = [self.data.items[item] for item in find_names(wanted, self.data.items, "item to trust")]
        linkable = set(compress(self.data.calibrated, self._usable.sum(axis=0) > 1))
        if unfit := [name for name in names if name not in linkable]:
            raise DifAnchorError(
                f"{listing(unfit)} cannot be trusted to link the groups: that takes a clearly positive slope in at "
                "least two of them. Choose other items for trust= (--trust)."
            )
        return names

    def _own_notes(self) -> Iterator[str]:
        data, unusable = self.data, self._layout.seen[: len(self.data.groups)] & ~self._usable
        reasons: dict[str, list[str]] = {}
        unshared = []
        for item, name in enumerate(data.calibrated):
            linked, where = self._usable[:, item].sum() > 1, listing(compress(data.groups, unusable[:, item]))
            if where:
                reason = f" in {where}, where the slope is not clearly positive"
                if not linked:
                    reason = f": the slope is not clearly positive in {where}"
                reasons.setdefault(reason, []).append(name)
            elif not (linked or data.on_bank):
                unshared.append(name)
        if unshared:
            yield Note(
                "item_unlinked",
                f"Only one group answered {listing(unshared)}. Such items measure that group, but link nothing.",
            )
        for reason, names in reasons.items():
            yield Note("item_unlinked", f"Left {listing(names, len(names))} out of the link{reason}.")
        if self._uneven_cells:
            names = list(dict.fromkeys(data.calibrated[item] for _, item in self._uneven_cells))
            yield Note(
                "uneven_shifts",
                f"The category boundaries of {listing(names, len(names))} shift by clearly different amounts. The link "
                "uses their average shift, and the exact fit does not tie them where they differ.",
            )
        if self.covariance is None:
            yield Note(
                "no_errors",
                "Without standard errors, the scatter stands in for the items' errors, and the intervals leave out "
                "the sampling of persons.",
            )
