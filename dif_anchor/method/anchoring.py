"""The items of one anchor, and the fit under it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dif_anchor.backend import CONFIGURAL, Fit
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.calibration import Calibration, tie_items
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.notes import item_notes
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import fit_derivative, fit_from_curves
from dif_anchor.reading.names import find_names


def anchored_fit(calibration: Calibration, anchor: Cluster) -> Fit:
    """Tie the anchor's slopes and intercepts, and free the focal mean and variance. Raises `FitError`."""
    layout = calibration.layout
    if len(anchor) == 1 and not layout.unit_slopes and len(layout.boundaries(anchor[0])) == 1:
        return _rescaled(calibration.fit(CONFIGURAL, errors=True), layout, anchor[0])
    return calibration.fit(tie_items(anchor), errors=True)


def _rescaled(configural: Fit, layout: Layout, item: int) -> Fit:
    """A single binary item with a free slope restricts nothing: it only moves the configural fit onto one scale."""
    n_items, boundary = layout.n_items, layout.firsts[item]
    slopes, intercepts = configural.slopes[:, item], configural.intercepts[:, boundary]
    means, sds = (intercepts[0] - intercepts) / slopes[0], slopes / slopes[0]
    standard = np.column_stack([configural.slopes, -configural.intercepts, means, sds])
    standard[np.isnan(standard)] = 0
    fit = fit_from_curves(standard, layout, configural.log_likelihood, True)
    if configural.factored_covariance is None:
        return fit
    # The delta method, by each group's own configural parameters and by the reference's.
    own, of_reference = np.zeros((2, *standard.shape, standard.shape[1]))
    own[:] = np.diag(np.repeat([1.0, -1.0, 0.0], [n_items, len(layout.owners), 2]))
    own[1:, -2, n_items + boundary], own[1:, -1, item] = -1 / slopes[0], 1 / slopes[0]
    of_reference[1:, -2, n_items + boundary] = 1 / slopes[0]
    of_reference[1:, -2:, item] = -standard[1:, -2:] / slopes[0]
    derivatives = (fit_derivative(standard, layout, jacobian) for jacobian in (own, of_reference))
    return replace(fit, covariance=configural.factored_covariance.transformed(*derivatives))


def anchor_positions(calibration: Calibration, wanted: Sequence[object], role: str) -> Cluster:
    """The positions of items that the user wants tied; refused if one of them cannot be."""
    if not wanted:
        return ()
    source, unfit = calibration.source.items, item_notes(calibration)
    names = [source[item] for item in sorted(find_names(wanted, source, role))]
    for name in names:
        if name in unfit:
            raise DifAnchorError(f"{name} cannot be an {role}; choose without it. {unfit[name]}")
    return tuple(map(calibration.responses.items.index, names))
