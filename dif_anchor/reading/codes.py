"""From the item columns as written to codes, under `missing`, `recode` and the file's own declarations."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_hashable

from dif_anchor.arrays import Indices
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Declared, Value, as_list, fold, value_of
from dif_anchor.reading.names import find_names
from dif_anchor.reading.table import Table
from dif_anchor.text import counted, listing

NOT_AN_ITEM = "If the column is not an item, name the items with items= (--items)."
HOW_TO_RECODE = (
    "Declare codes for 'no response' with missing= (--missing), and translate others with recode= (--recode)."
)

_BATCH_CELLS = 1_000_000
# Far more than any test uses; keeps a slot within one byte.
_MAX_VALUES = 120


@dataclass(frozen=True, eq=False)
class Cells:
    """The item columns as written: `slots` is items x rows, and points into `values`."""

    items: tuple[str, ...]
    values: tuple[Value, ...]
    slots: NDArray[np.int8]

    def counts(self) -> Indices:
        """Items x values: how often each was written."""
        return np.array([np.bincount(column, minlength=len(self.values)) for column in self.slots])


def read_cells(table: Table, columns: Sequence[int], rows: Indices) -> Cells:
    """Find the distinct values first, so that each is interpreted once however often it occurs."""
    items = tuple(table.names[column] for column in columns)
    slot_of: dict[Value, int] = {None: 0}
    slots = np.empty((len(columns), len(rows)), dtype=np.int8)
    step = max(1, _BATCH_CELLS // len(table.frame))
    for first in range(0, len(columns), step):
        part = table.frame.take(columns[first : first + step], axis=1)
        # Beside whole numbers, pandas would cast a categorical's empty cells to whole numbers too.
        kind = object if any(isinstance(own, pd.CategoricalDtype) for own in part.dtypes.tolist()) else None
        batch = (part.take(rows) if len(rows) < len(part) else part).to_numpy(dtype=kind).T
        try:
            indices, distinct = pd.factorize(batch.ravel())
        except TypeError as error:
            nested = (item for item, own in zip(items[first:], batch, strict=False) if not all(map(is_hashable, own)))
            raise DifAnchorError(f"Column {next(nested)!r} holds lists or tables. {NOT_AN_ITEM}") from error
        lookup = [slot_of.setdefault(value_of(cell), len(slot_of)) for cell in distinct[: 8 * _MAX_VALUES]]
        if len(slot_of) > _MAX_VALUES or len(distinct) > len(lookup):
            raise _too_many_values(items[first : first + step], batch)
        slots[first : first + step] = np.array([*lookup, 0], dtype=np.int8).take(indices).reshape(batch.shape)
    return Cells(items, tuple(slot_of), slots)


def _too_many_values(items: Sequence[str], batch: NDArray[Any]) -> DifAnchorError:
    distinct = {item: pd.unique(column) for item, column in zip(items, batch, strict=True)}
    worst = max(distinct, key=lambda item: len(distinct[item]))
    return DifAnchorError(
        f"Column {worst!r} holds {counted(len(distinct[worst]), 'different value')} "
        f"({listing(map(value_of, distinct[worst].tolist()), 4)}), too many for an item. {NOT_AN_ITEM}"
    )


def by_item(entries: Any, items: Sequence[str], others: Collection[str], keyword: str) -> list[tuple[int, Any]]:
    """Each item that a mapping's names or patterns match, with its value.

    An entry may name one of the `others`, so that one mapping serves any choice of a test's items.
    """
    if entries is None:
        return []
    if not isinstance(entries, Mapping | pd.Series):
        raise DifAnchorError(f"{keyword}= takes a mapping from item to value, not {entries!r}.")
    names = list(dict.fromkeys([*items, *others]))
    return [
        (at, value)
        for name, value in entries.items()
        for at in find_names([name], names, f"item (in {keyword}=)")
        if at < len(items)
    ]


def one_per_item(pairs: Sequence[tuple[int, Any]], items: Sequence[str], keyword: str) -> dict[int, Any]:
    values: dict[int, Any] = {}
    for item, value in pairs:
        if values.setdefault(item, value) != value:
            raise DifAnchorError(f"{keyword}= gives {items[item]!r} two different values. Name each item once.")
    return dict(sorted(values.items()))


@dataclass(frozen=True)
class Rules:
    """`missing` holds everywhere; `missing_for` maps names or patterns of items to their further codes."""

    missing: frozenset[Value]
    missing_for: Mapping[Any, frozenset[Value]]
    recode: Mapping[Value, Value]

    def missing_in(self, column: str) -> frozenset[Value]:
        """The codes declared for a column by its name. A pattern is meant for items."""
        return frozenset().union(*(codes for name, codes in self.missing_for.items() if fold(name) == fold(column)))


@dataclass(frozen=True, eq=False)
class Coded:
    """For each item and each of `Cells.values`: the code that it stands for, and how often it was written."""

    codes: list[tuple[Value, ...]]
    counts: list[list[int]]
    notes: tuple[str, ...]

    def used(self) -> list[set[Value]]:
        return [
            {code for code, count in zip(codes, counts, strict=True) if count} - {None}
            for codes, counts in zip(self.codes, self.counts, strict=True)
        ]


def make_rules(missing: Any, recode: Any) -> Rules:
    if recode is not None and not isinstance(recode, Mapping):
        raise DifAnchorError(f"recode= takes a mapping such as {{7: 0}}, not {recode!r}.")
    translation = {value_of(old): value_of(new) for old, new in (recode or {}).items()}
    for old, new in translation.items():
        if isinstance(new, str | float):
            raise DifAnchorError(f"recode= turns {old!r} into {new!r}. New codes must be whole numbers, or None.")
    given = missing if isinstance(missing, Mapping) else {"*": missing}
    codes = {items: frozenset(map(value_of, as_list(own))) - {None} for items, own in given.items()}
    return Rules(codes.pop("*", frozenset()), codes, translation)


def apply_rules(cells: Cells, rules: Rules, other_columns: Collection[str]) -> Coded:
    missing = [rules.missing] * len(cells.items)
    for item, more in by_item(rules.missing_for or None, cells.items, other_columns, "missing"):
        missing[item] |= more
    translated = {own: tuple(_code(value, own, rules.recode) for value in cells.values) for own in set(missing)}
    codes, counts = [translated[own] for own in missing], cells.counts().tolist()
    changes: Counter[tuple[Value, Value]] = Counter()
    for own, row in zip(codes, counts, strict=True):
        for value, code, count in zip(cells.values, own, row, strict=True):
            if count and (code != value or value in rules.recode):
                changes[value, code] += count
    return Coded(codes, counts, tuple(_notes(changes, rules)))


def _written(value: Value) -> Value:
    return value.code if isinstance(value, Declared) else value


def _code(value: Value, missing: frozenset[Value], recode: Mapping[Value, Value]) -> Value:
    written = _written(value)
    return None if written in missing else recode.get(written, None if isinstance(value, Declared) else value)


def _notes(changes: Counter[tuple[Value, Value]], rules: Rules) -> list[str]:
    """What was read as something else, and which codes of `recode` never occurred."""
    totals: Counter[tuple[Value, Value]] = Counter()
    declared = []
    for (value, new), count in sorted(changes.items(), key=lambda change: str(change[0])):
        if isinstance(value, Declared) and value.code not in rules.missing and value.code not in rules.recode:
            declared.append(f"{value.code!r} ({counted(count, 'time')})")
        else:
            totals[_written(value), new] += count
    notes: list[str] = [
        Note(
            "codes_missing" if new is None else "codes_recoded",
            f"Read {_describe(old)} as {'no response' if new is None else new} ({counted(count, 'time')}).",
        )
        for (old, new), count in totals.items()
    ]
    if declared:
        notes.append(
            Note(
                "codes_missing",
                f"Read the file's declared missing codes as no response: {listing(declared, 20)}. "
                "To score one instead, name it in recode= (--recode).",
            )
        )
    held = {old for old, _ in totals}
    return notes + [
        Note("code_unused", f"recode= names {_describe(old)}, which no item holds.")
        for old in rules.recode
        if old not in held
    ]


def _describe(code: Value) -> str:
    return "an empty cell" if code is None else f"the code {code!r}"
