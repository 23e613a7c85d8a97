"""Under a trait with a floor, every item's lowest score must be the answer of the persons there."""

from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Flags
from dif_anchor.data.responses import NO_RESPONSE, Responses
from dif_anchor.data.screening import Screened
from dif_anchor.model.traits import all_lowest
from dif_anchor.notes import Note
from dif_anchor.text import listing

# An item runs against the others if its correlations with them lie this many standard errors below 0.
_CLEARLY = 3.0


def turned_to_the_floor(screened: Screened) -> Screened:
    """With the items reversed that run against the others: a person at the floor gives those the highest answer."""
    responses = screened.responses
    against = _running_against(responses)
    if not against.any():
        return screened
    # Which end of the trait is its floor does not depend on which items are the majority.
    candidates = {tuple(items): _reversed(responses, items) for items in (against, ~against)}
    items, turned = max(candidates.items(), key=lambda pair: _persons_at_the_floor(pair[1]))
    merged = dict(screened.merged)
    names = [name for name, is_turned in zip(responses.items, items, strict=True) if is_turned]
    for name in names:
        scores = merged.get(name) or range(len(responses.categories[responses.items.index(name)]))
        merged[name] = tuple(max(scores) - score for score in scores)
    sentence = (
        f"Reversed the scores of {listing(names, len(names))}, which run against the other items: persons at the floor "
        "give them the highest answer. Reverse-keyed items belong in reverse= (--reverse)."
    )
    return replace(screened, responses=turned, merged=merged, notes=(*screened.notes, Note("floor_keying", sentence)))


def _persons_at_the_floor(responses: Responses) -> int:
    return sum(int(all_lowest(sample.scores).sum()) for sample in responses.samples)


def _running_against(responses: Responses) -> Flags:
    """By the items' correlations within groups, each signed as the leading eigenvector has it."""
    products, pairs = np.zeros((2, len(responses.items), len(responses.items)))
    for sample in responses.samples:
        answered = sample.scores != NO_RESPONSE
        means = sample.scores.sum(axis=0, where=answered) / sample.answered.clip(min=1)
        centred = np.where(answered, sample.scores - means, 0)
        products += centred.T @ centred
        pairs += answered.T @ answered.astype(float)
    sds = np.sqrt(products.diagonal() / pairs.diagonal())
    # Correlations in standard errors.
    evidence = products / np.outer(sds, sds) / np.sqrt(pairs.clip(min=1)) * (1 - np.eye(len(sds)))
    signs = np.sign(np.linalg.eigh(evidence)[1][:, -1])
    signs *= 1 if signs.sum() >= 0 else -1
    against: Flags = evidence @ signs / np.sqrt((pairs > 0).sum(axis=1)) < -_CLEARLY
    return against


def _reversed(responses: Responses, items: Flags) -> Responses:
    highest = np.array([len(codes) - 1 for codes in responses.categories], dtype=np.int8)
    samples = (
        replace(own, scores=np.where(items & (own.scores != NO_RESPONSE), highest - own.scores, own.scores))
        for own in responses.samples
    )
    categories = (codes[::-1] if turned else codes for codes, turned in zip(responses.categories, items, strict=True))
    return replace(responses, samples=tuple(samples), categories=tuple(categories))
