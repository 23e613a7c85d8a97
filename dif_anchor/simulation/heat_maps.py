"""The paper's heat maps: one outcome over the two thresholds, with a panel per size of DIF."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
_PANEL_INCHES = 2.3


def heat_map(table: pd.DataFrame, outcome: str, c: float, d_slope: float, d_intercept: float) -> Figure:
    """The colour scale spans the whole table, so that the figures of one study can be compared."""
    rows = table[(table.c == c) & (table.d_slope == d_slope) & (table.d_intercept == d_intercept)]
    sizes_a, sizes_b = sorted(set(rows.a)), sorted(set(rows.b), reverse=True)
    inches = max(2.0 + _PANEL_INCHES * len(sizes_a), 6.4), max(1.5 + _PANEL_INCHES * len(sizes_b), 4.8)
    figure = NotebookFigure(figsize=inches, layout="constrained")
    panels = figure.subplots(len(sizes_b), len(sizes_a), sharex=True, sharey=True, squeeze=False)
    colours, low, high = _scale(outcome, float(table[outcome].abs().fillna(0).max()))
    for (row, column), axes in np.ndenumerate(panels):
        a, b = sizes_a[column], sizes_b[row]
        grid = rows[(rows.a == a) & (rows.b == b)].pivot(
            index="intercept_threshold", columns="slope_threshold", values=outcome
        )
        edges = _edges(grid.columns.tolist()), _edges(grid.index.tolist())
        mesh = axes.pcolormesh(*edges, grid.to_numpy(), cmap=colours, vmin=low, vmax=high, rasterized=True)
        _label_panel(axes, a, b, edges)
    for axes in panels[-1]:
        axes.set_xlabel("Slope threshold", fontsize=9)
    for axes in panels[:, 0]:
        axes.set_ylabel("Intercept threshold", fontsize=9)
    figure.colorbar(mesh, ax=panels, shrink=0.8).ax.tick_params(labelsize=8)
    directions = f"slope DIF {_balance(d_slope)}, intercept DIF {_balance(d_intercept)}"
    levels = f"c = {c:g}, d_slope = {d_slope:g}, d_intercept = {d_intercept:g}"
    figure.suptitle(f"{_TITLES[outcome]}\n{directions}", fontsize=11, color=INK)
    figure.supxlabel(f"{levels}. A cross marks the true DIF (a, b), where it is in range.", fontsize=8, color=INK)
    return figure


def _scale(outcome: str, largest: float) -> tuple[str, float, float]:
    if outcome.endswith("bias"):
        return "RdBu_r", -max(largest, _LEAST_BIAS_SCALE), max(largest, _LEAST_BIAS_SCALE)
    return ("viridis", 0, 1) if outcome == "hit_rate" else ("viridis", 1, max(largest, 2))


def _edges(centres: Sequence[float]) -> Floats:
    if len(centres) == 1:
        return np.array([centres[0] - 0.01, centres[0] + 0.01])
    padded = np.pad(np.array(centres, dtype=float), 1, mode="reflect", reflect_type="odd")
    return np.asarray((padded[1:] + padded[:-1]) / 2, dtype=float)


def _label_panel(axes: Axes, a: float, b: float, edges: tuple[Floats, Floats]) -> None:
    axes.set_title(f"a = {a:g}, b = {b:g}", fontsize=9, color=INK)
    axes.plot(abs(a), abs(b), "X", color="black", markeredgecolor="white", markersize=9)
    axes.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]], facecolor="#999999")
    axes.tick_params(labelsize=8)


def _balance(direction: float) -> str:
    return "balanced" if direction < 0 else "unbalanced"
