"""`sweep` and its result."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

import pandas as pd

from dif_anchor.analyses.analyze.noise import noise_check
from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.summarised import Summarised
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import NotFoundError
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.defaults import SWEEP_INTERCEPT_THRESHOLDS, SWEEP_SLOPE_THRESHOLDS
from dif_anchor.method.record import Analysis
from dif_anchor.method.settings import THRESHOLD_DIGITS, Criterion, make_settings, threshold_grid
from dif_anchor.presentation.document import Block, Chapter, Grid
from dif_anchor.presentation.export import as_json, grounds
from dif_anchor.presentation.tables import cluster_rows, memberships_table
from dif_anchor.presentation.wording import OVERVIEW, WEAK, WITHOUT_WEAK, direction, introduction, overview
from dif_anchor.text import listing


def sweep_blocks(analyses: Mapping[tuple[float, float], Analysis]) -> list[Block]:
    first = next(iter(analyses.values()))
    return [*introduction(first.data, first.settings.model, first.provenance), *sweep_chapter(analyses)]


def sweep_chapter(analyses: Mapping[tuple[float, float], Analysis]) -> Chapter:
    first = next(iter(analyses.values()))
    groups = first.data.groups
    labels = {group: (groups[group],) if len(groups) > 2 else () for group in range(1, len(groups))}
    rows = [
        (*label, f"{slopes:g}", f"{intercepts:g}", _noise_limit(analysis), *overview(analysis, group))
        for group, label in labels.items()
        for (slopes, intercepts), analysis in analyses.items()
    ]
    header = ("Group", "Slope", "Intercept", "Noise", *OVERVIEW)[-len(rows[0]) :]
    blocks: list[Block] = [
        direction(first.data, first.settings.model) + WITHOUT_WEAK,
        "Slope and Intercept are the thresholds. Noise is the most clusters that data without any DIF would give in "
        "95% of samples. No more than that is no evidence of DIF.",
        Grid(header, rows, "lrrrrrrr"[-len(header) :]),
        *([WEAK] if any(row[-2].endswith("*") for row in rows) else []),
    ]
    return Chapter("How much do the thresholds matter?", blocks)


def _noise_limit(analysis: Analysis) -> str:
    return "-" if (check := noise_check(analysis)) is None else str(check.percentile_95)


Pair: TypeAlias = tuple[float, float]

_PAIR_NAMES = ["slope_threshold", "intercept_threshold"]


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Summarised, Mapping[Pair, Result]):
    """A `Result` for each pair of thresholds: `sweep_result[0.2, 0.4]`."""

    records: Mapping[Pair, Analysis]

    def __getitem__(self, pair: Pair) -> Result:
        try:
            slopes, intercepts = pair
            return Result(self.records[round(slopes, THRESHOLD_DIGITS), round(intercepts, THRESHOLD_DIGITS)])
        except (KeyError, TypeError, ValueError):
            raise NotFoundError(f"The sweep has no thresholds {pair}. It has {listing(self.records)}.") from None

    def __iter__(self) -> Iterator[Pair]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def memberships(self) -> pd.DataFrame:
        """Items x threshold pairs: each item's cluster number, empty where it is in none."""
        pairs = pd.MultiIndex.from_tuples(list(self.records), names=_PAIR_NAMES)
        return memberships_table(list(self.records.values()), pairs)

    @property
    def estimates(self) -> pd.DataFrame:
        """Every pair's `estimates`, one below the other."""
        pairs = ((dict(zip(_PAIR_NAMES, pair, strict=True)), record) for pair, record in self.records.items())
        return pd.DataFrame([pair | row for pair, record in pairs for row in cluster_rows(record)])

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that hold at every pair. Each pair's result has its own as well."""
        return tuple(note for note in self._first.notes if all(note in each.notes for each in self.records.values()))

    def to_json(self) -> str:
        """The clusters, estimates and notes at every pair, for other programs."""
        first = self._first
        settings = {name: getattr(first.settings, name) for name in ("model", "intercept_rule", "tied_items")}
        pairs = [
            dict(zip(_PAIR_NAMES, pair, strict=True)) | {"clusters": result.clusters, "notes": result.notes}
            for pair, result in self.items()
        ]
        return as_json(
            grounds(settings, first.provenance, first.data)
            | {"pairs": pairs, "estimates": self.estimates, "notes": self.notes}
        )

    @property
    def _first(self) -> Analysis:
        return next(iter(self.records.values()))

    def _blocks(self) -> list[Block]:
        return sweep_blocks(self.records)


def sweep(
    responses: Responses,
    slope_thresholds: Iterable[float] = SWEEP_SLOPE_THRESHOLDS,
    intercept_thresholds: Iterable[float] = SWEEP_INTERCEPT_THRESHOLDS,
    *,
    model: str = "2pl",
    intercept_rule: str = "paper",
    tied_items: Iterable[str] | None = None,
    backend: str | Backend = "native",
) -> SweepResult:
    """`analyze` at every pair of thresholds, making each distinct fit only once."""
    settings = make_settings(model=model, intercept_rule=intercept_rule, tied_items=tied_items)
    slopes, intercepts = threshold_grid(slope_thresholds, intercept_thresholds)
    analyzer = Analyzer(calibrate(responses, settings.model, backend))
    return SweepResult(
        {
            pair: analyzer.analyze(replace(settings, slopes=Criterion(pair[0]), intercepts=Criterion(pair[1])))
            for pair in product(slopes, intercepts)
        }
    )
