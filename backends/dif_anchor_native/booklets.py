"""One group's responses, arranged so that the likelihood is a few matrix products."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.ragged.answers import RaggedAnswers
from dif_anchor_native.ragged.bands import Bands

# Chunks keep each pass's working arrays in the processor's cache.
_CHUNK_PATTERNS = 1500
_RAGGED_CHUNK_PATTERNS = 4000
# A booklet with fewer patterns costs more in overhead than its faster arithmetic saves.
_MIN_BOOKLET_PATTERNS = 100
# Lines times patterns.
_MANY_ANSWERS = 100_000


@dataclass(frozen=True, eq=False)
class _Flags:
    """A chunk's matrices. They are large, so they wait until needed, and all weightings of a sample share them."""

    by_line: Scores
    ragged: bool

    @cached_property
    def correct(self) -> Floats:
        return np.equal(self.by_line, 1).astype(float)

    @cached_property
    def answered(self) -> Floats | None:
        return (self.by_line != NO_RESPONSE).astype(float) if self.ragged else None


@dataclass(frozen=True, eq=False)
class Chunk:
    """Distinct response patterns."""

    flags: _Flags
    patterns: Indices
    """Their numbers among the group's patterns."""
    counts: Floats
    """The summed weights of the persons who gave each; or a row of them for each of several points."""

    @property
    def correct(self) -> Floats:
        """Lines x patterns, as 0 and 1."""
        return self.flags.correct

    @property
    def answered(self) -> Floats | None:
        """The same for the lines met. None if the booklet's persons all met every line."""
        return self.flags.answered


@dataclass(frozen=True, eq=False)
class Booklet:
    """Persons who share a set of lines: one booklet, or everybody who fits in none."""

    lines: Indices
    model: Logistic
    chunks: tuple[Chunk, ...]
    answers: RaggedAnswers | None
    """The chunks' patterns, in turn. None if all met every line."""
    grid: Quadrature | None = None
    """The nodes and weights of a trait that brings its own."""

    @property
    def ragged(self) -> bool:
        return self.answers is not None

    @property
    def bands(self) -> Bands | None:
        """Only for a ragged booklet that is large enough to repay them."""
        return self.answers.bands if self.answers is not None and self.answers.by_line.size > _MANY_ANSWERS else None

    @cached_property
    def counts(self) -> Floats:
        return np.concatenate([chunk.counts for chunk in self.chunks], axis=-1)

    @cached_property
    def totals(self) -> Floats:
        """Right answers to each line."""
        if self.bands is not None:
            return self.bands.of_rights(self.counts)
        return np.asarray(sum(chunk.counts @ chunk.correct.T for chunk in self.chunks), dtype=float)

    def most(self, of_lines: Floats) -> float:
        """The largest sum over the lines that anybody met."""
        if self.bands is not None:
            return self.bands.most(of_lines)
        sums = (of_lines.sum() if each.answered is None else (of_lines @ each.answered).max() for each in self.chunks)
        return float(max(sums))

    def recounted(self, counts: Floats) -> "Booklet":
        chunks = (replace(chunk, counts=counts[..., chunk.patterns]) for chunk in self.chunks)
        return replace(self, chunks=tuple(chunks))


def arrange(scores: Scores, weights: Floats | None, model: Logistic) -> tuple[list[Booklet], Indices]:
    """Collapse equal patterns and gather booklets, whatever the order of rows. Also gives each person's pattern."""
    answers = model.encode(scores)
    rows, pattern_of, gaps = _distinct(answers)
    counts = np.bincount(pattern_of, weights).astype(float)
    booklets = _run_bounds(gaps[:, rows])
    sizes = np.diff(booklets)
    large = (sizes >= _MIN_BOOKLET_PATTERNS) | (len(sizes) == 1)
    parts = [np.arange(booklets[b], booklets[b + 1]) for b in np.flatnonzero(large)]
    if not large.all():
        parts.append(np.flatnonzero(np.repeat(~large, sizes)))
    return [_booklet(scores, answers, rows[part], part, counts, model) for part in parts], pattern_of


def pattern_numbers(scores: Scores, model: Logistic) -> Indices:
    """Each person's pattern, as `arrange` gives it."""
    return _distinct(model.encode(scores))[1]


def _distinct(answers: Scores) -> tuple[Indices, Indices, np.ndarray]:
    """A person for each pattern, with like gaps together; each person's pattern; and everybody's gaps as `_words`."""
    gaps, rights = _words(answers == NO_RESPONSE), _words(answers == 1)
    keys = np.concatenate([rights, gaps]) if gaps.any() else rights
    order = np.lexsort(keys) if len(keys) > 1 else np.argsort(keys[0])
    bounds = _run_bounds(keys[:, order])
    rows = order[bounds[:-1]]
    pattern_of = np.empty_like(order)
    pattern_of[order] = np.repeat(np.arange(len(rows)), np.diff(bounds))
    return rows, pattern_of, gaps


def _words(flags: np.ndarray) -> np.ndarray:
    """Each person's flags packed into 64-bit words, as words x persons."""
    padded = np.zeros((len(flags), -(-flags.shape[1] // 64) * 64), dtype=bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded.ravel()).view(np.uint64).reshape(len(flags), -1).T


def _run_bounds(keys: np.ndarray) -> Indices:
    """Where each run of equal columns starts, and then the end."""
    return np.flatnonzero(np.concatenate([[True], (keys[:, 1:] != keys[:, :-1]).any(axis=0), [True]]))


def _booklet(
    scores: Scores, encoded: Scores, rows: Indices, patterns: Indices, counts: Floats, model: Logistic
) -> Booklet:
    """`rows` holds a person for each of its patterns."""
    by_line = np.ascontiguousarray(encoded.take(rows, axis=0).T)
    met = (by_line != NO_RESPONSE).any(axis=1)
    # Persons without any answer still need a line, to have a gap in.
    lines = np.flatnonzero(met) if met.any() else np.arange(1)
    by_line = by_line[lines]
    ragged = bool((by_line == NO_RESPONSE).any())
    n_chunks = -(-len(patterns) // (_RAGGED_CHUNK_PATTERNS if ragged else _CHUNK_PATTERNS))
    chunks = []
    for first, last in pairwise(len(patterns) * cut // n_chunks for cut in range(n_chunks + 1)):
        own = patterns[first:last]
        chunks.append(Chunk(_Flags(by_line[:, first:last], ragged), own, counts[own]))
    answers = RaggedAnswers(scores.take(rows, axis=0), by_line, model, lines) if ragged else None
    return Booklet(lines, type(model)(model.owners[lines]), tuple(chunks), answers)
