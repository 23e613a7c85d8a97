"""One group's responses, arranged so that the likelihood is a few matrix products."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.posterior import Incidence
from dif_anchor.model.quadrature import Quadrature
from dif_anchor.model.sparse import SparseIncidence

# Chunks keep each pass's working arrays in the processor's cache.
_CHUNK_PATTERNS = 1500
_RAGGED_CHUNK_PATTERNS = 4000
# A booklet with fewer patterns costs more in overhead than its faster arithmetic saves.
_MIN_BOOKLET_PATTERNS = 100
# Sparse products win where fewer lines than this are met, in a chunk that is large enough to repay their import.
_SPARSE_SHARE = 0.2
_MANY_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Chunk:
    """Distinct response patterns, as lines x patterns. `answered` is None if all met every line."""

    correct: Floats
    answered: Floats | None
    patterns: Indices
    """Their numbers among the group's patterns."""
    counts: Floats
    """The summed weights of the persons who gave each; or a row of them for each of several points."""
    rights: Incidence
    met: Incidence | None
    """`correct` and `answered` in the form that multiplies fastest."""


@dataclass(frozen=True, eq=False)
class Booklet:
    """Persons who share a set of lines: one booklet, or everybody who fits in none."""

    lines: Indices
    model: Logistic
    chunks: tuple[Chunk, ...]
    grid: Quadrature | None = None
    """The nodes and weights of a trait that brings its own."""

    @cached_property
    def totals(self) -> Floats:
        """Right answers to each line."""
        return np.asarray(sum(chunk.counts @ chunk.correct.T for chunk in self.chunks), dtype=float)

    @property
    def ragged(self) -> bool:
        return self.chunks[0].met is not None

    def most(self, of_lines: Floats) -> float:
        """The largest sum over the lines that anybody met."""
        return float(max(of_lines.sum() if each.met is None else (of_lines @ each.met).max() for each in self.chunks))

    def recounted(self, counts: Floats) -> "Booklet":
        chunks = (replace(chunk, counts=counts[..., chunk.patterns]) for chunk in self.chunks)
        return replace(self, chunks=tuple(chunks))


def arrange(scores: Scores, weights: Floats | None, model: Logistic) -> tuple[list[Booklet], Indices]:
    """Collapse equal patterns and gather booklets, whatever the order of rows. Also gives each person's pattern."""
    answers = model.encode(scores)
    gaps, rights = _words(answers == NO_RESPONSE), _words(answers == 1)
    keys = np.concatenate([rights, gaps]) if gaps.any() else rights
    order = np.lexsort(keys) if len(keys) > 1 else np.argsort(keys[0])
    bounds = _run_bounds(keys[:, order])
    rows = order[bounds[:-1]]
    pattern_of = np.empty_like(order)
    pattern_of[order] = np.repeat(np.arange(len(rows)), np.diff(bounds))
    counts = np.bincount(pattern_of, weights).astype(float)
    booklets = _run_bounds(gaps[:, rows])
    sizes = np.diff(booklets)
    large = (sizes >= _MIN_BOOKLET_PATTERNS) | (len(sizes) == 1)
    parts = [np.arange(booklets[b], booklets[b + 1]) for b in np.flatnonzero(large)]
    if not large.all():
        parts.append(np.flatnonzero(np.repeat(~large, sizes)))
    return [_booklet(answers.T.take(rows[part], axis=1), part, counts, model) for part in parts], pattern_of


def _words(flags: np.ndarray) -> np.ndarray:
    """Each person's flags packed into 64-bit words, as words x persons."""
    padded = np.zeros((len(flags), -(-flags.shape[1] // 64) * 64), dtype=bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded.ravel()).view(np.uint64).reshape(len(flags), -1).T


def _run_bounds(keys: np.ndarray) -> Indices:
    """Where each run of equal columns starts, and then the end."""
    return np.flatnonzero(np.concatenate([[True], (keys[:, 1:] != keys[:, :-1]).any(axis=0), [True]]))


def _booklet(by_line: Scores, patterns: Indices, counts: Floats, model: Logistic) -> Booklet:
    lines = np.flatnonzero((by_line != NO_RESPONSE).any(axis=1))
    by_line = by_line[lines]
    ragged = bool((by_line == NO_RESPONSE).any())
    n_chunks = -(-len(patterns) // (_RAGGED_CHUNK_PATTERNS if ragged else _CHUNK_PATTERNS))
    chunks = []
    for first, last in pairwise(len(patterns) * cut // n_chunks for cut in range(n_chunks + 1)):
        part, own = by_line[:, first:last], patterns[first:last]
        answered = (part != NO_RESPONSE).astype(float) if ragged else None
        correct = (part == 1).astype(float)
        if answered is not None and answered.size > _MANY_CELLS and answered.mean() < _SPARSE_SHARE:
            met = SparseIncidence.by_items(part != NO_RESPONSE, model.owners[lines])
            chunks.append(Chunk(correct, answered, own, counts[own], SparseIncidence(part == 1), met))
        else:
            chunks.append(Chunk(correct, answered, own, counts[own], correct, answered))
    return Booklet(lines, type(model)(model.owners[lines]), tuple(chunks))
