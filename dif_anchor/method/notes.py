"""The sentences that say what was left out or is doubtful."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from dif_anchor.arrays import Flags
from dif_anchor.backend.registry import gives_errors
from dif_anchor.data.responses import Responses
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.comparison import WEAK_ERROR, is_weak
from dif_anchor.method.defaults import RULES_WITH_TIED_ITEM
from dif_anchor.method.record import Estimates
from dif_anchor.method.settings import Settings
from dif_anchor.model.guessing import GUESSING
from dif_anchor.model.prior import FARTHEST_GUESSED, STEEPEST_GUESSED, beyond_limits
from dif_anchor.model.scaling import curves_of
from dif_anchor.notes import Note, coded
from dif_anchor.text import listing

_SMALL_GROUP = 100
FEW_DEGREES = 30
# A slope is clearly away from 0 if it is this large and, where it has an error, two errors away.
_CLEAR_SLOPE = 0.2
# With this share of the items running against the rest, either side may be the reverse-keyed one.
_CONTESTED = 1 / 3
_REMOVED = "Removed {} from all groups: {}."
_UNCLUSTERED = "Left {} out of every cluster and anchor: {}."


def unfit_for_anchoring(calibration: Calibration) -> dict[int, str]:
    """The calibrated items that have no log slope ratio, each with the reason."""
    slopes, groups = calibration.configural.slopes, calibration.responses.groups
    unfit = np.flatnonzero(~(slopes > 0).all(axis=0)).tolist()
    if not unfit:
        return {}
    rising, falling = _clear_slopes(calibration)
    advice = "" if _is_contested(rising, falling) else "; a reverse-keyed item belongs in reverse= (--reverse)"

    def where(flags: Flags) -> str:
        return listing(compress(groups, flags))

    def reason(item: int) -> str:
        if (unseen := np.isnan(slopes[:, item])).any():
            return f"nobody in {where(unseen)} gave an answer, so there are no parameters there"
        if not falling[:, item].any():
            return f"the slope is not positive in {where(slopes[:, item] <= 0)}, nor clearly negative"
        if rising[:, item].any():
            return (
                f"the slope is negative in {where(falling[:, item])} but positive in {where(rising[:, item])}; check "
                "that the answers are coded alike in all groups"
            )
        return f"the slope is negative in {where(slopes[:, item] <= 0)}{advice}"

    return {item: reason(item) for item in unfit}


def rising_where_seen(calibration: Calibration) -> list[int]:
    """The items whose slope is positive in every group that has them."""
    return np.flatnonzero(~(calibration.configural.slopes <= 0).any(axis=0)).tolist()


def _clear_slopes(calibration: Calibration) -> tuple[Flags, Flags]:
    """Groups x items: which slopes are clearly positive, and which clearly negative."""
    fit = calibration.configural
    clear = np.abs(fit.slopes) > _CLEAR_SLOPE
    if fit.factored_covariance is not None:
        variances = fit.factored_covariance.variances[:, calibration.layout.slopes]
        clear &= fit.slopes**2 > 2**2 * variances
    return clear & (fit.slopes > 0), clear & (fit.slopes < 0)


def _sides(rising: Flags, falling: Flags) -> tuple[Flags, Flags]:
    """The items that the trait rises with, and those that it falls with, as far as the groups agree."""
    return rising.any(axis=0) & ~falling.any(axis=0), falling.any(axis=0) & ~rising.any(axis=0)


def _is_contested(rising: Flags, falling: Flags) -> bool:
    up, down = map(np.count_nonzero, _sides(rising, falling))
    return bool(down >= _CONTESTED * (up + down))


def _direction_notes(calibration: Calibration) -> list[str]:
    """The likelihood is the same with the trait turned round, so its direction is only the items' majority."""
    if not (calibration.configural.slopes < 0).any():
        return []
    slopes = _clear_slopes(calibration)
    up, down = (listing(compress(calibration.responses.items, side), 12) for side in _sides(*slopes))
    if not (up and down):
        return []
    sentence = f"The trait rises with the scores of {up}, and falls with those of {down}."
    if not _is_contested(*slopes):
        return [Note("trait_direction", sentence)]
    doubt = (
        " The data cannot tell which of these two sets is reverse-keyed, and the sign of every difference rests on "
        "that. List the reverse-keyed items in reverse= (--reverse)."
    )
    return [Note("direction_doubtful", sentence + doubt)]


def item_notes(calibration: Calibration) -> dict[str, str]:
    """For each item that cannot be an anchor, a sentence that says why."""
    names = calibration.responses.items
    removed = {item: _REMOVED.format(item, reason) for item, reason in calibration.screened.removed.items()}
    return removed | {
        names[item]: _UNCLUSTERED.format(names[item], why) for item, why in unfit_for_anchoring(calibration).items()
    }


def calibration_notes(calibration: Calibration, usable: Collection[int] = ()) -> list[str]:
    """`usable` items serve the analysis even if they could be in no cluster."""
    responses = calibration.responses
    unfit = {
        responses.items[item]: reason for item, reason in unfit_for_anchoring(calibration).items() if item not in usable
    }
    notes = [
        *responses.notes,
        *_by_reason("item_removed", _REMOVED, calibration.screened.removed),
        *_by_reason("item_unclustered", _UNCLUSTERED, unfit),
        *_direction_notes(calibration),
        *_model_notes(calibration),
        *calibration.screened.notes,
        *coded(calibration.configural.notes, "backend"),
    ]
    return [*notes, *_few_persons(responses), *_few_units(calibration), *_backend_notes(calibration)]


def _model_notes(calibration: Calibration) -> Iterator[Note]:
    """What the item model did to the answers, and where its configural estimates are out of the ordinary."""
    responses, layout, fit = calibration.responses, calibration.layout, calibration.configural
    if calibration.scales:
        done = "Standardized" if calibration.source.continuous else "Took the codes as numbers, and standardized"
        yield Note("items_standardized", f"{done} the items over all persons, so intercepts are in item SDs.")
    if responses.guessing and GUESSING not in layout.further:
        yield Note("option_unused", "guessing= (--guessing) had no effect: only the model '3pl' allows for guessing.")
    if not layout.further:
        return

    def where(flags: Flags, columns: slice) -> str:
        groups, entries = flags.nonzero()
        cells = sorted(set(zip(layout.items[columns][entries].tolist(), groups.tolist(), strict=True)))
        return listing(f"{responses.items[item]} in {responses.groups[group]}" for item, group in cells)

    if held := where(beyond_limits(layout, curves_of(fit, layout)), layout.curves):
        yield Note(
            "curve_held",
            f"The answers make {held} nearly a step, or a mere guess. Slopes beyond {STEEPEST_GUESSED:g} and "
            f"intercepts beyond {FARTHEST_GUESSED:g} are held back, so those estimates are bounds. Look for an item "
            "that repeats another, or fix its chance of guessing with guessing= (--guessing).",
        )
    for name in layout.family.residual_blocks:
        if negative := where(fit.further[name] < 0, layout.further[name]):
            yield Note(
                "negative_variance",
                f"The error variance is negative for {negative} (a Heywood case). That happens by chance in small "
                "groups, or when items share more than the trait. The estimates are not bounded, and persons' scores "
                "take such an item as nearly free of error.",
            )


def _few_persons(responses: Responses) -> list[str]:
    small = [f"{label} has only {size} persons" for label, size in responses.persons.items() if size < _SMALL_GROUP]
    sentence = f"{listing(small, len(small))}, too few for dependable slopes, tests and intervals."
    return [Note("small_group", sentence)] if small else []


def _backend_notes(calibration: Calibration) -> Iterator[str]:
    responses, backend = calibration.responses, calibration.backend
    name = f"backend {backend.name!r}"
    if not backend.capabilities.exact:
        yield Note("approximate", f"The results are approximate: the {name} does not maximise the joint likelihood.")
    if not gives_errors(backend, responses):
        kind = "standard errors" if responses.design_df is None else "design-based standard errors"
        yield Note("no_errors", f"The {name} gives no {kind}, so there are no intervals and no Wald tests.")
        if len(responses.owners) > len(responses.items):
            yield Note("no_errors", "Without errors, an ordered item's uneven shifts are judged by their size alone.")


def _few_units(calibration: Calibration) -> list[str]:
    responses = calibration.responses
    degrees = zip(responses.groups[1:], responses.comparison_df[1:], strict=False)
    few = [f"{group} ({df:.1f})" for group, df in degrees if df < FEW_DEGREES]
    if not (few and calibration.errors):
        return []
    finding = f"The comparison with {responses.groups[0]} has few effective degrees of freedom for {listing(few, 12)}"
    if responses.covariate is not None:
        finding = f"The trend has few effective degrees of freedom ({responses.comparison_df[1]:.1f})"
    reason = "as its error rests on few sampling units or zones. The intervals are wider to allow for that."
    return [Note("few_units", f"{finding}, {reason}")]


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
