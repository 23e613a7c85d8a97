"""Choosing the model that the data need: the plainest for their kind of items, made richer where a check fails."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dif_anchor.data.connectivity import is_long_chain
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.checks.checking import checks_of, richer_model
from dif_anchor.method.record import ModelCheck
from dif_anchor.model.families import family_of, model_name
from dif_anchor.model.traits import NORMAL
from dif_anchor.notes import Note

_REASONS = {
    "guessing": "the checks found guessing that would distort the comparison",
    "floor": "the checks found a floor effect that would distort the comparison",
    "skew": "the checks found a trait so far from normal that it would distort the comparison",
    "curve": "the checks found that a straight trend does not fit",
}
_COSTLY = "Over so long a chain it takes longer, so ask for it with model= (--model)."
_BENT = "some items' slopes change so much that a straight trend would be biased"
# Slope DIF is clear at this many standard errors, and the bends that it implies count from this sum of squared errors.
_CLEAR_ERRORS = 3.5
_BENDS_THAT_MATTER = 2.0


@dataclass(frozen=True, eq=False)
class Choice:
    calibration: Calibration
    checks: Sequence[ModelCheck]
    notes: tuple[str, ...]
    """What was chosen, and why."""


def choose(
    responses: Responses, model: str | None, trait: str | None, calibrate: Callable[[Responses, str], Calibration]
) -> Choice:
    """What is None is chosen. If a richer model cannot be had, the plainer one stays, with its failed check."""
    plainest, reason = _by_kind(responses)
    name = model_name(model or plainest, trait)
    calibration = calibrate(responses, name)
    checks = checks_of(calibration)
    open_to = {"guessing"} if model is None else set()
    if responses.can_curve and responses.covariate is not None and not responses.covariate.curved:
        open_to.add("curve")
    if trait is None and family_of(name).trait == NORMAL.name:
        open_to |= {"floor", "skew"}
    notes = []
    while failed := _next_to_mend(calibration, checks, open_to):
        open_to.remove(failed)
        why = _REASONS[failed] if any(own.failed and own.name == failed for own in checks) else _BENT
        data = calibration.source.curved() if failed == "curve" else calibration.source
        richer = richer_model(calibration.model, failed)
        try:
            if failed == "guessing" and is_long_chain(responses):
                raise DifAnchorError(_COSTLY)
            calibration = calibrate(data, richer)
        except DifAnchorError as error:
            sentence = f"Could not choose {_subject(failed, richer)}, although {why}. {error}"
            notes.append(Note("model_chosen", sentence))
            continue
        checks = checks_of(calibration)
        if failed == "guessing":
            reason = why
        else:
            undo = " curved=False (--straight) forbids it." if failed == "curve" else " trait= (--trait) sets another."
            notes.append(Note("model_chosen", f"Chose {_subject(failed, richer)}, since {why}.{undo}"))
    if model is None:
        sentence = f"Chose {_subject('guessing', calibration.model)}, since {reason}. model= (--model) sets another."
        notes.insert(0, Note("model_chosen", sentence))
    return Choice(calibration, checks, tuple(notes))


def _next_to_mend(calibration: Calibration, checks: Sequence[ModelCheck], open_to: Collection[str]) -> str | None:
    if failed := [check.name for check in checks if check.failed and check.name in open_to]:
        return failed[0]
    return "curve" if "curve" in open_to and _is_bent_by_slope_dif(calibration) else None


def _is_bent_by_slope_dif(calibration: Calibration) -> bool:
    """Under a trend, slope DIF v makes an item's offset shift * x * exp(v x), which bends by shift * v.

    Slope DIF is far easier to see than that bend, which biases the trend well before its own check fails.
    """
    layout, fit = calibration.layout, calibration.configural
    steps = calibration.responses.samples[0].covariate
    if layout.unit_slopes or steps is None or fit.factored_covariance is None:
        return False
    # The variances of a difference between the two rows, of log slopes and of intercepts.
    scales = np.ones((2, layout.width))
    scales[:, layout.slopes] = 1 / fit.slopes
    scales[0] *= -1
    covariance = np.asarray(fit.factored_covariance).reshape(2, layout.width, 2, layout.width)
    variances = np.einsum("gi,gihi,hi->i", scales, covariance, scales)
    slope_dif = np.log(fit.slopes[1] / fit.slopes[0])
    slope_dif -= np.median(slope_dif)
    clear = slope_dif**2 > _CLEAR_ERRORS**2 * variances[layout.slopes]
    shifts = (fit.intercepts[0] - fit.intercepts[1]) ** 2 / variances[layout.intercepts]
    bends = np.maximum.reduceat(shifts, layout.firsts) * slope_dif**2 * steps.var()
    return bool(bends[clear].sum() > _BENDS_THAT_MATTER)


def _subject(check: str, model: str) -> str:
    """The part of the model that answers this check."""
    if check == "curve":
        return "a curved trend"
    family = family_of(model)
    return f"the model {family.item_model!r}" if check == "guessing" else f"the trait {family.trait!r}"


def _by_kind(responses: Responses) -> tuple[str, str]:
    """The plainest model for these items, with the reason."""
    if responses.continuous:
        return "linear", "the items are continuous"
    if responses.guessing:
        return "3pl", "chances of guessing were given"
    n_ordered = sum(len(codes) > 2 for codes in responses.categories)
    if not n_ordered:
        return "2pl", "all items are binary"
    if n_ordered == len(responses.items):
        return "grm", "all items have ordered categories"
    return "gpcm", "the test mixes binary and ordered items"
