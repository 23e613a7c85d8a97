"""`analyze` and its result."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from dif_anchor.analyses.analyze.averaging import Weights, average
from dif_anchor.analyses.analyze.noise import NoiseCheck, noise_check
from dif_anchor.analyses.analyze.summary import analysis_blocks
from dif_anchor.analyses.base import CheckedResult
from dif_anchor.analyses.link.configural import Configural
from dif_anchor.analyses.link.result import Linking, Origin, Testlets, linking_of
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, check_folder
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.record import Analysis, AnchorItems
from dif_anchor.method.settings import AnalysisOptions, ModelOptions, Settings, make_settings, spelled_out
from dif_anchor.method.shapes import trend_of
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.publication import plotted
from dif_anchor.presentation.shapes import filled, shapes_table, trend_table
from dif_anchor.presentation.tables import (
    audit_table,
    cluster_tests_table,
    estimates_table,
    invariance_table,
    items_table,
    margins_table,
    named_fits,
    parameters_table,
    persons_table,
    relative_dif_table,
)
from dif_anchor.progress import working_on
from dif_anchor.saved.conversion import restored
from dif_anchor.text import listing, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAIN_FIGURES = ("clusters", "comparison", "trend", "bootstrap")
_TABLES = (
    "estimates",
    "items",
    "invariance",
    "checks",
    "parameters",
    "relative_dif",
    "margins",
    "cluster_tests",
    "audit",
    "persons",
)


@dataclass(frozen=True, eq=False, repr=False)
class Result(CheckedResult):
    """The item clusters, and the group comparison under each. Differences are focal minus reference."""

    kind = "analysis"

    record: Analysis
    origin: Origin | None = field(default=None, compare=False)

    @property
    def clusters(self) -> dict[int, tuple[str, ...]]:
        """Cluster number to items, the largest cluster first. Each is a candidate anchor."""
        options = ModelOptions(model=self.settings.model, tie_all_slopes=self.settings.tie_all_slopes)
        return {number: AnchorItems(anchor.items, options) for number, anchor in enumerate(self.record.anchors, 1)}

    @property
    def slope_clusters(self) -> dict[int, tuple[str, ...]]:
        """The clusters of step 1, from the lowest slope ratio to the highest."""
        return {number: step.items for number, step in enumerate(self.record.steps, 1)}

    @property
    def tied_items(self) -> tuple[str, ...]:
        """The item whose intercept step 2 tied, for each slope cluster that has one."""
        return tuple(step.tied_item for step in self.record.steps if step.tied_item is not None)

    @property
    def estimates(self) -> pd.DataFrame:
        """A row per cluster and focal group: the comparison, with errors and 95% intervals."""
        return estimates_table(self.record)

    @property
    def shapes(self) -> pd.DataFrame:
        """A row per group: its share at the floor or its skewness, and the difference. Empty for a normal trait."""
        return shapes_table(self.record.data, self.record.models[0].shape)

    @property
    def trend(self) -> pd.DataFrame:
        """With a covariate, a row per cluster and value: the mean there less that at the origin, with its interval."""
        fits = enumerate((anchor.estimates for anchor in self.record.anchors), 1)
        return trend_table(self.record.data, "cluster", {number: trend_of(fit) for number, fit in fits if fit})

    @property
    def items(self) -> pd.DataFrame:
        """A row per item: its clusters, its largest relative DIF in each step, and why it was left out."""
        return items_table(self.record)

    @property
    def invariance(self) -> pd.DataFrame:
        """The configural, metric and scalar model, each tested against the first."""
        return invariance_table(self.record)

    @property
    def parameters(self) -> pd.DataFrame:
        """Item parameters and errors by group, in the three global models and under each cluster."""
        return parameters_table(self.record.data, self.record.settings.model, named_fits(self.record))

    @property
    def relative_dif(self) -> pd.DataFrame:
        """The relative DIF of every pair of items that a step compared."""
        return relative_dif_table(self.record)

    @property
    def noise(self) -> NoiseCheck | None:
        """How many clusters data without DIF would give; None without errors, or if their number was chosen."""
        return noise_check(self.record)

    @property
    def margins(self) -> pd.DataFrame:
        """For each threshold, the interval [lower, upper) over which its step gives the same clusters."""
        return margins_table(self.record)

    @property
    def cluster_tests(self) -> pd.DataFrame:
        """With `significance=`, the Wald test of each slope cluster and final cluster of two or more items."""
        return cluster_tests_table(self.record)

    @property
    def audit(self) -> pd.DataFrame:
        """A row per group and item: how many answered it, and their mean score."""
        return audit_table(self.record.data)

    @property
    def persons(self) -> pd.DataFrame:
        """How many persons were analysed in each group, and how many rows were dropped for each reason."""
        return persons_table(self.record.data)

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups' labels, the reference first."""
        return self.record.data.groups

    @property
    def settings(self) -> Settings:
        return self.record.settings

    def link(
        self, trust: str | Iterable[str] | None = None, *, testlets: Testlets | None = None, seed: int = 0
    ) -> Linking:
        """The answer that allows for sampling error, as from `link`, under this result's model."""
        return linking_of(Configural.of(self.record), trust, testlets, seed, self.origin)

    def average(self, weights: Weights = "equal") -> pd.DataFrame:
        """One estimate across clusters, with its variance split into sampling and the choice of anchor.

        Args:
            weights: "equal", "size", a weight for each cluster, or a mapping from cluster number to weight.
        """
        return average(self.record, weights)

    def plot(
        self, path: PathLike | None = None, kind: str = "clusters", *, cluster: int | None = None, **companions: Any
    ) -> "Figure":
        """Draw one figure; with a path, also save it as PNG, PDF or SVG.

        Args:
            path: Where to save it.
            kind: "clusters", "comparison", "item_pairs", "item_curves" or "test_curves"; with a covariate, "trend";
                and given the further results that `report` takes, "sweep", "bootstrap", "rivals" or "item_fit".
            cluster: The anchor of the curves. Default: the largest cluster that links the groups.
        """
        known = self._publication(companions, self._known(cluster)).figures()
        if kind not in known:
            hint = suggestion(kind, known) if known else "No items could be clustered; see the notes."
            raise DifAnchorError(f"This result has no figure {kind!r}. {hint}")
        return plotted(known[kind], path, self._inputs)

    def figures(self, *, cluster: int | None = None, **companions: Any) -> dict[str, "Figure"]:
        """Every figure that `plot` can draw, by its kind."""
        known = self._publication(companions, self._known(cluster)).figures()
        return {kind: draw() for kind, draw in known.items()}

    def report(self, path: PathLike, **companions: Any) -> Path:
        """Write one HTML page that needs no other file, and return its path.

        A result holds no responses, so some sections need further results from the same data: `sweep=`, `bootstrap=`,
        `diagnosis=`, `rivals=` (from `compare_anchors`) and `anchored=` (from `fit_anchored`; one or a list).
        With `responses=`, the usual ones are computed. The page says what it lacks.
        """
        return self._publication(companions).write_report(path)

    def export(self, folder: PathLike, *, all_figures: bool = False, **companions: Any) -> list[Path]:
        """Write the report, the summary, the saved result, every table, and the main figures.

        `all_figures` adds the other kinds of `plot`. Takes the keywords of `report`, and returns the files' paths.
        """
        check_folder(folder)
        return self._publication(companions).write_folder(folder, None if all_figures else _MAIN_FIGURES)

    def _known(self, cluster: int | None) -> int | None:
        numbers = range(1, len(self.record.anchors) + 1)
        if cluster is not None and cluster not in numbers:
            raise DifAnchorError(f"There is no cluster {cluster!r}. The clusters are {listing(numbers) or 'none'}.")
        return None if cluster is None else int(cluster)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in _TABLES} | filled(shapes=self.shapes, trend=self.trend)

    def _views(self) -> dict[str, Any]:
        return {"estimates": self.estimates, "invariance": self.invariance, "items": self.items}

    def _contents(self) -> Analysis:
        return self.record

    @classmethod
    def _from_contents(cls, saved: object) -> Self:
        return cls(restored(saved, Analysis))

    def _blocks(self) -> list[Block]:
        return analysis_blocks(self.record)


@spelled_out
@working_on("Analysing")
def analyze(
    responses: Responses,
    *,
    backend: str | Backend = "native",
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Cluster the items by slope, then by intercept, and compare the groups under every cluster.

    Args:
        responses: From `read_responses`.
        backend: The estimator, by name or as an instance.
    """
    settings = make_settings(**options)
    calibration = calibrate(responses, settings.model, backend)
    return Result(Analyzer(calibration).analyze(settings), Origin(calibration.source, backend))
