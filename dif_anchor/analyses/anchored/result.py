"""`fit_anchored` and its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring, analyze_anchor
from dif_anchor.analyses.anchored.effects import Effects, effect_notes, effects_of
from dif_anchor.analyses.anchored.scores import score_persons
from dif_anchor.analyses.anchored.summary import (
    anchoring_blocks,
    item_dif_table,
    scores_table,
    total_dif_table,
    with_row_numbers,
)
from dif_anchor.analyses.base import BaseResult
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.files import PathLike, write_folder
from dif_anchor.method.defaults import ADJUSTMENTS
from dif_anchor.method.record import Anchor, AnchorItems
from dif_anchor.method.settings import ModelOptions, choice, make_settings, spelled_out
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.export import table_writers, with_notes
from dif_anchor.presentation.tables import comparison_rows, frame_of, parameters_table
from dif_anchor.reading.cells import as_list


@dataclass(frozen=True, eq=False, repr=False)
class AnchoredResult(BaseResult):
    """The group comparison under one chosen anchor, and the other items' DIF. Differences are focal minus reference."""

    kind = "anchored"

    record: Anchoring
    adjust: str = "holm"

    @cached_property
    def effects(self) -> Effects:
        """The arrays behind `item_dif` and `test_dif`, computed when first asked for."""
        return effects_of(self.record, self.adjust)

    @property
    def anchor(self) -> tuple[str, ...]:
        return self.record.anchor

    @property
    def free(self) -> tuple[tuple[str, str], ...]:
        """The pairs of an anchor item and a group in which it is not tied."""
        return self.record.free

    @property
    def estimates(self) -> pd.DataFrame:
        """A row per focal group: the comparison, with errors and 95% intervals."""
        return frame_of(comparison_rows(self.record.data, Anchor(self.anchor, self.record.fit)))

    @property
    def parameters(self) -> pd.DataFrame:
        """Item parameters and errors by group, on the anchor's common scale."""
        return parameters_table(self.record.data, self.record.model, {"anchored": self.record.fit})

    @property
    def item_dif(self) -> pd.DataFrame:
        """A row per focal group and item outside the anchor: its DIF with errors, effect sizes and adjusted test."""
        return item_dif_table(self.record.data, self.effects)

    @property
    def test_dif(self) -> pd.DataFrame:
        """A row per focal group: what all items' DIF does to the expected total score."""
        return total_dif_table(self.record, self.effects)

    def scores(self, responses: Responses) -> pd.DataFrame:
        """A row per row of the input: the EAP and its error on the common scale; empty for a dropped row.

        The responses may be new ones, of the same groups and items.
        """
        found = score_persons(self.record, responses)
        return scores_table(self.record.data, responses, found)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.record.notes, *effect_notes(self.record, self.effects))

    def export(self, folder: PathLike, responses: Responses | None = None) -> list[Path]:
        """Write the tables as CSV files and one workbook; given responses, also their scores. Returns the paths."""
        tables = with_notes(self._tables() | {"anchor": pd.DataFrame({"item": self.anchor})}, self.notes)
        writers, inputs = table_writers(tables), self._inputs
        if responses is not None:
            scores, inputs = self.scores(responses), (*inputs, *responses.files)
            # Persons stay out of the workbook, which is built in memory and is what people pass on.
            writers["scores.csv"] = table_writers({"scores": with_row_numbers(scores)})["scores.csv"]
        return write_folder(folder, writers, inputs)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in ("estimates", "item_dif", "test_dif", "parameters")}

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self.record.data.files

    def _views(self) -> dict[str, Any]:
        record = self.record
        settings = {"model": record.model, "adjust": self.adjust}
        grounds = {"settings": settings, "provenance": record.provenance, "data": record.data}
        return {**grounds, "anchor": self.anchor, **self._tables()}

    def _blocks(self) -> list[Block]:
        return anchoring_blocks(self.record, self.effects)


@spelled_out
def fit_anchored(
    responses: Responses,
    anchor: str | Iterable[str],
    *,
    free: Iterable[tuple[str, object]] = (),
    backend: str | Backend = "native",
    adjust: str = "holm",
    **options: Unpack[ModelOptions],
) -> AnchoredResult:
    """Compare the groups, assuming that the anchor items (names or glob patterns) work alike in all.

    An item is tied across the groups that saw it, so groups that share items only with their neighbours can be linked.
    `free` lists pairs of an anchor item and a group in which that item keeps parameters of its own.
    The model is by default that of the result whose cluster or set the anchor is, and otherwise "2pl".
    `adjust` says how the other items' p-values allow for their number: "holm", or "bh" for the false discovery rate.
    """
    if isinstance(anchor, AnchorItems):
        options = anchor.options | options
    settings, adjust = make_settings(**options), choice("adjustment", adjust, ADJUSTMENTS)
    return AnchoredResult(analyze_anchor(responses, as_list(anchor), settings, backend, as_list(free)), adjust)
