"""Codes that adjoin the valid ones but are no answers: 0 beside 1 to 5, or a 5 that means "Don't know"."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from shlex import quote
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dif_anchor.arrays import Flags, Scores
from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import Value, fold
from dif_anchor.text import counted, listing

_NO_ANSWERS = (
    r"(don.?t|do not|can.?t|cannot|can not) (know|say|choose|remember|recall|judge|tell|answer)|d/?k|no idea",
    r"n/?a|n\.a\.|nap|iap|inapplicable",
    r"not (applicable|answered|asked|reached|administered|stated|ascertained)",
    r"refus(ed|al)|(declined?|prefer not|rather not) to|declined\W*$|(prefer|rather) not",
    r"no (answer|response|opinion|reply)|missing|omitted|invalid|(valid )?skip(ped)?",
    r"(ich )?weiss (ich |es )?nicht|keine (angabe|antwort)|k\. ?a\.|verweigert",
    r"(je )?ne sai[st] pas|sans réponse|nsp|no sabe|no (lo )?sé\W*$|no contesta|ns/nc|não (sabe|sei|respondeu)",
    r"non (so|sa|risponde)\W*$|weet (het )?niet|geen antwoord|vet (ikke|ej|inte)|ved ikke|nie wiem|не знаю|不知道",
)
# A label may begin with its code, with a bracket, with 'I', or with a mark for an answer that was volunteered.
_NO_ANSWER = re.compile(
    rf"[\W\d]*(vol\w*\W+|do not read\W+)?(i |i would |i.d |i am |i.m )?({'|'.join(_NO_ANSWERS)})(?!\w| at all)"
)
# These are the low end of a scale that runs to 'very sure' or 'certainly applies', and no answer in any other.
_DOUBTFUL = {
    re.compile(r"[\W\d]*(i am |i.m )?(not sure|unsure)\W*"): re.compile("sure|certain|confident"),
    re.compile(r"[\W\d]*(unknown|not known)\W*"): re.compile("know|familiar"),
    re.compile(r"[\W\d]*(does not|doesn.?t) apply( to me)?\W*"): re.compile("appl|true"),
}
_MOST_PERSONS = 10_000
_FEWEST_TAKERS = 5
# The takers of an end code lie at or beyond those of its neighbour (0 or less); those of a non-answer near 1.
_MISPLACED = 0.5
_STANDARD_ERRORS = 3
_RARE = 0.1
_HABIT = 0.25
_EXTREME_STYLE = 0.6
_MANY_PERSONS, _MANY_ITEMS = 100, 5


def means_no_answer(label: str, beside: Collection[str] = ()) -> bool:
    """`beside` holds the labels of the item's answers."""
    others = " ".join(fold(other) for other in beside if other != label and not _NO_ANSWER.match(fold(other)))
    doubts = (scale for doubtful, scale in _DOUBTFUL.items() if others and doubtful.fullmatch(fold(label)))
    return bool(_NO_ANSWER.match(fold(label))) or any(not scale.search(others) for scale in doubts)


@lru_cache(maxsize=64)
def _no_answers(labels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(label for label in labels if means_no_answer(label, labels))


def refuse_labelled_ends(
    items: Sequence[str],
    categories: Sequence[tuple[int, ...]],
    labels: Sequence[Mapping[Value, tuple[Value, str]]],
    kept: Sequence[Collection[Value]],
) -> None:
    """`labels` gives for each item's codes what is written for them, and their label. Those in `kept` are meant."""
    found: dict[tuple[Value, str], list[str]] = defaultdict(list)
    for item, codes, own, meant in zip(items, categories, labels, kept, strict=True):
        senseless = _no_answers(tuple(label for _, label in own.values()))
        answers = [code for code, (_, label) in own.items() if isinstance(code, int) and label not in senseless]
        span = [*answers, *(code for code in codes if code not in own)]
        for code in codes if len(span) > 1 else ():
            if code not in meant and not min(span) <= code <= max(span):
                found[own[code]].append(item)
    if found:
        holders = next(iter(found.values()))
        described = (repr(label) if isinstance(code, str) else f"{code} ({label!r})" for code, label in found)
        raise DifAnchorError(
            f"By its label, {listing(described)} in {listing(holders, 4)} is no answer, but it would be scored as the "
            f"lowest or highest one. {_remedy([code for code, _ in found])}"
        )


def _remedy(codes: Sequence[Value]) -> str:
    distinct = list(dict.fromkeys(codes))
    declare = f"Declare it with missing={distinct} (--missing {quote(','.join(map(str, distinct)))})"
    if isinstance(distinct[0], str):
        return f"{declare}, or give all answers their scores with recode= (--recode)."
    keep = {code: code for code in distinct}
    typed = ",".join(f"{code}={code}" for code in distinct)
    return f"{declare}. To keep it as an answer, give recode={keep} (--recode {typed})."


def refuse_misplaced_ends(
    items: Sequence[str], scores: Scores, categories: Sequence[tuple[int, ...]], kept: Sequence[Collection[Value]]
) -> None:
    """In every model for ordered answers, those who give an outer answer lie further out than those who give the next.

    So a sound end code passes however rare it is, and also in items that are keyed the other way.
    """
    if max(map(len, categories)) < 3:
        return
    tops = np.array([[len(own) - 1] for own in categories], dtype=np.int8)
    sample = np.ascontiguousarray(scores.T[:, :: -(-len(scores) // _MOST_PERSONS)])
    answered = sample >= 0
    # Some people choose nothing but the two ends, whatever they are asked.
    usable = answered & ~_mostly((sample == 0) | ((sample == tops) & (tops > 2)), answered, _EXTREME_STYLE)
    for end, inwards in (("lowest", 1), ("highest", -1)):
        codes = [own[::inwards] for own in categories]
        sharing: dict[int, list[int]] = defaultdict(list)
        for item, own in enumerate(codes):
            if len(own) > 2 and own[0] not in kept[item]:
                sharing[own[0]].append(item)
        if not sharing:
            continue
        depths = sample if end == "lowest" else tops - sample
        seen = _End(depths, usable, _inwardness(depths, answered, tops), _mostly(depths == 0, answered, _HABIT))
        for code, columns in sharing.items():
            takers = scores.T[columns] == (0 if end == "lowest" else tops[columns])
            if width := seen.of(columns).misplaced_codes() or int(_only_in_whole_rows(takers)):
                where = f"{counted(int(takers.sum()), 'time')} in {listing((items[at] for at in columns), 4)}"
                raise DifAnchorError(
                    f"The code {code} ({where}) would be scored as the {end} answer, but by their other answers, those "
                    "who have it do not lie at that end. It probably means 'no answer' or \"don't know\". "
                    f"{_remedy(codes[columns[0]][:width])} Unscored options need key= (--key)."
                )


@dataclass(frozen=True, eq=False)
class _End:
    """One end of the answer scale. All arrays are items x persons."""

    depths: Scores
    """How many steps each answer lies from this end."""
    usable: Flags
    inwardness: NDArray[np.float32]
    """How far from this end the person's other answers would put it."""
    habit: Flags
    """Whether many of those are the end code itself."""

    def of(self, items: list[int]) -> "_End":
        return self if len(items) == len(self.depths) else _End(*(own[items] for own in vars(self).values()))

    def misplaced_codes(self) -> int:
        """How many codes at this end are no answers: none, one, or two such as "don't know" and 'refused'."""
        everybody = self._tally(self.usable)
        has_four = everybody.counts[:3].sum() < everybody.counts[-1].sum()
        if has_four and self._is_misplaced(everybody, 1) and _position(everybody, 0, 2) > _MISPLACED:
            return 2
        if self._is_misplaced(everybody, 0):
            return 1
        # Those who broke off hold most of a rare code, and their other answers say nothing. So look at the rest alone.
        rare = everybody.counts[0].sum() < _RARE * everybody.counts[-1].sum()
        return int(rare and self._is_misplaced(self._tally(self.usable & ~self.habit), 0))

    def _tally(self, among: Flags) -> "_Tally":
        members = np.array([*(among & (self.depths == depth) for depth in range(3)), among])
        as_numbers = members.astype(np.float32)
        counts = as_numbers.sum(axis=2, dtype=np.float32)
        return _Tally(members, counts, np.vecdot(as_numbers, self.inwardness) / counts.clip(min=1))

    def _is_misplaced(self, tally: "_Tally", depth: int) -> bool:
        """Whether the takers at this depth lie far and surely inside of their inner neighbours."""
        if _position(tally, depth, depth + 1) <= _MISPLACED:
            return False
        pair = slice(depth, depth + 2)
        (takers, inner), counts, means = tally.members[pair], tally.counts[pair].clip(min=1), tally.means[pair]
        precision = _precision(tally, depth, depth + 1)
        contrast = precision[:, None] * (takers / counts[0, :, None] - inner / counts[1, :, None])
        pooled = (counts * means).sum(axis=0) / counts.sum(axis=0)
        # A person's answers to several items are one observation, so the variance sums over persons.
        terms = (contrast * (self.inwardness - pooled[:, None])).sum(axis=0)
        enough = np.count_nonzero(takers.any(axis=0)) >= _FEWEST_TAKERS
        return bool(enough and terms.sum() > _STANDARD_ERRORS * np.sqrt(terms @ terms))


class _Tally(NamedTuple):
    """For the depths 0, 1 and 2, and then for all answers: who is there, and each item's count and mean inwardness."""

    members: Flags
    counts: NDArray[np.float32]
    means: NDArray[np.float32]


def _precision(tally: _Tally, depth: int, neighbour: int) -> NDArray[np.float32]:
    """Of each item's difference of two means."""
    one, other = tally.counts[depth], tally.counts[neighbour]
    precision: NDArray[np.float32] = one * other / (one + other).clip(min=1)
    return precision


def _position(tally: _Tally, depth: int, neighbour: int) -> float:
    """Where the takers at a depth lie, pooled over items: at 0 with the neighbour's, at 1 with the average person."""
    gap, way = (tally.means[[depth, -1]] - tally.means[neighbour]) @ _precision(tally, depth, neighbour)
    return float(gap / way) if way > 0 else 0


def _inwardness(depths: Scores, answered: Flags, tops: Scores) -> NDArray[np.float32]:
    """The sum of a person's other standardised answers, each times its correlation with the item.

    The end code counts as its neighbour here, so that someone who skips many items is not thereby placed at the end.
    """
    given = answered.astype(np.float32)
    counts = given.sum(axis=1, keepdims=True).clip(min=1)
    values = np.maximum(depths, (tops > 1).astype(np.int8)).astype(np.float32)
    values -= np.vecdot(values, given)[:, None] / counts
    values *= given
    products = values @ values.T
    sizes = np.sqrt(products.diagonal()).clip(min=1e-3)
    # The correlations, and the division by the other item's SD.
    weights = products / np.outer(sizes, sizes) * (np.sqrt(counts.T) / sizes)
    np.fill_diagonal(weights, 0)
    inwardness: NDArray[np.float32] = weights @ values
    return inwardness


def _mostly(marked: Flags, answered: Flags, share: float) -> Flags:
    """Whether more than this share of the person's other answers are marked."""
    excess = marked.sum(axis=0, dtype=np.int16) - share * (answered.sum(axis=0, dtype=np.int16) - 1)
    mostly: Flags = (excess > 1) | ((excess > 0) & ~marked)
    return mostly


def _only_in_whole_rows(takers: Flags) -> bool:
    """A real end answer is also given now and then. This one only fills the rows of those who answered nothing."""
    items, persons = takers.shape
    whole = int(takers.all(axis=0).sum())
    return persons >= _MANY_PERSONS and items >= _MANY_ITEMS and 0 < whole == int(takers.any(axis=0).sum())
