"""What a fit ties across groups, what it fixes, and what it frees."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FixedItem:
    """An item, by position, whose parameters on the common scale are known, as from a bank."""

    item: int
    slope: float
    intercepts: tuple[float, ...]


@dataclass(frozen=True)
class Constraints:
    """What is tied across groups and what is free. Items and groups are counted by position.

    A tie holds across all groups that saw the item, and tying an item's intercepts ties all of them. Every group has
    mean 0 and variance 1 unless freed here. In a family with unit slopes every group's variance is free, so there
    `slopes` is empty and `free_variances` false.
    """

    slopes: frozenset[int] = frozenset()
    intercepts: frozenset[int] = frozenset()
    free_means: bool = False
    free_variances: bool = False
    apart: frozenset[tuple[int, frozenset[int]]] = frozenset()
    """Pairs of a tied or fixed item and some groups. Those leave the others, and are tied among themselves."""
    fixed: tuple[FixedItem, ...] = ()
    free_reference: bool = False
    """Whether `free_means` and `free_variances` also hold for the first group, which takes fixed items."""
    further: frozenset[str] = frozenset()
    """The names of the family's further blocks that are equal in all groups."""


CONFIGURAL = Constraints()
