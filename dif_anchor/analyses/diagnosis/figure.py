"""How well the model fits each item within each group."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from dif_anchor.analyses.diagnosis.item_fit import Diagnostics
from dif_anchor.analyses.diagnosis.summary import item_fit_table
from dif_anchor.presentation.document import named
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.marks import short_names
from dif_anchor.presentation.figures.palette import INK, MUTED
from dif_anchor.presentation.figures.style import ROW, new_figure, styled

# Open and filled shapes, since colours stand for clusters.
_LOOKS = (("o", INK), ("o", "none"), ("^", MUTED), ("s", "none"))


@styled()
def item_fit_figure(diagnostics: Diagnostics, clusters: Mapping[str, int]) -> Figure:
    table = item_fit_table(diagnostics)
    items = diagnostics.data.calibrated
    limit = diagnostics.rmsd_threshold
    table["row"] = pd.Index(items).get_indexer(pd.Index(table["item"]))
    labels = [group.label for group in diagnostics.groups]
    few = len(labels) <= len(_LOOKS)
    rings = f" Each ring is one group, among them the reference {diagnostics.data.groups[0]}."
    note = (
        "The root mean squared deviation (RMSD) of observed from fitted chances, with each group calibrated on its "
        f"own. Marks beyond the dashed line at {limit:g} count as misfit.{'' if few else rings}"
    )
    figure = new_figure(0.8 + ROW * len(items), "Item fit within each group" if len(labels) > 1 else "Item fit", note)
    (axes,) = marks.panels(figure, 1, 1)
    if few:
        keys = []
        for label, name, (marker, fill) in zip(labels, short_names(map(named, labels), 20), _LOOKS, strict=False):
            own = table[table["group"] == label]
            look: dict[str, Any] = {"markerfacecolor": fill, "markeredgewidth": 0.8}
            axes.plot(own["rmsd"], own["row"], marker, color=INK, **look)
            keys.append(
                marks.key(f"{name} (reference)" if label == diagnostics.data.groups[0] else name, INK, marker, **look)
            )
        if len(keys) > 1:
            marks.legend_above(axes, keys)
    else:
        axes.plot(table["rmsd"], table["row"], "o", color=MUTED, markerfacecolor="none", markeredgewidth=0.6)
    axes.axvline(limit, color=MUTED, linestyle="--", linewidth=0.8)
    marks.name_rows(axes, items, [clusters.get(item, 0) for item in items])
    axes.set(xlabel="RMSD", xlim=(0, 1.08 * max(limit, table["rmsd"].max())))
    axes.grid(axis="y")
    return figure
