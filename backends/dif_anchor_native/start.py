"""Starting values: from the items' covariances and, where answers decide what is asked next, from the routes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import given
from dif_anchor.fitting.arrow import cholesky
from dif_anchor.model.layout import Layout
from dif_anchor.model.logistic import Logistic

_ROUNDS = 6
_BATCH_ROWS = 10_000
# If one factor leaves another of this share of its strength, that one may fit better.
_RIVAL_TRAIT = 0.5
# A test routes persons if the takers of some item differ on another by this many SDs, and as many standard errors.
_ROUTED_SDS = 0.25
_ROUTED_ERRORS = 5.0
_ORDERING_ROUNDS = 60
_USUAL_SLOPE = 1.2


class _PairSums(NamedTuple):
    """Items x items, over the persons who answered both: the scores' product, the row's score, and their number."""

    products: Floats
    scores: Floats
    persons: Floats


def starting_curves(scores: Scores, layout: Layout) -> list[Floats]:
    """One row of curves, or several where the likelihood may have several peaks. The likeliest is first."""
    kernel = layout.kernel(layout.typical)
    sums = _pair_sums(scores)
    centred = sums.products - sums.scores * sums.scores.T / np.maximum(sums.persons, 1)
    starts = [kernel.start(scores, factor) for factor in _factors(centred, sums.persons)]
    if _routed(sums):
        starts = [*_along_routes(scores, kernel, layout), *starts]
    return starts


def _pair_sums(scores: Scores) -> _PairSums:
    sums = np.zeros((3, scores.shape[1], scores.shape[1]))
    # Sums of categories are whole numbers small enough to be exact in single precision.
    precision = np.result_type(scores, np.float32)
    for first in range(0, len(scores), _BATCH_ROWS):
        batch = scores[first : first + _BATCH_ROWS]
        answered = given(batch)
        complete = answered.all()
        values = (np.nan_to_num(batch) * answered).astype(precision)
        sums[0] += values.T @ values
        if complete:
            sums[1] += values.sum(axis=0)[:, None]
            sums[2] += len(batch)
        else:
            takers = answered.astype(precision)
            sums[1] += values.T @ takers
            sums[2] += takers.T @ takers
    return _PairSums(*sums)


def _routed(sums: _PairSums) -> bool:
    """Whether who gets an item depends on other answers. Selection then wipes out the items' covariances."""
    takers = sums.persons.diagonal()
    if sums.persons.min() == takers.max():
        return False
    means = sums.scores.diagonal() / takers
    sds = np.sqrt(np.abs(sums.products.diagonal() / takers - means**2)) + 1e-6
    gaps = np.abs(sums.scores / np.maximum(sums.persons, 1) - means[:, None]) / sds[:, None]
    return bool(((gaps > _ROUTED_SDS) & (gaps * np.sqrt(sums.persons) > _ROUTED_ERRORS)).any())


def _along_routes(scores: Scores, kernel: Logistic, layout: Layout) -> list[Floats]:
    """Curves placed where each item's takers are: with the signs that the routes show, and with all alike."""
    traits = _ordering(scores)
    answered = given(scores)
    takers = answered.sum(axis=0)
    places = traits @ answered / takers
    rises = ((traits[:, None] - places) * np.where(answered, scores, 0)).sum(axis=0)
    signs = np.where(rises < 0, -1.0, 1.0)
    if signs.sum() < 0:
        signs, places = -signs, -places
    flat = kernel.start(scores, np.zeros(layout.n_items))
    starts = []
    for own in (signs, np.ones_like(signs))[: 1 if signs.min() > 0 else 2]:
        curves = flat.copy()
        curves[layout.slopes] = _USUAL_SLOPE * own
        curves[layout.intercepts] -= (_USUAL_SLOPE * own * places)[layout.owners]
        starts.append(curves)
    return starts


def _ordering(scores: Scores) -> Floats:
    """A rough standardised trait per person: the first axis of a correspondence analysis of the answers.

    Persons are near if they were asked the same items and gave the same answers, however those are keyed.
    """
    persons, items = given(scores).nonzero()
    values = scores[persons, items]
    high = values > (np.bincount(items, values) / np.bincount(items))[items]
    answers = 2 * items + high
    per_answer = np.bincount(answers).clip(1)
    per_person = np.bincount(persons, minlength=len(scores)).clip(1)
    traits = np.bincount(persons, high, len(scores)) / per_person
    # Reciprocal averaging: an answer lies amid its persons, and a person amid their answers.
    for _ in range(_ORDERING_ROUNDS):
        places = np.bincount(answers, traits[persons]) / per_answer
        traits = np.bincount(persons, places[answers], len(scores)) / per_person
        traits = (traits - traits.mean()) / (traits.std() + 1e-12)
    return np.asarray(traits, dtype=float)


def _factors(products: Floats, pairs: Floats) -> list[Floats]:
    """Vectors b for which pairs * b b' is close to the products, off the diagonal."""
    apart = 1 - np.eye(len(pairs))
    sds = np.sqrt(products.diagonal() / pairs.diagonal()) + 1e-6
    products, pairs = products * apart, pairs * apart
    errors = np.outer(sds, sds) * np.sqrt(np.maximum(pairs, 1))
    strength, first = _leading(products / errors)
    # Signs come from the leading eigenvector, so that reverse-keyed items start on their own side.
    factor = np.where(first < 0, -0.3, 0.3)
    for _ in range(_ROUNDS):
        factor = (factor + products @ factor / (pairs @ factor**2 + 1e-12)) / 2
    left = (products - pairs * np.outer(factor, factor)) / errors
    # Positive definite just if no eigenvalue of what is left reaches that strength.
    if cholesky(_RIVAL_TRAIT * strength * (1 - apart) - left) is not None:
        return [factor]
    second = _leading(left)[1]
    # The likelihood may then peak at either trait. Both lie somewhere in the plane of the two axes.
    return [factor, *(0.6 * sds * axis / np.abs(axis).max() for axis in (first + second, first - second, second))]


def _leading(matrix: Floats) -> tuple[float, Floats]:
    """The largest eigenvalue and its vector."""
    sizes, axes, *_ = lapack.dsyevr(matrix, range="I", il=len(matrix), iu=len(matrix))
    return sizes[0], axes[:, 0] * np.copysign(1, axes[:, 0].sum())
