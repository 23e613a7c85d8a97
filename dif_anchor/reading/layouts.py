"""The answers of a table with a row per person, or with a row per response."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Indices
from dif_anchor.data.responses import MAX_ITEMS, MIN_ITEMS
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.codes import IF_STRINGS, ItemCells
from dif_anchor.reading.groups import unify_spellings
from dif_anchor.reading.measurements import Measurements
from dif_anchor.reading.names import find_name, find_names, refuse_repeated
from dif_anchor.reading.roles import Roles
from dif_anchor.reading.table import Table, describe, identifiers, required_identifiers, unbundled
from dif_anchor.text import counted, listing

Reader: TypeAlias = Callable[[Table, Sequence[int], Indices], ItemCells | Measurements]
"""Reads some columns in some rows."""


@dataclass(frozen=True, eq=False)
class RawAnswers:
    """`rows` holds a row of the table for each person; `place` says where the person of such a row is found.

    `candidates` are all names that could have been chosen as items. `positions` finds each person in `index`.
    """

    cells: ItemCells | Measurements
    rows: Indices
    place: Callable[[int], str]
    candidates: Sequence[str]
    notes: Sequence[str]
    index: "pd.Index[Any]"
    positions: Indices

    def take(self, persons: Flags) -> "RawAnswers":
        cells = self.cells.take(np.flatnonzero(persons))
        return replace(self, cells=cells, rows=self.rows[persons], positions=self.positions[persons])

    def locate(self, person: int) -> str:
        return self.place(int(self.rows[person]))


def read_wide(table: Table, roles: Roles, membership: Indices, items: list[Any], read: Reader) -> RawAnswers:
    rows, taken = np.flatnonzero(membership >= 0), roles.taken
    columns = _choose_items(table.known, unbundled(items, table.bundles), taken)
    notes = [
        Note("columns_unused", f"Column {at + 1} has no name and was not used.")
        for at, name in enumerate(table.names)
        if not items and not name and table.frame.iloc[:, at].notna().any()
    ]
    index = _person_index(table, np.arange(len(table.frame)), list(roles.ids)) if roles.ids else table.index
    return RawAnswers(read(table, columns, rows), rows, table.place, table.known, notes, index, rows)


def read_long(
    table: Table, roles: Roles, membership: Indices, items: list[Any], long: Sequence[Any], read: Reader
) -> RawAnswers:
    """A person is an identifier within a group."""
    id_at, item_at, answer_at = (find_name(name, table.known, "column") for name in long)
    rows = np.flatnonzero(membership >= 0)
    item, labels = required_identifiers(table, item_at, rows, "item")
    labels, notes = unify_spellings(labels, np.bincount(item), [], "item")
    name_of_label, distinct = pd.factorize(np.array(labels, dtype=object))
    names = distinct.tolist()
    chosen = _choose_items(names, items, ())
    identifier, ids = required_identifiers(table, id_at, rows, "person")
    person = pd.factorize(identifier * (int(membership.max()) + 1) + membership[rows])[0]
    first = np.unique(person, return_index=True)[1]

    def place(row: int) -> str:
        return f"the rows with {table.names[id_at]} {ids[identifier[np.searchsorted(rows, row)]]}"

    position = np.full(len(names), -1)
    position[chosen] = np.arange(len(chosen))
    column = position[name_of_label[item]]
    kept = column >= 0
    _refuse_duplicates(table, rows[kept], person[kept] * len(chosen) + column[kept], item_at, place)
    # Without groups, the column that stands in for them is a covariate.
    for constant in roles.design if membership.max() else [*roles.compared, *roles.design]:
        _refuse_varying(table, constant, rows, first[person], place)
    written = read(table, [answer_at], rows[kept])
    cells = written.spread(tuple(names[at] for at in chosen), len(first), (column[kept], person[kept]))
    repeated = int(np.count_nonzero(np.bincount(identifier[first]) > 1))
    if repeated and not roles.units:
        notes.append(
            Note(
                "ids_repeated",
                f"{counted(repeated, 'value')} of {table.names[id_at]} occur in several groups, and were read as "
                f"different persons. If they are the same people, add unit={table.names[id_at]!r} (--unit).",
            )
        )
    index = _person_index(table, rows[first], list(roles.ids) or [id_at, *(roles.compared if repeated else ())])
    candidates = [*names, *(table.names[at] for at in roles.taken)]
    return RawAnswers(cells, rows[first], place, candidates, notes, index, np.arange(len(first)))


def _person_index(table: Table, rows: Indices, columns: list[int]) -> "pd.Index[Any]":
    names = [table.names[at].removesuffix("=") for at in columns]
    return table.frame.iloc[rows, columns].set_axis(names, axis=1).set_index(names).index


def _choose_items(names: Sequence[str], items: list[Any], taken: Collection[int]) -> list[int]:
    matched = find_names(items, names, "item column") if items else [at for at, name in enumerate(names) if name]
    columns = [column for column in matched if column not in taken]
    if not MIN_ITEMS <= len(columns) <= MAX_ITEMS:
        if_strings = f" {IF_STRINGS}" if len(columns) < MIN_ITEMS else ""
        raise DifAnchorError(
            f"Found {counted(len(columns), 'item')} ({listing(names[at] for at in columns)}), but an analysis "
            f"takes from {MIN_ITEMS} to {MAX_ITEMS:,}. Choose them with items= (--items). "
            f"For a table with a row per response, name its columns with long= (--long).{if_strings}"
        )
    refuse_repeated([names[column] for column in columns])
    return columns


def _refuse_duplicates(table: Table, rows: Indices, pairs: Indices, item_at: int, place: Callable[[int], str]) -> None:
    repeats = pd.Index(pairs).duplicated()
    if repeats.any():
        one, other = rows[pairs == pairs[repeats.argmax()]][:2].tolist()
        raise DifAnchorError(
            f"The item {str(table.frame.iloc[one, item_at])!r} occurs twice in {place(one)}: {table.place(one)} and "
            f"{table.place(other)} ({counted(int(repeats.sum()), 'duplicate')} in all). If these are waves, name "
            "the wave column with group= (--group); otherwise keep one row per person and item."
        )


def _refuse_varying(table: Table, column: int, rows: Indices, first: Indices, place: Callable[[int], str]) -> None:
    """`first` points from each row to its person's first."""
    values = identifiers(table, column, rows)[0]
    if (differs := values != values[first]).any():
        one, other = int(rows[first[differs.argmax()]]), int(rows[differs.argmax()])
        found = (f"{describe(table.frame.iloc[row, column])} in {table.place(row)}" for row in (one, other))
        raise DifAnchorError(
            f"Column {table.names[column]!r} varies within {place(one)}: it {' and '.join(found)}. "
            "Give all of a person's rows the same value."
        )
