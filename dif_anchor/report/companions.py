"""The further results that a report takes, checked to belong to the result that they accompany."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.method.record import Analysis
from dif_anchor.text import listing, suggestion

if TYPE_CHECKING:
    from dif_anchor.analyses.anchored.result import AnchoredResult
    from dif_anchor.analyses.bootstrap.result import BootstrapResult
    from dif_anchor.analyses.diagnosis.result import Diagnosis
    from dif_anchor.analyses.rivals.result import RivalsResult
    from dif_anchor.analyses.sweep import SweepResult
    from dif_anchor.data.responses import Responses
    from dif_anchor.report.extras import Extras


class Companions(TypedDict, total=False):
    sweep: "SweepResult | None"
    bootstrap: "BootstrapResult | None"
    diagnosis: "Diagnosis | None"
    rivals: "RivalsResult | None"
    anchored: "AnchoredResult | Sequence[AnchoredResult] | None"
    responses: "Responses | None"
    absent: Mapping[str, str]
    """By keyword, a sentence on why it is not given."""


TOPICS = {
    "anchored": ("The items' DIF under an anchor", "fit_anchored"),
    "sweep": ("The sweep over thresholds", "sweep"),
    "bootstrap": ("The bootstrap", "bootstrap"),
    "rivals": ("The comparison with other anchor methods", "compare_anchors"),
    "diagnosis": ("The check of model fit", "diagnose"),
}
"""By keyword: what it is in words, and the call that makes it."""


def extras_of(analysis: Analysis, companions: Companions) -> "Extras":
    from dif_anchor.report.completion import complete
    from dif_anchor.report.extras import Extras, UnderAnchor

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
        notes=[note for note in dict.fromkeys(notes) if note not in analysis.notes],
        absent=unasked | given.get("absent", {}),
    )


def _as_several(name: str, value: Any) -> list[Any]:
    return list(value) if name == "anchored" and isinstance(value, list | tuple) else [value]


def require_same_data(name: str, digest: str, analysis: Analysis) -> None:
    if digest != analysis.provenance.data_sha256:
        raise DifAnchorError(
            f"{name}= comes from other data than this result. Use the same responses for both, read with the same "
            "groups, items, codes and design."
        )


def _check(name: str, given: object, analysis: Analysis) -> None:
    from dif_anchor.analyses.anchored.result import AnchoredResult
    from dif_anchor.analyses.bootstrap.result import BootstrapResult
    from dif_anchor.analyses.diagnosis.result import Diagnosis
    from dif_anchor.analyses.rivals.result import RivalsResult
    from dif_anchor.analyses.sweep import SweepResult

    ours, differing = analysis.settings, []
    match name, given:
        case ("anchored", AnchoredResult() as found) | ("diagnosis", Diagnosis() as found):
            provenance, model = found.record.provenance, found.record.model
        case ("bootstrap", BootstrapResult() as rerun) | ("rivals", RivalsResult() as rerun):
            provenance, model = rerun.provenance, rerun.record.analysis.settings.model
            # Their tables refer to clusters by number.
            differing += ["other cluster settings"] * (
                replace(rerun.record.analysis.settings, model=ours.model) != ours
            )
        case "sweep", SweepResult() as swept:
            first = next(iter(swept.records.values()))
            provenance, model = first.provenance, first.settings.model
            differing += ["another intercept rule"] * (first.settings.intercept_rule != ours.intercept_rule)
        case _:
            raise DifAnchorError(f"{name}= takes the result of {TOPICS[name][1]}(), not a {type(given).__name__}.")
    require_same_data(name, provenance.data_sha256, analysis)
    differing += ["another model"] * (model != ours.model)
    differing += ["another backend"] * (provenance.backend != analysis.provenance.backend)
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
