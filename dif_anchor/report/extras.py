"""The further results that the report of an analysis shows: given and checked, or computed from the responses."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring, analyze_anchors
from dif_anchor.analyses.anchored.effects import Effects
from dif_anchor.analyses.anchored.result import AnchoredResult
from dif_anchor.analyses.bootstrap.resampling import Resampling, scheme_for
from dif_anchor.analyses.bootstrap.result import BootstrapResult, bootstrap
from dif_anchor.analyses.diagnosis.item_fit import Diagnostics
from dif_anchor.analyses.diagnosis.result import Diagnosis, diagnose
from dif_anchor.analyses.rivals.contest import Rivalry, require_scope
from dif_anchor.analyses.rivals.result import RivalsResult, compare_anchors
from dif_anchor.analyses.sweep import SweepResult, sweep
from dif_anchor.backend import Backend, get_backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method import defaults
from dif_anchor.method.admission import require_responses
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.record import Analysis, Anchor
from dif_anchor.progress import working_on
from dif_anchor.text import listing, suggestion

RESAMPLES = 200
_MOST_ANCHORS = 12
_MOST_EFFECTS = 5000
_MOST_BOUNDARIES = 500


class UnderAnchor(NamedTuple):
    """`cluster` is the number of the cluster that has just these items, if there is one."""

    anchoring: Anchoring
    effects: Effects
    cluster: int | None

    @property
    def name(self) -> str:
        return f"cluster {self.cluster}" if self.cluster else "the chosen items"

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.anchoring.anchor, self.anchoring.fit)


@dataclass(frozen=True, eq=False)
class Extras:
    sweep: Mapping[tuple[float, float], Analysis] | None = None
    bootstrap: Resampling | None = None
    diagnosis: Diagnostics | None = None
    rivals: Rivalry | None = None
    anchored: Sequence[UnderAnchor] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=dict)
    """What each of those holds."""
    notes: Sequence[str] = ()
    """Those that the result does not have itself."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """By the name of each missing one, a sentence on why it is missing and how to get it."""


Companions: TypeAlias = dict[str, Any]
"""Results by the keys of `TOPICS`, `responses`, and `absent`: by those keys, a sentence on why one is not given."""

TOPICS = {
    "anchored": ("The items' DIF under an anchor", "fit_anchored"),
    "sweep": ("The sweep over thresholds", "sweep"),
    "bootstrap": ("The bootstrap", "bootstrap"),
    "rivals": ("The comparison with other anchor methods", "compare_anchors"),
    "diagnosis": ("The check of model fit", "diagnose"),
}
"""By keyword: what it is in words, and the call that makes it."""


def extras_of(analysis: Analysis, companions: Mapping[str, Any]) -> Extras:
    given: dict[str, Any] = {name: value for name, value in companions.items() if value is not None}
    for name in given.keys() - {*TOPICS, "responses", "absent"}:
        raise DifAnchorError(f"There is no keyword {name}=. {suggestion(name, [*TOPICS, 'responses'])}")
    for name in given.keys() & TOPICS.keys():
        for each in _as_several(name, given[name]):
            _check(name, each, analysis)
    if "responses" in given:
        given |= complete(analysis, given["responses"], dict.fromkeys(given.keys() & TOPICS.keys(), False))
    results = {name: several for name in TOPICS if name in given and (several := _as_several(name, given[name]))}
    numbers = {frozenset(anchor.items): number for number, anchor in enumerate(analysis.anchors, 1)}
    anchored = [UnderAnchor(a.record, a.effects, numbers.get(frozenset(a.anchor))) for a in results.get("anchored", ())]
    notes = (note for several in results.values() for each in several for note in each.notes)
    unasked = {
        name: f"{topic} needs the responses. Give report() responses=, or {name}=dif_anchor.{call}(...)."
        for name, (topic, call) in TOPICS.items()
        if name not in results
    }
    return Extras(
        sweep=given["sweep"].records if "sweep" in given else None,
        **{name: given[name].record for name in ("bootstrap", "diagnosis", "rivals") if name in given},
        anchored=anchored,
        tables=_tables(results, [each.cluster for each in anchored]),
        meanings={
            f"{name}_{table}": f"{TOPICS[name][0]}. {meaning}"
            for name, several in results.items()
            for table, meaning in table_meanings(several[0]).items()
        },
        notes=[note for note in dict.fromkeys(notes) if note not in analysis.notes],
        absent=unasked | given.get("absent", {}),
    )


def table_meanings(result: object) -> dict[str, str]:
    """A table is a property of its result, and the first line of that one's documentation says what it holds."""
    properties = inspect.getmembers(type(result), lambda member: isinstance(member, property | cached_property))
    return {name: (member.__doc__ or "").partition("\n")[0].replace("`", "") for name, member in properties}


def _as_several(name: str, value: Any) -> list[Any]:
    return list(value) if name == "anchored" and isinstance(value, list | tuple) else [value]


def require_same_data(name: str, digest: str, analysis: Analysis) -> None:
    if digest != analysis.provenance.data_sha256:
        raise DifAnchorError(
            f"{name}= comes from other data than this result. Use the same responses for both, read with the same "
            "groups, items, codes and design."
        )


def _check(name: str, given: object, analysis: Analysis) -> None:
    ours, differing = analysis.settings, []
    match name, given:
        case ("anchored", AnchoredResult() as found) | ("diagnosis", Diagnosis() as found):
            provenance, model = found.record.provenance, found.record.model
        case ("bootstrap", BootstrapResult() as rerun) | ("rivals", RivalsResult() as rerun):
            provenance, model = rerun.provenance, rerun.record.analysis.settings.model
            # Their tables refer to clusters by number.
            if replace(rerun.record.analysis.settings, model=ours.model) != ours:
                differing.append("other cluster settings")
        case "sweep", SweepResult() as swept:
            first = next(iter(swept.records.values()))
            provenance, model = first.provenance, first.settings.model
            if first.settings.intercept_rule != ours.intercept_rule:
                differing.append("another intercept rule")
        case _:
            raise DifAnchorError(f"{name}= takes the result of {TOPICS[name][1]}(), not a {type(given).__name__}.")
    require_same_data(name, provenance.data_sha256, analysis)
    if model != ours.model:
        differing.append("another model")
    if provenance.backend != analysis.provenance.backend:
        differing.append("another backend")
    if differing:
        raise DifAnchorError(
            f"{name}= was made with {listing(differing)} than this result. Give {TOPICS[name][1]}() the same keywords."
        )


def _tables(results: Mapping[str, Sequence[Any]], clusters: Sequence[int | None]) -> dict[str, pd.DataFrame]:
    """Named for files and sheets."""
    wanted = {
        "sweep": ("estimates", "memberships"),
        "bootstrap": ("estimates", "stability", "items", "co_clustering", "resamples"),
        "rivals": ("estimates", "items"),
        "diagnosis": ("item_fit", "dependent_pairs"),
    }
    tables = {
        f"{name}_{table}": getattr(results[name][0], table)
        for name in wanted
        if name in results
        for table in wanted[name]
    }
    if anchored := results.get("anchored"):
        labels = [
            f"cluster {number}" if number else ", ".join(a.anchor) for a, number in zip(anchored, clusters, strict=True)
        ]
        for table in ("estimates", "item_dif", "test_dif"):
            stacked = pd.concat([getattr(each, table) for each in anchored], keys=labels, names=["anchor"])
            tables[f"anchored_{table}"] = stacked.droplevel(1)
    return tables


@working_on("Preparing the report")
def complete(
    analysis: Analysis,
    responses: Responses,
    wishes: Mapping[str, bool],
    *,
    backend: str | Backend | None = None,
    resampling: Mapping[str, int] | None = None,
) -> Companions:
    """`wishes` says which to compute, usual or not, and which to leave out. `resampling` is for `bootstrap`."""
    require_responses(responses)
    require_same_data("responses", responses.digest(), analysis)
    estimator = get_backend(backend or analysis.provenance.backend)
    work = _Work(analysis, responses, estimator, {"n_resamples": RESAMPLES, **(resampling or {})})
    found: dict[str, Any] = {}
    absent = {}
    for name, (topic, call) in TOPICS.items():
        if wishes.get(name) is False:
            continue
        try:
            work.require_possible(name)
            asked = name in wishes
            if asked or (reason := work.why_unusual(name)) is None:
                with working_on(topic):
                    found[name] = work.run(name, in_full=asked)
            else:
                how = f"Ask for it with --with {name}, or give report() {name}=dif_anchor.{call}(...)."
                absent[name] = f"{topic} was left out, because {reason}. {how}"
        except DifAnchorError as error:
            absent[name] = f"{topic} was left out. {error}"
    if 0 < (covered := len(found.get("anchored", ()))) < len(work.anchors):
        which = "the largest cluster" if covered == 1 else f"the {covered} largest clusters"
        absent["anchored"] = f"The items' DIF is given only under {which}. Ask for all with --with anchored."
    return found | {"absent": absent}


@dataclass(frozen=True)
class _Work:
    analysis: Analysis
    responses: Responses
    backend: Backend
    resampling: Mapping[str, Any]

    @property
    def anchors(self) -> list[tuple[str, ...]]:
        return [a.items for a in self.analysis.anchors if is_dependable(a.estimates)]

    @property
    def most_anchors(self) -> int:
        """Each anchor adds a row for every item in every focal group."""
        data = self.analysis.data
        return min(max(_MOST_EFFECTS // (len(data.calibrated) * (len(data.groups) - 1)), 1), _MOST_ANCHORS)

    def require_possible(self, name: str) -> None:
        if name == "bootstrap":
            scheme_for(self.responses)
        elif name == "rivals":
            try:
                require_scope(self.responses, self.analysis.settings.model)
            except DifAnchorError as error:
                # The advice in that error is for somebody who asked for these methods.
                raise DifAnchorError("Those methods do not cover this design or model.") from error
        elif name == "anchored" and not self.anchors:
            raise DifAnchorError("No cluster links the groups.")

    def why_unusual(self, name: str) -> str | None:
        """Why a section is made only on request; None for the usual ones."""
        if name == "bootstrap":
            return "it repeats the whole analysis many times"
        if name not in ("sweep", "rivals"):
            return None
        if self.backend.capabilities.slow:
            return f"it needs many fits, and the backend {self.backend.name!r} is slow"
        if len(self.analysis.data.samples) != 2:
            return "a report has it by default only for two groups"
        if len(self.analysis.data.owners) > _MOST_BOUNDARIES:
            return "it needs many fits, and the test is very long"
        if self.responses.replication is not None:
            return "it needs many fits, each repeated under every replicate weight"
        return None

    def run(self, name: str, *, in_full: bool) -> Any:
        settings, responses = self.analysis.settings, self.responses
        fitting: dict[str, Any] = {"model": settings.model, "backend": self.backend}
        tying: dict[str, Any] = fitting | {"tie_all_slopes": settings.tie_all_slopes}
        rule: dict[str, Any] = tying | {"intercept_rule": settings.intercept_rule, "tied_items": settings.tied_items}
        everything: dict[str, Any] = rule | {
            "slope_threshold": settings.slopes.threshold,
            "intercept_threshold": settings.intercepts.threshold,
            "n_slope_clusters": settings.slopes.n_clusters,
            "n_intercept_clusters": settings.intercepts.n_clusters,
            "significance": settings.slopes.significance or settings.intercepts.significance,
        }
        match name:
            case "anchored":
                most = None if in_full else 1 if self.backend.capabilities.slow else self.most_anchors
                records = analyze_anchors(responses, self.anchors[:most], settings, self.backend)
                return [AnchoredResult(record) for record in records]
            case "sweep":
                slopes = _including(defaults.SWEEP_SLOPE_THRESHOLDS, settings.slopes.threshold)
                intercepts = _including(settings.usual_intercept_thresholds, settings.intercepts.threshold)
                unused = [defaults.SLOPE_THRESHOLD]
                return sweep(responses, slopes if settings.has_slope_step else unused, intercepts, **rule)
            case "bootstrap":
                return bootstrap(responses, **self.resampling, **everything)
            case "rivals":
                return compare_anchors(responses, **everything)
            case _:
                return diagnose(responses, **fitting)


def _including(grid: tuple[float, ...], own: float | None) -> list[float]:
    return sorted({*grid} if own is None else {*grid, own})
