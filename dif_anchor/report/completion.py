"""Computing the further results of a report from the responses, as far as that takes no long wait."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from dif_anchor.analyses.anchored.result import fit_anchored
from dif_anchor.analyses.bootstrap.resampling import scheme_for
from dif_anchor.analyses.bootstrap.result import bootstrap
from dif_anchor.analyses.diagnosis.result import diagnose
from dif_anchor.analyses.rivals.contest import require_scope
from dif_anchor.analyses.rivals.result import compare_anchors
from dif_anchor.analyses.sweep import sweep
from dif_anchor.backend import Backend, get_backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method import defaults
from dif_anchor.method.admission import require_responses
from dif_anchor.method.comparison import is_dependable
from dif_anchor.method.record import Analysis
from dif_anchor.report.companions import TOPICS, Companions, require_same_data

PATIENCE = 30
"""Seconds that one section may be expected to take without having been asked for."""
RESAMPLES = 200
_MOST_ANCHORS = 12


def complete(
    analysis: Analysis,
    responses: Responses,
    wishes: Mapping[str, bool],
    *,
    backend: str | Backend | None = None,
    resampling: Mapping[str, int] | None = None,
    announce: Callable[[str], None] = lambda topic: None,
) -> Companions:
    """`wishes` says which to compute whatever the wait, and which not at all. `resampling` is for `bootstrap`."""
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
            seconds = work.seconds(name)
            if wishes.get(name) or seconds <= PATIENCE:
                announce(topic)
                found[name] = work.run(name, in_full=bool(wishes.get(name)))
            else:
                wait = "a minute" if seconds < 90 else f"{seconds / 60:,.0f} minutes"
                how = f"Ask for it with --with {name}, or give report() {name}=dif_anchor.{call}(...)."
                absent[name] = f"{topic} was left out, because it might take {wait}. {how}"
        except DifAnchorError as error:
            absent[name] = f"{topic} was left out. {error}"
    if 0 < (covered := len(found.get("anchored", ()))) < len(work.anchors):
        which = "the largest cluster" if covered == 1 else f"the {covered} largest clusters"
        absent["anchored"] = f"The items' DIF is given only under {which}. Ask for all with --with anchored."
    return cast(Companions, found | {"absent": absent})


@dataclass(frozen=True)
class _Work:
    analysis: Analysis
    responses: Responses
    backend: Backend
    resampling: Mapping[str, Any]

    @property
    def anchors(self) -> list[tuple[str, ...]]:
        return [a.items for a in self.analysis.anchors if is_dependable(a.estimates)]

    def seconds(self, name: str) -> float:
        """A rough guess from the size of the data. A clock would make the report differ from run to run."""
        if name == "bootstrap":
            scheme_for(self.responses)
        elif name == "rivals":
            try:
                require_scope(self.responses, self.analysis.settings.model)
            except DifAnchorError as error:
                # The advice in that error is for somebody who asked for these methods.
                raise DifAnchorError("Those methods cover only two groups and binary items.") from error
        elif name == "anchored" and not self.anchors:
            raise DifAnchorError("No cluster links the groups.")
        sets = [each.items for each in self.analysis.steps] + [each.items for each in self.analysis.anchors]
        own = 3 + sum(len(items) > 1 for items in sets)
        fits = {"anchored": 3, "diagnosis": 1, "rivals": own + 8, "sweep": 5 * own}
        return self._seconds_per_fit * float(fits.get(name, own * self.resampling["n_resamples"]))

    @property
    def _seconds_per_fit(self) -> float:
        data, replicates = self.analysis.data, self.responses.samples[0].replicate_weights
        lines, design = len(data.owners), 1 if replicates is None else 1 + replicates.shape[1] / 10
        native = 5e-4 * len(data.groups) + 5e-8 * sum(data.persons) * lines * (1 + lines / 30) * design
        return native * (10 if data.covariate else 1) * (500 if self.backend.capabilities.slow else 1)

    def run(self, name: str, *, in_full: bool) -> Any:
        settings, responses = self.analysis.settings, self.responses
        fitting: dict[str, Any] = {"model": settings.model, "backend": self.backend}
        rule: dict[str, Any] = fitting | {"intercept_rule": settings.intercept_rule, "tied_items": settings.tied_items}
        everything: dict[str, Any] = rule | {
            "slope_threshold": settings.slopes.threshold,
            "intercept_threshold": settings.intercepts.threshold,
            "n_slope_clusters": settings.slopes.n_clusters,
            "n_intercept_clusters": settings.intercepts.n_clusters,
            "significance": settings.slopes.significance,
        }
        match name:
            case "anchored":
                most = None if in_full else min(_MOST_ANCHORS, int(PATIENCE / self.seconds(name)))
                return [fit_anchored(responses, items, **fitting) for items in self.anchors[:most]]
            case "sweep":
                slopes = _with(defaults.SWEEP_SLOPE_THRESHOLDS, settings.slopes.threshold)
                intercepts = _with(defaults.SWEEP_INTERCEPT_THRESHOLDS, settings.intercepts.threshold)
                unused = [defaults.SLOPE_THRESHOLD]
                return sweep(responses, unused if settings.family.unit_slopes else slopes, intercepts, **rule)
            case "bootstrap":
                return bootstrap(responses, **self.resampling, **everything)
            case "rivals":
                return compare_anchors(responses, **everything)
            case _:
                return diagnose(responses, **fitting)


def _with(grid: tuple[float, ...], own: float | None) -> list[float]:
    return sorted({*grid} if own is None else {*grid, own})
