"""The paper's heat maps: one outcome over the two thresholds, with a panel per size of DIF."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dif_anchor.arrays import Floats
from dif_anchor.presentation.figures.palette import INK
from dif_anchor.presentation.figures.style import NotebookFigure

_TITLES = {
    "length": "Items in the focus cluster",
    "hit_rate": "Hit rate of the focus cluster",
    "mean_bias": "Bias of the mean difference",
    "log_variance_bias": "Bias of the log variance ratio",
}
# Without a floor, a map of pure Monte Carlo noise would look alarming.
_LEAST_BIAS_SCALE = 0.2
_PANEL_INCHES, _LEAST_PANEL_INCHES, _MOST_INCHES = 2.3, 0.6, 16
# From one panel to the next, in panels.
_PITCH = 1.12


def heat_map(table: pd.DataFrame, outcome: str, c: float, d_slope: float, d_intercept: float) -> Figure:
    """The colour scale spans the whole table, so that the figures of one study can be compared.

    All panels lie in one pair of axes, as each further pair would take a tenth of a second.
    """
    rows = table[(table.c == c) & (table.d_slope == d_slope) & (table.d_intercept == d_intercept)]
    across = _Axis(np.unique(rows.a), np.unique(rows.slope_threshold))
    up = _Axis(np.unique(rows.b), np.unique(rows.intercept_threshold))
    figure = NotebookFigure(figsize=(max(2.4 + across.inches, 6.4), max(1.7 + up.inches, 4.8)), layout="constrained")
    axes = figure.subplots()
    colours, low, high = _scale(outcome, float(table[outcome].abs().fillna(0).max()))
    values = rows.pivot(index=["b", "intercept_threshold"], columns=["a", "slope_threshold"], values=outcome)
    panels = values.to_numpy().reshape(len(up.sizes), len(up.thresholds), len(across.sizes), -1)
    style: dict[str, Any] = {"cmap": colormaps[colours].with_extremes(bad="#999999"), "vmin": low, "vmax": high}
    for row, column in np.ndindex(len(up.sizes), len(across.sizes)):
        mesh = axes.pcolormesh(across.edges[column], up.edges[row], panels[row, :, column], rasterized=True, **style)
    axes.plot(*np.meshgrid(across.truths, up.truths), "X", color="black", markeredgecolor="white", markersize=8)
    across.label(axes.xaxis, axes.secondary_xaxis("top").xaxis, "Slope threshold", "a")
    up.label(axes.yaxis, axes.secondary_yaxis("right").yaxis, "Intercept threshold", "b")
    axes.set(xlim=(0, across.edges.max()), ylim=(0, up.edges.max()))
    for each in (axes, *axes.child_axes):
        each.spines[:].set_visible(False)
    figure.colorbar(mesh, ax=axes, shrink=0.8).ax.tick_params(labelsize=8)
    directions = f"slope DIF {_balance(d_slope)}, intercept DIF {_balance(d_intercept)}"
    levels = f"c = {c:g}, d_slope = {d_slope:g}, d_intercept = {d_intercept:g}"
    figure.suptitle(f"{_TITLES[outcome]}\n{directions}", fontsize=11, color=INK)
    figure.supxlabel(f"{levels}. A cross marks the true DIF (a, b), where it is in range.", fontsize=8, color=INK)
    return figure


@dataclass(frozen=True, eq=False)
class _Axis:
    """One direction of the figure: a panel of length 1 for each size of DIF, over the thresholds."""

    sizes: Floats
    thresholds: Floats

    @property
    def inches(self) -> float:
        return max(min(_PANEL_INCHES * len(self.sizes), _MOST_INCHES), _LEAST_PANEL_INCHES * len(self.sizes))

    @cached_property
    def edges(self) -> Floats:
        """Panels x the edges of their cells."""
        return self._places(self._bounds)

    @property
    def truths(self) -> Floats:
        """Where each panel's own size of DIF lies; NaN if outside it."""
        return self._places(np.abs(self.sizes)).diagonal()

    def label(self, axis: Axis, opposite: Axis, title: str, symbol: str) -> None:
        n_ticks = 2 + round(1.5 * self.inches / len(self.sizes))
        ticks = np.array(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]).tick_values(*self._bounds[[0, -1]]))
        ticks = ticks[(self._bounds[0] <= ticks) & (ticks <= self._bounds[-1])]
        axis.set_ticks(self._places(ticks).ravel(), [f"{tick:g}" for tick in ticks] * len(self.sizes), fontsize=8)
        axis.set_label_text(title, fontsize=9)
        names = [f"{symbol} = {size:g}" for size in self.sizes]
        opposite.set_ticks(self.edges[:, 0] + 0.5, names, fontsize=9, color=INK)
        opposite.set_tick_params(length=0)

    @cached_property
    def _bounds(self) -> Floats:
        """Halfway between the thresholds, and as far beyond the outer ones."""
        if len(self.thresholds) == 1:
            return np.array([self.thresholds[0] - 0.01, self.thresholds[0] + 0.01])
        padded = np.pad(self.thresholds, 1, mode="reflect", reflect_type="odd")
        return np.asarray((padded[1:] + padded[:-1]) / 2, dtype=float)

    def _places(self, values: Floats) -> Floats:
        """Panels x values."""
        within = np.interp(values, self._bounds[[0, -1]], [0, 1], left=np.nan, right=np.nan)
        places: Floats = np.add.outer(_PITCH * np.arange(len(self.sizes)), within)
        return places


def _scale(outcome: str, largest: float) -> tuple[str, float, float]:
    if outcome.endswith("bias"):
        return "RdBu_r", -max(largest, _LEAST_BIAS_SCALE), max(largest, _LEAST_BIAS_SCALE)
    return ("viridis", 0, 1) if outcome == "hit_rate" else ("viridis", 1, max(largest, 2))


def _balance(direction: float) -> str:
    return "balanced" if direction < 0 else "unbalanced"
