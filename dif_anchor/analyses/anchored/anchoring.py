"""The comparison under an anchor of the user's choice."""

from collections.abc import Sequence
from dataclasses import dataclass

from dif_anchor.arrays import Floats
from dif_anchor.backend import Backend, Covariance
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.method.anchoring import anchor_positions, anchored_fit
from dif_anchor.method.calibration import calibrate, tie_items
from dif_anchor.method.notes import calibration_notes, weakness_notes
from dif_anchor.method.record import Dataset, Estimates, Provenance
from dif_anchor.method.recording import dataset_of, estimates_of, provenance_of
from dif_anchor.notes import coded
from dif_anchor.text import listing


@dataclass(frozen=True, eq=False, repr=False)
class Anchoring:
    model: str
    provenance: Provenance
    data: Dataset
    anchor: tuple[str, ...]
    fit: Estimates
    covariance: Covariance | None
    """Of all the fit's parameters; None if the backend gave none."""
    boundary_weights: Floats
    notes: tuple[str, ...]


def analyze_anchor(responses: Responses, anchor: Sequence[object], model: str, backend: str | Backend) -> Anchoring:
    """The comparison under the given items."""
    if not anchor:
        raise DifAnchorError("The anchor is empty. Name at least one item with anchor= (--anchor).")
    calibration = calibrate(responses, model, backend, configural_errors=False)
    items = anchor_positions(calibration, anchor, "anchor item")
    names = tuple(calibration.responses.items[item] for item in items)
    try:
        fit = anchored_fit(calibration, items)
    except FitError as error:
        raise DifAnchorError(f"The fit anchored on {listing(names)} failed: {error}. Try other items.") from error
    estimates = estimates_of(calibration, fit, tie_items(items))
    notes = [*calibration_notes(calibration), *coded(fit.notes, "backend"), *weakness_notes("The anchor", estimates)]
    return Anchoring(
        model,
        provenance_of(calibration),
        dataset_of(calibration),
        names,
        estimates,
        fit.factored_covariance,
        calibration.boundary_weights,
        tuple(dict.fromkeys(notes)),
    )
