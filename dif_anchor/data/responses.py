"""The validated, immutable data that every analysis starts from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing

NO_RESPONSE = -1
MIN_ITEMS = 3
MAX_ITEMS = 1000
MAX_GROUPS = 100
MAX_CATEGORIES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One group. `scores` is persons x items: categories counted from 0, or `NO_RESPONSE`.

    `weights`, and each column of `replicate_weights` (persons x replicates), have mean 1. `units` numbers
    each person's sampling unit, alike in all groups. `rows` numbers each person's row in the input, from 0.
    `covariate` is each person's distance from the covariate's origin, in steps.
    """

    label: str
    scores: Scores
    weights: Floats | None = None
    units: Indices | None = None
    replicate_weights: Floats | None = None
    rows: Indices | None = None
    covariate: Floats | None = None

    def __post_init__(self) -> None:
        for array in (self.scores, self.weights, self.units, self.replicate_weights, self.rows, self.covariate):
            if array is not None:
                array.setflags(write=False)

    def take(self, rows: Flags | Indices) -> "Sample":
        """Some of the persons, with their weights rescaled to mean 1."""
        weights, replicates = (
            None if own is None else own[rows] / own[rows].mean(axis=0)
            for own in (self.weights, self.replicate_weights)
        )
        units, numbers = (None if own is None else own[rows] for own in (self.units, self.rows))
        covariate = None if self.covariate is None else self.covariate[rows]
        return Sample(self.label, self.scores[rows], weights, units, replicates, numbers, covariate)

    def category_counts(self, *, weighted: bool = False) -> Floats:
        """Items x scores: how many persons gave each."""
        weights = self.weights if weighted else None
        counts = [np.bincount(column + 1, weights, MAX_CATEGORIES + 1)[1:] for column in self.scores.T]
        return np.array(counts, dtype=float)

    @cached_property
    def answered(self) -> Indices:
        """How many persons answered each item."""
        counts: Indices = np.count_nonzero(self.scores != NO_RESPONSE, axis=0)
        return counts


@dataclass(frozen=True)
class Replication:
    """A variance is `multiplier` times the replicates' summed squared deviations."""

    multiplier: float
    degrees_of_freedom: int
    from_zones: bool = False
    """True if they were built from jackknife zones: replicates 2z and 2z + 1 then each drop one half of zone z."""


@dataclass(frozen=True)
class Covariate:
    """Stands in for groups: persons at the origin are the reference, and those one step above it the focal group."""

    name: str
    origin: float
    step: float
    lowest: float
    highest: float

    @property
    def groups(self) -> tuple[str, str]:
        # Enough digits to show the step, however far from 0 the origin lies.
        digits = min(max(6, 3 + int(np.log10(1 + abs(self.origin) / self.step))), 17)
        return f"{self.name} = {self.origin:.{digits}g}", f"{self.name} = {self.origin + self.step:.{digits}g}"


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

    @property
    def groups(self) -> tuple[str, ...]:
        return self.covariate.groups if self.covariate else tuple(sample.label for sample in self.samples)

    @property
    def persons(self) -> dict[str, int]:
        return {sample.label: len(sample.scores) for sample in self.samples}

    @cached_property
    def seen(self) -> Flags:
        """Groups x items: whether anybody in the group answered the item. A covariate's two rows are equal."""
        return np.array([sample.answered > 0 for sample in self.samples] * (2 if self.covariate else 1))

    @cached_property
    def owners(self) -> Indices:
        """The item of each category boundary. A binary item has one boundary."""
        return np.repeat(np.arange(len(self.items)), [max(len(codes) - 1, 0) for codes in self.categories])

    @cached_property
    def design_df(self) -> int | None:
        """The degrees of freedom of design-based errors; None for a simple random sample."""
        if self.replication is not None:
            return self.replication.degrees_of_freedom
        if units := [sample.units for sample in self.samples if sample.units is not None]:
            return len(np.unique(np.concatenate(units))) - 1
        return None if self.samples[0].weights is None else sum(self.persons.values()) - 1

    def digest(self) -> str:
        """A SHA-256 hash of the names, the scores and the design."""
        digest = hashlib.sha256(repr((self.items, self.persons, self.replication)).encode())
        for sample in self.samples:
            for array in (sample.scores, sample.weights, sample.units, sample.replicate_weights, sample.covariate):
                digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()

    def without(self, items: Sequence[str]) -> "Responses":
        """The same data less some items, and less the persons who answered nothing else."""
        kept = [position for position, item in enumerate(self.items) if item not in items]
        samples, notes, exclusions = [], list(self.notes), list(self.exclusions)
        for sample in self.samples:
            narrowed = replace(sample, scores=sample.scores[:, kept])
            rows = (narrowed.scores != NO_RESPONSE).any(axis=1)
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

    def __repr__(self) -> str:
        groups = listing(f"{label} ({counted(size, 'person')})" for label, size in self.persons.items())
        head = f"Responses of {groups} to {counted(len(self.items), 'item')}: {listing(self.items)}."
        reference = f"The reference {'is' if self.covariate else 'group is'} {self.groups[0]}."
        return "\n".join([head, reference, *self.notes])
