"""Finding columns and items by what a user types: a name, a pattern such as 'M1*', or a range such as 'q1-q8'."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import fold, label_of
from dif_anchor.text import listing, suggestion

_NUMBERS = re.compile(r"(\d+)")
_MOST_COMMAS = 10


def is_pattern(entry: str) -> bool:
    return not set(entry).isdisjoint("*?[")


def find_name(name: object, names: Sequence[str], role: str) -> int:
    """The position of one name, in any letter case unless that is ambiguous."""
    found = named(label_of(name), names)
    if not found:
        raise DifAnchorError(f"There is no {role} {str(name)!r}. {suggestion(name, filter(None, names))}")
    if len(found) > 1:
        raise DifAnchorError(f"{len(found)} columns are named {str(name)!r}. Give each a name of its own.")
    return found[0]


def find_names(wanted: Sequence[object], names: Sequence[str], role: str) -> list[int]:
    """The positions of names, patterns and ranges, in the order asked for, each once."""
    unique = {name: position for position, name in enumerate(names)}
    positions: list[int] = []
    for entry in entries_of(wanted, names):
        if entry in unique and len(unique) == len(names):
            positions.append(unique[entry])
        elif not named(entry, names) and (found := matches(entry, names)):
            positions.extend(found)
        elif is_pattern(entry) and not named(entry, names):
            raise DifAnchorError(f"No {role} matches {entry!r}. There are {listing(filter(None, names), 12)}.")
        else:
            positions.append(find_name(entry, names, role))
    return list(dict.fromkeys(positions))


def named(name: str, names: Sequence[str]) -> list[int]:
    """A match in the typed case wins; other cases count only when there is none."""
    if name in names:
        return [at for at, other in enumerate(names) if other == name]
    folded = fold(name)
    return [at for at, other in enumerate(names) if fold(other) == folded]


def matches(entry: str, names: Sequence[str]) -> list[int]:
    """The positions that one name, pattern or range stands for; none if it fits nothing."""
    return named(entry, names) or (_by_pattern(entry, names) if is_pattern(entry) else []) or _by_range(entry, names)


def _by_pattern(pattern: str, names: Sequence[str]) -> list[int]:
    """Brackets are part of the name where a column has them, as in 'Q1[*]', and otherwise a set of characters."""
    for spell in (str, fold):
        spelled = [spell(name) for name in names]
        for glob in dict.fromkeys([spell(pattern).replace("[", "[[]"), spell(pattern)]):
            if found := [at for at, name in enumerate(spelled) if name and fnmatchcase(name, glob)]:
                return found
    return []


def _by_range(entry: str, names: Sequence[str]) -> list[int]:
    """'q1-q8' is q1, q2, ..., q8 if all of these exist, and otherwise the columns from the one to the other."""
    for mark in re.finditer("[-:]", entry):
        ends = [named(end.strip(), names) for end in (entry[: mark.start()], entry[mark.end() :])]
        if all(len(end) == 1 and names[end[0]] for end in ends):
            (first,), (last,) = ends
            return _counting(names[first], names[last], names) or [at for at in range(first, last + 1) if names[at]]
    return []


def _counting(first: str, last: str, names: Sequence[str]) -> list[int]:
    """The names from the first to the last, if those differ in one number only and all between them exist."""
    start, end = _NUMBERS.split(first), _NUMBERS.split(last)
    differing = [at for at, (one, other) in enumerate(zip(start, end, strict=False)) if one != other]
    # The split leaves the numbers at the odd places.
    if len(start) != len(end) or len(differing) != 1 or not (at := differing[0]) % 2:
        return []
    numbers = range(int(start[at]), int(end[at]) + 1)[: len(names) + 1]
    series = ["".join([*start[:at], str(number).zfill(len(start[at])), *start[at + 1 :]]) for number in numbers]
    position = {name: at for at, name in enumerate(names)}
    return [position[name] for name in series] if all(name in position for name in series) else []


def entries_of(wanted: Iterable[object], names: Sequence[str]) -> list[str]:
    """Names, patterns and ranges as text. A pattern such as 'Well, *' that was split at its comma is whole again."""
    entries: list[str] = []
    for entry in rejoined([label_of(entry) for entry in wanted], names):
        wholes = (f"{entries[-1]}{comma}{entry}" for comma in (", ", ",")) if entries and is_pattern(entry) else ()
        whole = next((own for own in wholes if matches(own, names)), None)
        if whole and not matches(entries[-1], names):
            entries[-1] = whole
        else:
            entries.append(entry)
    return entries


def rejoined(pieces: Sequence[str], known: Iterable[str]) -> list[str]:
    """Put together again the names that a list on the command line split at their own commas."""
    names = list(known)
    whole = {_commaless(name): name for name in names if "," in name} if len(pieces) > 1 else {}
    if not whole:
        return list(pieces)
    plain = set(map(fold, names))
    joined: list[str] = []
    at = 0
    while at < len(pieces):
        spans = (pieces[at:end] for end in range(min(at + _MOST_COMMAS, len(pieces)), at + 1, -1))
        fitting = (span for span in spans if _commaless(",".join(span)) in whole)
        span = next((span for span in fitting if not plain.issuperset(map(fold, span))), None)
        joined.append(whole[_commaless(",".join(span))] if span else pieces[at])
        at += len(span) if span else 1
    return joined


def _commaless(name: str) -> tuple[str, ...]:
    return tuple(map(fold, name.split(",")))


def refuse_repeated(names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise DifAnchorError(
            f"More than one column is named {listing(map(repr, repeated))}. Give each a name of its own."
        )
