"""The items that have drifted from a bank."""

import numpy as np
import pandas as pd

from dif_anchor.analyses.link.record import Findings, LinkRecord
from dif_anchor.arrays import Floats
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import Block, Chapter, Grid, number, with_error
from dif_anchor.text import counted

_MOST_SHOWN = 30


def drift_chapter(record: LinkRecord) -> Chapter:
    title, table = "Which items have drifted from the bank?", drift_table(record)
    findings = record.findings
    n_items = counted(int(np.count_nonzero(findings.cells.sets[0])), "item")
    scatter = f" Besides, all items scatter, with an SD of about {findings.scatter:.2g}." * bool(findings.scatter)
    if table.empty:
        return Chapter(title, [f"None of the bank's {n_items} in these data stands apart from the rest.{scatter}"])
    labels = ["item", "group"][: len(findings.groups) - 1]
    measures = {"Scores lower by (logits)": "logit_dif"}
    if not family_of(record.model).unit_slopes:
        measures["Log slope ratio"] = "slope_dif"
    rows = [
        (
            *(row[label] for label in labels),
            *(with_error(row[name], row[f"{name}_se"]) for name in measures.values()),
            number(1 - row["in_largest"]),
        )
        for row in table.head(_MOST_SHOWN).to_dict("records")
    ]
    header = *map(str.capitalize, labels), *measures, "Chance of being apart"
    blocks: list[Block] = [
        f"Outside the largest set: {table['item'].nunique()} of the {n_items} shared with the bank.{scatter}",
        Grid(header, rows, "l" * len(labels) + "r" * (len(measures) + 1)),
    ]
    if len(table) > _MOST_SHOWN:
        blocks.append(f"These are the {_MOST_SHOWN} largest; all {len(table):,} are in the table of drifted items.")
    return Chapter(title, blocks)


def drift_table(record: LinkRecord) -> pd.DataFrame:
    """Empty without a bank."""
    findings, cells = record.findings, record.findings.cells
    compared = (cells.sets > 0) & (cells.sets[0] > 0) & (record.bank is not None)
    drifted = compared & ((cells.sets > 1) | (cells.sets[0] > 1))
    drifted[0] = False
    groups, items = np.nonzero(drifted)
    columns = {
        "group": np.array(findings.groups, dtype=object)[groups],
        "item": np.array(findings.items, dtype=object)[items],
    }
    table = pd.DataFrame(columns | {name: values[drifted] for name, values in _against_bank(findings).items()})
    return table.sort_values("logit_dif", key=np.abs, ascending=False, ignore_index=True)


def _against_bank(findings: Findings) -> dict[str, Floats]:
    """With one sample its cells are set against the bank already, and with more against the items' common values."""
    cells, several = findings.cells, len(findings.groups) > 2
    measures = {}
    for name in ("logit_dif", "slope_dif"):
        values, errors = getattr(cells, name), getattr(cells, f"{name}_se")
        measures[name] = values - several * values[0]
        measures[f"{name}_se"] = np.hypot(errors, several * errors[0])
    return measures | {"in_largest": np.minimum(cells.in_largest, cells.in_largest[0])}
