"""The likelihood by brute force. It shares no arithmetic with any backend, so that it can judge them all."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp, softmax

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import MAX_CATEGORIES

_NODES = np.linspace(-8, 8, 121)
_LOG_WEIGHTS = -(_NODES**2) / 2 - logsumexp(-(_NODES**2) / 2)
_DIFFERENCE = 1e-5
_LEAST_CHANCE = 1e-300


def chances(model: str, logits: Floats) -> Floats:
    """One item's categories x traits, from its boundaries x traits."""
    ones = np.ones_like(logits[:1])
    if model == "grm":
        return -np.diff(np.vstack([ones, expit(logits), 0 * ones]), axis=0)
    return np.asarray(softmax(np.vstack([0 * ones, logits]).cumsum(axis=0), axis=0), dtype=float)


def _by_logits(model: str, logits: Floats, own: Floats) -> Floats:
    """Categories x boundaries x traits: the derivative of the log of an item's `own` chances."""
    shape = len(own), len(logits)
    if model == "grm":
        sides = np.eye(*shape, k=-1) - np.eye(*shape)
        return np.asarray(sides[..., None] * expit(logits) * expit(-logits) / own[:, None], dtype=float)
    passed = np.tri(*shape, k=-1)
    return passed[..., None] - passed.T @ own


@dataclass(frozen=True, eq=False)
class Group:
    """One group's distinct response patterns. Its methods take that group's row of `Fit.parameters`."""

    model: str
    owners: Indices
    chosen: Floats
    """Patterns x the categories of all items: 1 for each that was given."""
    pattern_of: Indices

    @classmethod
    def of(cls, scores: Scores, model: str, owners: Indices) -> "Group":
        codes = (scores + 1) @ (MAX_CATEGORIES + 1) ** np.arange(scores.shape[1])
        _, first, pattern_of = np.unique(codes, return_index=True, return_inverse=True)
        chosen = [scores[first, item, None] == np.arange(size + 1) for item, size in enumerate(np.bincount(owners))]
        return cls(model, owners, 1.0 * np.hstack(chosen), pattern_of)

    def evaluate(self, row: Floats, weights: Floats | None) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        counts = np.bincount(self.pattern_of, weights)
        marginal, posterior, pulls = self._integrate(row)
        gradient = np.einsum("cn,cwn->w", (self.chosen.T * counts) @ posterior, pulls)
        return float(counts @ np.log(marginal)), gradient

    def information(self, row: Floats, weights: Floats | None) -> Floats:
        nudges = np.eye(len(row)) * _DIFFERENCE
        falls = [self.evaluate(row - nudge, weights)[1] - self.evaluate(row + nudge, weights)[1] for nudge in nudges]
        return np.array(falls) / (2 * _DIFFERENCE)

    def person_gradients(self, row: Floats) -> Floats:
        _, posterior, pulls = self._integrate(row)
        gradients: Floats = np.einsum("pc,cwp->pw", self.chosen, pulls @ posterior.T)
        return gradients[self.pattern_of]

    def _integrate(self, row: Floats) -> tuple[Floats, Floats, Floats]:
        """Each pattern's chance and posterior; and categories x parameters x nodes, the derivatives of log chances."""
        slopes, intercepts = np.split(row[:-2], [self.owners[-1] + 1])
        theta = row[-2] + np.sqrt(row[-1]) * _NODES
        logits = [slope * theta - intercepts[self.owners == item, None] for item, slope in enumerate(slopes)]
        tables = [chances(self.model, own).clip(_LEAST_CHANCE) for own in logits]
        joint = np.exp(self.chosen @ np.log(np.vstack(tables)) + _LOG_WEIGHTS)

        of_item = block_diag(*(np.ones((len(table), 1)) for table in tables))
        by_logit = np.zeros((len(of_item), len(self.owners), len(theta)))
        for item, (own, table) in enumerate(zip(logits, tables, strict=True)):
            by_logit[np.ix_(of_item[:, item] > 0, self.owners == item)] = _by_logits(self.model, own, table)
        by_all = by_logit.sum(axis=1, keepdims=True)
        by_theta = by_all * (of_item @ slopes)[:, None, None]
        pulls = [by_all * theta * of_item[..., None], -by_logit, by_theta, by_theta * _NODES / (2 * np.sqrt(row[-1]))]
        return joint.sum(axis=1), joint / joint.sum(axis=1, keepdims=True), np.concatenate(pulls, axis=1)
