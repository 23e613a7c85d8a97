"""The figures that a page sets itself: their text is the page's own, so it stays legible at any width."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.presentation.document import number
from dif_anchor.presentation.figures.palette import INK, cluster_style

_SIDE = 900
"""Of the square in which a panel's lines are drawn, in whole numbers."""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    most_steps: int = 6

    @classmethod
    def over(cls, title: str, values: Iterable[float]) -> Self:
        """From 0 or beyond to all the values, with a margin."""
        finite = [0.0, *filter(math.isfinite, values)]
        margin = 0.05 * (max(finite) - min(finite)) or 0.5
        return cls(title, min(finite) - margin, max(finite) + margin)

    def at(self, value: float) -> float:
        """In percent of the axis, and never beyond its ends."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 1)

    @cached_property
    def ticks(self) -> dict[str, float]:
        """Round values, with their places."""
        least = (self.high - self.low) / self.most_steps
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        values = (step * at for at in range(math.ceil(self.low / step), math.floor(self.high / step) + 1))
        return {f"{value:z,.10g}": self.at(value) for value in values}


class Look(NamedTuple):
    """A line in the `ring` look is dashed."""

    colour: str = INK
    marker: str = "o"

    @classmethod
    def of(cls, cluster: int | None) -> Self:
        return cls(*cluster_style(cluster)) if cluster else cls()


RING = Look(INK, "ring")


class Mark(NamedTuple):
    value: float
    lower: float = math.nan
    upper: float = math.nan
    look: Look = Look()
    cluster: int | None = None


class Strip(NamedTuple):
    """One row of `Intervals`. `text` stands beside its marks."""

    label: str
    marks: Sequence[Mark]
    text: str = ""
    cluster: int | None = None
    group: str | None = None
    leads: bool = False


@dataclass(frozen=True)
class Intervals:
    """Rows of estimates on one axis."""

    title: str
    note: str
    unit: str
    strips: Sequence[Strip]
    keys: Mapping[str, Look] = field(default_factory=dict)

    @cached_property
    def axis(self) -> Axis:
        return Axis.over(self.unit, (value for strip in self.strips for mark in strip.marks for value in mark[:3]))


def in_brackets(value: float, lower: float, upper: float) -> str:
    return number(value) + ("" if math.isnan(lower) else f" [{number(lower)}, {number(upper)}]")


class Line(NamedTuple):
    """`kind` is "line", "dots", or "band" for the outline of an area."""

    xs: Floats
    ys: Floats
    look: Look = Look()
    cluster: int | None = None
    group: str | None = None
    kind: str = "line"


class Plot(NamedTuple):
    """One panel of `Lines`."""

    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    cluster: int | None = None
    group: str | None = None

    def path(self, line: Line) -> str:
        across = _SIDE * (line.xs - self.x.low) / (self.x.high - self.x.low)
        down = _SIDE * (self.y.high - line.ys) / (self.y.high - self.y.low)
        points = np.column_stack([across, down])
        pairs = [f"{x} {y}" for x, y in points[np.isfinite(points).all(axis=1)].round().astype(int).tolist()]
        return "".join(f"M{pair}h0" for pair in pairs) if line.kind == "dots" else f"M{' '.join(pairs)}" * bool(pairs)


class Rescaling(NamedTuple):
    """Where an anchor puts the groups: a group's own trait t stands at shift + factor x t."""

    name: str
    shifts: Mapping[str, float]
    factors: Mapping[str, float]

    def transform(self, group: str, x: Axis) -> str:
        """The same map in a panel's square, for a style sheet."""
        shift, factor = self.shifts[group], self.factors[group]
        if not math.isfinite(shift + factor):
            return "scale(0)"
        offset = _SIDE * (shift + (factor - 1) * x.low) / (x.high - x.low)
        return f"matrix({factor:.3f},0,0,1,{offset:.1f},0)"


@dataclass(frozen=True)
class Lines:
    """With `rescalings`, each group's lines are on its own scale, and the reader's choice of anchor moves them.

    The keys are the clusters' numbers, and None for the anchor that stands until one is chosen.
    """

    title: str
    note: str
    plots: Sequence[Plot]
    keys: Mapping[str, Look] = field(default_factory=dict)
    rescalings: Mapping[int | None, Rescaling] = field(default_factory=dict)


@dataclass(frozen=True)
class HeatMap:
    """Rows are groups or items, and columns are items. The colour is full at `reach` from 0."""

    title: str
    note: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: Floats
    reach: float
    dots: Flags | None = None
    of_groups: bool = True

    def shades(self, row: int) -> list[tuple[str, str, bool]]:
        """For each cell: its class, its value, and whether it has a dot."""
        values = self.values[row]
        levels = np.nan_to_num(5 * values / self.reach).clip(-5, 5).round().astype(int)
        dots = np.zeros(len(values), dtype=bool) if self.dots is None else self.dots[row]
        return [
            ("empty" if math.isnan(value) else f"s{level}", number(value), dot)
            for value, level, dot in zip(values.tolist(), levels.tolist(), dots.tolist(), strict=True)
        ]
