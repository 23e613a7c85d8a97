"""The sentences that say what was left out or is doubtful."""

from collections.abc import Mapping, Sequence

from dif_anchor.backend.registry import gives_errors
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.comparison import WEAK_ERROR, is_weak
from dif_anchor.method.record import Estimates
from dif_anchor.method.settings import Settings
from dif_anchor.method.steps import RULES_WITH_TIED_ITEM, unfit_for_anchoring
from dif_anchor.notes import Note, coded
from dif_anchor.text import listing

_SMALL_GROUP = 100
FEW_DEGREES = 30
_REMOVED = "Removed {} from all groups: {}."
_UNCLUSTERED = "Left {} out of every cluster and anchor: {}."


def item_notes(calibration: Calibration) -> dict[str, str]:
    """For each item that cannot be an anchor, a sentence that says why."""
    names = calibration.responses.items
    removed = {item: _REMOVED.format(item, reason) for item, reason in calibration.screened.removed.items()}
    return removed | {
        names[item]: _UNCLUSTERED.format(names[item], why) for item, why in unfit_for_anchoring(calibration).items()
    }


def calibration_notes(calibration: Calibration) -> list[str]:
    responses, backend = calibration.responses, calibration.backend
    unfit = {responses.items[item]: reason for item, reason in unfit_for_anchoring(calibration).items()}
    notes = [
        *responses.notes,
        *_by_reason("item_removed", _REMOVED, calibration.screened.removed),
        *_by_reason("item_unclustered", _UNCLUSTERED, unfit),
        *calibration.screened.notes,
        *coded(calibration.configural.notes, "backend"),
    ]
    for label, size in responses.persons.items():
        if size < _SMALL_GROUP:
            notes.append(
                Note(
                    "small_group",
                    f"{label} has only {size} persons, too few for dependable slopes, tests and intervals.",
                )
            )
    notes += _few_units(calibration) if calibration.errors else []
    if not backend.capabilities.exact:
        notes.append(
            Note(
                "approximate",
                f"The results are approximate: the backend {backend.name!r} does not maximise the joint likelihood.",
            )
        )
    if not gives_errors(backend, responses):
        kind = "standard errors" if responses.design_df is None else "design-based standard errors"
        notes.append(
            Note(
                "no_errors",
                f"The backend {backend.name!r} gives no {kind}, so there are no intervals and no Wald tests.",
            )
        )
        if len(responses.owners) > len(responses.items):
            notes.append(
                Note("no_errors", "Without errors, an ordered item's uneven shifts are judged by their size alone.")
            )
    return notes


def _few_units(calibration: Calibration) -> list[str]:
    responses = calibration.responses
    degrees = zip(responses.groups[1:], responses.comparison_df[1:], strict=False)
    few = [f"{group} ({df:.1f})" for group, df in degrees if df < FEW_DEGREES]
    sentence = (
        f"The comparison with {responses.groups[0]} has few effective degrees of freedom for {listing(few, 12)}, as "
        "its error rests on few sampling units or zones. The intervals are wider to allow for that."
    )
    return [Note("few_units", sentence)] if few else []


def _by_reason(code: str, sentence: str, reasons: Mapping[str, str]) -> list[str]:
    items: dict[str, list[str]] = {}
    for item, reason in reasons.items():
        items.setdefault(reason, []).append(item)
    return [Note(code, sentence.format(listing(names, len(names)), reason)) for reason, names in items.items()]


def rule_notes(settings: Settings) -> list[str]:
    rule = settings.intercept_rule
    notes: list[str] = []
    if rule in ("supplement", "measurement_invariance"):
        notes.append(
            Note(
                "intercept_rule",
                f"The intercept rule {rule!r} exists to reproduce R results. It mixes the true group difference into "
                "relative DIF, and so can split items that have none; prefer 'paper' or 'difficulty'.",
            )
        )
    if settings.tied_items and rule not in RULES_WITH_TIED_ITEM:
        notes.append(
            Note("option_unused", f"The intercept rule {rule!r} ties no intercept, so tied_items= had no effect.")
        )
    return notes


def scattering_notes(calibration: Calibration, clusters: Sequence[Cluster]) -> list[str]:
    if len(calibration.responses.groups) == 2 or 2 * len(clusters) <= sum(map(len, clusters)):
        return []
    return [
        Note(
            "clusters_small",
            "Few items behave alike in all groups at once, so the clusters are small. "
            "analyze_pairs (--pairs) compares each group with the reference alone.",
        )
    ]


def weakness_notes(subject: str, estimates: Estimates | None) -> list[str]:
    if not is_weak(estimates):
        return []
    return [
        Note(
            "weak_anchor",
            f"{subject} is too weak to link the groups: its mean difference has a standard error above {WEAK_ERROR:g}.",
        )
    ]
