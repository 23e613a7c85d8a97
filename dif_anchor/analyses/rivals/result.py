"""`compare_anchors` and its result."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.rivals.catalogue import RANKINGS
from dif_anchor.analyses.rivals.contest import Rivalry, chosen_methods, require_scope, run_rivals
from dif_anchor.analyses.rivals.summary import anchors_of, membership_table, rivalry_blocks, rivals_table
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.files import PathLike
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.record import Provenance
from dif_anchor.method.settings import AnalysisOptions, choice, make_settings, spelled_out
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.publication import Drawers, plotted
from dif_anchor.progress import working_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class RivalsResult(BaseResult):
    """The group comparison under each usual way of choosing anchors. Differences are focal minus reference."""

    kind = "rivals"

    record: Rivalry

    @property
    def estimates(self) -> pd.DataFrame:
        """A row per method and focal group: its assumption, its anchor, the comparison, and its main cluster."""
        return rivals_table(self.record)

    @property
    def anchors(self) -> dict[str, tuple[str, ...]]:
        """Method to items; empty if it found none. The links choose no anchor, and are not listed."""
        return anchors_of(self.record)

    @property
    def items(self) -> pd.DataFrame:
        """A row per item: its cluster, and whether each method's anchor holds it."""
        return membership_table(self.record)

    @property
    def analysis(self) -> Result:
        """The clusters, as `analyze` gives them."""
        return Result(self.record.analysis)

    @property
    def provenance(self) -> Provenance:
        return self.record.analysis.provenance

    @property
    def notes(self) -> tuple[str, ...]:
        return self.record.notes

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw a forest plot of methods and clusters; with a path, also save it as PNG, PDF or SVG."""
        return plotted(self._figures()["rivals"], path, self._inputs)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self.record.analysis.data.files

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"estimates": self.estimates, "items": self.items, "cluster_estimates": self.analysis.estimates}

    def _figures(self) -> Drawers:
        from dif_anchor.analyses.rivals.figure import rivals_figure

        return {"rivals": lambda: rivals_figure(self.record)}

    def _views(self) -> dict[str, Any]:
        analysis = self.analysis
        return {
            "settings": asdict(analysis.settings) | {"forward_ranking": self.record.forward_ranking},
            "provenance": analysis.provenance,
            "data": analysis.record.data,
            "anchors": self.anchors,
            "clusters": analysis.clusters,
            **self._tables(),
        }

    def _blocks(self) -> list[Block]:
        return rivalry_blocks(self.record)


@spelled_out
@working_on("Comparing the methods")
def compare_anchors(
    responses: Responses,
    *,
    methods: str | Iterable[str] | None = None,
    forward_ranking: str = "mtt",
    backend: str | Backend = "native",
    **options: Unpack[AnalysisOptions],
) -> RivalsResult:
    """Compare groups under each usual anchor method, and under every cluster.

    The methods see an ordered item as its slope and its weighted mean intercept. More than two groups allow only
    "all_items", "alignment", "largest_cluster" and "link".

    Args:
        responses: From `read_responses`.
        methods: Some of "all_items", "equal_mean", "all_other", "purification", "single_anchor", "forward",
            "gini", "alignment", "regularization", "largest_cluster" and "link". Default: all that apply.
        forward_ranking: How "forward" ranks the items: "mtt" or "mpt".
        backend: The estimator, by name or as an instance.
    """
    settings = make_settings(**options)
    ranking = choice("forward ranking", forward_ranking, RANKINGS)
    require_scope(responses, settings.model)
    names = chosen_methods(methods, responses.groups)
    return RivalsResult(run_rivals(calibrate(responses, settings.model, backend), settings, names, ranking))
