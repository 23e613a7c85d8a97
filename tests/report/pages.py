"""Reading a report without a browser, and data for the harder ones."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd

from dif_anchor.simulation.drawing import answer_binary
from tests.support import draw_scores

ODD_NAMES = ("<b>x</b>", "$x_{$", "=1+1", '</svg><script>alert("{{ 7 }}")</script>', "a, b", "_" + "long" * 30)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self._pieces.append(data)

    def count(self, tag):
        return sum(name == tag for name, _ in self.tags)


def many_groups(n_groups, n_items=6, persons=400):
    """Group means rise by 0.1; the last two items are harder in every other group."""
    rng, parts = np.random.default_rng(5), []
    for group in range(n_groups):
        intercepts = np.linspace(-1, 1, n_items) + (group % 2) * 1.5 * (np.arange(n_items) >= n_items - 2)
        scores = draw_scores(rng, np.full(n_items, 1.5), intercepts, persons, mean=0.1 * group)
        parts.append(pd.DataFrame(scores).add_prefix("item").assign(group=f"G{group:02}"))
    return pd.concat(parts, ignore_index=True)


def over_age(persons=2000):
    rng = np.random.default_rng(6)
    age = rng.uniform(20, 80, persons)
    trend = np.outer((age - 50) / 20, [0.4, 0.4, 0.4, 0.4, -0.6, -0.6])
    scores = answer_binary(rng, 1.5, 0, rng.normal(size=(persons, 1)) + trend)
    return pd.DataFrame(scores, dtype=int).add_prefix("item").assign(age=age)
