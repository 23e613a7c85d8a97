"""What a review found, as plain data that needs no backend and holds nothing about any person."""

from collections.abc import Sequence
from dataclasses import dataclass

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.method.record import Dataset, Estimates, ModelCheck, Provenance
from dif_anchor.model.layout import Layout


@dataclass(frozen=True, eq=False)
class ItemGaps:
    """Each item against the anchor without itself; NaN if nothing else is in the anchor.

    The focal group's own trait t stands at `means + sds * t` on the reference's scale. A `shift` is how many logits
    harder the item is for the focal group. Its `shape` is how far the curves still differ, on average and in logits,
    once the shift is taken out: by their slopes, or by the distances between their categories.
    """

    means: Floats
    sds: Floats
    shifts: Floats
    shift_errors: Floats
    shift_p_values: Floats
    shapes: Floats
    shape_p_values: Floats
    log_slope_ratios: Floats
    log_slope_ratio_errors: Floats
    signed_effects: Floats
    unsigned_effects: Floats


@dataclass(frozen=True, eq=False)
class MantelHaenszel:
    """For each item; NaN unless it is binary. The odds of a right answer are the reference's over the focal group's."""

    log_odds_ratios: Floats
    errors: Floats
    p_values: Floats


@dataclass(frozen=True, eq=False)
class FocalReview:
    """One group against the reference. The arrays run over `items`, the calibrated items that both saw."""

    group: int
    items: Indices
    in_anchor: Flags
    chances_outside: Floats
    """Of the largest set; NaN under the user's anchor."""
    contested: bool
    """Whether another set might as well be the largest."""
    gaps: ItemGaps
    mantel_haenszel: MantelHaenszel


@dataclass(frozen=True, eq=False)
class ObservedScores:
    """Groups x items, and for the last two x bands of the group's own trait. NaN where too few answered."""

    mean_scores: Floats
    band_traits: Floats
    band_scores: Floats


@dataclass(frozen=True, eq=False, repr=False)
class ReviewRecord:
    model: str
    provenance: Provenance
    data: Dataset
    fit: Estimates
    """The configural model."""
    anchor: tuple[str, ...]
    """The user's; empty if each group has its largest set."""
    focal: tuple[FocalReview, ...]
    observed: ObservedScores
    seed: int
    notes: tuple[str, ...]
    checks: Sequence[ModelCheck]

    @property
    def layout(self) -> Layout:
        return self.data.layout(self.model)
