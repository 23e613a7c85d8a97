"""`diagnose` and its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dif_anchor.analyses.base import CheckedResult
from dif_anchor.analyses.diagnosis.item_fit import Diagnostics, check_model
from dif_anchor.analyses.diagnosis.summary import (
    dependent_pairs_table,
    diagnosis_blocks,
    fit_indices_table,
    item_fit_table,
    q3_table,
)
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.files import PathLike
from dif_anchor.method import defaults
from dif_anchor.model.families import model_name
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.export import export_tables, with_notes
from dif_anchor.presentation.publication import Drawers, plotted
from dif_anchor.progress import working_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(CheckedResult):
    """Whether the item model holds within each group."""

    kind = "diagnosis"

    record: Diagnostics

    @property
    def item_fit(self) -> pd.DataFrame:
        """A row per group and item: its RMSD, and whether that is above the threshold."""
        return item_fit_table(self.record)

    @property
    def dependent_pairs(self) -> pd.DataFrame:
        """The rows of `q3` that count as dependent, the strongest first."""
        return dependent_pairs_table(self.record)

    @property
    def q3(self) -> pd.DataFrame:
        """A row per group and pair of items that somebody answered: Yen's Q3, and the residuals' correlation."""
        return q3_table(self.record)

    @property
    def fit_indices(self) -> pd.DataFrame:
        """For each global model, the configural one first: RMSEA, CFI, SRMR, and the step from the model before it."""
        return fit_indices_table(self.record)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw each item's RMSD by group; with a path, also save it as PNG, PDF or SVG."""
        return plotted(self._figures()["item_fit"], path, self._inputs)

    def export(self, folder: PathLike) -> list[Path]:
        """Write the tables and notes as CSV files and one workbook. Returns the files' paths."""
        return export_tables(folder, with_notes(self._tables(), self.notes), self._inputs)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in ("item_fit", "dependent_pairs", "q3", "fit_indices", "checks")}

    def _figures(self) -> Drawers:
        from dif_anchor.analyses.diagnosis.figure import item_fit_figure

        return {"item_fit": lambda: item_fit_figure(self.record, {})}

    def _views(self) -> dict[str, Any]:
        record = self.record
        settings = {name: getattr(record, name) for name in ("model", "rmsd_threshold", "q3_threshold")}
        return {"settings": settings, "provenance": record.provenance, "data": record.data, **self._tables()}

    def _blocks(self) -> list[Block]:
        return diagnosis_blocks(self.record)


@working_on("Diagnosing")
def diagnose(
    responses: Responses,
    *,
    model: str = "2pl",
    trait: str | None = None,
    backend: str | Backend = "native",
    rmsd_threshold: float = defaults.RMSD_THRESHOLD,
    q3_threshold: float = defaults.Q3_THRESHOLD,
) -> Diagnosis:
    """Check item fit and local independence within each group, and give the fit indices of the global models."""
    return Diagnosis(check_model(responses, model_name(model, trait), backend, rmsd_threshold, q3_threshold))
