"""Codes that adjoin the valid ones but are no answers: 0 beside 1 to 5, or a 5 that means "Don't know"."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote

import numpy as np

from dif_anchor.arrays import Flags, Floats, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import Value, fold
from dif_anchor.text import counted, listing

# A label may begin with its code, with a bracket or with 'I'.
_NO_ANSWER = re.compile(
    r"[\W\d]*(i |i would |i.d )?("
    r"(don.?t|do not|can.?t|cannot|can not) (know|say|choose|remember|judge|tell)|dk|d/k|n/?a|n\.a\.|nap|iap"
    r"|refus(ed|al)|declined|(prefer|rather) not|no (answer|response|opinion|reply)|missing|omitted|invalid"
    r"|(valid )?skip(ped)?|not (applicable|answered|asked|reached|administered|stated|ascertained)|inapplicable"
    r"|weiss (ich )?nicht|keine angabe|k\. ?a\.|verweigert|ne sai[st] pas|sans réponse|no sabe|no contesta|ns/nc"
    r")(?!\w| at all)"
)
_MOST_PERSONS = 10_000
_FEWEST_TAKERS = 5
# The takers of an end code lie at or beyond those of its neighbour (0 or less); those of a non-answer near 1.
_MISPLACED = 0.5
_STANDARD_ERRORS = 3
_RARE = 0.1
_HABIT = 0.25
_EXTREME_STYLE = 0.6
_MANY_PERSONS, _MANY_ITEMS = 100, 5


def means_no_answer(label: str) -> bool:
    return bool(_NO_ANSWER.match(fold(label)))


def refuse_labelled_ends(
    items: Sequence[str],
    categories: Sequence[tuple[int, ...]],
    labels: Sequence[Mapping[Value, tuple[Value, str]]],
    kept: Sequence[Collection[Value]],
) -> None:
    """`labels` gives for each item's codes what is written for them, and their label. Those in `kept` are meant."""
    found: dict[tuple[Value, str], list[str]] = defaultdict(list)
    for item, codes, own, meant in zip(items, categories, labels, kept, strict=True):
        answers = [code for code, (_, label) in own.items() if isinstance(code, int) and not means_no_answer(label)]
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


@dataclass(frozen=True)
class _Placement:
    """Where a code's takers lie by their other answers: 0 with its inner neighbour's, and 1 with the average person."""

    position: float
    z: float
    """How many standard errors they lie inside of the neighbour's takers."""
    takers: int


def refuse_misplaced_ends(
    items: Sequence[str], scores: Scores, categories: Sequence[tuple[int, ...]], kept: Sequence[Collection[Value]]
) -> None:
    """In every model for ordered answers, those who give an outer answer lie further out than those who give the next.

    So a sound end code passes however rare it is, and also in items that are keyed the other way.
    """
    if max(map(len, categories)) < 3:
        return
    sample = scores[:: -(-len(scores) // _MOST_PERSONS)]
    for end in ("lowest", "highest"):
        codes = list(categories) if end == "lowest" else [own[::-1] for own in categories]
        tops = np.array([len(own) - 1 for own in codes], dtype=np.int8)
        depths = sample if end == "lowest" else np.where(sample < 0, sample, tops - sample)
        sharing: dict[int, list[int]] = defaultdict(list)
        for item, own in enumerate(codes):
            if len(own) > 2 and own[0] not in kept[item]:
                sharing[own[0]].append(item)
        if not sharing:
            continue
        inwardness, habit = _inwardness(depths, tops), _mostly(depths == 0, depths, _HABIT)
        # Some people choose nothing but the two ends, whatever they are asked.
        extreme = _mostly((depths == 0) | ((depths == tops) & (tops > 2)), depths, _EXTREME_STYLE)
        depths = np.where(extreme, np.int8(NO_RESPONSE), depths)
        for code, columns in sharing.items():
            takers = scores[:, columns] == (0 if end == "lowest" else tops[columns])
            width = _misplaced_codes(depths[:, columns], inwardness[:, columns], habit[:, columns])
            if width or _only_in_whole_rows(takers):
                count, width = int(takers.sum()), max(width, 1)
                raise DifAnchorError(
                    f"The code {code} ({counted(count, 'time')} in {listing((items[at] for at in columns), 4)}) would "
                    f"be scored as the {end} answer, but by their other answers, those who have it do not lie at "
                    f"that end. It probably means 'no answer' or \"don't know\". "
                    f"{_remedy(codes[columns[0]][:width])} Unscored options need key= (--key)."
                )


def _misplaced_codes(depths: Scores, inwardness: Floats, habit: Flags) -> int:
    """How many codes at this end are no answers: none, one, or two such as "don't know" and 'refused'."""
    if depths.max() > 2:
        second = _place(depths, inwardness, 1, 2)
        if _is_misplaced(second) and _place(depths, inwardness, 0, 2).position > _MISPLACED:
            return 2
    if _is_misplaced(_place(depths, inwardness, 0, 1)):
        return 1
    # Those who broke off hold most of a rare code, and their other answers say nothing. So look at the rest alone.
    rare = np.count_nonzero(depths == 0) < _RARE * np.count_nonzero(depths >= 0)
    return int(rare and _is_misplaced(_place(np.where(habit, np.int8(NO_RESPONSE), depths), inwardness, 0, 1)))


def _mostly(marked: Flags, depths: Scores, share: float) -> Flags:
    """Persons x items: whether more than this share of the person's other answers are marked."""
    others = marked.sum(axis=1, keepdims=True) - marked
    mostly: Flags = others > share * ((depths >= 0).sum(axis=1, keepdims=True) - 1)
    return mostly


def _only_in_whole_rows(takers: Flags) -> bool:
    """A real end answer is also given now and then. This one only fills the rows of those who answered nothing."""
    persons, items = takers.shape
    counts = takers.sum(axis=1)
    whole = np.count_nonzero(counts == items)
    return persons >= _MANY_PERSONS and items >= _MANY_ITEMS and 0 < whole == np.count_nonzero(counts)


def _is_misplaced(placement: _Placement) -> bool:
    return placement.takers >= _FEWEST_TAKERS and placement.position > _MISPLACED and placement.z > _STANDARD_ERRORS


def _inwardness(depths: Scores, tops: Scores) -> Floats:
    """Persons x items: how far from this end a person's other answers would put each answer.

    It is the sum of the other standardised answers, each times its correlation with the item. The end code
    counts as its neighbour there, so that someone who skips many items is not thereby placed at the end.
    """
    answered = depths >= 0
    values = np.where(tops > 1, np.maximum(depths, 1), depths).astype(np.float32) * answered
    counts = answered.sum(axis=0).clip(min=1).astype(np.float32)
    values = (values - values.sum(axis=0) / counts) * answered
    values /= np.sqrt((values**2).sum(axis=0) / counts).clip(min=1e-6)
    correlations = values.T @ values / np.sqrt(np.outer(counts, counts))
    np.fill_diagonal(correlations, 0)
    return np.asarray(values @ correlations, dtype=np.float64)


def _place(depths: Scores, inwardness: Floats, depth: int, neighbour: int) -> _Placement:
    """The takers at one depth from the end against those at another, compared within items and pooled over them."""
    takers, inner = depths == depth, depths == neighbour
    n_takers, n_inner = takers.sum(axis=0), inner.sum(axis=0)
    # Each item counts by the precision of its difference of means.
    precision = n_takers * n_inner / (n_takers + n_inner).clip(min=1)
    taker_means = (inwardness * takers).sum(axis=0) / n_takers.clip(min=1)
    inner_means = (inwardness * inner).sum(axis=0) / n_inner.clip(min=1)
    answered = depths >= 0
    overall = (inwardness * answered).sum(axis=0) / answered.sum(axis=0).clip(min=1)
    gap, way = precision @ (taker_means - inner_means), precision @ (overall - inner_means)
    # A person's answers to several items are one observation, so the variance sums over persons.
    contrast = precision * (takers / n_takers.clip(min=1) - inner / n_inner.clip(min=1))
    pooled = (n_takers * taker_means + n_inner * inner_means) / (n_takers + n_inner).clip(min=1)
    variance = (((inwardness - pooled) * contrast).sum(axis=1) ** 2).sum()
    if variance <= 0 or way <= 0:
        return _Placement(0, 0, 0)
    return _Placement(float(gap / way), float(gap / np.sqrt(variance)), int(takers.any(axis=1).sum()))
