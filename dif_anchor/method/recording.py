"""Turning a calibration and its fits into the plain records of a result."""

from functools import partial
from typing import Any

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import Constraints, Fit
from dif_anchor.data.responses import Responses
from dif_anchor.deferred import Once
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.record import Dataset, Estimates, ItemErrors, Provenance
from dif_anchor.method.shapes import curve_of, shape_of
from dif_anchor.model.covariance import PendingCovariance
from dif_anchor.model.layout import Layout
from dif_anchor.model.prior import log_prior_of
from dif_anchor.model.slots import count_parameters
from dif_anchor.text import counted, listing
from dif_anchor.version import __version__


def provenance_of(calibration: Calibration) -> Provenance:
    backend = calibration.backend
    return Provenance(
        __version__, backend.name, backend.version, backend.capabilities.exact, calibration.source.digest()
    )


def dataset_of(calibration: Calibration) -> Dataset:
    source = calibration.source
    used = calibration.responses
    merged = calibration.screened.merged
    scores = zip(source.items, source.categories, strict=True)
    return Dataset(
        groups=source.groups,
        samples=tuple(used.persons),
        persons=tuple(used.persons.values()),
        items=source.items,
        categories=source.categories,
        category_scores=tuple(merged.get(item) or tuple(range(len(codes))) for item, codes in scores),
        calibrated=used.items,
        owners=tuple(used.owners.tolist()),
        answered=tuple(tuple(sample.answered.tolist()) for sample in source.samples),
        score_sums=tuple(tuple(sample.score_sums.tolist()) for sample in source.samples),
        exclusions=used.exclusions,
        domains=source.domains,
        design=_design_in_words(used),
        covariate=source.covariate,
        files=source.files,
        guessing=source.guessing,
        group_column=source.group_column,
        scales=calibration.scales,
    )


def _design_in_words(responses: Responses) -> str:
    first = responses.samples[0]
    parts = [] if first.weights is None else ["weights"]
    if first.replicate_weights is not None:
        return listing([*parts, counted(first.replicate_weights.shape[1], "replicate")])
    if first.units is not None:
        parts.append(counted(len(responses.sampling_units.strata), "sampling unit"))
    if first.strata is not None:
        n_strata = len(responses.sampling_units.stratum_sizes)
        parts.append("1 stratum" if n_strata == 1 else f"{n_strata:,} strata")
    return listing(parts)


def estimates_of(calibration: Calibration, fit: Fit, constraints: Constraints) -> Estimates:
    layout, responses = calibration.layout, calibration.responses
    return estimates_in(
        layout,
        fit,
        count_parameters(constraints, layout),
        responses.design_df,
        group_df=responses.group_df,
        comparison_df=responses.comparison_df,
        log_prior=log_prior_of(fit, layout),
        shape=shape_of(fit, layout, responses),
        curve=curve_of(fit, layout, responses.effective_df()) if layout.curved else None,
    )


def estimates_in(layout: Layout, fit: Fit, n_parameters: int, design_df: int | None = None, **others: Any) -> Estimates:
    """Needs no responses. `others` are the optional fields that follow from those."""
    d = -fit.intercepts
    if (summed := layout.family.items(layout.owners).as_d()) is not None:
        d = np.where(np.isnan(d), np.nan, np.nan_to_num(d) @ summed.T)
    errors_of_items = partial(_item_errors, fit, layout)
    pending = isinstance(fit.covariance, PendingCovariance) and not fit.covariance.bulky
    return Estimates(
        slopes=fit.slopes.astype(float),
        intercepts=fit.intercepts.astype(float),
        means=fit.means.astype(float),
        variances=fit.variances.astype(float),
        item_errors=Once(errors_of_items if pending else errors_of_items()),
        moment_covariances=_moment_covariances(fit),
        d=d,
        log_likelihood=float(fit.log_likelihood),
        n_parameters=n_parameters,
        design_df=design_df,
        further={name: values.astype(float) for name, values in fit.further.items()},
        **others,
    )


def _moment_covariances(fit: Fit) -> Floats:
    """The third row and column are those of the reference's variance."""
    moments = np.full((len(fit.means), 3, 3), np.nan)
    if (covariance := fit.moment_covariance) is not None:
        moments[:, :2, :2] = covariance.within
        moments[:, 2, :2] = moments[:, :2, 2] = covariance.with_reference(1)
        moments[:, 2, 2] = moments[0, 1, 1]
    return moments


def _item_errors(fit: Fit, layout: Layout) -> ItemErrors:
    curves = np.arange(len(layout.items))
    slopes, intercepts = curves[layout.slopes][layout.owners], curves[layout.intercepts]
    variances = np.where(layout.used, fit.covariances(curves, curves), np.nan)
    between = np.where(layout.used[:, intercepts], fit.covariances(slopes, intercepts), np.nan)
    d_variances = variances[:, intercepts]
    items = np.dstack([variances[:, slopes], between, between, d_variances]).reshape(*between.shape, 2, 2)
    kernel = layout.family.items(layout.owners)
    if (summed := kernel.as_d()) is not None:
        # Each boundary adds its variance, and twice its covariances with those below it.
        lower, upper = kernel.coupled
        terms = fit.covariances(intercepts[lower], intercepts[upper]) * np.where(lower == upper, 1, 2)
        # The last term keeps the NaN of an item that a group never saw.
        d_variances = terms @ summed[:, upper].T + 0 * d_variances
    return ItemErrors(items, np.sqrt(np.abs(d_variances)), layout.further_of(np.sqrt(np.abs(variances))))
