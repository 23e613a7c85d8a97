"""Which group each row belongs to, and which group is the reference."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Indices
from dif_anchor.data.responses import ALONE, MAX_GROUPS
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Declared, Value, fold, has_levels, label_of, value_of
from dif_anchor.reading.codes import Rules
from dif_anchor.reading.names import rejoined
from dif_anchor.reading.table import Table
from dif_anchor.text import counted, listing, suggestion

NO_GROUP = -1
OTHER_GROUP = -2
_ZERO_DECIMALS = re.compile(r"^(-?\d+)\.0+$")
_STRAY_MARKS = " .,;:'\"`"


@dataclass(frozen=True, eq=False)
class Grouping:
    """`membership` gives each row's position in `labels`, or `NO_GROUP`, or `OTHER_GROUP`."""

    labels: tuple[str, ...]
    membership: Indices
    notes: tuple[str, ...]
    lacking: str = "a group"
    """What the rows of `NO_GROUP` are without."""


def one_group(table: Table) -> Grouping:
    return Grouping((ALONE,), np.zeros(len(table.frame), dtype=np.intp), ())


def assign_groups(table: Table, columns: Sequence[int], chosen: Sequence[Any], rules: Rules) -> Grouping:
    """Several columns are crossed."""
    if len(columns) == 1:
        grouping = _by_column(table, columns[0], chosen, rules)
    else:
        grouping = _crossed([_by_column(table, column, (), rules) for column in columns], chosen)
    _check_count(grouping.labels)
    return grouping


def _by_column(table: Table, column: int, chosen: Sequence[Any], rules: Rules) -> Grouping:
    value_labels, missing = table.value_labels.get(table.names[column], {}), rules.missing_in(table.names[column])
    cell_of_row, distinct = pd.factorize(table.frame.iloc[:, column])
    cells = distinct.tolist()
    texts = [_ZERO_DECIMALS.sub(r"\1", label_of(cell)) for cell in cells]
    sizes = np.bincount(cell_of_row + 1, minlength=len(texts) + 1)[1:]
    labels, notes = unify_spellings(texts, sizes, [label_of(name) for name in chosen], "group")
    names = _names([label for label in dict.fromkeys(labels) if label], value_labels)
    declared = {label for label, cell in zip(labels, cells, strict=True) if isinstance(cell, Declared)}
    blank = [label for label in names if value_of(label) in {None, *missing} or label in declared]
    coded = [label for label in names if value_of(label) in rules.missing and label not in blank]
    if len(names) - len(blank) - len(coded) >= 2:
        blank += coded
    usable = names.keys() - blank
    kept = _choose(chosen, names) or sorted(usable, key=lambda label: _order(names[label]))
    if not chosen and has_levels(distinct.dtype):
        by_level = [label for label in dict.fromkeys(labels[at] for at in distinct.argsort()) if label in usable]
        if by_level[:1] != kept[:1]:
            sentence = f"The reference group is {names[by_level[0]]}, the first level of {table.names[column]}."
            notes += [Note("reference_group", sentence)] * (not table.names[column].endswith("="))
        kept = by_level
    notes += [
        Note(
            "label_missing", f"The group label {names[label]!r} was read as 'no group'; list it in groups= to keep it."
        )
        for label in blank
        if label not in kept
    ]
    if named := [f"{label} = {names[label]}" for label in kept if names[label] != label]:
        notes.append(Note("groups_named", f"Named the groups by their value labels: {listing(named)}."))
    place = dict.fromkeys(["", *blank], NO_GROUP) | {label: at for at, label in enumerate(kept)}
    lookup = np.array([*(place.get(label, OTHER_GROUP) for label in labels), NO_GROUP])
    return Grouping(tuple(names[label] for label in kept), lookup[cell_of_row], tuple(notes))


def _crossed(parts: Sequence[Grouping], chosen: Sequence[Any]) -> Grouping:
    """The combinations that occur, named like 'female/Japan', in the order of the first column and then the next."""
    memberships = np.array([part.membership for part in parts])
    complete = (memberships >= 0).all(axis=0)
    combinations, combination_of_row = np.unique(memberships[:, complete], axis=1, return_inverse=True)
    labels = ["/".join(part.labels[at] for part, at in zip(parts, own, strict=True)) for own in combinations.T.tolist()]
    kept = _choose(chosen, dict(zip(labels, labels, strict=True))) or labels
    place = {label: at for at, label in enumerate(kept)}
    membership = np.full(len(complete), NO_GROUP)
    membership[complete] = np.array([place.get(label, OTHER_GROUP) for label in labels])[combination_of_row.ravel()]
    return Grouping(tuple(kept), membership, tuple(note for part in parts for note in part.notes))


def _choose(chosen: Sequence[Any], names: dict[str, str]) -> list[str]:
    return [_find(name, names) for name in rejoined([label_of(name) for name in chosen], names.values())]


def set_aside(grouping: Grouping, groups: Flags, note: Note) -> Grouping:
    """The grouping without some of its groups, whose rows then count as those of other groups."""
    position = np.append(np.where(groups, OTHER_GROUP, (~groups).cumsum() - 1), [OTHER_GROUP, NO_GROUP])
    labels = tuple(compress(grouping.labels, ~groups))
    return replace(grouping, labels=labels, membership=position[grouping.membership], notes=(*grouping.notes, note))


def _names(codes: list[str], value_labels: Mapping[Value, str]) -> dict[str, str]:
    """Each code's value label, if it has one. Codes that share a label stay apart."""
    names = {code: value_labels.get(value_of(code), "").strip() or code for code in codes}
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def _identity(label: str) -> Value:
    """'01', '1' and '1.0' name one group, and so do 'Japan' and 'JAPAN'."""
    value = value_of(label)
    return value if isinstance(value, int | float) and abs(value) < 2**53 else fold(label)


def unify_spellings(texts: list[str], sizes: Indices, chosen: list[str], noun: str) -> tuple[list[str], list[str]]:
    """Give labels that differ only in spelling their commonest one, unless the user tells them apart."""
    spellings: dict[Value, dict[str, int]] = {}
    for text, size in zip(texts, sizes.tolist(), strict=True):
        counts = spellings.setdefault(_identity(text), {})
        counts[text] = counts.get(text, 0) + size
    for identity, counts in list(spellings.items()):
        meant = _identity(next(iter(counts)).strip(_STRAY_MARKS))
        usual = sum(spellings.get(meant, {}).values())
        # A rare 'B.' beside a common 'B' is a slip.
        if meant not in (identity, "") and 10 * sum(counts.values()) <= usual:
            spellings[meant] |= spellings.pop(identity)
    unified: dict[str, str] = {}
    notes: list[str] = []
    for counts in spellings.values():
        if len(counts) > 1 and len(spellings) > 1 and len(counts.keys() & chosen) < 2:
            label = min(counts, key=lambda text: (-counts[text], text))
            unified |= dict.fromkeys(counts, label)
            notes.append(
                Note(
                    "labels_merged",
                    f"The labels {listing(map(repr, sorted(counts)))} were read as one {noun}, {label}.",
                )
            )
    return [unified.get(text, text) for text in texts], notes


def _find(name: Any, names: dict[str, str]) -> str:
    """The group with this name or, failing that, this code."""
    text = label_of(name)
    found = (
        [code for code, own in names.items() if own == text]
        or [code for code, own in names.items() if _identity(own) == _identity(text)]
        or [code for code in names if _identity(code) == _identity(text)]
    )
    if len(found) != 1:
        raise DifAnchorError(f"No row belongs to the group {text!r}. {suggestion(text, names.values())}")
    return found[0]


def _order(label: str) -> tuple[bool, Value, str]:
    identity = _identity(label)
    return isinstance(identity, str), identity, label


def _check_count(labels: Sequence[str]) -> None:
    if len(set(labels)) < len(labels):
        raise DifAnchorError(f"groups= names a group twice: {listing(labels)}. Name each once, the reference first.")
    if not labels:
        raise DifAnchorError("A comparison needs two groups, but there is no group. Check group= (--group).")
    if len(labels) > MAX_GROUPS:
        raise DifAnchorError(
            f"There are {counted(len(labels), 'group')} ({listing(labels, 4)}); the limit is {MAX_GROUPS}. "
            "Check that group= (--group) names the right column, or choose some with groups= (--groups)."
        )
