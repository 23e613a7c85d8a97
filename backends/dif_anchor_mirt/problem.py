"""One data set and item model, in mirt's terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import NO_RESPONSE, Responses
from dif_anchor.model.layout import Layout

# In the order of `itemtypes` in bridge.R. mirt's "Rasch" makes an ordered item a partial credit one.
_BINARY, _UNIT_SLOPE, _ADJACENT, _GRADED = 1, 2, 3, 4


@dataclass(frozen=True, eq=False)
class Problem:
    responses: Responses
    model: str

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.responses, self.model)

    @property
    def simple_sample(self) -> bool:
        """mirt takes weights for frequencies and persons for independent, so only then are its errors right."""
        return self.responses.design_df is None

    @cached_property
    def data(self) -> dict[str, ArrayLike]:
        """The arguments of `fit_model` in bridge.R that no constraint changes."""
        samples = self.responses.samples
        scores = np.concatenate([sample.scores for sample in samples])
        weights = [weight for sample in samples if (weight := sample.weights) is not None]
        ordered = np.bincount(self.layout.owners) > 1
        types = np.where(ordered, _GRADED if self.model == "grm" else _ADJACENT, _BINARY)
        return {
            "scores": np.where(scores == NO_RESPONSE, np.nan, scores),
            "sizes": [len(sample.scores) for sample in samples],
            "types": np.full_like(types, _UNIT_SLOPE) if self.layout.unit_slopes else types,
            **({"weights": np.concatenate(weights)} if weights else {}),
        }

    @cached_property
    def to_mirt(self) -> Floats:
        """The matrix that turns a row of `Fit.parameters` into mirt's a1s, ds, mean and variance.

        A graded item's d is minus an intercept. A partial credit item's is minus their sum up to its category.
        """
        owners, n_items = self.layout.owners, self.layout.n_items
        summed = np.eye(len(owners)) if self.model == "grm" else np.tril(owners[:, None] == owners)
        matrix = np.eye(n_items + len(owners) + 2)
        matrix[n_items:-2, n_items:-2] = -1.0 * summed
        return matrix

    @cached_property
    def from_mirt(self) -> Floats:
        return np.asarray(np.linalg.inv(self.to_mirt), dtype=float)
