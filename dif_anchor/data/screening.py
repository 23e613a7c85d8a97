"""What no estimator could calibrate, found from the responses alone: items to remove, categories to merge."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Scores
from dif_anchor.data.connectivity import check_connectivity
from dif_anchor.data.responses import MIN_ITEMS, NO_RESPONSE, Responses, Sample, given
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing

FEW_PERSONS = 30
_PERSONS_FOR_A_TREND = 20
# As a share of an item's variance. It allows for a mean that was rounded.
_NO_RESIDUAL = 1e-4


def constant_items(scores: Scores) -> Flags:
    """The items that were answered, and by everybody alike."""
    if scores.dtype.kind == "f":
        same: Flags = np.fmax.reduce(scores, initial=-np.inf) == np.fmin.reduce(scores, initial=np.inf)
        return same
    highest = scores.max(axis=0, initial=NO_RESPONSE)
    # As unsigned bytes, 'no response' is the largest value and so never the minimum.
    constant: Flags = highest == scores.view(np.uint8).min(axis=0, initial=255)
    return constant


class _Merge(NamedTuple):
    """In words: the codes that were joined, and those that a group did not use."""

    joined: str
    unused: str


def merge_unused_categories(responses: Responses) -> tuple[Responses, dict[str, tuple[int, ...]], dict[str, _Merge]]:
    """The new responses; and for each changed item, the new score of each old one, and the merged codes in words."""
    ordered = [item for item, codes in enumerate(responses.categories) if len(codes) > 2]
    if not ordered:
        return responses, {}, {}
    places, used = _categories_used(responses)
    scores, categories = [sample.scores.copy(order="K") for sample in responses.samples], list(responses.categories)
    merged = {}
    merges: dict[str, _Merge] = {}
    for item in ordered:
        codes, name, groups = categories[item], responses.items[item], np.flatnonzero(used[:, item].any(axis=1))
        own = used[groups, item, : len(codes)]
        if own.all():
            continue
        sets = _category_sets(own)
        merged[name] = tuple(score for score, members in enumerate(sets) for _ in members)
        categories[item] = tuple(codes[members[0]] for members in sets)
        for group_scores in scores:
            group_scores[:, item] = np.array([*merged[name], NO_RESPONSE])[group_scores[:, item]]
        unused = listing(f"{codes[score]} {places[groups[at]]}" for at, score in np.argwhere(~own))
        joined = "; ".join(listing(codes[score] for score in members) for members in sets if len(members) > 1)
        merges[name] = _Merge(joined, unused)
    samples = tuple(replace(sample, scores=own) for sample, own in zip(responses.samples, scores, strict=True))
    return replace(responses, samples=samples, categories=tuple(categories)), merged, merges


def _categories_used(responses: Responses) -> tuple[list[str], Flags]:
    """Where a category must occur, in words; and those places x items x scores, whether it does.

    A covariate's places are its two halves. A category that occurs in one alone has no trend, unless many persons
    at different values chose it.
    """
    (first, *_), covariate = responses.samples, responses.covariate
    if covariate is None or first.covariate is None:
        used = np.array([sample.category_counts() > 0 for sample in responses.samples])
        return [f"in {sample.label}" for sample in responses.samples], used
    steps, middle = first.covariate, np.median(first.covariate)
    upper = steps > middle if middle < steps.max() else steps == middle
    counts = np.array([Sample(first.label, first.scores[half]).category_counts() for half in (~upper, upper)])
    used = counts > 0
    answered = used.any(axis=2)
    for item, score in np.argwhere(~used.all(axis=0) & (counts.sum(axis=0) >= _PERSONS_FOR_A_TREND)):
        if np.ptp(steps[first.scores[:, item] == score]) > 0:
            used[:, item, score] = answered[:, item]
    return [f"at {half} values of {covariate.name}" for half in ("low", "high")], used


def _merge_notes(merges: dict[str, _Merge], responses: Responses) -> list[str]:
    """One note for all items."""
    whom = "in all groups" if responses.covariate is None else "for everybody"
    alike: dict[_Merge, list[str]] = {}
    for item, merge in merges.items():
        alike.setdefault(merge, []).append(item)
    sentences = (
        f"Merged the codes {merge.joined} of {listing(items, len(items))} {whom}, because nobody chose {merge.unused}."
        for merge, items in alike.items()
    )
    return [Note("categories_merged", " ".join(sentences))] if alike else []


def _category_sets(used: Flags) -> list[list[int]]:
    """From the top down, close a set of scores once every group has used one of them. The rest join the lowest."""
    sets: list[list[int]] = []
    pending: list[int] = []
    for score in reversed(range(used.shape[1])):
        pending.insert(0, score)
        if used[:, pending].any(axis=1).all():
            sets.insert(0, pending)
            pending = []
    sets[0] = pending + sets[0]
    return sets


@dataclass(frozen=True, eq=False)
class Screened:
    """The usable responses; why each other item was removed, as a clause; and doubts about the design."""

    responses: Responses
    removed: dict[str, str]
    notes: tuple[str, ...]
    merged: dict[str, tuple[int, ...]]
    """For each item with merged categories, the new score of each old one."""


def screen(responses: Responses, removed: dict[str, str]) -> Screened:
    """Remove the given items, and every other that is unusable."""
    responses, merged, merges = merge_unused_categories(responses)
    removed = without_information(responses) | removed
    for item, scores in merged.items():
        if not any(scores):
            removed[item] = "the groups do not share two of its categories"
    while True:
        usable = responses.without(list(removed)) if removed else responses
        _require_enough_items(usable, removed)
        links = check_connectivity(usable)
        if not links.stranded:
            kept = {item: scores for item, scores in merged.items() if item not in removed}
            return Screened(
                usable, removed, (*_merge_notes({item: merges[item] for item in kept}, responses), *links.notes), kept
            )
        for item, group in links.stranded.items():
            removed[item] = f"nobody in {group} answered both it and the rest of the test"


def without_information(responses: Responses) -> dict[str, str]:
    """The items that are constant, unanswered or copies, each with the reason as a clause."""
    removed: dict[str, str] = {}
    for sample in responses.samples:
        for item in np.flatnonzero(constant_items(sample.scores)):
            removed.setdefault(responses.items[item], f"all who answered it in {sample.label} gave the same answer")
    for item in np.flatnonzero(~responses.seen.any(axis=0)):
        removed[responses.items[item]] = f"nobody in {listing(responses.persons, 4)} answered it"
    removed = _without_trend(responses) | removed
    removed |= _copies(responses, removed)
    if responses.continuous:
        removed |= _combinations(responses, removed)
    return removed


def _copies(responses: Responses, removed: Collection[str]) -> dict[str, str]:
    """Of identical items the first by name stays, so that the order of columns does not matter."""
    sums = list(zip(*(sample.score_sums.tolist() for sample in responses.samples), strict=True))
    sharing = Counter(sums)
    suspects = [(name, at) for at, name in enumerate(responses.items) if sharing[sums[at]] > 1 and name not in removed]
    originals: dict[bytes, str] = {}
    copies = {}
    for name, item in sorted(suspects):
        answers = b"".join(sample.scores[:, item].tobytes() for sample in responses.samples)
        if (original := originals.setdefault(answers, name)) != name:
            copies[name] = f"it duplicates {original}, answer for answer"
    return copies


def _combinations(responses: Responses, removed: Collection[str]) -> dict[str, str]:
    """Real-valued items that are a weighted sum of others, as a total is. Then the likelihood has no maximum."""
    names = sorted(item for item in responses.items if item not in removed)
    values = np.concatenate([sample.scores for sample in responses.samples])[:, list(map(responses.items.index, names))]
    complete = values[given(values).all(axis=1)]
    if len(complete) <= 2 * len(names) or len(names) < MIN_ITEMS or not np.ptp(complete, axis=0).all():
        return {}
    correlations = np.corrcoef(complete, rowvar=False)
    found = {}
    while (axes := np.linalg.eigh(correlations)).eigenvalues[0] < _NO_RESIDUAL:
        # A total has the largest weight. Of twins, the first by name stays.
        weights = np.abs(axes.eigenvectors[:, 0]).round(2)
        last = int(np.flatnonzero(weights == weights.max())[-1])
        parts = [name for at, name in enumerate(names) if weights[at] and at != last]
        found[names.pop(last)] = f"its values follow from those of {listing(parts)}"
        correlations = np.delete(np.delete(correlations, last, axis=0), last, axis=1)
    return found


def _without_trend(responses: Responses) -> dict[str, str]:
    """An item has no finite trend if a value of the covariate separates its wrong answers from its right ones."""
    removed: dict[str, str] = {}
    values = responses.samples[0].covariate
    if responses.covariate is None or values is None:
        return removed
    name = responses.covariate.name
    for item, scores in zip(responses.items, responses.samples[0].scores.T, strict=True):
        low, high = values[scores == 0], values[scores > 0]
        if not (len(low) and len(high)):
            continue
        if min(low.min(), high.min()) == max(low.max(), high.max()):
            removed[item] = f"all who answered it have the same value of {name}"
        elif low.max() <= high.min() or high.max() <= low.min():
            removed[item] = f"its answers vary at no more than one value of {name}"
    return removed


def _require_enough_items(usable: Responses, removed: dict[str, str]) -> None:
    for label, seen in ((sample.label, sample.answered > 0) for sample in usable.samples):
        if seen.sum() < MIN_ITEMS:
            smallest, size = min(usable.persons.items(), key=lambda pair: pair[1])
            if removed and size < min(FEW_PERSONS, max(usable.persons.values()) / 2):
                raise DifAnchorError(
                    f"There are too few persons to calibrate {smallest} ({counted(size, 'person')}): fewer than "
                    f"{MIN_ITEMS} items are usable there. Check its label, and group= (--group)."
                )
            causes = listing((f"{item} ({reason})" for item, reason in removed.items()), 4)
            sizes = listing(f"{size:,} in {group}" for group, size in usable.persons.items())
            cause = f"After removing {causes}, {label} has" if removed else f"{label} answered"
            raise DifAnchorError(
                f"{cause} only {counted(int(seen.sum()), 'usable item')}, but the model needs {MIN_ITEMS}. "
                f"Check items= (--items). Short tests need many persons; there are {sizes}."
            )
