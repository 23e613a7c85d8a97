"""Which parameters a model has on one data set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import Responses
from dif_anchor.model.families import family_of


@dataclass(frozen=True, eq=False)
class Layout:
    """A group's item parameters are a slope per item, then an intercept per category boundary."""

    seen: Flags
    """Groups x items."""
    owners: Indices
    """The item of each boundary."""
    unit_slopes: bool = False
    one_sample: bool = False
    """True for a covariate, whose two "groups" are two points in one sample."""

    @classmethod
    def of(cls, responses: Responses, model: str) -> "Layout":
        return cls(responses.seen, responses.owners, family_of(model).unit_slopes, responses.covariate is not None)

    @property
    def n_items(self) -> int:
        return int(self.seen.shape[1])

    @cached_property
    def items(self) -> Indices:
        """The item of each item parameter."""
        return np.concatenate([np.arange(self.n_items), self.owners])

    @cached_property
    def used(self) -> Flags:
        """Groups x item parameters: whether the group saw the item."""
        return self.seen[:, self.items]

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

    def sum_by_item(self, of_boundaries: Floats) -> Floats:
        """Add up the last axis within items."""
        return np.add.reduceat(of_boundaries, self.firsts, axis=-1)
