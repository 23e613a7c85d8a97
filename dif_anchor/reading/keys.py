"""The answer key in its many forms, and scoring raw answers by it as right or wrong."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.files import as_path
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value, as_list, fold, label_of, value_of
from dif_anchor.reading.codes import Coded, ItemCells, ItemRules, by_item, one_per_item
from dif_anchor.reading.formats import has_header_rows, read_file
from dif_anchor.reading.roles import Roles
from dif_anchor.reading.scoring import main_run, refuse_strays
from dif_anchor.reading.table import Request, Table
from dif_anchor.text import counted, listing

Key: TypeAlias = Mapping[int, set[Value]]
"""An item's position, and the answers that are right."""

_ANY_MARKED, _MARKED_LETTER = re.compile(r"\*.*|.*\*"), re.compile(r"\w ?\*")
_USUAL_OPTIONS = range(1, 6)
_FARTHEST_LETTER = 4
FIRST_ROW, VALUE_LABELS = "first row", "labels"
_HEADINGS = {"key", "keys", "answer", "answers", "correct", "correct answer", "solution"}
_FORMS = (
    f"a mapping from item to answer, the answers in the items' order, a file of them, {FIRST_ROW!r}, the label that "
    f"marks the key's row, or {VALUE_LABELS!r} for a * in the value labels"
)


def may_name_a_row(key: Any) -> bool:
    return isinstance(key, str) and fold(key) not in (FIRST_ROW, VALUE_LABELS) and not key_files(key)


def key_files(key: Any) -> tuple[Path, ...]:
    # Path.is_file fails on a key of several hundred letters.
    is_file = isinstance(key, os.PathLike) or (isinstance(key, str) and os.path.isfile(key))  # noqa: PTH113
    return (as_path(key).resolve(),) if is_file else ()


def take_key_row(table: Table, roles: Roles, key: Any) -> tuple[Table, Roles, Any]:
    """If `key` names a row, the table without it and the answers in it. The column that marks the row is no item."""
    if isinstance(key, str) and fold(key) == FIRST_ROW:
        row, marker = 0, None
    elif may_name_a_row(key) and (found := _marked_row(table, key)):
        row, marker = found
    else:
        return table, roles, key
    if marker is not None:
        roles = replace(roles, others=(*roles.others, marker))
    taken = roles.taken
    cells = enumerate(zip(table.names, table.frame.iloc[row].tolist(), strict=True))
    answers = {
        name: _alternatives(cell)
        for at, (name, cell) in cells
        if name and at not in taken and value_of(cell) is not None
    }
    rest = table.take(np.delete(np.arange(len(table.frame)), row))
    return rest.noting(Note("key_applied", f"Took the key from {table.place(row)}.")), roles, answers


def _marked_row(table: Table, label: str) -> tuple[int, int] | None:
    """The row and column of the one cell that holds the label."""
    texts = [at for at, kind in enumerate(table.frame.dtypes.tolist()) if not pd.api.types.is_numeric_dtype(kind)]
    for at in texts:
        cell_of_row, distinct = pd.factorize(table.frame.iloc[:, at])
        marks = [number for number, cell in enumerate(distinct.tolist()) if fold(cell) == fold(label)]
        rows = np.flatnonzero(np.isin(cell_of_row, marks))
        if len(rows) == 1:
            return int(rows[0]), at
    return None


def _alternatives(cell: Any) -> list[Any]:
    return cell.split("|") if isinstance(cell, str) else as_list(cell)


def make_key(key: Any, cells: ItemCells, other_columns: Collection[str], *, in_study: bool) -> Key:
    """An option that a value label marks, as 'C*' in TIMSS, is the key of an item that is given no other."""
    items = cells.items
    by_labels = isinstance(key, str) and fold(key) == VALUE_LABELS
    marked = _marked_options(cells, _ANY_MARKED if by_labels else _MARKED_LETTER, in_cells=in_study)
    if by_labels and not marked:
        raise DifAnchorError(f"No value label of the items is marked with a *. key= (--key) takes {_FORMS}.")
    given = by_item(None if by_labels else _as_mapping(key, items), items, other_columns, "key")
    pairs = [(item, {_code_of(own, cells.labels.get(item, {})) for own in as_list(right)}) for item, right in given]
    for item, right in pairs:
        if not right or None in right:
            raise DifAnchorError(f"key= has no answer for {items[item]!r}. Give one, or leave the item out of the key.")
    return marked | one_per_item(pairs, items, "key")


def _marked_options(cells: ItemCells, mark: re.Pattern[str], *, in_cells: bool) -> dict[int, set[Value]]:
    """`in_cells` allows for a reader that has put the labels in place of the codes, as `pandas.read_spss` does."""
    labels = dict(cells.labels)
    if in_cells and any(isinstance(value, str) for value in cells.values):
        unlabelled = (item for item in range(len(cells.items)) if item not in labels)
        labels |= {item: {code: str(code) for code in cells.written(item)} for item in unlabelled}
    marked = {item: {code for code in own if mark.fullmatch(own[code].strip())} for item, own in labels.items()}
    return {item: right for item, right in marked.items() if right}


def _code_of(answer: Any, labels: Mapping[Value, str]) -> Value:
    """A key may name an option by its value label: B for the code 2."""
    value = value_of(answer)
    if not isinstance(value, str) or value in labels:
        return value
    codes = [code for code, label in labels.items() if value_of(label.strip("* ")) == value]
    return codes[0] if len(codes) == 1 else value


def _as_mapping(key: Any, items: Sequence[str]) -> Any:
    if key is None or isinstance(key, Mapping) or (isinstance(key, pd.Series) and _names_items(key.index, items)):
        return key
    for path in key_files(key):
        return _from_table(read_file(path, Request(header=())), items, has_names=not has_header_rows(path))
    if isinstance(key, pd.DataFrame):
        return _from_table(Table(key, tuple(map(str, key.columns))), items, has_names=True)
    return _in_order(as_list(key), items)


def _in_order(answers: list[Any], items: Sequence[str]) -> dict[str, list[Any]]:
    if len(answers) == 1 and re.fullmatch(r"[\w |]+", text := label_of(answers[0])):
        # 'BDAC', 'B D A C', or in blocks as 'BDACC ABDDA'.
        splits = text.split(), list(text.replace(" ", ""))
        answers = next((own for own in splits if len(own) == len(items)), answers)
    if len(answers) == 1:
        raise DifAnchorError(
            f"key= (--key) is {answers[0]!r}, which is no file, marks no single row, and has not one answer for each "
            f"of the {len(items)} items. It takes {_FORMS}."
        )
    if len(answers) != len(items):
        raise DifAnchorError(
            f"key= (--key) lists {counted(len(answers), 'answer')} for {counted(len(items), 'item')} "
            f"({listing(items, 4)}). Give one for each in their order, or name the items, as in M01=B."
        )
    return dict(zip(items, map(_alternatives, answers), strict=True))


def _from_table(table: Table, items: Sequence[str], *, has_names: bool) -> dict[str, list[Any]]:
    """The answers below the items' names, beside them, or alone in the items' order."""
    rows = table.frame.dropna(how="all").to_numpy(dtype=object).tolist()
    if has_names:
        rows.insert(0, list(table.names))
    columns = [list(column) for column in zip(*rows, strict=True)]
    for lines in (rows, columns):
        names = next((line for line in lines if _names_items(line, items)), None)
        others = [line for line in lines if line is not names]
        headed = [line for line in others if fold(line[0]) in _HEADINGS] if len(others) > 1 else others
        if names and len(headed) == 1:
            known = set(map(fold, items))
            pairs = zip(map(label_of, names), headed[0], strict=True)
            return {
                name: _alternatives(cell) for name, cell in pairs if fold(name) in known and value_of(cell) is not None
            }
        if names:
            raise DifAnchorError(
                "The key's table names the items, but not one column of answers. Head that column 'key'."
            )
    if len(headed := [column for column in columns if fold(column[0]) in _HEADINGS]) == 1 < len(columns):
        return _beside_numbers(headed[0][1:], [column[1:] for column in columns if column is not headed[0]], items)
    cells = [cell for row in rows for cell in row if value_of(cell) is not None]
    return _in_order(cells[1:] if len(columns) == 1 and len(cells) == len(items) + 1 else cells, items)


def _beside_numbers(answers: list[Any], others: list[list[Any]], items: Sequence[str]) -> dict[str, list[Any]]:
    """A table that names no item must count them off, or it is unclear whose answers these are."""
    if not any(list(map(value_of, column)) == list(range(1, len(column) + 1)) for column in others):
        raise DifAnchorError(
            f"The key's table neither names the items ({listing(items, 4)}) nor numbers them 1, 2, ... in their order."
        )
    return _in_order(answers, items)


def _names_items(cells: Iterable[Any], items: Sequence[str]) -> bool:
    """Where items are called by their numbers, a line of answers must not pass for their names."""
    texts = [fold(label_of(cell)) for cell in cells if value_of(cell) is not None]
    return len(set(texts) & set(map(fold, items))) > 1 and len(set(texts)) == len(texts)


def apply_key(
    cells: ItemCells, coded: Coded, key: Key, rules: Sequence[ItemRules], place: Callable[[int], str], *, few: bool
) -> Coded:
    """With `few` persons, it is no sign of a fault that nobody chose the right answer."""
    if not key:
        return coded
    used = coded.used
    _refuse_erased_keys(cells, coded, key)
    unchosen = [item for item, right in key.items() if used[item] and right.isdisjoint(used[item]) and not few]
    doubts = [
        Note(
            "key_doubtful",
            f"Nobody gave the keyed answer {_answers(key[item])} to {cells.items[item]}, "
            f"whose answers are {_answers(used[item])}. Check key= (--key).",
        )
        for item in unchosen
    ]
    if len(unchosen) > max(len(key) / 2, 1):
        raise DifAnchorError(f"The key does not fit {counted(len(unchosen), 'item')}. {doubts[0]}")
    _refuse_stray_answers(cells, coded, key, set().union(*(own.intended for own in set(rules))), place, few=few)
    codes = [
        tuple(None if code is None else int(code in key[item]) for code in own) if item in key else own
        for item, own in enumerate(coded.codes)
    ]
    answers = _answers({answer for item in key for answer in used[item]})
    note = f"Scored {counted(len(key), 'item')} by the key as 1 (right) or 0 (wrong), from the answers {answers}."
    if rest := [name for item, name in enumerate(cells.items) if item not in key]:
        note += f" Without a key, and so taken as scored: {listing(rest)}."
    return Coded(codes, coded.counts, (*coded.notes, Note("key_applied", note), *doubts))


def _answers(answers: Collection[Value]) -> str:
    texts = [repr(answer) for answer in answers]
    return listing(sorted(texts, key=lambda text: (len(text), text)), 20)


def _refuse_erased_keys(cells: ItemCells, coded: Coded, key: Key) -> None:
    """A code can mean 'not reached' in one item and be the right answer of another."""
    for item, right in key.items():
        for value, code, count in zip(cells.values, coded.codes[item], coded.counts[item], strict=True):
            if count and value in right and (code is None or right.isdisjoint(coded.codes[item])):
                raise DifAnchorError(
                    f"The key of {cells.items[item]!r} is {value!r}, but missing= or recode= removes that code first. "
                    f"Declare it missing only for the items where it is, as in missing={{'M01*': [{value!r}]}} "
                    f"(--missing 'M01*={value}')."
                )


def _refuse_stray_answers(
    cells: ItemCells, coded: Coded, key: Key, intended: set[Value], place: Callable[[int], str], *, few: bool
) -> None:
    """An undeclared 9 among the options 1 to 4, or A to D, would silently count as wrong."""
    used = coded.used
    numbered = [item for item, right in key.items() if all(isinstance(answer, int) for answer in right)]
    run = main_run((used[item] | key[item]) - (intended - key[item]) for item in numbered)
    if few and numbered:
        run = list(range(min(_USUAL_OPTIONS[0], *run), max(_USUAL_OPTIONS[-1], *run) + 1))
    strays: list[set[Value]] = [set() for _ in used]
    letters: set[Value] = set()
    keyed = {answer for right in key.values() for answer in right if isinstance(answer, str) and len(answer) == 1}
    for item, right in key.items():
        # Any other key belongs to an open question, where every answer is possible.
        if right.issubset(run):
            strays[item] = used[item].difference(run, intended)
        elif all(isinstance(answer, str) and len(answer) == 1 and answer.isalpha() for answer in right):
            own = {answer for answer in used[item] if isinstance(answer, str) and _is_option(answer, keyed)}
            strays[item], letters = used[item] - own - intended, letters | own
    rule = "The options of keyed items must be neighbouring letters or consecutive whole numbers"
    refuse_strays(cells, coded, strays, [*run, *sorted(letters, key=str)], place, rule)


def _is_option(answer: str, keyed: Collection[str]) -> bool:
    """Among keys from A to E, an M or an X stands for 'missing'. Two keys may be T and F, and show no such range."""
    if len(answer) > 1 or len(keyed) < 3:
        return answer.isalpha()
    return answer.isalpha() and any(abs(ord(answer) - ord(right)) <= _FARTHEST_LETTER for right in keyed)
