"""The persons' weights, sampling units, strata and replicate weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import Replication, Sample
from dif_anchor.data.survey import SamplingUnits, replicate_rank
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Declared, Value, value_of
from dif_anchor.reading.codes import Rules
from dif_anchor.reading.roles import Roles
from dif_anchor.reading.table import Table, matching, numbers, refuse_cells, required_identifiers
from dif_anchor.text import counted

MAX_REPLICATES = 1000
_UNEVEN = 0.1
_OVERSIZED = 3
_RARE = 0.25
_NINES = re.compile(r"9+[6-9]")
# By how many times a multiplier may miss the one that its replicates imply. Adjusted weights blur the pattern.
_MULTIPLIER_SLACK = 3
# Fewer show no pattern.
_PATTERN_REPLICATES = 8


@dataclass(frozen=True, eq=False)
class Sampling:
    """The design of all kept persons. `zones` is set for a built jackknife."""

    weights: Floats | None = None
    units: Indices | None = None
    replicates: Floats | None = None
    replicate_names: Sequence[str] = ()
    replication: Replication | None = None
    zones: Indices | None = None
    strata: Indices | None = None
    unitless: int = 0
    """How many persons have a missing code in place of their unit."""

    def attach(self, sample: Sample, own: Flags) -> Sample:
        """A group's sample with its part of the design."""
        if self.weights is None and self.units is None and self.strata is None:
            return sample
        weights, replicates = (None if whole is None else whole[own] for whole in (self.weights, self.replicates))
        units, strata = (None if whole is None else whole[own] for whole in (self.units, self.strata))
        if units is not None and units.min() == units.max():
            raise DifAnchorError(
                f"Everybody in {sample.label} belongs to one sampling unit, but errors need at least two per group. "
                "Check that unit= (--unit) names the school or the person."
            )
        if replicates is not None and not (weighted := replicates.any(axis=0)).all():
            raise DifAnchorError(
                f"The replicate {self.replicate_names[int(weighted.argmin())]} gives everybody in {sample.label} the "
                "weight 0, so that group cannot be fitted under it. Check the columns, or use unit= (--unit) instead."
            )
        whole = replace(sample, weights=weights, units=units, replicate_weights=replicates, strata=strata)
        return whole.take(np.arange(len(sample.scores)))

    def notes(self, labels: Sequence[str], membership: Indices, *, sharing_expected: bool) -> list[str]:
        return [
            *([] if self.weights is None else _uneven_weights(self.weights, labels, membership)),
            *self._unit_notes(membership, sharing_expected=sharing_expected),
            *self._replicate_notes(membership),
            *self._strata_notes(membership),
        ]

    def _unit_notes(self, membership: Indices, *, sharing_expected: bool) -> list[str]:
        notes: list[str] = []
        if self.unitless:
            sentence = (
                f"A missing code stands for the sampling unit of {counted(self.unitless, 'person')}. Each counts as a "
                "unit alone, so the errors are too small if some of them were in fact sampled together."
            )
            notes.append(Note("units_missing", sentence))
        if self.units is not None and not sharing_expected and (shared := _shared(self.units, membership)):
            sentence = (
                f"{shared:,} of {counted(int(self.units.max()) + 1, 'sampling unit')} are shared between groups, "
                "and each counts as one school or person. If the identifiers merely repeat, name the group column "
                "too, as in unit=['country', 'school'] (--unit country,school)."
            )
            notes.append(Note("units_shared", sentence))
        return notes

    def _replicate_notes(self, membership: Indices) -> list[str]:
        if self.zones is not None:
            zones = int(self.zones.max()) + 1
            sentence = f"Built {2 * zones:,} replicates from {counted(zones, 'jackknife zone')}, each used both ways."
            if shared := _shared(self.zones, membership):
                sentence += f" Zones that occur in several groups ({shared:,}) are reweighted in all of them at once."
            return [Note("replicates_built", sentence)]
        if self.replication is None or (df := self.replication.degrees_of_freedom) >= len(self.replicate_names):
            return []
        sentence = (
            f"The {len(self.replicate_names):,} replicates vary in only {counted(df, 'independent way')}, "
            "which bounds the degrees of freedom of tests and intervals."
        )
        return [Note("replicates_dependent", sentence)]

    def _strata_notes(self, membership: Indices) -> list[str]:
        if self.strata is None:
            return []
        if self.replication is not None:
            return [Note("option_unused", "The errors follow the replicates, which hold the strata already.")]
        members = [membership == group for group in np.unique(membership)]
        units = [] if self.units is None else [self.units[own] for own in members]
        found = SamplingUnits.of([int(own.sum()) for own in members], units, [self.strata[own] for own in members])
        if not found.n_joined:
            return []
        sentence = (
            f"{found.n_joined:,} of the strata held a single sampling unit, which shows no variance. Each was joined "
            "with its neighbour in sorted order, so the errors tend to be a little too large."
        )
        return [Note("strata_joined", sentence)]


def read_sampling(table: Table, roles: Roles, rows: Indices, multiplier: float, rules: Rules) -> Sampling:
    for column in (*roles.strata, *roles.jackknife[:1]):
        rule = "That is a missing code, and every row needs its stratum or zone. Fill it in, or remove the row."
        refuse_cells(table, column, rows, _coded_missing(table, column, rows, rules), rule)
    if roles.weights is not None and (codes := rules.missing_in(table.names[roles.weights])):
        rule = "That is a missing code, and every row needs its weight. Fill it in, or remove the row."
        refuse_cells(table, roles.weights, rows, matching(table, roles.weights, codes)[rows], rule)
    units, unitless = _units(table, roles.units, rows, rules)
    sampling = replace(_weighted(table, roles, rows, multiplier, units), unitless=unitless)
    return replace(sampling, strata=_strata(table, roles.strata, rows, units)) if roles.strata else sampling


def _weighted(table: Table, roles: Roles, rows: Indices, multiplier: float, units: Indices | None) -> Sampling:
    if roles.weights is None:
        return Sampling(units=units)
    weights = _weights(table, roles.weights, rows)
    if roles.jackknife:
        replicates, names, zones = _jackknife(table, roles.jackknife, rows, weights)
        replication = Replication(multiplier, len(names) // 2, from_zones=True)
        return Sampling(weights, units, replicates, names, replication, zones)
    if roles.replicates:
        _refuse_many(len(roles.replicates), "replicate_weights= (--replicate-weights)")
        replicates = np.column_stack([_weights(table, column, rows) for column in roles.replicates])
        names = [repr(table.names[column]) for column in roles.replicates]
        replication = Replication(multiplier, _rank(replicates, weights))
        _check_multiplier(multiplier, replicate_spread(weights, replicates), len(names))
        return Sampling(weights, units, replicates, names, replication)
    return Sampling(weights, units)


def _units(table: Table, columns: Sequence[int], rows: Indices, rules: Rules) -> tuple[Indices | None, int]:
    """Each row's unit, and how many rows have a missing code for it. Those are units alone."""
    if not columns:
        return None, 0
    units, unitless = np.zeros(len(rows), dtype=np.intp), np.zeros(len(rows), dtype=bool)
    for column in columns:
        coded = _coded_missing(table, column, rows, rules)
        own = required_identifiers(table, column, rows[~coded], "sampling unit")[0]
        units[~coded] = units[~coded] * len(rows) + own
        units = pd.factorize(units)[0]
        unitless |= coded
    units[unitless] = -1 - np.flatnonzero(unitless)
    return pd.factorize(units)[0], int(unitless.sum())


def _coded_missing(table: Table, column: int, rows: Indices, rules: Rules) -> Flags:
    """Which identifiers are missing codes.

    A code for all columns counts only where it is no ordinary identifier: 9 is also a school.
    """
    name = table.names[column]
    cell_of_row, cells = pd.factorize(table.frame.iloc[:, column].take(rows))
    values = [value_of(cell) for cell in cells.tolist()]
    sizes = np.bincount(cell_of_row + 1, minlength=len(values) + 1)[1:]
    ordinary = [at for at, value in enumerate(values) if value not in rules.missing]
    numbered = [value for at in ordinary if isinstance(value := values[at], int | float)]
    lowest, highest = min(numbered, default=np.inf), max(numbered, default=-np.inf)
    largest, own_codes = sizes[ordinary].max(initial=0), rules.missing_in(name)

    def is_code(value: Value, size: int) -> bool:
        if isinstance(value, Declared) or value in own_codes:
            return True
        if value not in rules.missing:
            return False
        among = isinstance(value, int | float) and lowest - 1 <= value <= highest + 1 and (value >= 0 or lowest < 0)
        return not among or size > _OVERSIZED * int(largest)

    coded = [is_code(value, size) for value, size in zip(values, sizes.tolist(), strict=True)]
    undeclared = [None if own else value for value, own in zip(values, coded, strict=True)]
    _refuse_undeclared_code(table, column, rows, cell_of_row, undeclared)
    flags: Flags = np.array([*coded, False])[cell_of_row]
    return flags


def _refuse_undeclared_code(
    table: Table, column: int, rows: Indices, value_of_row: Indices, values: Sequence[Value]
) -> None:
    """A rare negative identifier, or a 9999 far above the others that far more persons share, is no school."""
    name, sizes = table.names[column], np.bincount(value_of_row + 1, minlength=len(values) + 1)[1:]
    whole = {value: at for at, value in enumerate(values) if isinstance(value, int)}
    suspects = [value for value in whole if value < 0]
    kind = "A negative number among positive identifiers"
    if not 0 < len(suspects) < _RARE * len(values):
        *others, top = sorted(whole) or [0]
        apart = others and _NINES.fullmatch(str(top)) and top > others[-1] + 1
        suspects = [top] if apart and sizes[whole[top]] > _OVERSIZED * max(sizes[whole[own]] for own in others) else []
        kind = "Such a number, shared by far more persons than any other identifier,"
    if suspects:
        rule = (
            f"{kind} is usually a missing code. Declare it with missing={{{name!r}: [{suspects[0]}]}} "
            f"(--missing '{name}={suspects[0]}'), or renumber the column."
        )
        refuse_cells(table, column, rows, np.isin(value_of_row, [whole[own] for own in suspects]), rule)


def _strata(table: Table, columns: Sequence[int], rows: Indices, units: Indices | None) -> Indices:
    """Numbered in the order of their labels, so that a stratum's neighbour does not depend on the order of rows."""
    strata = np.zeros(len(rows), dtype=np.intp)
    for column in columns:
        own, labels = required_identifiers(table, column, rows, "stratum")
        # By length first, which puts 2 before 10.
        order = sorted(range(len(labels)), key=lambda at: (len(labels[at]), labels[at]))
        strata = np.unique(strata * len(labels) + np.argsort(order)[own], return_inverse=True)[1]
    if units is not None and (straddling := _shared(units, strata)):
        raise DifAnchorError(
            f"A sampling unit lies in one stratum, but {straddling:,} of them occur in several. If the units are "
            "numbered within strata, name the stratum column in unit= too, as in unit=['stratum', 'school'] "
            "(--unit stratum,school). Otherwise check strata= (--strata)."
        )
    return strata


def _weights(table: Table, column: int, rows: Indices) -> Floats:
    weights = numbers(table, column, rows)
    rule = "A weight must be a number of at least 0, without thousands separators. Correct it, or remove the row."
    refuse_cells(table, column, rows, ~np.isfinite(weights) | (weights < 0), rule)
    return weights


def _rank(replicates: Floats, weights: Floats) -> int:
    if not (rank := replicate_rank(weights, replicates)):
        raise DifAnchorError("The replicates equal the weights. Check replicate_weights= (--replicate-weights).")
    return rank


def replicate_spread(weights: Floats, replicates: Floats) -> float:
    """The typical person's sum over replicates r of (w_r / w - 1)^2.

    In every replication method this is about 1 / multiplier: only then is a total's variance estimated without bias.
    """
    step = -(-len(weights) // 5000)
    spreads = ((replicates[::step] / weights[::step, None] - 1) ** 2).sum(axis=1)
    # Persons who were certain to be sampled do not vary.
    varying = spreads[spreads > spreads.mean() / 100]
    return float(np.median(varying)) if len(varying) else 0


def _check_multiplier(multiplier: float, spread: float, count: int) -> None:
    misfit = multiplier * spread
    if spread and count >= _PATTERN_REPLICATES and not 1 / _MULTIPLIER_SLACK < misfit < _MULTIPLIER_SLACK:
        effect = f"{misfit**0.5:.1f} times too wide" if misfit > 1 else f"{misfit**-0.5:.1f} times too narrow"
        raise DifAnchorError(
            f"replicate_multiplier= (--replicate-multiplier) is {multiplier:g}, but the way in which these {count} "
            f"replicates vary the weights calls for about {1 / spread:.3g}, so intervals would be {effect}. Check that "
            "all replicates are named, and take the multiplier from the study's manual or from study= (--study). "
            "For R replicates by Fay's method with the factor k, it is 1 / (R (1 - k)^2)."
        )


def _jackknife(
    table: Table, columns: tuple[int, ...], rows: Indices, weights: Floats
) -> tuple[Floats, list[str], Indices]:
    """Two replicates per zone: each doubles one of its halves and drops the other."""
    zones, labels = required_identifiers(table, columns[0], rows, "jackknife zone")
    halves = numbers(table, columns[1], rows)
    lowest = int(np.count_nonzero(halves == 2) > np.count_nonzero(halves == 0))
    rule = "The halves of a zone must be coded 0 and 1, or 1 and 2. jackknife= takes the zone first, then the half."
    refuse_cells(table, columns[1], rows, ~np.isin(halves, (lowest, lowest + 1)), rule)
    if len(labels) < 2 or halves.min() == halves.max():
        raise DifAnchorError("A jackknife needs at least two zones, and both halves. Check jackknife= (--jackknife).")
    _refuse_many(2 * len(labels), "jackknife= (--jackknife)")
    half, persons = halves.astype(np.intp) - lowest, np.arange(len(rows))
    replicates = np.repeat(weights[:, None], 2 * len(labels), axis=1)
    replicates[persons, 2 * zones + half] *= 2
    replicates[persons, 2 * zones + 1 - half] = 0
    return replicates, [f"for zone {label}" for label in labels for _ in range(2)], zones


def _refuse_many(replicates: int, option: str) -> None:
    if replicates > MAX_REPLICATES:
        raise DifAnchorError(f"{option} gives {replicates:,} replicates; the limit is {MAX_REPLICATES:,}. Check it.")


def _uneven_weights(weights: Floats, labels: Sequence[str], membership: Indices) -> list[str]:
    """By Kish's effective sample size."""
    sizes = np.bincount(membership)
    effective = np.bincount(membership, weights) ** 2 / np.bincount(membership, weights**2)
    return [
        Note(
            "uneven_weights",
            f"The weights in {labels[group]} are so uneven that its {counted(sizes[group], 'person')} count as about "
            f"{effective[group]:,.0f}. Check that no missing code is among them.",
        )
        for group in np.flatnonzero(effective < _UNEVEN * sizes).tolist()
    ]


def _shared(identifiers: Indices, membership: Indices) -> int:
    """How many identifiers occur in more than one group."""
    groups = int(membership.max()) + 1
    return int(np.count_nonzero(np.bincount(np.unique(identifiers * groups + membership) // groups) > 1))
