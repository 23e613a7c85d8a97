"""The validated, immutable data that every analysis starts from."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.survey import SamplingUnits, df_of_replicates, df_of_units, replicate_rank, replicate_shares
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing

NO_RESPONSE = -1
MIN_ITEMS = 3
MAX_ITEMS = 1000
MAX_GROUPS = 100
MAX_CATEGORIES = 20
ALONE = "all"
"""The label of one group that was read alone."""
_BATCH_CELLS = 1_000_000


def given(scores: Scores | Floats) -> Flags:
    """Where there is a response. Real-valued scores mark a gap by NaN, since -1 is a value like any other."""
    answered: Flags = ~np.isnan(scores) if scores.dtype.kind == "f" else scores != NO_RESPONSE
    return answered


def batches(n_items: int, n_persons: int) -> list[slice]:
    """Runs of items whose answers fit into the processor's cache."""
    step = max(1, _BATCH_CELLS // max(n_persons, 1))
    return [slice(first, first + step) for first in range(0, n_items, step)]


def count_flags(flags: Flags) -> Indices:
    """In each row. Counting bits is faster than adding them."""
    counts: Indices = np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1, dtype=np.intp)
    return counts


def tally(rows: NDArray[np.int8], n_values: int) -> Indices:
    """Rows x the values 0, 1, ...: how often each occurs. For so few values, `count_flags` beats `bincount`."""
    rows = np.ascontiguousarray(rows)
    counts = np.empty((len(rows), n_values), dtype=np.intp)
    for batch in batches(*rows.shape):
        for value in range(n_values):
            counts[batch, value] = count_flags(rows[batch] == value)
    return counts


def boundary_levels(owners: Indices) -> Indices:
    """Each category boundary's number within its item, from 1. `owners` gives each boundary's item, in rising order."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners) + 1


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One group. `scores` is persons x items: categories counted from 0, or `NO_RESPONSE`.

    `weights`, and each column of `replicate_weights` (persons x replicates), have mean 1. `units` numbers
    each person's sampling unit, alike in all groups, and `strata` their stratum. `rows` numbers each person's row
    in the input, from 0. `covariate` is each person's distance from the covariate's origin, in steps.
    """

    label: str
    scores: Scores
    weights: Floats | None = None
    units: Indices | None = None
    replicate_weights: Floats | None = None
    rows: Indices | None = None
    covariate: Floats | None = None
    strata: Indices | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    @property
    def continuous(self) -> bool:
        return self.scores.dtype.kind == "f"

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.scores)) if self.weights is None else self.weights

    def take(self, rows: Flags | Indices) -> "Sample":
        """Some of the persons, with their weights rescaled to mean 1."""
        weights, replicates = (
            None if own is None else own[rows] / own[rows].mean(axis=0)
            for own in (self.weights, self.replicate_weights)
        )
        units, numbers, strata = (None if own is None else own[rows] for own in (self.units, self.rows, self.strata))
        covariate = None if self.covariate is None else self.covariate[rows]
        return Sample(self.label, self.scores[rows], weights, units, replicates, numbers, covariate, strata)

    def category_counts(self, *, weighted: bool = False) -> Floats:
        """Items x scores: how many persons gave each."""
        if weighted and self.weights is not None:
            return np.array([np.bincount(column + 1, self.weights, MAX_CATEGORIES + 1)[1:] for column in self.scores.T])
        counts = np.zeros((self.scores.shape[1], MAX_CATEGORIES))
        counts[:, : self._tally.shape[1]] = self._tally
        return counts

    @cached_property
    def answered(self) -> Indices:
        """How many persons answered each item."""
        counts: Indices = given(self.scores).sum(axis=0) if self.continuous else self._tally.sum(axis=1)
        return counts

    @cached_property
    def score_sums(self) -> Indices | Floats:
        """Of each item, unweighted."""
        if self.continuous:
            return np.asarray(self.scores.sum(axis=0, where=given(self.scores)), dtype=float)
        return self._tally @ np.arange(self._tally.shape[1])

    @cached_property
    def _tally(self) -> Indices:
        return tally(self.scores.T, int(self.scores.max(initial=0)) + 1)


@dataclass(frozen=True)
class Replication:
    """A variance is `multiplier` times the replicates' summed squared deviations."""

    multiplier: float
    degrees_of_freedom: int
    from_zones: bool = False
    """True if they were built from jackknife zones: replicates 2z and 2z + 1 then each drop one half of zone z."""


@dataclass(frozen=True)
class Covariate:
    """A design that compares persons along one variable. A fit has a row for its origin, and one a step on."""

    name: str
    origin: float
    step: float
    lowest: float
    highest: float
    """The rounded means of the persons at either end. The minimum and the maximum would be two persons' values."""
    degree: int = 1
    """Of the polynomial that the trait's mean and the items' intercepts follow: 1, or 2 for a curved trend."""

    @property
    def curved(self) -> bool:
        return self.degree > 1

    def shares(self, steps: Floats) -> Floats:
        """Persons x rows: how the rows mix for persons so many steps from the origin. Each person's add up to 1."""
        return np.column_stack([1 - steps, steps])

    @property
    def rows(self) -> tuple[str, ...]:
        """What tables call the origin, and the place a step on."""
        return tuple(f"{self.name} = {self.shown(value)}" for value in (self.origin, self.origin + self.step))

    def roughly(self, value: float) -> str:
        """A place on the covariate, to about a hundredth of its range."""
        return f"{round(value, 1 - math.floor(math.log10(self.highest - self.lowest))):z.15g}"

    def shown(self, value: float) -> str:
        """A value for a label: in full if origin and step are short, as typed ones are, and else rounded."""
        # Enough digits to show the step, however far from 0 the origin lies.
        digits = min(max(6, 3 + int(np.log10(1 + abs(self.origin) / self.step))), 17)
        if all(float(f"{each:.{digits}g}") == each for each in (self.origin, self.step)):
            return f"{value:.{digits}g}"
        rounded = to_three_digits_of(self.step, value)
        return f"{rounded:z,.15g}" if abs(rounded) >= 10_000 else f"{rounded:z.15g}"


def to_three_digits_of(size: float, value: float) -> float:
    """`value` rounded at the third significant digit of `size`."""
    return round(value, 2 - math.floor(math.log10(size)))


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Scored responses by group, the reference first. Make one with `read_responses`.

    `categories` holds, for each item, the codes that its scores 0, 1, ... stand for in all groups.
    """

    items: tuple[str, ...]
    samples: tuple[Sample, ...]
    categories: tuple[tuple[int, ...], ...]
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = field(default=(), compare=False)
    replication: Replication | None = None
    domains: tuple[tuple[str, str], ...] = ()
    """Pairs of item and content domain."""
    exclusions: tuple[tuple[str, int], ...] = ()
    """How many rows of the input were dropped, by reason."""
    covariate: Covariate | None = None
    """If given, there is only one sample."""
    index: "pd.Index[Any] | None" = None
    """A label for each row of the input, kept or not. `Sample.rows` are positions in it."""
    guessing: tuple[tuple[str, float], ...] = ()
    """Pairs of a right/wrong item and its fixed chance of being guessed."""
    keep_straight: bool = False
    """True if the user has ruled out a curved trend."""
    group_column: str = ""
    """The name of the column that holds the groups, or of several that were crossed."""
    n_patterns: int | None = None
    """With frequencies, the input's number of rows. `index` then repeats a row's label for each of its persons."""
    all_wanted: bool = True
    """False if nobody named the groups, so that one which proves too small to calibrate may be set aside."""

    @property
    def can_curve(self) -> bool:
        """Whether there is a covariate with enough values for a curve, and the user allows one."""
        steps = self.samples[0].covariate
        return steps is not None and not self.keep_straight and len(np.unique(steps)) > 2

    def curved(self) -> "Responses":
        """With a curved trend along the covariate."""
        assert self.covariate is not None
        return replace(self, covariate=replace(self.covariate, degree=2))

    @property
    def groups(self) -> tuple[str, ...]:
        """The names of a fit's rows: the groups, or those of the covariate's design."""
        return self.covariate.rows if self.covariate else tuple(sample.label for sample in self.samples)

    @property
    def persons(self) -> dict[str, int]:
        return {sample.label: len(sample.scores) for sample in self.samples}

    @cached_property
    def seen(self) -> Flags:
        """Groups x items: whether anybody in the group answered the item. A covariate's rows are equal."""
        by_sample = np.array([sample.answered > 0 for sample in self.samples])
        return by_sample.repeat(len(self.groups), axis=0) if self.covariate else by_sample

    def shares(self, sample: Sample) -> Floats | None:
        """With a covariate, its `shares` for these persons."""
        return None if self.covariate is None or sample.covariate is None else self.covariate.shares(sample.covariate)

    @property
    def continuous(self) -> bool:
        """Whether the scores are real numbers. The items then have no categories."""
        return self.samples[0].continuous

    @cached_property
    def owners(self) -> Indices:
        """The item of each category boundary. A binary item has one boundary, and so has a real-valued one."""
        if self.continuous:
            return np.arange(len(self.items))
        return np.repeat(np.arange(len(self.items)), [max(len(codes) - 1, 0) for codes in self.categories])

    @cached_property
    def sampling_units(self) -> SamplingUnits:
        units = [sample.units for sample in self.samples if sample.units is not None]
        strata = [sample.strata for sample in self.samples if sample.strata is not None]
        return SamplingUnits.of([len(sample.scores) for sample in self.samples], units, strata)

    @cached_property
    def design_df(self) -> int | None:
        """Units less strata, or the independent replicates; None for a simple random sample."""
        if self.replication is not None:
            return self.replication.degrees_of_freedom
        first = self.samples[0]
        if first.weights is None and first.units is None and first.strata is None:
            return None
        return self.sampling_units.degrees_of_freedom

    def effective_df(self, groups: Iterable[int] | None = None) -> float | None:
        """The degrees of freedom of a contrast of some groups (default: all); None for a simple random sample.

        They are fewer than `design_df` if its error comes mostly from few units, as from a group with five schools.
        """
        if self.design_df is None:
            return None
        everybody = groups is None or self.covariate is not None
        shares = self._variance_shares if everybody else [self._variance_shares[group] for group in groups or ()]
        return min(df_of_units(shares) if self.replication is None else df_of_replicates(shares), self.design_df)

    @cached_property
    def group_df(self) -> tuple[float, ...]:
        """Each group's own `effective_df`; empty for a simple random sample."""
        return tuple(df for group in range(len(self.groups)) if (df := self.effective_df({group})))

    @cached_property
    def comparison_df(self) -> tuple[float, ...]:
        """Likewise, of each group against the reference."""
        return tuple(df for group in range(len(self.groups)) if (df := self.effective_df({0, group})))

    @cached_property
    def _variance_shares(self) -> list[Floats]:
        return [
            self.sampling_units.variance_shares(at, sample.weights)
            if sample.replicate_weights is None
            else replicate_shares(sample.weights_or_ones, sample.replicate_weights)
            for at, sample in enumerate(self.samples)
        ]

    def digest(self) -> str:
        """A SHA-256 hash of the names, the scores and the design."""
        digest = hashlib.sha256(repr((self.items, self.persons, self.replication)).encode())
        for sample in self.samples:
            design = sample.weights, sample.units, sample.replicate_weights
            for array in (sample.scores, *design, sample.covariate, sample.strata):
                digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()

    def without(self, items: Sequence[str]) -> "Responses":
        """The same data less some items, and less the persons who answered nothing else."""
        kept = [position for position, item in enumerate(self.items) if item not in items]
        samples, notes, exclusions = [], list(self.notes), list(self.exclusions)
        for sample in self.samples:
            narrowed = replace(sample, scores=sample.scores[:, kept])
            rows = given(narrowed.scores).any(axis=1)
            # A group left without anybody is kept as it is, for the caller to refuse.
            if dropped := int((~rows).sum()) * bool(rows.any()):
                reason = f"in {sample.label} who answered only {listing(items)}"
                notes.append(Note("rows_dropped", f"Dropped {counted(dropped, 'person')} {reason}."))
                exclusions.append((reason, dropped))
            samples.append(narrowed.take(rows) if dropped else narrowed)
        return replace(
            self,
            items=tuple(self.items[position] for position in kept),
            categories=tuple(self.categories[position] for position in kept),
            samples=tuple(samples),
            notes=tuple(notes),
            exclusions=tuple(exclusions),
        )

    def of_samples(self, samples: Sequence[Sample]) -> "Responses":
        """Some of the groups. Replicates that vary only the others' weights give these no degrees of freedom."""
        replication = self.replication
        if replication is not None:
            weights = np.concatenate([sample.weights_or_ones for sample in samples])
            replicates = np.concatenate([own for sample in samples if (own := sample.replicate_weights) is not None])
            if not (rank := replicate_rank(weights, replicates)):
                raise DifAnchorError(
                    "No replicate varies their weights. Check replicate_weights= (--replicate-weights)."
                )
            replication = replace(replication, degrees_of_freedom=min(rank, replication.degrees_of_freedom))
        return replace(self, samples=tuple(samples), replication=replication)

    def __repr__(self) -> str:
        groups = listing(f"{label} ({counted(size, 'person')})" for label, size in self.persons.items())
        head = f"Responses of {groups} to {counted(len(self.items), 'item')}: {listing(self.items)}."
        reference = f"The reference {'is' if self.covariate else 'group is'} {self.groups[0]}."
        return "\n".join([head, *[reference] * (len(self.groups) > 1), *self.notes])
