"""From the item columns as written to codes, under `missing`, `recode` and the file's own declarations."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_hashable

from dif_anchor.arrays import Indices
from dif_anchor.data.responses import batches, tally
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Declared, Value, as_list, fold, has_levels, label_of, value_of
from dif_anchor.reading.names import find_names, is_pattern
from dif_anchor.reading.table import Table, as_slice
from dif_anchor.text import counted, listing

NOT_AN_ITEM = "If the column is not an item, name the items with items= (--items)."
IF_CONTINUOUS = "Answers that are measured, not chosen from categories, need continuous=True (--continuous)."
IF_STRINGS = "If one column holds each person's answers as a string, name that column alone."
HOW_TO_RECODE = (
    "Declare codes for 'no response' with missing= (--missing), and translate others with recode= (--recode)."
)

# Far more than any test uses; keeps a slot within one byte.
_MAX_VALUES = 120
# Cells such as 1, '1' and '1.0' are one value.
_MAX_SPELLINGS = 8 * _MAX_VALUES
_DIRECT_VALUES = 10
_COUNT_NAMES = re.compile(r"(freq(uency|uencies|s)?|counts?|n|obs(erved)?|anzahl)=?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ItemCells:
    """The item columns as written: `slots` is items x rows, and points into `values`.

    `labels` holds the value labels of the items that have some, and `levels` the answers of ordered text items.
    """

    items: tuple[str, ...]
    values: tuple[Value, ...]
    slots: NDArray[np.int8]
    labels: Mapping[int, Mapping[Value, str]]
    levels: Mapping[int, tuple[str, ...]]

    def written(self, item: int) -> set[Value]:
        """The codes that an item holds, with those that its file declares missing."""
        return {_written(self.values[slot]) for slot in np.unique(self.slots[item]).tolist()} - {None}

    def take(self, rows: Indices) -> "ItemCells":
        return replace(self, slots=self.slots.take(rows, axis=1))

    def spread(self, items: tuple[str, ...], n_persons: int, places: tuple[Indices, Indices]) -> "ItemCells":
        """From one column with a row per response, and each row's item and person."""
        slots = np.zeros((len(items), n_persons), dtype=np.int8)
        slots[places] = self.slots[0]
        labels = {item: own for own in self.labels.values() for item in range(len(items))}
        levels = {item: own for own in self.levels.values() for item in range(len(items))}
        return ItemCells(items, self.values, slots, labels, levels)

    def counts(self) -> Indices:
        """Items x values: how often each was written."""
        return tally(self.slots, len(self.values))


def names_counts(column: str) -> bool:
    return _COUNT_NAMES.fullmatch(column) is not None


def read_cells(table: Table, columns: Sequence[int], rows: Indices) -> ItemCells:
    """Find the distinct values first, so that each is interpreted once however often it occurs."""
    items = tuple(table.names[column] for column in columns)
    slot_of: dict[Value, int] = {None: 0}
    slots = np.empty((len(columns), len(rows)), dtype=np.int8)
    types = table.frame.dtypes.tolist()
    factors = {item: types[at] for item, at in enumerate(columns) if isinstance(types[at], pd.CategoricalDtype)}
    for run in batches(len(columns), len(table.frame)):
        part = table.frame.iloc[:, as_slice(columns[run])]
        # Beside whole numbers, pandas would cast a categorical's empty cells to whole numbers too.
        kind = object if factors else None
        batch = (part.take(rows) if len(rows) < len(part) else part).to_numpy(dtype=kind).T
        try:
            indices, distinct = _factorize(batch.ravel())
        except TypeError as error:
            nested = (item for item, own in zip(items[run], batch, strict=True) if not all(map(is_hashable, own)))
            raise DifAnchorError(f"Column {next(nested)!r} holds lists or tables. {NOT_AN_ITEM}") from error
        lookup = [slot_of.setdefault(value_of(cell), len(slot_of)) for cell in distinct[:_MAX_SPELLINGS]]
        if len(slot_of) > _MAX_VALUES or len(distinct) > len(lookup):
            raise _too_many_values(items[run], batch)
        slots[run] = looked_up([*lookup, 0], indices).reshape(batch.shape)
    labels = {item: table.value_labels[name] for item, name in enumerate(items) if name in table.value_labels}
    return ItemCells(items, tuple(slot_of), slots, labels, _ordered_levels(factors))


def looked_up(entries: Sequence[int], positions: NDArray[Any]) -> NDArray[np.int8]:
    """`entries[positions]`, where -1 is the last. NumPy would first widen positions that are single bytes."""
    table = np.array(entries, dtype=np.int8)
    if positions.itemsize > 1:
        return table.take(positions)
    of_each_byte = table.tobytes().ljust(256, table[-1].tobytes())
    return np.frombuffer(bytearray(positions).translate(of_each_byte), np.int8).reshape(positions.shape)


def _factorize(cells: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    """Each cell's position among some values that include all, or -1 if empty. Small whole numbers need no hashing."""
    if cells.dtype.kind in "iuf" and len(cells):
        lowest, highest = np.fmin.reduce(cells), np.fmax.reduce(cells)
        if -1 <= lowest <= highest < _DIRECT_VALUES:
            real = cells.dtype.kind == "f"
            # fmax turns the empty cells into one more number.
            filled = np.fmax(cells, -2) if real else cells
            whole = filled.astype(np.int8)
            if not real or (whole == filled).all():
                return whole + 1, list(range(-1, int(highest) + 1))
    indices, distinct = pd.factorize(cells)
    return indices, list(distinct[: _MAX_SPELLINGS + 1])


def _ordered_levels(factors: Mapping[int, pd.CategoricalDtype]) -> dict[int, tuple[str, ...]]:
    """Levels that are not declared ordered count too, if several items share an order that is not the alphabet's."""
    texts = {item: tuple(map(label_of, own.categories)) for item, own in factors.items() if _has_text_levels(own)}
    shared = Counter(texts.values())
    return {
        item: levels
        for item, levels in texts.items()
        if factors[item].ordered or (shared[levels] == len(texts) > 1 and not _is_alphabetical(levels))
    }


def _has_text_levels(factor: pd.CategoricalDtype) -> bool:
    """Levels that are all numbers are codes like any other."""
    return has_levels(factor) and any(isinstance(value_of(level), str) for level in factor.categories)


def _is_alphabetical(levels: Sequence[str]) -> bool:
    """Locales differ on capitals, blanks and punctuation."""
    orders = str, fold, lambda level: "".join(filter(str.isalnum, fold(level)))
    return any(list(levels) == sorted(levels, key=order) for order in orders)


def _too_many_values(items: Sequence[str], batch: NDArray[Any]) -> DifAnchorError:
    distinct = {item: pd.unique(column) for item, column in zip(items, batch, strict=True)}
    worst = max(distinct, key=lambda item: len(distinct[item]))
    values = [value for value in map(value_of, distinct[worst][:_MAX_VALUES].tolist()) if value is not None]
    advice = [NOT_AN_ITEM]
    if all(isinstance(value, int | float) for value in values):
        advice.append(IF_CONTINUOUS)
    if len({len(cell) for cell in distinct[worst][:_MAX_VALUES].tolist() if isinstance(cell, str)}) == 1:
        advice.append(IF_STRINGS)
    return DifAnchorError(
        f"Column {worst!r} holds {counted(len(distinct[worst]), 'different value')} ({listing(values, 4)}), too many "
        f"for an item. {' '.join(advice)}"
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


Translation: TypeAlias = Mapping[Value, Value]


@dataclass(frozen=True)
class Rules:
    """`missing` and `recode` hold everywhere. `missing_for` and `recode_for` map names or patterns to further ones."""

    missing: frozenset[Value]
    missing_for: Mapping[Any, frozenset[Value]]
    recode: Translation
    recode_for: Mapping[Any, Translation]

    def missing_in(self, column: str) -> frozenset[Value]:
        """The codes declared for a column by its name. A pattern is meant for items."""
        return frozenset().union(*(codes for name, codes in self.missing_for.items() if fold(name) == fold(column)))

    def of_items(self, items: Sequence[str], other_columns: Collection[str]) -> "list[ItemRules]":
        own = [ItemRules(self.missing, self.recode)] * len(items)
        for item, more in by_item(self.missing_for or None, items, other_columns, "missing"):
            own[item] = replace(own[item], missing=own[item].missing | more)
        # An item's own entry overrides a pattern's, in whichever order they were given.
        named_last = dict(sorted(self.recode_for.items(), key=lambda entry: not is_pattern(str(entry[0]))))
        for item, more in by_item(named_last or None, items, other_columns, "recode"):
            own[item] = replace(own[item], recode={**own[item].recode, **more})
        return own


@dataclass(frozen=True, eq=False)
class ItemRules:
    """One item's rules. `preset` holds the scores that a study or the order of levels gives; it yields to the rest."""

    missing: frozenset[Value]
    recode: Translation
    preset: Translation = field(default_factory=dict)

    def entry_for(self, written: Value) -> list[Value]:
        """The entry of `recode` for a code, if any: its own, or one such as '2?' for all with that first digit."""
        by_digit = [f"{written // 10}?"] if isinstance(written, int) and written >= 0 else []
        return [entry for entry in (written, *by_digit) if entry in self.recode][:1]

    def code(self, value: Value) -> Value:
        written = _written(value)
        if written in self.missing:
            return None
        if entry := self.entry_for(written):
            return self.recode[entry[0]]
        return self.preset.get(written, None if isinstance(value, Declared) else value)

    @property
    def intended(self) -> set[Value]:
        """The codes that were given on purpose, and so are no strays."""
        return {*self.recode.values(), *self.preset.values()}


@dataclass(frozen=True, eq=False)
class Coded:
    """For each item and each of `ItemCells.values`: the code that it stands for, and how often it was written."""

    codes: list[tuple[Value, ...]]
    counts: list[list[int]]
    notes: tuple[str, ...]

    @cached_property
    def used(self) -> list[set[Value]]:
        return [set(compress(codes, counts)) - {None} for codes, counts in zip(self.codes, self.counts, strict=True)]


def make_rules(missing: Any, recode: Any) -> Rules:
    if recode is not None and not isinstance(recode, Mapping):
        raise DifAnchorError(f"recode= takes a mapping such as {{7: 0}}, not {recode!r}.")
    entries = (recode or {}).items()
    recode_for = {items: _translation(own) for items, own in entries if isinstance(own, Mapping)}
    general = _translation({old: new for old, new in entries if not isinstance(new, Mapping)})
    given = missing if isinstance(missing, Mapping) else {"*": missing}
    codes = {items: _codes(as_list(own)) for items, own in given.items()}
    return Rules(codes.pop("*", frozenset()), codes, general, recode_for)


def _codes(entries: list[Any]) -> frozenset[Value]:
    """A list on the command line splits a label such as 'No, not asked', so neighbouring words also count together."""
    words = [entry for entry in entries if isinstance(value_of(entry), str)]
    spans = (words[first : first + size] for size in (2, 3) for first in range(len(words) - size + 1))
    return frozenset(map(value_of, [*entries, *map(", ".join, spans)])) - {None}


def _translation(given: Mapping[Any, Any]) -> Translation:
    # The command line can write None only as text.
    translation = {value_of(old): None if fold(new) == "none" else value_of(new) for old, new in given.items()}
    for old, new in translation.items():
        if isinstance(new, str | float):
            raise DifAnchorError(f"recode= turns {old!r} into {new!r}. New codes must be whole numbers, or None.")
    return translation


def level_scores(levels: Sequence[str], rules: ItemRules) -> Translation:
    """Ordered text is scored 0, 1, ... without its missing levels, unless `recode` scores some of it."""
    answers = [value for value in map(value_of, levels) if value is not None and rules.code(value) is not None]
    if any(rules.entry_for(value) for value in answers):
        return {}
    return {value: score for score, value in enumerate(dict.fromkeys(answers))}


def apply_rules(cells: ItemCells, rules: Sequence[ItemRules]) -> Coded:
    translated = {own: tuple(map(own.code, cells.values)) for own in set(rules)}
    counts = cells.counts()
    items_under: dict[ItemRules, list[int]] = {}
    for item, own in enumerate(rules):
        items_under.setdefault(own, []).append(item)
    totals = {own: counts[items].sum(axis=0) for own, items in items_under.items()}
    return Coded([translated[own] for own in rules], counts.tolist(), tuple(_notes(cells.values, totals)))


def _written(value: Value) -> Value:
    return value.code if isinstance(value, Declared) else value


def _notes(values: Sequence[Value], totals: Mapping[ItemRules, Indices]) -> list[str]:
    """What was read as something else, and which entries of `recode` never applied."""
    changes, declared, applied = Counter[tuple[Value, Value]](), Counter[Value](), set[Value]()
    for rules, counts in totals.items():
        for value, count in compress(zip(values, counts.tolist(), strict=True), counts):
            written = _written(value)
            applied.update(entry := rules.entry_for(written))
            if written in rules.missing or entry:
                changes[written, rules.code(value)] += count
            elif isinstance(value, Declared) and written not in rules.preset:
                declared[written] += count
    notes: list[str] = [change_note(*change, changes[change]) for change in sorted(changes, key=str)]
    if declared:
        tally = listing((f"{code!r} ({counted(declared[code], 'time')})" for code in sorted(declared, key=str)), 20)
        advice = "To score one instead, name it in recode= (--recode)."
        notes.append(Note("codes_missing", f"Read the file's declared missing codes as no response: {tally}. {advice}"))
    idle = dict.fromkeys(old for rules in totals for old in rules.recode if old not in applied)
    return notes + [Note("code_unused", f"recode= names {_describe(old)}, which no item holds.") for old in idle]


def change_note(old: Value, new: Value, count: int) -> Note:
    times = counted(count, "time")
    if new is None:
        return Note("codes_missing", f"Read {_describe(old)} as no response ({times}).")
    if new == old:
        return Note("codes_recoded", f"Kept {_describe(old)} as an answer ({times}).")
    return Note("codes_recoded", f"Read {_describe(old)} as {new} ({times}).")


def _describe(code: Value) -> str:
    return "an empty cell" if code is None else f"the code {code!r}"
