"""Helpers that the tests share."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
from scipy.special import log_expit, logsumexp
from scipy.stats import norm

from dif_anchor.backend import Capabilities
from dif_anchor.simulation.drawing import answer_binary
from dif_anchor_native import NativeBackend


def partition(result):
    return {frozenset(items) for items in result.clusters.values()}


def has_note(result, *words):
    return any(all(word in note for word in words) for note in result.notes)


def same_scores(first, second):
    pairs = zip(first.samples, second.samples, strict=True)
    return first.items == second.items and all(np.array_equal(one.scores, other.scores) for one, other in pairs)


def draw_scores(rng, slopes, intercepts, persons, mean=0.0, sd=1.0, missing=0.0):
    scores = answer_binary(rng, slopes, intercepts, rng.normal(mean, sd, persons)).astype(np.int8)
    scores[rng.random(scores.shape) < missing] = -1
    return scores


def plain_log_likelihood(scores, slopes, intercepts, mean=0.0, variance=1.0, nodes=1601):
    """The textbook formula on a far finer and wider grid than any estimator's."""
    z, spacing = np.linspace(-20, 20, nodes, retstep=True)
    logits = np.nan_to_num(np.outer(slopes, mean + np.sqrt(variance) * z) - intercepts[:, None])
    conditional = (scores == 1) @ log_expit(logits) + (scores == 0) @ log_expit(-logits)
    return logsumexp(conditional + norm.logpdf(z) + np.log(spacing), axis=1).sum()


@dataclass
class Meddling:
    """The native backend, with every request recorded and every fit passed through `change`."""

    change: object = lambda constraints, fit: fit
    capabilities: Capabilities = field(default_factory=Capabilities)
    name: str = "meddling"
    version: str = "1"
    requests: list = field(default_factory=list)

    def prepare(self, responses, model):
        native = NativeBackend().prepare(responses, model)

        def fit(constraints, *, covariance):
            self.requests.append(constraints)
            return self.change(constraints, native.fit(constraints, covariance=covariance))

        return SimpleNamespace(fit=fit)
