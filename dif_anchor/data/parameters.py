"""Item parameters that were estimated elsewhere: a published table, or an item bank."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import boundary_levels
from dif_anchor.text import counted, listing

BANK = "bank"
"""The label of a bank in every result."""
FORMS = ("intercept", "difficulty", "d")
"""The logit is slope * theta - intercept, or slope * (theta - difficulty), or slope * theta + d."""


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """Each group's item parameters on its own scale, the reference first. Make one with `read_parameters`.

    Arrays are groups x items, or groups x category boundaries. NaN stands for whatever the table does not give.
    """

    groups: tuple[str, ...]
    items: tuple[str, ...]
    owners: Indices
    """The item of each category boundary."""
    slopes: Floats
    slope_errors: Floats
    forms: tuple[str, ...]
    """For each group, which of `FORMS` its `values` and `errors` have."""
    values: Floats
    errors: Floats
    guessing: Floats
    means: Floats
    variances: Floats
    """Both are of each group's trait, on the scale of its parameters."""
    model: str | None
    """None if the table leaves open whether its ordered items are graded or partial credit items."""
    testlets: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = field(default=(), compare=False)

    @property
    def seen(self) -> Flags:
        return np.asarray(np.isfinite(self.slopes), dtype=bool)

    @property
    def unit_slopes(self) -> bool:
        return bool((self.slopes[self.seen] == 1).all())

    @property
    def levels(self) -> Indices:
        """Each boundary's number within its item, from 1."""
        return boundary_levels(self.owners)

    @property
    def has_errors(self) -> Flags:
        """For each group, whether it has errors of its intercepts and, unless they are all 1, of its slopes."""
        of_slopes = np.isfinite(self.slope_errors).any(axis=1) | self.unit_slopes
        return np.asarray(np.isfinite(self.errors).any(axis=1) & of_slopes, dtype=bool)

    def sums_boundaries(self, group: int) -> bool:
        """Under partial credit, d adds up the boundaries below a category."""
        return self.forms[group] == "d" and self.model != "grm"

    @property
    def intercepts(self) -> Floats:
        rows = self.values.copy()
        for group, form in enumerate(self.forms):
            if form == "difficulty":
                rows[group] *= self.slopes[group, self.owners]
            elif form == "d":
                below = np.where((self.levels > 1) & self.sums_boundaries(group), np.roll(rows[group], 1), 0)
                rows[group] = below - rows[group]
        return rows

    @property
    def table(self) -> pd.DataFrame:
        """A row per group and category boundary, as `read_parameters` has understood them."""
        group, boundary = np.nonzero(np.isfinite(self.values))
        item = self.owners[boundary]
        columns = {
            "group": np.array(self.groups, dtype=object)[group],
            "item": np.array(self.items, dtype=object)[item],
            "boundary": self.levels[boundary],
            "slope": self.slopes[group, item],
            "intercept": self.intercepts[group, boundary],
        }
        return pd.DataFrame(columns | ({"guessing": self.guessing[group, item]} if self.guessing.any() else {}))

    def digest(self) -> str:
        """A SHA-256 hash of the names and the numbers."""
        arrays = self.owners, self.slopes, self.slope_errors, self.values, self.errors, self.guessing
        names = repr((self.groups, self.items, self.forms)).encode()
        return hashlib.sha256(b"".join([names, *(each.tobytes() for each in arrays)])).hexdigest()

    def __repr__(self) -> str:
        head = f"Parameters of {counted(len(self.items), 'item')} in {listing(self.groups)}: {listing(self.items)}."
        return "\n".join([head, *self.notes])
