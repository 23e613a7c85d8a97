"""Which parameters a model has on one data set, and where each stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import Covariate, Responses
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Family
from dif_anchor.model.guessing import GUESSING, guessing_logits
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.traits import BENDS, CURVED_BLOCKS


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a row of parameters: slopes, intercepts, the family's further blocks, the mean, the variance.

    There is a row per group. With a covariate there is one for its origin and one a step on: see `trend`.
    """

    family: Family
    seen: Flags
    """Rows x items."""
    owners: Indices
    """The item of each category boundary."""
    one_sample: bool = False
    """True for a covariate, whose rows all describe one sample."""
    fixed: Mapping[str, Floats] = field(default_factory=dict)
    """For some further blocks, each item's value where the user has fixed it, and NaN elsewhere."""
    turns: Indices | None = None
    """Only if several items take turns in a column. Rows x `curves`: the first row that has the same item there."""

    @classmethod
    def of(cls, responses: Responses, model: str) -> "Layout":
        fixed = fixed_blocks(responses.items, responses.guessing)
        family = family_along(model, responses.covariate)
        return cls(family, responses.seen, responses.owners, responses.covariate is not None, fixed)

    def within(self, row: int) -> "Layout":
        """The layout of that row's sample alone, over the items that it saw."""
        seen = self.seen[row]
        owners = (seen.cumsum() - 1)[self.owners[seen[self.owners]]]
        n_rows = len(self.seen) if self.one_sample else 1
        fixed = {name: values[seen] for name, values in self.fixed.items()}
        everything = np.ones((n_rows, int(seen.sum())), dtype=bool)
        return replace(self, seen=everything, owners=owners, fixed=fixed, turns=None)

    @cached_property
    def unit_slopes(self) -> bool:
        return self.family.unit_slopes

    @property
    def separable(self) -> bool:
        """Whether the configural model leaves the samples with nothing in common."""
        return self.one_sample or not any(block.shared for block in self.family.further)

    @property
    def binds_curves(self) -> bool:
        """Whether even the configural model ties or fixes some curves, or its rows depend on each other."""
        return self.unit_slopes or self.one_sample or not self.separable or bool(self.fixed)

    @cached_property
    def curved(self) -> bool:
        return BENDS in self.further

    @cached_property
    def n_items(self) -> int:
        return int(self.seen.shape[1])

    @cached_property
    def slopes(self) -> slice:
        return slice(0, self.n_items)

    @cached_property
    def intercepts(self) -> slice:
        return slice(self.n_items, self.n_items + len(self.owners))

    @cached_property
    def further(self) -> Mapping[str, slice]:
        """The columns of each further block, by name."""
        columns = {}
        start = self.intercepts.stop
        for block in self.family.further:
            columns[block.name] = slice(start, start + len(block.items(self.owners)))
            start = columns[block.name].stop
        return columns

    @cached_property
    def curves(self) -> slice:
        """All columns but the mean and the variance."""
        return slice(0, len(self.items))

    @cached_property
    def mean(self) -> int:
        return len(self.items)

    @cached_property
    def variance(self) -> int:
        return self.mean + 1

    @cached_property
    def width(self) -> int:
        return self.mean + 2

    @cached_property
    def items(self) -> Indices:
        """The item of each column of `curves`; `NO_ITEM` for one that describes the group."""
        of_further = [block.items(self.owners) for block in self.family.further]
        return np.concatenate([np.arange(self.n_items), self.owners, *of_further])

    @cached_property
    def used(self) -> Flags:
        """Rows x `curves`: whether the group has that parameter."""
        # The added last column answers for `NO_ITEM`.
        return np.column_stack([self.seen, np.ones(len(self.seen), dtype=bool)])[:, self.items]

    @cached_property
    def known(self) -> Floats:
        """For each column of `curves`, its value if the user has fixed it; else NaN."""
        known = np.full(len(self.items), np.nan)
        for name in self.fixed.keys() & self.further.keys():
            known[self.further[name]] = self.fixed[name][self.items[self.further[name]]]
        return known

    @cached_property
    def typical(self) -> Floats:
        """A row of `curves` whose further blocks have their fixed or else their typical values."""
        typical = np.zeros(len(self.items))
        for block in self.family.further:
            typical[self.further[block.name]] = block.typical
        return np.where(np.isnan(self.known), typical, self.known)

    @cached_property
    def by_sample(self) -> Flags:
        """`used`, with a row per sample."""
        return self.used.reshape(1, -1) if self.one_sample else self.used

    @cached_property
    def firsts(self) -> Indices:
        """Each item's first boundary."""
        return np.searchsorted(self.owners, np.arange(self.n_items))

    def boundaries(self, item: int) -> Indices:
        return np.flatnonzero(self.owners == item)

    def columns_of(self, item: int) -> Indices:
        """The columns that an anchor ties: the item's slope, unless it is 1, and its intercepts."""
        intercepts: Indices = self.intercepts.start + self.boundaries(item)
        return intercepts if self.unit_slopes else np.append(self.slopes.start + item, intercepts)

    def sum_by_item(self, of_boundaries: Floats) -> Floats:
        """Add up the last axis within items."""
        return np.add.reduceat(of_boundaries, self.firsts, axis=-1)

    def further_of(self, rows: Floats) -> dict[str, Floats]:
        """The further blocks of one or more rows, by name."""
        return {name: rows[..., columns] for name, columns in self.further.items()}

    def kernel(self, row: Floats) -> Logistic:
        """The items' mathematics, given the further blocks of one row."""
        return self.family.items(self.owners, self.further_of(row))

    def expected_scores(self, row: Floats, theta: Floats) -> Floats:
        """Items x theta, for one row of parameters; NaN for an item that the group never saw."""
        logits = np.outer(row[self.slopes][self.owners], theta) - row[self.intercepts, None]
        return self.kernel(row).expected_scores(logits)

    @cached_property
    def prior(self) -> tuple[Floats, Floats] | None:
        """The centres, and rows x `curves` of precisions, of a normal prior. A shared parameter's counts once."""
        if all(block.prior_sd is None for block in self.family.further):
            return None
        precisions = np.zeros(self.used.shape)
        for block in self.family.further:
            if block.prior_sd is not None:
                columns = self.further[block.name]
                used = self.used[:, columns]
                sharers = used if self.turns is None else self.turns[:, None, columns] == self.turns[:, columns]
                precisions[:, columns] = used / block.prior_sd**2 / (sharers.sum(axis=0) if block.shared else 1)
        precisions[:, ~np.isnan(self.known)] = 0
        return (self.typical, precisions) if precisions.any() else None


def family_along(model: str, covariate: Covariate | None) -> Family:
    """With the further blocks of a curved trend, if the covariate has one."""
    family = family_of(model)
    return replace(family, further=(*family.further, *CURVED_BLOCKS)) if covariate and covariate.curved else family


def fixed_blocks(items: Sequence[str], guessing: Sequence[tuple[str, float]]) -> dict[str, Floats]:
    """`Layout.fixed`, from pairs of an item and its chance of being guessed."""
    chances = dict(guessing)
    return {GUESSING: guessing_logits(np.array([chances.get(item, np.nan) for item in items]))} if chances else {}
