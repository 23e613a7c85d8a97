"""From codes to scores 0, 1, ...: refusing what cannot be an answer, and saying what was recoded."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dif_anchor.data.responses import MAX_CATEGORIES, NO_RESPONSE, batches
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value
from dif_anchor.reading.codes import (
    HOW_TO_RECODE,
    IF_CONTINUOUS,
    NOT_AN_ITEM,
    Coded,
    ItemCells,
    looked_up,
    names_counts,
)
from dif_anchor.reading.table import as_slice
from dif_anchor.text import counted, listing

# A column that outnumbers every other's categories by more than this is a total or a count.
_EXTRA_CATEGORIES = 3
# More different numbers than a study has missing codes.
_MANY_NUMBERS = 8
_MOST_POINTS = 100
_USUAL_MISSING_CODES = (9, 96, 97, 98, 99)
_IF_NO_PERSON = (
    " If that row holds totals or a second header, remove it, or name the header's rows with header= (--header 1,2)."
)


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
    cells: ItemCells,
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
    others = f" The same goes for {listing((cells.items[c] for c in columns[1:]), 4)}." if len(columns) > 1 else ""
    in_row = (codes[slot] in own for codes, slot, own in zip(coded.codes, cells.slots[:, row], strays, strict=True))
    no_person = _IF_NO_PERSON if all(in_row) and all(counts[slot] == 1 for slot in slots) else ""
    raise DifAnchorError(
        f"Column {cells.items[first]!r} holds {listing(found, 5)}, first in {place(row)}. {rule}, "
        f"and {contrast}.{others}{no_person} {_advice(cells.items[first], set().union(*strays), usual)} {NOT_AN_ITEM}"
    )


def _advice(item: str, strays: set[Value], usual: Sequence[Value]) -> str:
    """What to do about the strays of all items at once, so that one more attempt is enough."""
    numbers = sorted(code for code in strays if isinstance(code, int | float))
    texts = sorted(code for code in strays if isinstance(code, str))
    if names_counts(item):
        return "If it counts the persons with each pattern, name it with frequencies= (--frequencies)."
    if len(numbers) > _MANY_NUMBERS:
        return f"{HOW_TO_RECODE} {IF_CONTINUOUS}"
    if not texts and strays.isdisjoint(usual) and (scale := _even_steps([*usual, *numbers])):
        # For this item alone, as 1 may be full credit in others.
        scores = quote(",".join(f"{item}={code}={score}" for score, code in enumerate(scale)))
        return (
            f"If these are the steps of one scale, number them with recode= (--recode {scores}); a pattern in place "
            f"of {item} does so for several items. {HOW_TO_RECODE}"
        )
    if sum(len(text) == 1 for text in texts) > 1 and not any(isinstance(code, str) for code in usual):
        return f"{HOW_TO_RECODE} If these are unscored answers, give the right ones with key= (--key)."
    if not usual and 1 < len(texts) <= MAX_CATEGORIES:
        return (
            f"The items hold the words {listing(map(repr, texts), MAX_CATEGORIES)}. Give each its score with recode= "
            "(--recode 'never=0,sometimes=1,often=2'), and name those that are no answer in missing= (--missing)."
        )
    if len(strays) > _MANY_NUMBERS:
        return HOW_TO_RECODE
    typed = quote(",".join(map(str, [*numbers, *texts])))
    return (
        f"If that means 'no response', give missing={[*numbers, *texts]} (--missing {typed}). "
        "Translate other codes with recode= (--recode)."
    )


def _even_steps(codes: Iterable[Value]) -> list[float]:
    """The codes in order if they are evenly spaced, as 0, 0.5, 1 or 0, 25, 50; otherwise none."""
    numbers = sorted({code for code in codes if isinstance(code, int | float)})
    return numbers if len(numbers) > 2 and np.allclose(np.diff(numbers, 2), 0) else []


@dataclass(frozen=True, eq=False)
class Scored:
    """`scores` is rows x items, as in a `Sample`. `categories` holds each item's codes in the order of its scores."""

    scores: NDArray[Any]
    categories: tuple[tuple[int, ...], ...]
    notes: tuple[str, ...]


def with_points(cells: ItemCells, coded: Coded) -> tuple[Coded, dict[int, set[Value]]]:
    """Items that are worth 0 or some points are right/wrong items. Also gives their codes, which are no strays."""
    used = coded.used
    run = main_run(used)
    if set().union(*used).issubset(run):
        return coded, {}
    only = {item: next(iter(own - {0})) for item, own in enumerate(used) if len(own - {0}) == 1}
    worth = {item: points for item, points in only.items() if _are_points(points)}
    # A code that stands beside the usual ones in another item is a stray in all.
    elsewhere = set().union(*(own.difference(run) for item, own in enumerate(used) if item not in worth and own != {0}))
    worth = {item: points for item, points in worth.items() if points not in elsewhere}
    if not any(0 in used[item] for item in worth) or any(own and 0 not in own and len(own) > 1 for own in used):
        return coded, {}
    fractions = {item: points for item, points in worth.items() if isinstance(points, float)}
    whole: dict[int, set[Value]] = {item: {0, 1, points} for item, points in worth.items()}
    if not fractions:
        return coded, whole
    codes = [
        tuple(1 if item in fractions and code == fractions[item] else code for code in own)
        for item, own in enumerate(coded.codes)
    ]
    scored = listing(f"{points} in {cells.items[item]}" for item, points in fractions.items())
    return Coded(codes, coded.counts, (*coded.notes, Note("codes_scored", f"Scored the points {scored} as 1."))), whole


def _are_points(code: Value) -> bool:
    return isinstance(code, int | float) and 0 < code <= _MOST_POINTS and code not in _USUAL_MISSING_CODES


def score(
    cells: ItemCells, coded: Coded, allowed: Mapping[int, set[Value]], items_named: bool, place: Callable[[int], str]
) -> Scored:
    """`allowed` holds, for some items, codes that need not lie in the run of the others."""
    used = coded.used
    run = main_run(used)
    refuse_strays(cells, coded, [own.difference(run, allowed.get(at, ())) for at, own in enumerate(used)], run, place)
    ordered = tuple(tuple(sorted(code for code in own if isinstance(code, int))) for own in used)
    _refuse_many_categories(cells.items, ordered)
    notes = [*coded.notes, *_category_notes(cells.items, ordered)]
    if not items_named:
        _refuse_odd_columns(cells.items, ordered)
        notes += _doubt_long_columns(cells.items, ordered)
    items_like: dict[tuple[tuple[int, ...], tuple[Value, ...]], list[int]] = {}
    for item, kind in enumerate(zip(ordered, coded.codes, strict=True)):
        items_like.setdefault(kind, []).append(item)
    scores = np.empty_like(cells.slots)
    for (own, codes), items in items_like.items():
        of_slots = [own.index(code) if code in own else NO_RESPONSE for code in codes]
        for batch in batches(len(items), scores.shape[1]):
            rows = as_slice(items[batch])
            scores[rows] = looked_up(of_slots, cells.slots[rows])
    return Scored(scores.T, ordered, tuple(notes))


def with_reversed(scored: Scored, reverse: Sequence[int], items: Sequence[str]) -> Scored:
    if not reverse:
        return scored
    scores, categories = scored.scores.copy(order="K"), list(scored.categories)
    for item in reverse:
        column = scores[:, item]
        np.subtract(len(categories[item]) - 1, column, out=column, where=column != NO_RESPONSE)
        categories[item] = categories[item][::-1]
    note = Note("items_reversed", f"Reversed the scores of {listing((items[at] for at in reverse), len(reverse))}.")
    return Scored(scores, tuple(categories), (*scored.notes, note))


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
                f"is {MAX_CATEGORIES}. {NOT_AN_ITEM} {IF_CONTINUOUS}"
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
