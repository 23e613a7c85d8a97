"""`review` and its result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dif_anchor.analyses.base import CheckedResult
from dif_anchor.analyses.link.result import calibrated
from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.analyses.review.reviewing import review_of
from dif_anchor.analyses.review.summary import review_blocks
from dif_anchor.analyses.review.tables import items_table
from dif_anchor.analyses.review.workbook import write_workbook
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, is_whole
from dif_anchor.files import PathLike, as_path, check_target, replacing
from dif_anchor.method.admission import require_responses
from dif_anchor.method.record import AnchorItems
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.publication import Drawers, Publication, check_workbook_ending, plotted
from dif_anchor.progress import working_on
from dif_anchor.reading.cells import as_list
from dif_anchor.reading.names import find_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS_PER_FIGURE = 15
MOST_PANELS = 90


@dataclass(frozen=True, eq=False, repr=False)
class Review(CheckedResult):
    """Every item's DIF against the reference group, the worst first."""

    kind = "review"

    record: ReviewRecord

    @property
    def items(self) -> pd.DataFrame:
        """A row per item and focal group: whether it is `flagged`, its `grade`, whom it `favours`, and by how much."""
        return self._items.copy()

    @property
    def model(self) -> str:
        return family_of(self.record.model).item_model

    @property
    def trait(self) -> str:
        return family_of(self.record.model).trait

    def plot(self, path: PathLike | None = None, *, items: str | Iterable[str] | None = None) -> "Figure":
        """The curves of the flagged items, or of `items`, with the observed scores. If none is flagged, all shifts."""
        rows = self._items[self._items["flagged"]]
        if items is not None:
            names = self.record.data.calibrated
            wanted = [names[item] for item in find_names(as_list(items), names, "item")]
            rows = self._items[self._items["item"].isin(wanted) & self._items["logit_dif"].notna()]
            if rows.empty:
                raise DifAnchorError("None of these items could be judged, so they have no curves. See the notes.")
        if rows.empty:
            return plotted(self._figures()["shifts"], path, self._inputs)
        (draw,) = self._curves(rows, "Flagged items" if items is None else "Item curves", MOST_PANELS)
        return plotted(draw, path, self._inputs)

    @working_on("Writing the workbook")
    def workbook(self, path: PathLike) -> Path:
        """Write the list, the flagged items' curves and a guide as an .xlsx file for item writers."""
        check_target(path, self._inputs)
        check_workbook_ending(path)
        with replacing(path, self._inputs) as draft:
            self._write_workbook(draft)
        return as_path(path)

    @cached_property
    def _items(self) -> pd.DataFrame:
        return items_table(self.record)

    def _curves(self, rows: pd.DataFrame, title: str, size: int) -> "list[Callable[[], Figure]]":
        """The worst rows, in figures of so many panels."""
        from dif_anchor.analyses.review.figures import curves_figure

        figures: list[Callable[[], Figure]] = []
        for first in range(0, min(len(rows), MOST_PANELS), size):
            part = rows.iloc[first : first + size]
            span = f" ({first + 1} to {first + len(part)} of {len(rows):,})" * (len(part) < len(rows))
            figures.append(partial(curves_figure, self.record, part, title + span))
        return figures

    def _flagged_curves(self) -> "list[Callable[[], Figure]]":
        return self._curves(self._items[self._items["flagged"]], "Flagged items", PANELS_PER_FIGURE)

    def _write_workbook(self, path: Path) -> None:
        write_workbook(self.record, self._items, self._flagged_curves(), path)

    def _figures(self) -> Drawers:
        from dif_anchor.analyses.review.figures import shifts_figure

        curves = {f"curves_{number}": draw for number, draw in enumerate(self._flagged_curves(), 1)}
        return {"shifts": partial(shifts_figure, self.record, self._items), **curves}

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"items": self.items, "checks": self.checks}

    def _views(self) -> dict[str, Any]:
        record = self.record
        settings = {"model": self.model, "trait": self.trait, "anchor": record.anchor, "seed": record.seed}
        return {"settings": settings, "provenance": record.provenance, "data": record.data, **self._tables()}

    def _blocks(self) -> list[Block]:
        return review_blocks(self.record, self._items)

    def _publication(self, companions: Mapping[str, Any] | None = None, cluster: int | None = None) -> Publication:
        return replace(super()._publication(companions, cluster), others={"review.xlsx": self._write_workbook})


@working_on("Reviewing the items")
def review(
    responses: Responses,
    anchor: str | Iterable[str] | None = None,
    *,
    model: str | None = None,
    trait: str | None = None,
    seed: int = 0,
    backend: str | Backend = "native",
) -> Review:
    """List every item's DIF against the reference group, and flag what is both clear and large enough to matter.

    Args:
        responses: From `read_responses`, with two or more groups or a covariate.
        anchor: Items (names or patterns) assumed to have no DIF. Default: for each focal group, the largest set of
            items that behave alike there and in the reference. No item is judged against itself.
        model: The item model. Default: that of the result whose cluster or set the anchor is, or else as in `link`.
        trait: The shape of each group's trait, as in `link`.
        seed: Decides the draws behind `chance_outside`.
        backend: The estimator, by name or as an instance.
    """
    require_responses(responses)
    if anchor is not None and not (wanted := as_list(anchor)):
        raise DifAnchorError("The anchor is empty. Name its items, or leave anchor= (--anchor) out.")
    if not is_whole(seed, 0):
        raise DifAnchorError(f"The seed must be a whole number from 0 upwards, not {seed!r}.")
    if isinstance(anchor, AnchorItems) and model is None:
        model, trait = anchor.options.get("model"), trait or anchor.options.get("trait")
    calibration, configural = calibrated(responses, model, trait, backend)
    return Review(review_of(calibration, configural, [] if anchor is None else wanted, int(seed)))
