"""`bootstrap` and its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.bootstrap.resampling import Resampling, resample
from dif_anchor.analyses.bootstrap.summary import (
    bootstrap_blocks,
    co_clustering_table,
    item_shares_table,
    resamples_table,
    selection_table,
    stability_table,
)
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.files import PathLike, Writer, text_writer, write_folder
from dif_anchor.method.record import Provenance
from dif_anchor.method.settings import AnalysisOptions, make_settings, spelled_out
from dif_anchor.parallel import Workers
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.export import table_writers, with_notes
from dif_anchor.presentation.publication import Drawers, plotted
from dif_anchor.progress import muted, working_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapResult(BaseResult):
    """How stable the clusters are, and an interval that includes the choice of the anchor."""

    kind = "bootstrap"

    record: Resampling

    @property
    def result(self) -> Result:
        """The analysis of the full sample, whose clusters the tables refer to."""
        return Result(self.record.analysis)

    @property
    def co_clustering(self) -> pd.DataFrame:
        """Items x items: the share of resamples in which the two share a cluster."""
        return co_clustering_table(self.record)

    @property
    def stability(self) -> pd.DataFrame:
        """A row per cluster: its mean Jaccard `stability`, and the shares `together`, `recovered` and `largest`."""
        return stability_table(self.record)

    @property
    def items(self) -> pd.DataFrame:
        """A row per item: the share of resamples that put it in their largest cluster, and in none."""
        return item_shares_table(self.record)

    @property
    def estimates(self) -> pd.DataFrame:
        """A row per focal group: the comparison under the largest cluster, with intervals that include its choice."""
        return selection_table(self.record)

    @property
    def resamples(self) -> pd.DataFrame:
        """A row per resample and focal group: its number of clusters, and the comparison under its largest."""
        return resamples_table(self.record)

    @property
    def failures(self) -> pd.DataFrame:
        """A row per resample that gave no clusters or no estimate, with the reason."""
        return pd.DataFrame(list(self.record.failures), columns=["resample", "reason"])

    @property
    def n_resamples(self) -> int:
        return self.record.n_resamples

    @property
    def n_failed(self) -> int:
        return len(self.record.failures)

    @property
    def provenance(self) -> Provenance:
        return self.record.analysis.provenance

    @property
    def notes(self) -> tuple[str, ...]:
        return self.record.notes

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by name."""
        names = "estimates", "stability", "items", "co_clustering", "resamples", "failures"
        return {name: getattr(self, name) for name in names}

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the co-clustering beside the resampled differences; with a path, also save it as PNG, PDF or SVG."""
        return plotted(self._figures()["bootstrap"], path, self._inputs)

    def export(self, folder: PathLike) -> list[Path]:
        """Write every table as CSV and into one workbook, the figure and the JSON. Returns the files' paths."""
        others: dict[str, Writer] = {"bootstrap.png": self.plot, "bootstrap.json": text_writer(self._json_pieces)}
        return write_folder(folder, table_writers(with_notes(self.tables(), self.notes)) | others, self._inputs)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self.record.analysis.data.files

    def _tables(self) -> dict[str, pd.DataFrame]:
        return self.tables()

    def _figures(self) -> Drawers:
        from dif_anchor.analyses.bootstrap.figure import bootstrap_figure

        return {"bootstrap": lambda: bootstrap_figure(self.record)}

    def _views(self) -> dict[str, Any]:
        record, analysis = self.record, self.record.analysis
        return {
            "settings": analysis.settings,
            "provenance": analysis.provenance,
            "data": analysis.data,
            "n_resamples": record.n_resamples,
            "n_failed": self.n_failed,
            "seed": record.seed,
            "resampled": record.scheme,
            "clusters": self.result.clusters,
            **self.tables(),
            "co_clustering": self.co_clustering.to_dict("index"),
        }

    def _blocks(self) -> list[Block]:
        return bootstrap_blocks(self.record)


@spelled_out
def bootstrap(
    responses: Responses,
    n_resamples: int = 1000,
    seed: int = 0,
    *,
    backend: str | Backend = "native",
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Unpack[AnalysisOptions],
) -> BootstrapResult:
    """Repeat `analyze` on resamples of the persons, or of whole sampling units.

    Args:
        responses: From `read_responses`.
        n_resamples: How many resamples to draw.
        seed: Decides all resamples.
        n_jobs: Processes on this machine; -1 for one per core. The result does not depend on it.
        scheduler: The address of a Dask scheduler, whose cluster then does the work.
        progress: Whether to show progress on standard error.
    """
    settings = make_settings(**options)
    workers = Workers(n_jobs, scheduler)
    with muted(not progress), working_on("Resampling"):
        return BootstrapResult(resample(responses, settings, backend, n_resamples, seed, workers))
