"""`sweep` and its result."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeAlias, Unpack

import pandas as pd

from dif_anchor.analyses.analyze.noise import check_together, noise_check
from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.base import BaseResult
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import NotFoundError
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.defaults import SWEEP_SLOPE_THRESHOLDS
from dif_anchor.method.record import Analysis, Anchor, Margin, SlopeCluster
from dif_anchor.method.settings import (
    THRESHOLD_DIGITS,
    Criterion,
    RuleOptions,
    Settings,
    make_settings,
    spelled_out,
    threshold_grid,
)
from dif_anchor.presentation.checks import misfit_blocks
from dif_anchor.presentation.document import Block, Chapter, Grid
from dif_anchor.presentation.tables import cluster_rows, memberships_table
from dif_anchor.presentation.wording import OVERVIEW, WEAK, WITHOUT_WEAK, direction, introduction, overview
from dif_anchor.progress import tracked, working_on
from dif_anchor.saved.conversion import restored
from dif_anchor.saved.soundness import require_sound
from dif_anchor.text import listing


def sweep_blocks(analyses: Mapping[tuple[float, float], Analysis]) -> list[Block]:
    first = next(iter(analyses.values()))
    opening = introduction(first.data, first.settings.model, first.provenance)
    return [*opening, *misfit_blocks(first.checks), *sweep_chapter(analyses)]


def sweep_chapter(analyses: Mapping[tuple[float, float], Analysis]) -> Chapter:
    first = next(iter(analyses.values()))
    check_together(analyses.values())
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


def _at(settings: Settings, pair: Pair) -> Settings:
    return replace(settings, slopes=Criterion(pair[0]), intercepts=Criterion(pair[1]))


@dataclass(frozen=True, eq=False)
class _SweepPoint:
    """What depends on the thresholds. `anchors` are positions in `_PackedSweep.anchors`."""

    thresholds: Pair
    steps: tuple[SlopeCluster, ...]
    anchors: tuple[int, ...]
    margins: tuple[Margin | None, Margin | None]
    left_out: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _PackedSweep:
    """A sweep as it is saved: each fit once, however many pairs of thresholds lead to it."""

    first: Analysis
    anchors: tuple[Anchor, ...]
    points: tuple[_SweepPoint, ...]

    @classmethod
    def of(cls, records: Mapping[Pair, Analysis]) -> Self:
        anchors = {anchor.items: anchor for record in records.values() for anchor in record.anchors}
        positions = {items: position for position, items in enumerate(anchors)}
        points = []
        for pair, record in records.items():
            own = tuple(positions[anchor.items] for anchor in record.anchors)
            points.append(_SweepPoint(pair, record.steps, own, record.margins, record.left_out, record.notes))
        return cls(next(iter(records.values())), tuple(anchors.values()), tuple(points))

    def unpacked(self) -> dict[Pair, Analysis]:
        return {
            point.thresholds: replace(
                self.first,
                settings=_at(self.first.settings, point.thresholds),
                steps=point.steps,
                anchors=tuple(self.anchors[position] for position in point.anchors),
                margins=point.margins,
                left_out=point.left_out,
                notes=point.notes,
            )
            for point in self.points
        }


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(BaseResult, Mapping[Pair, Result]):
    """A `Result` for each pair of thresholds: `sweep_result[0.2, 0.4]`."""

    kind = "sweep"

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

    @property
    def _first(self) -> Analysis:
        return next(iter(self.records.values()))

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self._first.data.files

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"estimates": self.estimates, "memberships": self.memberships}

    def _views(self) -> dict[str, Any]:
        first = self._first
        pairs = [
            dict(zip(_PAIR_NAMES, pair, strict=True)) | {"clusters": result.clusters, "notes": result.notes}
            for pair, result in self.items()
        ]
        return {
            "settings": {name: getattr(first.settings, name) for name in ("model", "intercept_rule", "tied_items")},
            "provenance": first.provenance,
            "data": first.data,
            "pairs": pairs,
            "estimates": self.estimates,
        }

    def _contents(self) -> _PackedSweep:
        return _PackedSweep.of(self.records)

    @classmethod
    def _from_contents(cls, saved: object) -> Self:
        records = restored(saved, _PackedSweep).unpacked()
        for record in records.values():
            require_sound(record)
        return cls(records)

    def _blocks(self) -> list[Block]:
        return sweep_blocks(self.records)


@spelled_out
@working_on("Sweeping")
def sweep(
    responses: Responses,
    slope_thresholds: Iterable[float] = SWEEP_SLOPE_THRESHOLDS,
    intercept_thresholds: Iterable[float] | None = None,
    *,
    backend: str | Backend = "native",
    **options: Unpack[RuleOptions],
) -> SweepResult:
    """`analyze` at every pair of thresholds, making each distinct fit only once.

    The default intercept thresholds are 0.2, 0.4, 0.6 and 0.8, and under the linear model half of those.
    """
    settings = make_settings(**options)
    if intercept_thresholds is None:
        intercept_thresholds = settings.usual_intercept_thresholds
    slopes, intercepts = threshold_grid(slope_thresholds, intercept_thresholds)
    analyzer = Analyzer(calibrate(responses, settings.model, backend))
    pairs = tracked(list(product(slopes, intercepts)), "pairs of thresholds")
    return SweepResult({pair: analyzer.analyze(_at(settings, pair)) for pair in pairs})
