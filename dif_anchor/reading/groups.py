"""Which group each row belongs to, and which group is the reference."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Indices
from dif_anchor.data.responses import ALONE, MAX_GROUPS
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Declared, Value, has_levels, label_of, value_of
from dif_anchor.reading.codes import Rules
from dif_anchor.reading.names import rejoined
from dif_anchor.reading.table import Table, is_made_up
from dif_anchor.text import counted, listing, suggestion

NO_GROUP = -1
OTHER_GROUP = -2
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,100})(\.0+)?")
# '2.000' may be two thousand, unless every number of the column is written so.
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.000")
# What a finger hits at the end of a word. No other mark is ever ignored, as A' and A+ are not A.
_STRAY_ENDING = re.compile(r"(?<=\w)[.,;]$")
_MOST_SLIPS = 9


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
    check_count(grouping.labels)
    return grouping


def _by_column(table: Table, column: int, chosen: Sequence[Any], rules: Rules) -> Grouping:
    """A code is what the cells hold, in one spelling. A group's name is its code's value label, if it has one."""
    heading = table.names[column]
    cell_of_row, distinct = pd.factorize(table.frame.iloc[:, column])
    cells = distinct.tolist()
    texts = _without_zero_decimals([label_of(cell) for cell in cells])
    sizes = np.bincount(cell_of_row + 1, minlength=len(texts) + 1)[1:]
    codes, notes = unify_spellings(texts, sizes, [label_of(name) for name in chosen], "group")
    names = _names([code for code in dict.fromkeys(codes) if code], table.value_labels.get(heading, {}))
    declared = {code for code, cell in zip(codes, cells, strict=True) if isinstance(cell, Declared)}
    blank = _missing_codes(names, declared, rules, heading)
    usable = names.keys() - blank
    kept = _choose(chosen, names) or sorted(usable, key=lambda code: _order(names[code]))
    if not chosen and has_levels(distinct.dtype):
        by_level = [code for code in dict.fromkeys(codes[at] for at in distinct.argsort()) if code in usable]
        if by_level[:1] != kept[:1] and not is_made_up(heading):
            sentence = f"The reference group is {names[by_level[0]]}, the first level of {heading}."
            notes.append(Note("reference_group", sentence))
        kept = by_level
    notes += _naming_notes(names, kept, blank)
    place = dict.fromkeys(["", *blank], NO_GROUP) | {code: at for at, code in enumerate(kept)}
    lookup = np.array([*(place.get(code, OTHER_GROUP) for code in codes), NO_GROUP])
    return Grouping(tuple(names[code] for code in kept), lookup[cell_of_row], tuple(notes))


def _without_zero_decimals(texts: list[str]) -> list[str]:
    """'2.0' is called 2."""
    wholes = [_WHOLE_NUMBER.fullmatch(text) for text in texts]
    unclear = any(whole and whole[2] != ".000" for whole in wholes)
    return [
        whole[1] if whole and not (unclear and _THOUSANDS.fullmatch(text)) else text
        for text, whole in zip(texts, wholes, strict=True)
    ]


def _missing_codes(codes: Collection[str], declared: Collection[str], rules: Rules, heading: str) -> list[str]:
    """The codes that mean 'no group'. One that `missing` gives for all columns counts if two groups remain."""
    own = {None, *rules.missing_in(heading)}
    certain = [code for code in codes if value_of(code) in own or code in declared]
    shared = [code for code in codes if value_of(code) in rules.missing and code not in certain]
    return certain + shared if len(codes) - len(certain) - len(shared) >= 2 else certain


def _naming_notes(names: Mapping[str, str], kept: Sequence[str], blank: Sequence[str]) -> list[Note]:
    notes = [
        Note("label_missing", f"The group label {names[code]!r} was read as 'no group'; list it in groups= to keep it.")
        for code in blank
        if code not in kept
    ]
    if named := [f"{code} = {names[code]}" for code in kept if names[code] != code]:
        notes.append(Note("groups_named", f"Named the groups by their value labels: {listing(named)}."))
    return notes


def _crossed(parts: Sequence[Grouping], chosen: Sequence[Any]) -> Grouping:
    """The combinations that occur, named like 'female/Japan', in the order of the first column and then the next."""
    memberships = np.array([part.membership for part in parts])
    complete = (memberships >= 0).all(axis=0)
    combinations, combination_of_row = np.unique(memberships[:, complete], axis=1, return_inverse=True)
    labels = ["/".join(part.labels[at] for part, at in zip(parts, own, strict=True)) for own in combinations.T.tolist()]
    membership = np.full(len(complete), NO_GROUP)
    membership[complete] = combination_of_row.ravel()
    notes = tuple(note for part in parts for note in part.notes)
    return only_chosen(Grouping(tuple(labels), membership, notes), chosen)


def only_chosen(grouping: Grouping, chosen: Sequence[Any]) -> Grouping:
    """The chosen groups in their order, or all if none is chosen. No row may be of `OTHER_GROUP` yet."""
    labels = grouping.labels
    kept = _choose(chosen, dict(zip(labels, labels, strict=True))) or labels
    place = {label: at for at, label in enumerate(kept)}
    lookup = np.array([*(place.get(label, OTHER_GROUP) for label in labels), NO_GROUP])
    return replace(grouping, labels=tuple(kept), membership=lookup[grouping.membership])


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


def _identity(label: str) -> int | str:
    """'01', '1' and '1.0' name one group, and so do 'Japan' and 'JAPAN'; but not '1.1' and '1.10'."""
    if (whole := _WHOLE_NUMBER.fullmatch(label)) and not _THOUSANDS.fullmatch(label):
        return int(whole[1])
    return " ".join(unicodedata.normalize("NFC", label).split()).casefold()


def unify_spellings(texts: list[str], sizes: Indices, chosen: list[str], noun: str) -> tuple[list[str], list[str]]:
    """Give labels that differ only in spelling their commonest one, unless the user tells them apart."""
    spellings: dict[int | str, Counter[str]] = {}
    for text, size in zip(texts, sizes.tolist(), strict=True):
        spellings.setdefault(_identity(text), Counter())[text] += size
    for identity, counts in list(spellings.items()):
        meant = _identity(_STRAY_ENDING.sub("", next(iter(counts))))
        # A few 'B.' beside ten times as many 'B' are slips, and could be no group of their own.
        if (
            meant != identity
            and meant in spellings
            and counts.total() <= min(_MOST_SLIPS, spellings[meant].total() / 10)
        ):
            spellings[meant] += spellings.pop(identity)
    unified: dict[str, str] = {}
    notes: list[str] = []
    for counts in spellings.values():
        if len(counts) > 1 and len(spellings) > 1 and len(counts.keys() & chosen) < 2:
            label = min(counts, key=lambda text: (-counts[text], text))
            unified |= dict.fromkeys(counts, label)
            sentence = f"The labels {listing(map(repr, sorted(counts)))} were read as one {noun}, {label}."
            notes.append(Note("labels_merged", sentence))
    return [unified.get(text, text) for text in texts], notes


def _find(name: Any, names: dict[str, str]) -> str:
    """The group with this name or, failing that, this code."""
    text = label_of(name)
    found = (
        [code for code, own in names.items() if own == text]
        or [code for code, own in names.items() if _identity(own) == _identity(text)]
        or [code for code in names if _identity(code) == _identity(text)]
        # A table may hold 1 for TRUE, or 1,5 for 1.5.
        or [code for code in names if value_of(code) == value_of(text) is not None]
    )
    if len(found) != 1:
        raise DifAnchorError(f"No row belongs to the group {text!r}. {suggestion(text, names.values())}")
    return found[0]


def _order(label: str) -> tuple[bool, float | str, str]:
    """Numbers by value, and then text in any letter case."""
    value = value_of(label)
    return (False, value, label) if isinstance(value, int | float) else (True, _identity(label), label)


def check_count(labels: Sequence[str]) -> None:
    if len(set(labels)) < len(labels):
        raise DifAnchorError(f"groups= names a group twice: {listing(labels)}. Name each once, the reference first.")
    if not labels:
        raise DifAnchorError("A comparison needs two groups, but there is no group. Check group= (--group).")
    if len(labels) > MAX_GROUPS:
        raise DifAnchorError(
            f"There are {counted(len(labels), 'group')} ({listing(labels, 4)}); the limit is {MAX_GROUPS}. "
            "Check that group= (--group) names the right column, or choose some with groups= (--groups)."
        )
