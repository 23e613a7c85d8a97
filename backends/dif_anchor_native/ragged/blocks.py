"""A group's distinct patterns in blocks, each of which met much the same lines."""

from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.logistic import Logistic

_FEW_PATTERNS = 32
# A block with gaps pays only if it has at most this share of all lines.
_NARROW = 0.5


class Block(NamedTuple):
    """`correct` and `met` are lines x patterns, as 0 and 1. `met` is None if all did."""

    patterns: Indices
    lines: Indices
    correct: Floats
    met: Floats | None

    def part(self, columns: Indices) -> "Block":
        met = None if self.met is None else self.met.take(columns, axis=1)
        return Block(self.patterns[columns], self.lines, self.correct.take(columns, axis=1), met)

    def summed(self, of_lines: Floats) -> Floats:
        """From its lines x anything, the sums over those that each pattern met: anything x patterns, or x 1."""
        sums: Floats = of_lines.T.sum(axis=-1, keepdims=True) if self.met is None else of_lines.T @ self.met
        return sums


def in_blocks(scores: Scores, pattern_of: Indices, model: Logistic, precision: type[np.floating]) -> list[Block]:
    """From the persons' scores, and the number of each one's pattern."""
    scores = scores[np.unique(pattern_of, return_index=True)[1]]
    answers = model.encode(scores)
    met = answers != NO_RESPONSE
    booklets = np.unique(np.packbits(met, axis=1), axis=0, return_inverse=True)[1]
    in_booklet = _common(booklets)
    # The others are told apart by their first item, which mostly shows the booklet that they left unfinished.
    keys = np.where(in_booklet, booklets, len(scores) + (scores != NO_RESPONSE).argmax(axis=1))
    keys = np.where(_common(keys), keys, -1)
    for key in np.unique(keys[~in_booklet]):
        if met[keys == key].any(axis=0).mean() > _NARROW:
            keys[keys == key] = -1
    blocks = []
    for key in np.unique(keys):
        patterns = np.flatnonzero(keys == key)
        # Persons without any answer still need a line, to have a gap in.
        lines = np.union1d(np.flatnonzero(met[patterns].any(axis=0)), [met[patterns[0]].argmax()])
        own = np.ascontiguousarray(answers[patterns][:, lines].T)
        own_met = (own != NO_RESPONSE).astype(precision) if (own == NO_RESPONSE).any() else None
        blocks.append(Block(patterns, lines, (own == 1).astype(precision), own_met))
    return blocks


def most(blocks: list[Block], of_lines: Floats) -> float:
    """The largest sum over the lines that anybody met."""
    return max(float(block.summed(of_lines[block.lines]).max()) for block in blocks)


def _common(keys: Indices) -> Flags:
    return np.asarray(np.bincount(keys)[keys] >= _FEW_PATTERNS)
