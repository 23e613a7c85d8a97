"""Answers that are real numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value
from dif_anchor.reading.codes import NOT_AN_ITEM, ItemRules, Rules, change_note
from dif_anchor.reading.covariate import find_outliers
from dif_anchor.reading.table import Table, matching, numbers, refuse_cells
from dif_anchor.text import counted, listing


@dataclass(frozen=True, eq=False)
class Measurements:
    """`values` is items x rows, with NaN for a gap."""

    items: tuple[str, ...]
    values: Floats

    def take(self, rows: Indices) -> "Measurements":
        return Measurements(self.items, self.values.take(rows, axis=1))

    def spread(self, items: tuple[str, ...], n_persons: int, places: tuple[Indices, Indices]) -> "Measurements":
        """From one column with a row per response, and each row's item and person."""
        values = np.full((len(items), n_persons), np.nan)
        values[places] = self.values[0]
        return Measurements(items, values)


def read_measurements(table: Table, columns: Sequence[int], rows: Indices, rules: Rules) -> Measurements:
    words = {code for code in rules.missing.union(*rules.missing_for.values()) if isinstance(code, str)}
    rule = f"A continuous answer must be a number. Declare a code for none with missing= (--missing). {NOT_AN_ITEM}"
    values = np.empty((len(columns), len(rows)))
    for item, column in enumerate(columns):
        absent = matching(table, column, words)[rows]
        values[item] = np.where(absent, np.nan, numbers(table, column, rows))
        refuse_cells(table, column, rows, ~absent & ~np.isfinite(values[item]), rule)
    return Measurements(tuple(table.names[column] for column in columns), values)


def measure(
    read: Measurements, rules: Sequence[ItemRules], reverse: Sequence[int], *, items_named: bool, few: bool
) -> tuple[Floats, list[str]]:
    """Persons x items, and what was changed. A reversed item changes its sign."""
    values, changes = read.values.copy(), Counter[tuple[Value, Value]]()
    for item, own, written, row in zip(read.items, rules, read.values, values, strict=True):
        for old in (code for code in {*own.missing, *own.recode} if isinstance(code, int | float)):
            new = own.code(old)
            if count := int(np.count_nonzero(written == old)):
                row[written == old] = np.nan if new is None else new
                changes[old, new] += count
        if not few:
            meant = [code for code in own.intended if isinstance(code, int)]
            _refuse_unlikely(item, row[~np.isnan(row) & ~np.isin(row, meant)], items_named)
    notes: list[str] = [change_note(*change, changes[change]) for change in sorted(changes, key=str)]
    if reverse:
        values[reverse] *= -1
        names = listing((read.items[item] for item in reverse), len(reverse))
        notes.append(Note("items_reversed", f"Reversed the sign of {names}."))
    return values.T, notes


def _refuse_unlikely(item: str, values: Floats, items_named: bool) -> None:
    """Any number can be an answer, so only a wild one shows a missing code, and only counting shows an identifier."""
    distinct = np.unique(values)
    if len(distinct) < 3:
        return
    counts_up = len(distinct) == len(values) and np.median(np.diff(distinct)) == 1 and not (distinct % 1).any()
    if counts_up and not items_named:
        raise DifAnchorError(f"Column {item!r} numbers the rows. Name it with id= (--id). {NOT_AN_ITEM}")
    wild = find_outliers(values)[1]
    if wild.any():
        code = f"{values[wild][0]:.12g}"
        raise DifAnchorError(
            f"Column {item!r} holds {code} ({counted(int((values == values[wild][0]).sum()), 'time')}), far from its "
            f"other values. Declare a code for 'no response' with missing=[{code}] (--missing {code}); correct or "
            "transform a real value."
        )
