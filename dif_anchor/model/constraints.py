"""What a fit ties across groups, and what it frees."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constraints:
    """What is tied across groups (items by position) and what is free.

    The reference group always has mean 0 and variance 1; so has every other group unless freed here.
    Tying an item's intercepts ties all of them. In "rasch" and "pcm" the slopes are 1 and every group's
    variance is free, so there `slopes` is empty and `free_variances` false.
    """

    slopes: frozenset[int] = frozenset()
    intercepts: frozenset[int] = frozenset()
    free_means: bool = False
    free_variances: bool = False


CONFIGURAL = Constraints()
