"""`validate` and its result."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, Unpack

import pandas as pd

from dif_anchor.analyses.analyze.result import Result, analyze
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.validation.differences import GAP_COLUMNS, TOLERANCE, Pair, close_calls, differences, gap_rows
from dif_anchor.backend import Backend, get_backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.record import Analysis
from dif_anchor.method.settings import AnalysisOptions, spelled_out
from dif_anchor.notes import prefixed
from dif_anchor.presentation.document import Block, Bullets, Grid, Heading, named
from dif_anchor.progress import working_on
from dif_anchor.reading.cells import as_list
from dif_anchor.text import counted, listing

_GAPS_SHOWN = 5


def _validation_blocks(
    analyses: Sequence[Analysis],
    seconds: Sequence[float],
    gaps: Sequence[Mapping[str, Any]],
    differences: Sequence[str],
    close_calls: Sequence[str],
) -> list[Block]:
    names, data = [analysis.provenance.backend for analysis in analyses], analyses[0].data
    standard = f"identical clusters, and means and variances within {TOLERANCE:.0%} of a standard error"
    verdict: list[Block] = (
        [f"No. Agreement needs {standard}.", Bullets(differences)] if differences else [f"Yes: {standard}."]
    )
    return [
        Heading(f"Do {names[0]} and {names[1]} agree?"),
        *verdict,
        f"Compared {listing(map(named, data.groups[1:]))} with the reference group {data.groups[0]}, "
        f"on {counted(len(data.calibrated), 'item')} under the model {analyses[0].settings.model}.",
        Grid(("Backend", "Version", "Clusters", "Seconds"), list(map(_run_row, analyses, seconds)), "llrr"),
        *_lent_errors(analyses),
        *_largest_gaps(names, [row for row in gaps if not math.isnan(row["gap_in_se"])]),
        *_close_calls(close_calls),
    ]


def _run_row(analysis: Analysis, seconds: float) -> tuple[str, ...]:
    provenance = analysis.provenance
    version = provenance.backend_version + ("" if provenance.exact else ", approximate")
    return provenance.backend, version, str(len(analysis.anchors)), f"{seconds:.2f}"


def _lent_errors(analyses: Sequence[Analysis]) -> list[Block]:
    names = [each.provenance.backend for each in analyses if each.configural_covariance is not None]
    return (
        [f"Only {names[0]} gives standard errors here, so the gaps are measured in those."] if len(names) == 1 else []
    )


def _largest_gaps(names: Sequence[str], gaps: Sequence[Mapping[str, Any]]) -> list[Block]:
    rows = [
        (
            row["anchor"],
            row["group"],
            row["quantity"].replace("_", " "),
            *(f"{row[column]:z.5f}" for column in ("first", "second", "se")),
            f"{row['gap_in_se']:.2%}",
        )
        for row in sorted(gaps, key=lambda row: -row["gap_in_se"])[:_GAPS_SHOWN]
    ]
    if not rows:
        return []
    return [
        Heading("Where are the largest gaps?"),
        f"Of {len(gaps)} under the anchors that both found. Clusters are numbered as in {names[0]}.",
        Grid(("Anchor", "Group", "Quantity", *names, "Standard error", "Gap, in errors"), rows, "lllrrrr"),
    ]


def _close_calls(sentences: Sequence[str]) -> list[Block]:
    return [Heading("Where could a small difference change the clusters?"), Bullets(sentences)] if sentences else []


@dataclass(frozen=True, eq=False, repr=False)
class ValidationResult(BaseResult):
    """The same analysis on two backends. `results` and `seconds` are in the order of the backends."""

    kind = "validation"

    results: tuple[Result, Result]
    seconds: tuple[float, float]

    @property
    def agree(self) -> bool:
        """Whether every fit succeeded, the partitions are identical, and moments agree within 2% of an error."""
        return not self.differences

    def __bool__(self) -> bool:
        # Otherwise `assert validate(...)` would always pass.
        return self.agree

    @property
    def differences(self) -> tuple[str, ...]:
        """A sentence for everything that stands in the way of agreement."""
        return tuple(differences(self._pair))

    @property
    def close_calls(self) -> tuple[str, ...]:
        """A sentence for each value so near a threshold that a small difference can change the clusters."""
        return tuple(close_calls(self._pair))

    @property
    def gaps(self) -> pd.DataFrame:
        """A row per shared anchor, group and moment: both values, the smaller error, and the gap in that error."""
        return pd.DataFrame(gap_rows(self._pair), columns=list(GAP_COLUMNS))

    @property
    def notes(self) -> tuple[str, ...]:
        """Both results' notes; those of only one carry its backend's name."""
        return tuple(
            dict.fromkeys(
                note if note in other.notes else prefixed(f"{one.provenance.backend}: ", note)
                for one, other in (self.results, self.results[::-1])
                for note in one.notes
            )
        )

    @property
    def _pair(self) -> Pair:
        return self.results[0].record, self.results[1].record

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self._pair[0].data.files

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"gaps": self.gaps}

    def _views(self) -> dict[str, Any]:
        runs = [
            asdict(result.provenance) | {"seconds": seconds, "clusters": result.clusters}
            for result, seconds in zip(self.results, self.seconds, strict=True)
        ]
        return {
            "agree": self.agree,
            "tolerance": TOLERANCE,
            "differences": self.differences,
            "close_calls": self.close_calls,
            "gaps": self.gaps,
            "runs": runs,
            "settings": self._pair[0].settings,
            "data": self._pair[0].data,
        }

    def _blocks(self) -> list[Block]:
        gaps = gap_rows(self._pair)
        return _validation_blocks(self._pair, self.seconds, gaps, self.differences, self.close_calls)


@spelled_out
@working_on("Validating")
def validate(
    responses: Responses, backends: Iterable[str | Backend] = ("native", "mirt"), **options: Unpack[AnalysisOptions]
) -> ValidationResult:
    """Run `analyze` on two backends, and judge whether they agree.

    Args:
        responses: From `read_responses`.
        backends: Two different backends, by name or as instances.
    """
    (first, first_time), (second, second_time) = (_timed(responses, each, options) for each in _two(backends))
    return ValidationResult((first, second), (first_time, second_time))


def _two(backends: Iterable[str | Backend]) -> list[Backend]:
    """Both are loaded before either runs, so that a missing one costs no wait and loading is not timed."""
    wanted = as_list(backends)
    if len(wanted) != 2:
        raise DifAnchorError(
            f"Validation compares two backends, but got {counted(len(wanted), 'backend')}. "
            "Name two, as in backends=['native', 'mirt'] (--backends native,mirt)."
        )
    first, second = map(get_backend, wanted)
    if first.name == second.name:
        raise DifAnchorError(
            f"Both backends are {first.name!r}, and a backend always agrees with itself. Name two different ones; "
            "to compare two settings of one estimator, give each instance its own name."
        )
    return [first, second]


def _timed(responses: Responses, backend: Backend, options: AnalysisOptions) -> tuple[Result, float]:
    start = perf_counter()
    result = analyze(responses, backend=backend, **options)
    return result, perf_counter() - start
