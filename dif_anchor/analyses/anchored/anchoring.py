"""The comparison under an anchor of the user's choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from dif_anchor.arrays import Floats
from dif_anchor.backend import Backend, Covariance
from dif_anchor.data.parameters import Parameters
from dif_anchor.data.responses import Responses
from dif_anchor.deferred import Once
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.method.admission import require_responses
from dif_anchor.method.anchoring import anchor_constraints, anchored_fit, choose_anchor
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.checks.checking import checks_of
from dif_anchor.method.checks.choice import Choice, choose
from dif_anchor.method.notes import calibration_notes, rising_where_seen, weakness_notes
from dif_anchor.method.record import Dataset, Estimates, ModelCheck, Provenance
from dif_anchor.method.recording import dataset_of, estimates_of, provenance_of
from dif_anchor.method.settings import Settings
from dif_anchor.model.families import family_of
from dif_anchor.model.layout import Layout
from dif_anchor.model.traits import NORMAL
from dif_anchor.notes import Note, coded
from dif_anchor.progress import tracked
from dif_anchor.text import listing


@dataclass(frozen=True, eq=False, repr=False)
class Anchoring:
    model: str
    provenance: Provenance
    data: Dataset
    anchor: tuple[str, ...]
    fit: Estimates
    covariance: Once[Covariance | None]
    """Of all the fit's parameters; None if the backend gave none. In a long test, it waits until it is read."""
    boundary_weights: Floats
    notes: tuple[str, ...]
    free: tuple[tuple[str, str], ...] = ()
    """Pairs of an anchor item and a group in which it is not tied."""
    tie_all_slopes: bool = False
    checks: Sequence[ModelCheck] = ()
    bank: Parameters | None = None
    """The whole of it, also the items that nobody was given."""

    @property
    def layout(self) -> Layout:
        return self.data.layout(self.model)

    @property
    def slopes_differ(self) -> bool:
        """Whether the items outside the anchor have slopes of their own in each group."""
        return not (family_of(self.model).unit_slopes or self.tie_all_slopes)


def _calibrated(responses: Responses, model: str, backend: str | Backend) -> Choice:
    """With a curved trend if the data need one.

    Strong slope DIF outside the anchor bends those items' trends, and straight ones would bias the anchor's.
    """
    require_responses(responses)
    if responses.can_curve:
        return choose(responses, model, family_of(model).trait, partial(calibrate, backend=backend))
    calibration = calibrate(responses, model, backend, configural_errors=False)
    return Choice(calibration, checks_of(calibration), ())


def require_anchor(anchor: Sequence[object]) -> None:
    if not anchor:
        raise DifAnchorError("The anchor is empty. Name at least one item with anchor= (--anchor).")


def analyze_anchor(
    responses: Responses,
    anchor: Sequence[object],
    settings: Settings,
    backend: str | Backend,
    free: Sequence[object] = (),
) -> Anchoring:
    """The comparison under the given items."""
    require_anchor(anchor)
    if free and settings.tie_all_slopes:
        raise DifAnchorError("free= unties slopes, so it cannot go with tie_all_slopes=. Leave one of them out.")
    return _anchoring(_calibrated(responses, settings.model, backend), anchor, settings, free)


def analyze_anchors(
    responses: Responses, anchors: Sequence[Sequence[object]], settings: Settings, backend: str | Backend
) -> list[Anchoring]:
    """`analyze_anchor` for each, from one calibration."""
    choice = _calibrated(responses, settings.model, backend)
    return [_anchoring(choice, anchor, settings, ()) for anchor in tracked(anchors, "anchors")]


def _anchoring(choice: Choice, anchor: Sequence[object], settings: Settings, free: Sequence[object]) -> Anchoring:
    model, tie_all_slopes = settings.model, settings.tie_all_slopes
    calibration = choice.calibration
    chosen = choose_anchor(calibration, anchor, free)
    items, used = chosen.items, calibration.responses
    names = tuple(used.items[item] for item in items)
    try:
        fit = anchored_fit(calibration, items, chosen.free, tie_all_slopes=tie_all_slopes)
    except FitError as error:
        plainer = "" if settings.family.trait == NORMAL.name else ", or trait='normal' (--trait)"
        message = f"The fit anchored on {listing(names)} failed: {error}. Try other items{plainer}."
        raise DifAnchorError(message) from error
    constraints = anchor_constraints(calibration, items, chosen.free, tie_all_slopes=tie_all_slopes)
    estimates = estimates_of(calibration, fit, constraints)
    usable = {*items, *chosen.idle}
    if len(used.groups) > 2:
        # An item that some groups lack can still tie the others.
        usable.update(rising_where_seen(calibration))
    notes = [
        *choice.notes,
        *calibration_notes(calibration, usable),
        *coded(fit.notes, "backend"),
        *weakness_notes("The anchor", estimates),
    ]
    if chosen.idle:
        idle = listing(used.items[item] for item in chosen.idle)
        notes.append(Note("idle_anchor", f"Left {idle} out of the anchor: fewer than two groups have it to share."))
    return Anchoring(
        model,
        provenance_of(calibration),
        dataset_of(calibration),
        names,
        estimates,
        Once(lambda: fit.factored_covariance),
        calibration.boundary_weights,
        tuple(dict.fromkeys(notes)),
        tuple((used.items[item], used.groups[group]) for item, group in chosen.free),
        tie_all_slopes,
        choice.checks,
    )
