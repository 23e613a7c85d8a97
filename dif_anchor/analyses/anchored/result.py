"""`fit_anchored` and its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring, analyze_anchor
from dif_anchor.analyses.anchored.banked import analyze_on_bank, updated_bank
from dif_anchor.analyses.anchored.effects import Effects, effect_notes, effects_of
from dif_anchor.analyses.anchored.persons import Persons, with_row_numbers
from dif_anchor.analyses.anchored.summary import (
    anchoring_blocks,
    item_dif_table,
    total_dif_table,
)
from dif_anchor.analyses.anchored.syntax import r_code, r_writers
from dif_anchor.analyses.base import CheckedResult
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, as_path, replacing, write_folder
from dif_anchor.method.defaults import ADJUSTMENTS
from dif_anchor.method.record import Anchor, AnchorItems
from dif_anchor.method.settings import ModelOptions, choice, make_settings, spelled_out
from dif_anchor.method.shapes import trend_of
from dif_anchor.method.tabled.bank import bank_of
from dif_anchor.method.tabled.table import require_normal_trait
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.export import table_writers, with_notes, write_long_csv
from dif_anchor.presentation.publication import Drawers, plotted
from dif_anchor.presentation.shapes import filled, shapes_table, trend_table
from dif_anchor.presentation.tables import comparison_rows, frame_of, parameters_table
from dif_anchor.progress import working_on
from dif_anchor.reading.cells import as_list
from dif_anchor.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class AnchoredResult(CheckedResult):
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
    def shapes(self) -> pd.DataFrame:
        """A row per group: its share at the floor or its skewness, and the difference. Empty for a normal trait."""
        return shapes_table(self.record.data, self.record.fit.shape)

    @property
    def trend(self) -> pd.DataFrame:
        """With a covariate, a row per value: the mean there less that at the origin, with its interval."""
        return trend_table(self.record.data, "anchor", {"chosen": trend_of(self.record.fit)}).drop(columns="anchor")

    @property
    def parameters(self) -> pd.DataFrame:
        """Item parameters and errors by group, on the anchor's common scale."""
        return parameters_table(self.record.data, self.record.model, {"anchored": self.record.fit})

    @property
    def bank(self) -> pd.DataFrame:
        """The updated bank, as `read_parameters` reads it. `status` tells kept, recalibrated and new items apart."""
        return updated_bank(self.record)

    def write_bank(self, path: PathLike) -> None:
        """Write `bank` as a CSV file. It never replaces the bank that was read."""
        if as_path(path).suffix.lower() != ".csv":
            raise DifAnchorError(f"The bank is written as a CSV file, so its name must end in .csv, unlike {path}.")
        with replacing(path, self._inputs) as draft:
            table_writers({"bank": self.bank})["bank.csv"](draft)

    @property
    def item_dif(self) -> pd.DataFrame:
        """A row per focal group and item outside the anchor: its DIF with errors, effect sizes and adjusted test."""
        return item_dif_table(self.record.data, self.effects)

    @property
    def test_dif(self) -> pd.DataFrame:
        """A row per focal group: what all items' DIF does to the expected total score."""
        return total_dif_table(self.record, self.effects)

    def scores(self, responses: Responses, method: str = "eap", *, group: object = None) -> pd.DataFrame:
        """A row per row of the input: the score and its error on the common scale; empty for a dropped row.

        `method` is "eap", the posterior mean, or "wle", Warm's weighted likelihood estimate. The responses may be new
        ones, of some of the fit's groups and items. `group` names the group of persons who were read without one.
        """
        return Persons.of(self.record, responses, group).scores(method)

    def reliability(self, responses: Responses, *, group: object = None) -> pd.DataFrame:
        """A row per group: the reliability of its `eap` and of its `wle` scores."""
        return Persons.of(self.record, responses, group).reliability()

    def plausible_values(
        self, responses: Responses, n: int = 10, condition: Any = None, seed: int = 0, *, group: object = None
    ) -> pd.DataFrame:
        """As `scores`, with `pv1` to `pv<n>`: draws of each person's trait. Analyse each, then `pool` the results.

        `condition` is a DataFrame of all the background variables that those analyses use, with the input's rows or
        with the `id=` column. Numeric columns enter each group's latent regression as straight lines, and all others
        as categories; so does a gap. The table's `attrs["notes"]` says what was done.
        """
        return Persons.of(self.record, responses, group).plausible_values(n, condition, seed)

    def syntax(self, language: str = "mirt") -> str:
        """R code that repeats this fit with "mirt" or "lavaan", on the data that `export_syntax` writes."""
        return r_code(self.record, language)

    def export_syntax(self, folder: PathLike, responses: Responses, language: str = "mirt") -> list[Path]:
        """Write that code, and the scored answers that it reads as responses.rds. Returns the paths."""
        return write_folder(folder, r_writers(self.record, responses, language), (*self._inputs, *responses.files))

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.record.notes, *effect_notes(self.record, self.effects))

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the trend over a covariate with its band; with a path, also save it as PNG, PDF or SVG."""
        if self.record.data.covariate is None:
            raise DifAnchorError("An anchored fit has a figure only along a covariate. Plot analyze's result.")
        return plotted(self._trend_figure, path, self._inputs)

    def export(self, folder: PathLike, responses: Responses | None = None) -> list[Path]:
        """Write the tables as CSV files and one workbook; given responses, also their scores. Returns the paths."""
        tables = with_notes(self._tables() | {"anchor": pd.DataFrame({"item": self.anchor})}, self.notes)
        writers, inputs = table_writers(tables), self._inputs
        if responses is not None:
            scores, inputs = self.scores(responses), (*inputs, *responses.files)
            # Persons stay out of the workbook, which is built in memory and is what people pass on.
            writers["scores.csv"] = partial(write_long_csv, with_row_numbers(scores, responses))
        return write_folder(folder, writers, inputs)

    def _tables(self) -> dict[str, pd.DataFrame]:
        names = "estimates", "item_dif", "test_dif", "parameters", "checks"
        bank = {} if self.record.bank is None else {"updated_bank": self.bank}
        return {name: getattr(self, name) for name in names} | filled(shapes=self.shapes, trend=self.trend) | bank

    def _figures(self) -> Drawers:
        return {"trend": self._trend_figure} if self.record.data.covariate else {}

    def _trend_figure(self) -> "Figure":
        from dif_anchor.presentation.figures.trend import Course, trend_of_courses

        record, label = self.record, f"Anchor of {counted(len(self.anchor), 'item')}"
        courses = {1: Course.of(record.fit)}
        lines = "The line takes the anchor as given."
        return trend_of_courses(record.data, record.model, "the chosen anchor", lines, courses, labels=[label])

    def _views(self) -> dict[str, Any]:
        record = self.record
        settings = {"model": record.model, "adjust": self.adjust}
        grounds = {"settings": settings, "provenance": record.provenance, "data": record.data}
        return {**grounds, "anchor": self.anchor, **self._tables()}

    def _blocks(self) -> list[Block]:
        return anchoring_blocks(self.record, self.effects)


@spelled_out
@working_on("Fitting the anchor")
def fit_anchored(
    responses: Responses,
    anchor: str | Iterable[str],
    *,
    free: Iterable[tuple[str, object]] = (),
    bank: Any = None,
    backend: str | Backend = "native",
    adjust: str = "holm",
    **options: Unpack[ModelOptions],
) -> AnchoredResult:
    """Compare the groups, assuming that the anchor items (names or glob patterns) work alike in all.

    An item is tied across the groups that saw it, so groups that share items only with their neighbours can be linked.
    `free` lists pairs of an anchor item and a group in which that item keeps parameters of its own.
    With a `bank` (from `read_parameters`), one sample or several are put on its scale: the anchor is held at the bank's
    values, and all other items are calibrated. In `free`, the bank is called "bank".
    The model is by default that of the result whose cluster or set the anchor is, or the bank's, and otherwise "2pl".
    `adjust` says how the other items' p-values allow for their number: "holm", or "bh" for the false discovery rate.
    """
    if isinstance(anchor, AnchorItems):
        options = anchor.options | options
    settings, adjust = make_settings(**options), choice("adjustment", adjust, ADJUSTMENTS)
    if bank is not None:
        if settings.tie_all_slopes:
            raise DifAnchorError("tie_all_slopes= cannot go with bank=. Leave one of them out.")
        require_normal_trait(settings.family.trait)
        model = settings.model if options.get("model") else None
        record = analyze_on_bank(responses, as_list(anchor), as_list(free), bank_of(bank, model), model, backend)
        return AnchoredResult(record, adjust)
    return AnchoredResult(analyze_anchor(responses, as_list(anchor), settings, backend, as_list(free)), adjust)
