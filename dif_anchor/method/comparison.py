"""P-values adjusted for testing many things at once."""

import math
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri, stdtrit

from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.record import Analysis, Estimates

MODEL_NAMES = ("configural", "metric", "scalar")
WEAK_ERROR = 1.0
LEVEL = 0.05
QUANTITIES = ("mean_difference", "variance_ratio", "standardized_difference")
_SUFFIXES = ("", "_se", "_lower", "_upper")


def is_weak(estimates: Estimates | None) -> bool:
    return estimates is not None and bool(estimates.moment_covariances[:, 0, 0].max() > WEAK_ERROR**2)


def is_dependable(estimates: Estimates | None) -> TypeGuard[Estimates]:
    """Whether the fit succeeded, and is strong enough to link the groups."""
    return estimates is not None and not is_weak(estimates)


def comparison(estimates: Estimates | None, group: int) -> dict[str, float]:
    """One focal group against the reference, with errors and 95% intervals; NaN for a failed fit."""
    names = [*(quantity + suffix for quantity in QUANTITIES for suffix in _SUFFIXES), "log_likelihood"]
    if estimates is None:
        return dict.fromkeys(names, math.nan)
    mean, variance, base = (
        float(estimates.means[group]),
        float(estimates.variances[group]),
        float(estimates.variances[0]),
    )
    reach, covariance = critical_value(estimates.design_df), estimates.moment_covariances[group].tolist()

    def error(*gradient: float) -> float:
        """By the delta method, for a gradient by the mean, the variance and the reference's variance."""
        terms = (gradient[row] * covariance[row][column] * gradient[column] for row in range(3) for column in range(3))
        return math.sqrt(abs(sum(terms)))

    def with_interval(value: float, error: float) -> tuple[float, ...]:
        return value, error, value - reach * error, value + reach * error

    ratio, log_ratio_se, pooled = variance / base, error(0, 1 / variance, -1 / base), (base + variance) / 2
    factor, pull = math.exp(min(reach * log_ratio_se, 300)), -mean / (4 * pooled)
    values = (
        *with_interval(mean, error(1, 0, 0)),
        *(ratio, ratio * log_ratio_se, ratio / factor, ratio * factor),
        *with_interval(mean / math.sqrt(pooled), error(1, pull, pull) / math.sqrt(pooled)),
        estimates.log_likelihood,
    )
    return dict(zip(names, values, strict=True))


def critical_value(design_df: int | None) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(ndtri(1 - LEVEL / 2) if design_df is None else stdtrit(design_df, 1 - LEVEL / 2))


def p_value(chi2: float, df: float, design_df: int | None) -> float:
    return float(p_values(chi2, df, design_df))


def p_values(chi2: Floats | float, df: Indices | float, design_df: int | None) -> Floats:
    """Under a design the covariance is itself estimated, so the statistic is referred to an F distribution."""
    if design_df is None:
        return np.asarray(chdtrc(df, chi2), dtype=float)
    left = np.where(df <= design_df, design_df - df + 1, np.nan)
    return np.asarray(fdtrc(df, left, chi2 * left / (design_df * df)), dtype=float)


def global_tests(models: Sequence[Estimates | None], n_persons: int) -> list[dict[str, float]]:
    """Each model's fit, and its test against the first: by likelihood ratio, or under a design by Wald's statistic."""
    rows = []
    for model in models:
        row = dict.fromkeys(("log_likelihood", "n_parameters", "aic", "bic", "chi2", "df", "p_value"), math.nan)
        if model is not None:
            deviance, size, simple = -2 * model.log_likelihood, model.n_parameters, model.design_df is None
            row |= {"log_likelihood": model.log_likelihood, "n_parameters": size}
            if simple:
                row |= {"aic": deviance + 2 * size, "bic": deviance + size * math.log(n_persons)}
            if models[0] is not None and (df := models[0].n_parameters - size) > 0:
                # Only rounding can make it negative: a fit that truly beats the first has been rejected.
                chi2 = max(deviance + 2 * models[0].log_likelihood, 0.0) if simple else model.wald
                row |= {"chi2": chi2, "df": df, "p_value": p_value(chi2, df, model.design_df)}
        rows.append(row)
    return rows


def invariance_tests(analysis: Analysis) -> list[dict[str, float]]:
    """A row for each of `MODEL_NAMES`."""
    return global_tests(analysis.models, sum(analysis.data.persons))


def adjusted(p_values: Floats, method: str) -> Floats:
    """Holm bounds the chance of any false finding, "bh" their expected share. NaN does not count as a test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    rising, ranks, result = p_values[order], np.arange(1, len(order) + 1), np.full(len(p_values), np.nan)
    if method == "holm":
        result[order] = np.maximum.accumulate(rising * ranks[::-1])
    else:
        result[order] = np.minimum.accumulate((rising * len(order) / ranks)[::-1])[::-1]
    return result.clip(max=1)
