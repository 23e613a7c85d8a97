"""A simulated item bank, and new samples in which some of its items have drifted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif_anchor.simulation.drawing import TrueItem, TruePartialCreditItem, answer_in_groups, random_items


@dataclass(frozen=True)
class Drift:
    """Items are called q01, q02, ... The first `n_drifting` are harder by `shift` logits; the last `n_new` are new."""

    model: str = "2pl"
    n_items: int = 24
    n_drifting: int = 6
    n_new: int = 4
    shift: float = 0.6
    persons: int = 1000
    means: tuple[float, ...] = (0.5,)
    """Of each new sample, on the bank's scale. They are called s1, s2, ..."""
    sd: float = 1.2

    def items(self, rng: np.random.Generator) -> list[TrueItem]:
        """As they were when the bank was made."""
        ordered = self.model in ("grm", "gpcm", "pcm")
        sizes = [2 + ordered * (item % 3) for item in range(self.n_items + self.n_new)]
        kind = TruePartialCreditItem if self.model in ("gpcm", "pcm") else TrueItem
        guessing = 0.2 * (self.model == "3pl")
        return list(random_items(rng, sizes, kind, unit_slopes=self.model in ("rasch", "pcm"), guessing=guessing))

    def bank(self, items: list[TrueItem]) -> pd.DataFrame:
        """The true parameters, as `read_parameters` reads them."""
        rows = [
            (f"q{number:02}", boundary, item.slope, intercept, item.guessing, self.model)
            for number, item in enumerate(items[: self.n_items], 1)
            for boundary, intercept in enumerate(np.atleast_1d(item.intercepts), 1)
        ]
        return pd.DataFrame(rows, columns=["item", "boundary", "slope", "intercept", "guessing", "model"])

    def responses(self, rng: np.random.Generator, items: list[TrueItem]) -> pd.DataFrame:
        """With a column group."""
        now = [item.with_dif(self.shift * (place < self.n_drifting)) for place, item in enumerate(items)]
        samples = {f"s{at}": (now, rng.normal(mean, self.sd, self.persons)) for at, mean in enumerate(self.means, 1)}
        return answer_in_groups(rng, samples)
