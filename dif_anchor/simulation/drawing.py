"""Simulated responses, by the item models' textbook formulas.

Nothing here comes from the estimator's item families, so these data can check them. A test is a list of items. DIF is
another list for another group; along a covariate, it is an item whose parameters have a value per person.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri, softmax

from dif_anchor.arrays import Flags, Floats, Indices


@dataclass(frozen=True, eq=False)
class TrueItem:
    """A binary or graded item: P(score >= k) = guessing + (1 - guessing) expit(slope * trait - intercepts[k] - shift).

    `slope` and `shift` are numbers, or have a value per person.
    """

    slope: float | Floats
    intercepts: ArrayLike
    _: KW_ONLY
    shift: float | Floats = 0.0
    guessing: float = 0.0

    def with_dif(self, shift: float | Floats = 0.0, log_slope: float | Floats = 0.0) -> Self:
        """Harder by `shift` logits, and steeper by the factor exp(`log_slope`)."""
        return replace(self, slope=self.slope * np.exp(log_slope), shift=self.shift + shift)

    def logits(self, traits: Floats) -> Floats:
        """Persons x category boundaries."""
        logits: Floats = np.subtract.outer(self.slope * traits - self.shift, np.atleast_1d(self.intercepts))
        return logits

    def chances(self, traits: Floats) -> Floats:
        """Persons x categories: P(score = k) for k from 0."""
        chances = (1 - self.guessing) * self._chances_without_guessing(traits)
        chances[:, -1] += self.guessing
        return chances

    def scores(self, traits: Floats, luck: Floats) -> Floats:
        """Each person's score, given a uniform random number. A lower number gives a higher score."""
        to_reach = self.chances(traits)[:, :0:-1].cumsum(axis=1)
        reached: Floats = (luck[:, None] < to_reach).sum(axis=1, dtype=float)
        return reached

    def _chances_without_guessing(self, traits: Floats) -> Floats:
        return -np.diff(expit(self.logits(traits)), prepend=1, append=0, axis=1)


@dataclass(frozen=True, eq=False)
class TruePartialCreditItem(TrueItem):
    """log(P(score = k) / P(score = k - 1)) = slope * trait - intercepts[k] - shift."""

    def _chances_without_guessing(self, traits: Floats) -> Floats:
        log_odds = np.pad(self.logits(traits), ((0, 0), (1, 0))).cumsum(axis=1)
        return softmax(log_odds, axis=1)


@dataclass(frozen=True, eq=False)
class TrueContinuousItem(TrueItem):
    """score = slope * trait - intercept - shift + a normal residual."""

    residual_sd: float = 1.0

    def scores(self, traits: Floats, luck: Floats) -> Floats:
        return self.logits(traits)[:, 0] - self.residual_sd * ndtri(luck)


def random_items(
    rng: np.random.Generator,
    n_categories: Sequence[int],
    kind: type[TrueItem] = TrueItem,
    *,
    unit_slopes: bool = False,
    **shared: Any,
) -> list[TrueItem]:
    """Plausible items, one per entry of `n_categories` (2 for a continuous one). `shared` is such as `guessing=0.2`."""
    slopes = np.ones(len(n_categories)) if unit_slopes else rng.uniform(0.9, 1.8, len(n_categories))
    return [
        kind(slope, rng.normal(0, 0.4) + 1.1 * (np.arange(size - 1) - (size - 2) / 2), **shared)
        for slope, size in zip(slopes, n_categories, strict=True)
    ]


def answer(rng: np.random.Generator, items: Sequence[TrueItem], traits: Floats) -> Floats:
    """Persons x items. `traits` has a value per person; or per person and item, as with a second trait."""
    by_item = np.broadcast_to(traits.T, (len(items), len(traits)))
    columns = [item.scores(own, 1 - rng.random(len(own))) for item, own in zip(items, by_item, strict=True)]
    return np.column_stack(columns)


def answer_binary(rng: np.random.Generator, slopes: Floats, intercepts: Floats, traits: Floats) -> Flags:
    """Persons x items of the 2PL, all at once. `traits` is as in `answer`; parameters may have a row per person."""
    chances = expit(traits.reshape(len(traits), -1) * slopes - intercepts)
    return rng.random(chances.shape) < chances


def as_frame(scores: Floats) -> pd.DataFrame:
    """With the columns q01, q02 and so on."""
    return pd.DataFrame(scores, columns=[f"q{number + 1:02}" for number in range(scores.shape[1])])


def answer_in_groups(rng: np.random.Generator, groups: Mapping[Any, tuple[Sequence[TrueItem], Floats]]) -> pd.DataFrame:
    """A user's table with a `group` column, from each group's items and its persons' traits."""
    parts = [as_frame(answer(rng, items, traits)).assign(group=label) for label, (items, traits) in groups.items()]
    return pd.concat(parts, ignore_index=True)


def with_gaps(rng: np.random.Generator, scores: Floats, share: float) -> Floats:
    """With that share missing completely at random."""
    return np.where(rng.random(scores.shape) < share, np.nan, scores)


def in_booklets(scores: Floats, n_booklets: int = 7, blocks: Sequence[int] = (0, 1, 3)) -> Floats:
    """Booklets go round the persons and blocks round the items. Booklet b holds the blocks b + `blocks`.

    In the default design, every two blocks meet in one booklet.
    """
    n_persons, n_items = scores.shape
    offsets = (np.arange(n_items) - np.arange(n_persons)[:, None]) % n_booklets
    return np.where(np.isin(offsets, blocks), scores, np.nan)


def in_schools(
    rng: np.random.Generator, school: Indices, between: float = 0.2, weight_log_sd: float = 0.4
) -> tuple[Floats, Floats]:
    """Standard normal traits, the share `between` of whose variance lies between schools; and a weight per person.

    `school` numbers each person's school from 0. A school's pupils share one lognormal weight.
    """
    size = len(school)
    traits = np.sqrt(1 - between) * rng.normal(size=size) + np.sqrt(between) * rng.normal(size=size)[school]
    return traits, rng.lognormal(0, weight_log_sd, size)[school]
