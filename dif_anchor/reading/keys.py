"""Scoring raw answers as right or wrong."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value, as_list, value_of
from dif_anchor.reading.codes import Cells, Coded, Rules, by_item, one_per_item
from dif_anchor.reading.scoring import main_run, refuse_strays
from dif_anchor.text import counted, listing

Key: TypeAlias = Mapping[int, set[Value]]
"""An item's position, and the answers that are right."""


def make_key(key: Any, items: tuple[str, ...], other_columns: Collection[str]) -> Key:
    pairs = [(item, set(map(value_of, as_list(right)))) for item, right in by_item(key, items, other_columns, "key")]
    for item, right in pairs:
        if not right or None in right:
            raise DifAnchorError(f"key= has no answer for {items[item]!r}. Give one, or leave the item out of the key.")
    return one_per_item(pairs, items, "key")


def apply_key(cells: Cells, coded: Coded, key: Key, rules: Rules, place: Callable[[int], str]) -> Coded:
    if not key:
        return coded
    used = coded.used()
    _refuse_erased_keys(cells, coded, key)
    unchosen = [item for item, right in key.items() if used[item] and right.isdisjoint(used[item])]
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
    _refuse_stray_answers(cells, coded, key, set(rules.recode.values()), place)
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


def _refuse_erased_keys(cells: Cells, coded: Coded, key: Key) -> None:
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
    cells: Cells, coded: Coded, key: Key, intended: set[Value], place: Callable[[int], str]
) -> None:
    """An undeclared 9 among the options 1 to 4, or A to D, would silently count as wrong."""
    used = coded.used()
    numbered = [item for item, right in key.items() if all(isinstance(answer, int) for answer in right)]
    run = main_run((used[item] | key[item]) - (intended - key[item]) for item in numbered)
    strays: list[set[Value]] = [set() for _ in used]
    letters: set[Value] = set()
    for item, right in key.items():
        # Any other key belongs to an open question, where every answer is possible.
        if right.issubset(run):
            strays[item] = used[item].difference(run, intended)
        elif all(isinstance(answer, str) and len(answer) == 1 and answer.isalpha() for answer in right):
            own = {answer for answer in used[item] if isinstance(answer, str) and answer.isalpha()}
            strays[item], letters = used[item] - own - intended, letters | own
    rule = "The options of keyed items must be letters or consecutive whole numbers"
    refuse_strays(cells, coded, strays, [*run, *sorted(letters, key=str)], place, rule)
