"""Simulated data sets of many shapes, for the benchmarks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import dif_anchor as da
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.drawing import in_booklets, with_gaps
from dif_anchor.simulation.scenarios import TRUE_MODELS


@dataclass(frozen=True)
class Shape:
    """`persons` is per group. The first quarter of the items has no DIF; the others have some in every focal group."""

    persons: int
    items: int
    groups: int = 2
    model: str = "2pl"
    categories: int = 2
    missing: float = 0.0
    booklets: bool = False
    weighted: bool = False
    paper: bool = False
    """Whether to draw from the paper's design, whose groups are a whole standard deviation apart."""

    def __str__(self):
        extras = {
            f"{self.model.upper()} with {self.categories} categories": self.categories > 2,
            f"{self.missing:.0%} missing": self.missing,
            "booklets": self.booklets,
            "weights": self.weighted,
            "the paper's design": self.paper,
        }
        return ", ".join([f"{self.groups} x {self.persons:,} x {self.items}", *filter(extras.get, extras)])

    @property
    def names(self):
        return [f"item{number:03}" for number in range(self.items)]

    @property
    def anchor(self):
        return self.names[: self.items // 4]

    def frame(self, seed=101):
        if self.paper:
            design = Design(persons=(self.persons,) * 2, set_sizes=(self.items // 4,) * 4, missing_rate=self.missing)
            return generate(design, seed).frame().set_axis(["group", *self.names], axis=1)
        rng = np.random.default_rng(seed)
        slopes = rng.uniform(0.7, 1.6, self.items) * (1.5 if self.model == "grm" else 1)
        intercepts = rng.normal(0, 0.8, (self.items, 1)) + 1.1 * (
            np.arange(self.categories - 1) - self.categories / 2 + 1
        )
        kind = TRUE_MODELS[self.model][0]
        sets, parts = np.arange(self.items) * 4 // self.items, []
        for group in range(self.groups):
            shifts = rng.uniform(0.5, 1, 2) * rng.choice([-1, 1], 2) * bool(group)
            traits = rng.normal(0.5 * np.sin(2 * group), 1, self.persons)
            items = [
                kind(slope, own).with_dif(0.8 * shifts[1] * (its_set % 2), 0.5 * shifts[0] * (its_set > 1))
                for slope, own, its_set in zip(slopes, intercepts, sets, strict=True)
            ]
            parts.append(np.column_stack([item.scores(traits, rng.random(self.persons)) for item in items]))
        scores = np.concatenate(parts).astype(int)
        if self.booklets:
            scores = in_booklets(scores)
        elif self.missing:
            scores = with_gaps(rng, scores, self.missing)
        frame = pd.DataFrame(scores, columns=self.names).assign(group=np.arange(len(scores)) // self.persons)
        return frame.assign(weight=rng.lognormal(0, 0.5, len(frame))) if self.weighted else frame

    def read(self, source):
        return da.read_responses(source, "group", items="item*", weights="weight" if self.weighted else None)


SHAPES = (
    Shape(250, 8),
    Shape(2000, 200),
    Shape(1000, 24, missing=0.2),
    Shape(3000, 42, booklets=True),
    Shape(1000, 20, model="grm", categories=5),
    Shape(2000, 16, model="gpcm", categories=4),
    Shape(3000, 32, weighted=True),
    Shape(500, 20, groups=60),
    Shape(50_000, 60),
    Shape(500_000, 20),
    Shape(1000, 24, paper=True),
    Shape(1000, 24, missing=0.2, paper=True),
    Shape(1000, 24),
    Shape(10_000, 48, missing=0.2),
    Shape(1000, 24, groups=10),
)
