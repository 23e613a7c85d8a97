"""The three-parameter model: P = c + (1 - c) * expit(logit), with partial credit items beside the binary ones.

`at_nodes` and `at_logits` keep their meaning for a person who does not guess.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.logistic import Logistic, PartialCredit
from dif_anchor.model.quadrature import Quadrature

GUESSING = "guessing_logit"
NO_GUESSING = -36.0
"""The logit that stands for a chance of 0, since parameters must be finite."""


def binary_items(owners: Indices) -> Indices:
    return np.flatnonzero(np.bincount(owners) == 1)


def guessing_logits(chances: Floats) -> Floats:
    return np.asarray(np.maximum(logit(chances), NO_GUESSING), dtype=float)


def guessing_chances(logits: Floats) -> Floats:
    return np.where(logits <= NO_GUESSING, 0.0, expit(logits))


def chances_and_derivatives(logits: Floats) -> tuple[Floats, Floats]:
    chances = guessing_chances(logits)
    return chances, chances * (1 - chances)


class GuessedLines(NamedTuple):
    """Lines x nodes, so that log P(answers | z) = sum over the lines met of (right * log_odds + log_wrong)."""

    log_odds: Floats
    log_wrong: Floats
    knows: Floats
    """The chance of a right answer without guessing."""
    right: Floats


class Guessing(Logistic):
    """The kernel on a test of binary items."""

    @cached_property
    def guessable(self) -> Indices:
        """The line of each entry of the block `GUESSING`."""
        return np.searchsorted(self.owners, binary_items(self.owners))

    @cached_property
    def chances(self) -> Floats:
        """Each line's c."""
        chances = np.zeros(len(self.owners))
        chances[self.guessable] = guessing_chances(self.further[GUESSING])
        return chances

    def guessed(self, logits: Floats, chances: Floats) -> GuessedLines:
        """For lines x nodes of logits, and each line's c."""
        log_wrong, knows = self.at_logits(logits)
        c = chances[:, None]
        right = c + (1 - c) * knows
        log_wrong += np.log1p(-c)
        log_odds = logits.copy()
        some = chances > 0
        log_odds[some] = np.log(right[some]) - log_wrong[some]
        return GuessedLines(log_odds, log_wrong, knows, right)

    def reached(self, logits: Floats) -> Floats:
        c = self.chances.reshape(-1, *[1] * (logits.ndim - 1))
        return c + (1 - c) * super().reached(logits)

    def log_joint(self, scores: Scores, lines: Floats, grid: Quadrature) -> Floats:
        """All persons must have the same lines."""
        answers = self.encode(scores).T
        at = self.guessed(lines[0] * grid.nodes + lines[1], self.chances)
        log_joint: Floats = at.log_odds.T @ (answers == 1).astype(float)
        log_joint += at.log_wrong.T @ (answers != NO_RESPONSE).astype(float)
        log_joint += grid.log_weights[:, None]
        return log_joint

    def like(self, slopes: Floats, offsets: Floats) -> Floats:
        """Curves that have the height and the rise of these curves without guessing, at z = 0.

        With P for that height, they have the offset log((P - c) / (1 - P)), and slopes P / (P - c) times as steep.
        """
        heights = expit(offsets)
        # At most half of the right answers start as guesses.
        c = np.minimum(self.chances, heights / 2)
        known = 1 - c / heights
        steeper = slopes / known[self.levels == 1]
        return np.concatenate([steeper, offsets + np.log(known), guessing_logits(c[self.guessable])])


class GuessingWithPartialCredit(Guessing, PartialCredit):
    """The kernel on a test that also has ordered items, which cannot be guessed."""
