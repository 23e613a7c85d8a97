"""Turning a calibration and its fits into the plain records of a result."""

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Constraints, Fit
from dif_anchor.data.responses import Responses
from dif_anchor.fitting.ties import parameter_slots
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.record import Dataset, Estimates, Provenance
from dif_anchor.text import counted, listing
from dif_anchor.version import __version__


def provenance_of(calibration: Calibration) -> Provenance:
    backend = calibration.backend
    return Provenance(
        __version__, backend.name, backend.version, backend.capabilities.exact, calibration.source.digest()
    )


def dataset_of(calibration: Calibration) -> Dataset:
    source, used, merged = calibration.source, calibration.responses, calibration.screened.merged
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
        score_sums=tuple(tuple(np.maximum(sample.scores, 0).sum(axis=0).tolist()) for sample in source.samples),
        exclusions=used.exclusions,
        domains=source.domains,
        design=_design_in_words(used),
        covariate=source.covariate,
        files=source.files,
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
    layout = calibration.layout
    n_items, width, covariance = layout.n_items, len(layout.items) + 2, fit.factored_covariance
    within = np.full((len(layout.used), width, width), np.nan) if covariance is None else covariance.within
    items = _blocks(within, np.column_stack([layout.owners, np.arange(n_items, width - 2)]))
    items[~layout.used[:, n_items:]] = np.nan
    moments = _blocks(within, np.array([-2, -1, -1]))
    if covariance is not None:
        moments[:, 2, :2] = moments[:, :2, 2] = covariance.with_reference(-1)[:, -2:]
        moments[:, 2, 2] = within[0, -1, -1]
    d, d_variances = -fit.intercepts, items[..., 1, 1]
    if calibration.model in ("pcm", "gpcm"):
        # mirt's d adds up the boundaries below a category.
        below = np.tril(layout.owners[:, None] == layout.owners).astype(float)
        d = np.where(np.isnan(d), np.nan, np.nan_to_num(d) @ below.T)
        d_variances = (below @ within[:, n_items:-2, n_items:-2] * below).sum(axis=-1) + 0 * d
    return Estimates(
        slopes=fit.slopes.astype(float),
        intercepts=fit.intercepts.astype(float),
        means=fit.means.astype(float),
        variances=fit.variances.astype(float),
        item_covariances=items,
        moment_covariances=moments,
        d=d,
        d_errors=np.sqrt(np.abs(d_variances)),
        log_likelihood=float(fit.log_likelihood),
        n_parameters=int(parameter_slots(constraints, layout).max()) + 1,
        design_df=calibration.responses.design_df,
        group_df=calibration.responses.group_df,
        comparison_df=calibration.responses.comparison_df,
    )


def _blocks(within: Floats, positions: Indices) -> Floats:
    """Each group's covariance within each set of positions along the last axis."""
    return within[:, positions[..., :, None], positions[..., None, :]]
