"""`analyze_pairs` and its result."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from dif_anchor.analyses.analyze.noise import noise_check
from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.analyze.summary import link_of, scalar_p_value
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.link.record import CANCELS_OUT, LABELS, LARGEST_SET
from dif_anchor.analyses.link.summary import depends_on_anchor, mean_difference
from dif_anchor.backend import Backend, get_backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import BackendUnavailableError, DifAnchorError, NotFoundError
from dif_anchor.files import PathLike
from dif_anchor.method.admission import require_groups, require_responses
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.comparison import LEVEL
from dif_anchor.method.record import Analysis, Dataset
from dif_anchor.method.settings import AnalysisOptions, Settings, make_settings, spelled_out
from dif_anchor.notes import Note, coded, prefixed
from dif_anchor.presentation.checks import failures, misfit_blocks
from dif_anchor.presentation.document import Block, Chapter, Grid, named
from dif_anchor.presentation.publication import Drawers, plotted
from dif_anchor.presentation.tables import (
    audit_table,
    estimates_table,
    invariance_table,
    items_table,
    memberships_table,
    named_fits,
    parameters_table,
    relative_dif_table,
)
from dif_anchor.presentation.wording import WITHOUT_WEAK, criteria, direction, introduction, overview
from dif_anchor.progress import tracked, working_on
from dif_anchor.reading.cells import label_of
from dif_anchor.text import counted, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADER = "Group", LABELS[LARGEST_SET], LABELS[CANCELS_OUT], "Anchor matters", "Clusters", "Over all clusters"


def analyze_each(
    responses: Responses, settings: Settings, backend: str | Backend
) -> tuple[dict[str, Analysis], tuple[str, ...]]:
    """The analyses by focal group, and a sentence for each group that has none. One bad group stops no other."""
    require_responses(responses)
    require_groups(responses)
    if responses.covariate is not None:
        raise DifAnchorError("A covariate has no groups to pair. Use analyze (leave out --pairs).")
    estimator, (reference, *others) = get_backend(backend), responses.samples
    analyses, failures, calibration = {}, {}, None
    for focal in tracked(others, "pairs"):
        try:
            pair = responses.of_samples([responses.samples[0], focal])
            calibration = calibrate(pair, settings.model, estimator, near=calibration)
            analyses[focal.label] = Analyzer(calibration).analyze(settings)
        except BackendUnavailableError:
            raise
        except DifAnchorError as error:
            failures[focal.label] = error
    if not analyses:
        raise next(iter(failures.values()))
    return analyses, tuple(
        Note("pair_failed", f"{label} could not be compared with {reference.label}. {why}")
        for label, why in failures.items()
    )


def pairs_blocks(analyses: Sequence[Analysis]) -> list[Block]:
    first = analyses[0]
    return [*introduction(all_groups(analyses), first.settings.model, first.provenance), *pairs_chapter(analyses)]


def pairs_chapter(analyses: Sequence[Analysis]) -> Chapter:
    first, data = analyses[0], all_groups(analyses)
    misfitting = [analysis for analysis in analyses if failures(analysis.checks)]
    p_values = [scalar_p_value(analysis) for analysis in analyses if not failures(analysis.checks)]
    n_with_dif = sum(p_value <= LEVEL for p_value in p_values)
    found = f" At the 5% level, DIF was detected for {n_with_dif} of {counted(len(p_values), 'group')}."
    checks = [check.exceeds_noise for check in map(noise_check, analyses) if check is not None]
    noise = (
        f" For {sum(checks) or 'none'}, the clusters are more than sampling noise alone would give." if checks else ""
    )
    blocks: list[Block] = [
        f"Each group was analysed with {named(data.groups[0])} alone ({criteria(first.settings)}), and so has its own "
        f"clusters.{found + noise if p_values else ''}",
        *_misfit_blocks(misfitting),
        Grid(_HEADER, [_pair_row(analysis) for analysis in analyses], "lrrlrr"),
        f"{direction(data, first.settings.model)} The first two columns are each pair's link, if its largest set of "
        "like items is free of DIF, and if DIF cancels out; link (dif-anchor link) also takes all groups at "
        f"once. The anchor matters where items differ by more than sampling error.{WITHOUT_WEAK}",
    ]
    return Chapter("How does each group compare with the reference?", blocks)


def _misfit_blocks(analyses: Sequence[Analysis]) -> list[Block]:
    """For each check, the groups for which it failed, and what it says of the first of them."""
    by_check: dict[str, list[Analysis]] = {}
    for analysis in analyses:
        by_check.setdefault(failures(analysis.checks)[0].name, []).append(analysis)
    blocks: list[Block] = []
    for name, own in by_check.items():
        groups = listing((named(analysis.data.groups[1]) for analysis in own), 12)
        lead = f"The check {name!r} failed for {groups}." + " For the first of them:" * (len(own) > 1)
        blocks += [lead, *misfit_blocks(own[0].checks)]
    return blocks


def _pair_row(analysis: Analysis) -> tuple[str, ...]:
    n_clusters, *_, spread = overview(analysis, 1)
    answers, matters = ["-", "-"], "-"
    if not isinstance(linked := link_of(analysis), str):
        answers = [mean_difference(answer, 5) for answer in linked.findings.answers]
        if analysis.configural_covariance is not None and not failures(analysis.checks):
            matters = "yes" if depends_on_anchor(linked.findings, scalar_p_value(analysis)) else "no"
    return analysis.data.groups[1], *answers, matters, n_clusters, spread


def all_groups(analyses: Sequence[Analysis]) -> Dataset:
    """What the pairs' data have in common, with the labels and sizes of all groups."""
    first = analyses[0].data
    groups = first.groups[0], *(analysis.data.groups[1] for analysis in analyses)
    persons = first.persons[0], *(analysis.data.persons[1] for analysis in analyses)
    used = {item for analysis in analyses for item in analysis.data.calibrated}
    calibrated = tuple(item for item in first.items if item in used)
    design = first.design
    if any(analysis.data.design != design for analysis in analyses):
        # Each pair has its own number of units and strata.
        design = re.sub(r"\d[\d,]* ", "", design)
    return replace(first, groups=groups, samples=groups, persons=persons, calibrated=calibrated, design=design)


@dataclass(frozen=True, eq=False, repr=False)
class PairsResult(BaseResult, Mapping[str, Result]):
    """A `Result` for each focal group against the reference: `pairs["Japan"]`."""

    kind = "pairs"

    records: Mapping[str, Analysis]
    failures: tuple[str, ...] = ()
    """A sentence for each group that could not be compared."""

    def __getitem__(self, group: object) -> Result:
        if (record := self.records.get(label_of(group))) is None:
            raise NotFoundError(f"There is no result for {group!r}. The focal groups are {listing(self.records, 30)}.")
        return Result(record)

    def __iter__(self) -> Iterator[str]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def estimates(self) -> pd.DataFrame:
        """Every pair's `estimates`, one below the other. Cluster numbers hold only within a group."""
        return pd.concat(map(estimates_table, self.records.values()), ignore_index=True)

    @property
    def memberships(self) -> pd.DataFrame:
        """Items x focal groups: each item's cluster number, empty where it is in none."""
        return memberships_table(list(self.records.values()), pd.Index(list(self.records), name="group"))

    @property
    def checks(self) -> pd.DataFrame:
        """Every pair's `checks`, indexed by focal group and check."""
        return pd.concat({group: result.checks for group, result in self.items()}, names=["group"])

    @property
    def notes(self) -> tuple[str, ...]:
        """Every pair's notes. One that does not hold for all pairs names its groups."""
        groups: dict[str, list[str]] = {}
        for group, record in self.records.items():
            for note in record.notes:
                groups.setdefault(note, []).append(group)
        named = (
            note if len(own) == len(self) else prefixed(f"For {listing(own, 12)}: ", note)
            for note, own in groups.items()
        )
        return *coded(self.failures, "pair_failed"), *named

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw how far each group's standing moves with the anchor; with a path, also save it as PNG, PDF or SVG."""
        return plotted(self._figures()["comparison"], path, self._inputs)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return next(iter(self.records.values())).data.files

    def _tables(self) -> dict[str, pd.DataFrame]:
        stacked: dict[str, Callable[[Analysis], pd.DataFrame]] = {
            "items": items_table,
            "invariance": invariance_table,
            "parameters": lambda pair: parameters_table(pair.data, pair.settings.model, named_fits(pair)),
            "relative_dif": relative_dif_table,
            "audit": lambda pair: audit_table(pair.data),
        }
        tables = {"estimates": self.estimates, "memberships": self.memberships, "checks": self.checks}
        for name, table_of in stacked.items():
            table = pd.concat(map(table_of, self.records.values()), keys=list(self.records), names=["pair"])
            tables[name] = table if table.index.names[1] else table.droplevel(1)
        return tables

    def _figures(self) -> Drawers:
        from dif_anchor.presentation.figures.standings import pairs_figure

        return {"comparison": lambda: pairs_figure(self.records)}

    def _views(self) -> dict[str, Any]:
        pairs = {
            group: {"provenance": result.provenance, "clusters": result.clusters, "notes": result.notes}
            for group, result in self.items()
        }
        return {"settings": next(iter(self.records.values())).settings, "pairs": pairs, "estimates": self.estimates}

    def _blocks(self) -> list[Block]:
        return pairs_blocks(list(self.records.values()))


@spelled_out
@working_on("Analysing")
def analyze_pairs(
    responses: Responses, *, backend: str | Backend = "native", **options: Unpack[AnalysisOptions]
) -> PairsResult:
    """`analyze` each group against the reference, with the same keywords.

    With many groups few items behave alike in all of them, while each pair still has clusters of some size.
    """
    return PairsResult(*analyze_each(responses, make_settings(**options), backend))
