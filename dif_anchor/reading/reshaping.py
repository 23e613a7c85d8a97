"""Published layouts that are not yet a row per person and a column per item: counted patterns, strings and waves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.data.responses import MAX_ITEMS, MIN_ITEMS
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import as_list, fold, label_of
from dif_anchor.reading.names import find_names, named, refuse_repeated
from dif_anchor.reading.roles import Roles
from dif_anchor.reading.table import Table, numbers, refuse_cells, unbundled
from dif_anchor.text import counted, listing

# Persons times columns. At 8 bytes a cell, the expanded table takes 400 MB.
MAX_EXPANDED_CELLS = 50_000_000


def expand_counts(table: Table, column: int) -> Table:
    """A row for each person that a row stands for, so that all else is as with the persons' own data."""
    rows = np.arange(len(table.frame))
    counts = numbers(table, column, rows)
    # An empty row holds no pattern, and so needs no count.
    counts[table.frame.isna().all(axis=1).to_numpy()] = 0
    rule = "A frequency must be a whole number of at least 0. Sampling weights go in weights= (--weights)."
    refuse_cells(table, column, rows, ~np.isfinite(counts) | (counts < 0) | (counts != np.round(counts)), rule)
    persons, most = counts.sum(), MAX_EXPANDED_CELLS // len(table.names)
    if not 0 < persons <= most:
        raise DifAnchorError(
            f"The frequencies add up to {persons:,.0f} persons, but with {len(table.names)} columns there can be 1 to "
            f"{most:,}. If they are population totals, they are sampling weights: name them with weights= (--weights)."
        )
    note = f"Read {counted(len(rows), 'row')} as the patterns of {counted(int(persons), 'person')}."
    return table.take(np.repeat(rows, counts.astype(np.intp))).noting(Note("reshaped", note))


def may_be_strings(items: Sequence[Any]) -> bool:
    """So few columns cannot be a test, unless each holds several answers."""
    return 0 < len(items) < MIN_ITEMS


def split_strings(table: Table, items: list[Any]) -> tuple[Table, list[Any]]:
    """If `items` names columns of response strings, the table with a column per character, and those columns' names."""
    found = [named(label_of(entry), table.names) for entry in items] if may_be_strings(items) else []
    if not found or any(len(own) != 1 for own in found):
        return table, items
    strings = {own[0]: _strings(table, own[0]) for own in found}
    if any(own.str.len().max() == 1 for own in strings.values()):
        return table, items
    parts, notes = [], []
    for column, own in strings.items():
        name = table.names[column]
        width = _common_width(table, column, own)
        stem = name if len(strings) > 1 or named("item1", table.known) else "item"
        characters = own.str.ljust(width).to_numpy(dtype=f"U{width}").view("U1").reshape(len(own), width)
        parts.append(pd.DataFrame(characters, table.frame.index, [f"{stem}{at + 1}" for at in range(width)], object))
        notes.append(Note("reshaped", f"Read each character of {name!r} as an answer: {stem}1 to {stem}{width}."))
    names = [name for part in parts for name in part.columns]
    frame = pd.concat([table.frame, *parts], axis=1)
    return replace(table, frame=frame, names=(*table.names, *names)).noting(*notes), names


def _strings(table: Table, column: int) -> "pd.Series[str]":
    cells = table.frame.iloc[:, column]
    texts = [cell if isinstance(cell, str) else label_of(cell) for cell in cells.astype(object).mask(cells.isna(), "")]
    return pd.Series(texts)


def _common_width(table: Table, column: int, strings: "pd.Series[str]") -> int:
    """A shorter string may have lost a character anywhere, so its answers cannot be assigned to items."""
    lengths = strings.str.len().to_numpy()
    if not lengths.any():
        raise DifAnchorError(f"Column {table.names[column]!r} is empty. Check items= (--items).")
    width = int(np.bincount(lengths[lengths > 0]).argmax())
    rule = (
        f"Most of its response strings have {width} characters, and all must. Read them as text, which keeps leading "
        "zeros; if gaps are blanks, give the file's layout with positions= (--positions sex=7,answers=9-16). "
        f"If the column is one item, name at least {MIN_ITEMS} with items= (--items)."
    )
    refuse_cells(table, column, np.arange(len(lengths)), (lengths > 0) & (lengths != width), rule)
    if width > MAX_ITEMS:
        raise DifAnchorError(
            f"The strings in {table.names[column]!r} hold {width:,} items; the limit is {MAX_ITEMS:,}."
        )
    return width


def wave_entries(waves: Any) -> dict[str, list[Any]]:
    """Each wave's names, patterns or ranges."""
    if waves is None:
        return {}
    if not isinstance(waves, Mapping) or len(waves) < 2 or not all(map(as_list, waves.values())):
        raise DifAnchorError(
            "waves= (--waves) gives each of at least two waves its columns, as in {'pre': '*_t1', 'post': '*_t2'} "
            "(--waves 'pre=*_t1,post=*_t2')."
        )
    return {label_of(label): as_list(entries) for label, entries in waves.items()}


def stack_waves(table: Table, roles: Roles, waves: Mapping[str, list[Any]]) -> tuple[Table, Roles]:
    """A row per person and wave. The wave is (part of) the group, and the person is the unit unless there is one."""
    columns = _wave_columns(table, roles, waves)
    items = _wave_items(table, waves, columns)
    kept, size = sorted(roles.taken), len(table.frame)
    rows = np.tile(np.arange(size), len(waves))
    stacked = pd.concat([table.frame.iloc[:, columns[label]].set_axis(items[label], axis=1) for label in waves])
    wave = pd.Categorical.from_codes(np.repeat(np.arange(len(waves)), size), pd.Index(list(waves)))
    persons = table.frame.iloc[rows, kept].reset_index(drop=True)
    frame = pd.concat([persons, pd.DataFrame({0: wave, 1: rows}), stacked.reset_index(drop=True)], axis=1)
    wave_at, person_at = len(kept), len(kept) + 1
    roles = roles.moved(kept.index)
    roles = replace(roles, compared=(*roles.compared, wave_at), units=roles.units or (person_at,))
    index = table.index.take(rows).to_frame(index=False).assign(wave=np.asarray(wave))
    renamed = {table.names[at]: item for label in waves for at, item in zip(columns[label], items[label], strict=True)}
    note = f"Read the waves {listing(waves)} side by side, with the items {listing(stacked.columns)}."
    if person_at in roles.units:
        note += " Each person is one sampling unit."
    stacked_table = Table(
        frame.set_axis(table.frame.index.take(rows)),
        (*(table.names[at] for at in kept), "wave=", "person=", *stacked),
        table.row_word,
        (*table.notes, Note("reshaped", note)),
        {renamed.get(name, name): labels for name, labels in table.value_labels.items()},
        own_index=pd.MultiIndex.from_frame(index, names=[*(name or "row" for name in table.index.names), "wave"]),
    )
    return stacked_table, replace(roles, others=(person_at,))


def _wave_columns(table: Table, roles: Roles, waves: Mapping[str, list[Any]]) -> dict[str, list[int]]:
    """Where one wave's columns are all among another's, as with 'q*' and 'q*_post', they belong to the narrower."""
    found = {}
    for label, entries in waves.items():
        matched = find_names(unbundled(entries, table.bundles), table.known, f"column (of the wave {label})")
        found[label] = [at for at in matched if at not in roles.taken]
    columns = {
        label: [at for at in own if not any(at in other and set(other) < set(own) for other in found.values())]
        for label, own in found.items()
    }
    everything = [at for own in columns.values() for at in own]
    if shared := sorted({at for at in everything if everything.count(at) > 1}):
        raise DifAnchorError(
            f"waves= (--waves) puts {listing(table.names[at] for at in shared)} in more than one wave. "
            "Give each wave a pattern of its own."
        )
    return columns


def _wave_items(table: Table, waves: Mapping[str, list[Any]], columns: Mapping[str, list[int]]) -> dict[str, list[str]]:
    """Under patterns, an item is its column's name less what marks the wave. Lists are matched by position."""
    names = {label: [table.names[at] for at in own] for label, own in columns.items()}
    patterns = [_fixed_ends(entries, names[label]) for label, entries in waves.items()]
    if not all(patterns):
        if len(set(map(len, names.values()))) > 1:
            sizes = listing(f"{len(own)} in {label}" for label, own in names.items())
            raise DifAnchorError(
                f"Listed columns are matched by position, so each wave needs as many, but there are {sizes}. "
                "To match them by name, give each wave one pattern such as '*_t1'."
            )
        return dict.fromkeys(waves, next(iter(names.values())))
    heads, tails = zip(*filter(None, patterns), strict=True)
    # 't1_item*' and 't2_item*' share 'item'.
    stem = heads[0] if len(set(heads)) == 1 else _common_ending(heads).lstrip("_.- ")
    ending = tails[0] if len(set(tails)) == 1 else ""
    spelling: dict[str, str] = {}
    items = {}
    for (label, own), head, tail in zip(names.items(), heads, tails, strict=True):
        cores = [stem + name[len(head) : len(name) - len(tail)] + ending for name in own]
        items[label] = [spelling.setdefault(fold(core), core) for core in cores]
        refuse_repeated(items[label])
    return items


def _fixed_ends(entries: Sequence[Any], names: Sequence[str]) -> tuple[str, str] | None:
    """If a wave is given by one pattern, what that has before its first wildcard and after its last."""
    brackets_are_text = any("[" in name for name in names)
    wildcard = r"[*?]" if brackets_are_text else r"[*?]|\[.+?\]"
    parts = re.split(wildcard, label_of(entries[0]))
    return (parts[0], parts[-1]) if len(entries) == 1 and len(parts) > 1 else None


def _common_ending(texts: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*map(reversed, texts), strict=False))
    return "".join(letters[0] for letters in shared)[::-1]
