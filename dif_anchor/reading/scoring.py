"""From codes to scores 0, 1, ...: refusing what cannot be an answer, and saying what was recoded."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Scores
from dif_anchor.data.responses import MAX_CATEGORIES, NO_RESPONSE
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value
from dif_anchor.reading.codes import HOW_TO_RECODE, NOT_AN_ITEM, Cells, Coded
from dif_anchor.text import counted, listing

# A column that outnumbers every other's categories by more than this is a total or a count.
_EXTRA_CATEGORIES = 3


def main_run(used: Iterable[set[Value]]) -> list[int]:
    """The run of consecutive whole numbers that the most items use."""
    users = Counter(code for own in used for code in own)
    runs: list[list[int]] = []
    for code in sorted(code for code in users if isinstance(code, int)):
        if runs and runs[-1][-1] == code - 1:
            runs[-1].append(code)
        else:
            runs.append([code])
    return max(runs, key=lambda run: sum(sorted(users[code] for code in run)[-2:]), default=[])


def refuse_strays(
    cells: Cells,
    coded: Coded,
    strays: Sequence[set[Value]],
    usual: Sequence[Value],
    place: Callable[[int], str],
    rule: str = "Item codes must be consecutive whole numbers",
) -> None:
    """Refuse the first item that has `strays`."""
    columns = [item for item, own in enumerate(strays) if own]
    if not columns:
        return
    first = columns[0]
    codes, counts = coded.codes[first], coded.counts[first]
    slots = [slot for slot, code in enumerate(codes) if code in strays[first] and counts[slot]]
    found = (f"{codes[slot]!r} ({counted(counts[slot], 'time')})" for slot in slots)
    row = int(np.isin(cells.slots[first], slots).argmax())
    contrast = f"the other codes are {listing(usual)}" if usual else "no cell holds one"
    others = f" The same goes for {listing(cells.items[c] for c in columns[1:])}." if len(columns) > 1 else ""
    in_row = (codes[slot] in own for codes, slot, own in zip(coded.codes, cells.slots[:, row], strays, strict=True))
    no_person = " If that row holds totals or a second header, remove it." * (
        all(in_row) and all(counts[slot] == 1 for slot in slots)
    )
    letters = {code for code in strays[first] if isinstance(code, str) and len(code) == 1}
    unscored = " If these are unscored answers, give the right ones with key= (--key)." * (len(letters) > 1)
    raise DifAnchorError(
        f"Column {cells.items[first]!r} holds {listing(found, 5)}, first in {place(row)}. {rule}, "
        f"and {contrast}.{others}{no_person} {HOW_TO_RECODE}{unscored} {NOT_AN_ITEM}"
    )


@dataclass(frozen=True, eq=False)
class Scored:
    """`scores` is rows x items. `categories` holds each item's codes in the order of its scores."""

    scores: Scores
    categories: tuple[tuple[int, ...], ...]
    notes: tuple[str, ...]


def score(
    cells: Cells, coded: Coded, reverse: Collection[int], items_named: bool, place: Callable[[int], str]
) -> Scored:
    used = coded.used()
    run = main_run(used)
    refuse_strays(cells, coded, [own.difference(run) for own in used], run, place)
    ordered = [tuple(code for code in run if code in own) for own in used]
    _refuse_many_categories(cells.items, ordered)
    notes = [*coded.notes, *_category_notes(cells.items, ordered)]
    if not items_named:
        _refuse_odd_columns(cells.items, ordered)
        notes += _doubt_long_columns(cells.items, ordered)
    categories = tuple(own[::-1] if item in reverse else own for item, own in enumerate(ordered))
    scores = np.empty_like(cells.slots)
    lookups = {
        (own, codes): np.array([own.index(code) if code in own else NO_RESPONSE for code in codes], dtype=np.int8)
        for own, codes in set(zip(categories, coded.codes, strict=True))
    }
    for item, kind in enumerate(zip(categories, coded.codes, strict=True)):
        lookups[kind].take(cells.slots[item], out=scores[item])
    if reverse:
        notes.append(
            Note(
                "items_reversed",
                f"Reversed the scores of {listing((cells.items[item] for item in reverse), len(reverse))}.",
            )
        )
    return Scored(scores.T, categories, tuple(notes))


def _refuse_odd_columns(items: Sequence[str], ordered: Sequence[tuple[int, ...]]) -> None:
    """Sex as 1/2 among 0/1 items would pass every other check."""
    lowest = {item: own[0] for item, own in zip(items, ordered, strict=True) if len(own) > 1}
    if len(set(lowest.values())) > 1:
        usual = Counter(lowest.values()).most_common(1)[0][0]
        odd = [f"{item!r} (from {code})" for item, code in lowest.items() if code != usual]
        raise DifAnchorError(
            f"The codes of most columns start at {usual}, but not those of {listing(odd)}. "
            "Name the items with items= (--items), so that no other column is taken for one."
        )


def _doubt_long_columns(items: Sequence[str], ordered: Sequence[tuple[int, ...]]) -> list[str]:
    """Education as 0..3 among 0/1 items looks just like a partial-credit item."""
    sizes = sorted(len(own) for own in ordered)
    if sizes[-1] > max(sizes[-2], 2) + _EXTRA_CATEGORIES:
        item = next(item for item, own in zip(items, ordered, strict=True) if len(own) == sizes[-1])
        raise DifAnchorError(
            f"Column {item!r} holds {sizes[-1]} codes, and no other more than {sizes[-2]}. "
            "Name the items with items= (--items), so that no other column is taken for one."
        )
    usual = max(sizes[len(sizes) // 2], 2)
    long = [f"{item} ({own[0]} to {own[-1]})" for item, own in zip(items, ordered, strict=True) if len(own) > usual]
    if not long:
        return []
    return [
        Note(
            "codes_doubtful",
            f"Columns with more codes than most were taken as ordered items: {listing(long, 20)}. "
            "If one is not an item, name the items with items= (--items).",
        )
    ]


def _refuse_many_categories(items: Sequence[str], ordered: Sequence[tuple[int, ...]]) -> None:
    for item, own in zip(items, ordered, strict=True):
        if len(own) > MAX_CATEGORIES:
            raise DifAnchorError(
                f"Column {item!r} holds {len(own)} codes, from {own[0]} to {own[-1]}; the limit for an item "
                f"is {MAX_CATEGORIES}. {NOT_AN_ITEM}"
            )


def _category_notes(items: Sequence[str], ordered: Sequence[tuple[int, ...]]) -> list[str]:
    notes: list[str] = []
    for own in dict.fromkeys(ordered):
        if len(own) > 1 and own != tuple(range(len(own))):
            names = [item for item, other in zip(items, ordered, strict=True) if other == own]
            which = "all items" if len(names) == len(items) else listing(names)
            notes.append(
                Note(
                    "codes_scored",
                    f"Scored the codes {listing(own, 20)} as {listing(range(len(own)), 20)} for {which}.",
                )
            )
    return notes
