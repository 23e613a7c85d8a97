"""Chains of forms, in which each shares a block of items with the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif_anchor.simulation.drawing import TrueItem, answer, random_items


@dataclass(frozen=True)
class Forms:
    """Form k has the blocks from k on, and its group's trait has the mean k x `growth` and the SD exp(k x `spreading`).

    From a block's second form on, its first `n_drifting` items are harder by amounts drawn from the range `drift`.
    """

    n_forms: int = 5
    block: int = 12
    persons: int = 1000
    blocks_per_form: int = 2
    ring: bool = False
    """If true, the last form shares a block with the first."""
    growth: float = 0.25
    spreading: float = 0.0
    n_drifting: int = 0
    drift: tuple[float, float] = (0.4, 1.2)
    categories: Sequence[int] = (2,)
    """The items' numbers of categories, in turn."""
    kind: type[TrueItem] = TrueItem
    unit_slopes: bool = False

    @property
    def means(self) -> np.ndarray:
        return self.growth * np.arange(self.n_forms)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """With the groups F1, F2, ... in the column `form`, and the items b1_1, b1_2, ... by block."""
        n_blocks = self.n_forms + (0 if self.ring else self.blocks_per_form - 1)
        sizes = np.resize(self.categories, self.block).tolist()
        blocks = []
        for _ in range(n_blocks):
            first = random_items(rng, sizes, self.kind, unit_slopes=self.unit_slopes)
            shifts = rng.uniform(*self.drift, self.block) * (np.arange(self.block) < self.n_drifting)
            blocks.append((first, [item.with_dif(shift) for item, shift in zip(first, shifts, strict=True)]))
        parts = []
        for form, mean in enumerate(self.means):
            items = {}
            for place in range(self.blocks_per_form):
                number, is_new = (form + place) % n_blocks, place == self.blocks_per_form - 1
                # Items suit the groups that see them, as in a vertical scale.
                level = 0 if self.ring else self.growth * (number - 0.5)
                for at, item in enumerate(blocks[number][0 if is_new else 1], 1):
                    items[f"b{number + 1}_{at}"] = item.with_dif(item.slope * level)
            traits = rng.normal(mean, np.exp(form * self.spreading), self.persons)
            scores = answer(rng, list(items.values()), traits).astype(np.float32)
            parts.append(pd.DataFrame(scores, columns=list(items)).assign(form=f"F{form + 1}"))
        return pd.concat(parts, ignore_index=True)
