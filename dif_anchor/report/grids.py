"""The tables that only the report has: items, their parameters, and the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dif_anchor.method.record import Analysis, Dataset
from dif_anchor.presentation.document import Grid, number, with_error
from dif_anchor.presentation.tables import audit_table, items_table, parameters_table, persons_table


def items_grid(analysis: Analysis) -> Grid:
    table = items_table(analysis).reset_index()
    columns = {"Item": table["item"], "Cluster": _whole(table["cluster"])}
    if "domain" in table:
        columns["Domain"] = table["domain"]
    if not analysis.settings.family.unit_slopes:
        columns["Slope cluster"] = _whole(table["slope_cluster"], "S")
        columns["Relative DIF, log slope"] = table["slope_dif"].map(number)
    columns["Relative DIF, intercept"] = table["intercept_dif"].map(number)
    remarks = zip(table["note"], table["tied"], strict=True)
    columns["Note"] = pd.Series(["see the notes" if note else "tied in step 2" * tied for note, tied in remarks])
    return _grid({title: list(cells) for title, cells in columns.items()}, numeric="Relative")


def parameters_grid(analysis: Analysis) -> Grid:
    table = parameters_table(analysis.data, {"configural": analysis.models[0]})
    order = {item: position for position, item in enumerate(analysis.data.items)}
    table = table.sort_values("item", key=lambda items: items.map(order), kind="stable")
    columns: dict[str, Sequence[str]] = {"Item": list(table["item"]), "Group": list(table["group"])}
    if table["boundary"].max() > 1:
        columns["Boundary"] = list(table["boundary"].astype(str))
    quantities = ("slope", "intercept", "difficulty")[analysis.settings.family.unit_slopes :]
    for name in quantities:
        columns[name.capitalize()] = list(map(with_error, table[name], table[f"{name}_se"]))
    return _grid(columns, numeric=("Slope", "Intercept", "Difficulty"))


def persons_grid(data: Dataset) -> Grid:
    rows = [(status[0].upper() + status[1:], f"{count:,}") for status, count in persons_table(data).to_numpy()]
    return Grid(("Rows of the input", "Count"), rows, "lr")


def audit_grid(analysis: Analysis) -> Grid:
    """The groups side by side where they are few, and else one below the other."""
    data, table = analysis.data, audit_table(analysis.data)
    codes = items_table(analysis)["codes"]
    cells = [
        f"{number(mean)} ({count:,})".strip() for mean, count in table[["mean_score", "n_answered"]].itertuples(False)
    ]
    if len(data.samples) > 5:
        rows = [
            (item, group, codes[item], cell)
            for item, group, cell in zip(table["item"], table["group"], cells, strict=True)
        ]
        return Grid(("Item", "Group", "Codes", "Mean score (answers)"), rows, "lllr")
    wide = [(item, codes[item], *cells[at :: len(data.items)]) for at, item in enumerate(data.items)]
    return Grid(("Item", "Codes", *data.samples), wide, "ll" + "r" * len(data.samples))


def _grid(columns: Mapping[str, Sequence[str]], numeric: str | tuple[str, ...]) -> Grid:
    sides = "".join("r" if title.startswith(numeric) else "l" for title in columns)
    return Grid(tuple(columns), list(zip(*columns.values(), strict=True)), sides)


def _whole(numbers: "pd.Series[Any]", prefix: str = "") -> "pd.Series[str]":
    return (prefix + numbers.astype("string")).fillna("none")
