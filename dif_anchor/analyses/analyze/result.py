"""`analyze`, its result, and `load`."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from dif_anchor.analyses.analyze.averaging import Weights, average
from dif_anchor.analyses.analyze.noise import NoiseCheck, noise_check
from dif_anchor.analyses.analyze.summary import analysis_blocks
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, as_path, write_text
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.record import Analysis, Provenance
from dif_anchor.method.settings import Settings, make_settings
from dif_anchor.presentation.document import Block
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
from dif_anchor.report.analysis_outputs import Outputs
from dif_anchor.saved.format import decode, encode


@dataclass(frozen=True, eq=False, repr=False)
class Result(Outputs):
    """The item clusters, and the group comparison under each. Differences are focal minus reference."""

    record: Analysis

    @property
    def clusters(self) -> dict[int, tuple[str, ...]]:
        """Cluster number to items, the largest cluster first. Each is a candidate anchor."""
        return {number: anchor.items for number, anchor in enumerate(self.record.anchors, 1)}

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
        return parameters_table(self.record.data, named_fits(self.record))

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

    @property
    def provenance(self) -> Provenance:
        return self.record.provenance

    @property
    def notes(self) -> tuple[str, ...]:
        return self.record.notes

    def average(self, weights: Weights = "equal") -> pd.DataFrame:
        """One estimate across clusters, with its variance split into sampling and the choice of anchor.

        Args:
            weights: "equal", "size", or a mapping from cluster number to weight.
        """
        return average(self.record, weights)

    def to_json(self) -> str:
        """The saved form. It holds no person's data."""
        return encode(self.record)

    def save(self, path: PathLike) -> None:
        """Write the saved form, which `load` opens without any backend."""
        write_text(path, self.to_json, self.record.data.files)

    def _blocks(self) -> list[Block]:
        return analysis_blocks(self.record)


def analyze(
    responses: Responses,
    *,
    slope_threshold: float | None = None,
    intercept_threshold: float | None = None,
    n_slope_clusters: int | None = None,
    n_intercept_clusters: int | None = None,
    significance: float | None = None,
    model: str = "2pl",
    intercept_rule: str = "paper",
    tied_items: Iterable[str] | None = None,
    backend: str | Backend = "native",
) -> Result:
    """Cluster the items by slope, then by intercept, and compare the groups under every cluster.

    Args:
        responses: From `read_responses`.
        slope_threshold: The widest range of log slope ratios within a cluster. Default: 0.2.
        intercept_threshold: The widest range of intercept DIF within a cluster, in logits. Default: 0.4.
        n_slope_clusters: A number of slope clusters, in place of their threshold.
        n_intercept_clusters: A number of clusters per slope cluster, in place of their threshold.
        significance: A level, in place of both thresholds: split until no cluster's Wald test rejects.
        model: "2pl" or "rasch" for binary items; "gpcm", "pcm" or "grm" if any item is ordered.
        intercept_rule: "paper" or "difficulty"; "supplement" and "measurement_invariance" repeat R results.
        tied_items: The items whose intercepts step 2 ties, at most one per slope cluster.
            Default: in each, the item with the median implied mean.
        backend: The estimator, by name or as an instance.
    """
    settings = make_settings(
        slope_threshold=slope_threshold,
        intercept_threshold=intercept_threshold,
        n_slope_clusters=n_slope_clusters,
        n_intercept_clusters=n_intercept_clusters,
        significance=significance,
        model=model,
        intercept_rule=intercept_rule,
        tied_items=tied_items,
    )
    return Result(Analyzer(calibrate(responses, settings.model, backend)).analyze(settings))


def load(path: PathLike) -> Result:
    """Open what `Result.save` wrote."""
    try:
        text = as_path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DifAnchorError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise DifAnchorError(f"{path} is not UTF-8 text. Give a file that result.save() or --save wrote.") from error
    return Result(decode(text, str(path)))
