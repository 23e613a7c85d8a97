"""The groups' comparison with its intervals, the global tests, and p-values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri, stdtrit

from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.record import Analysis, DesignEffects, Estimates

MODEL_NAMES = ("configural", "metric", "scalar")
WEAK_ERROR = 1.0
LEVEL = 0.05
QUANTITIES = ("mean_difference", "variance_ratio", "standardized_difference")
_SUFFIXES = ("", "_se", "_lower", "_upper")
_COLUMNS = (*(quantity + suffix for quantity in QUANTITIES for suffix in _SUFFIXES), "log_likelihood")


def is_weak(estimates: Estimates | None) -> bool:
    return estimates is not None and bool(estimates.moment_covariances[:, 0, 0].max() > WEAK_ERROR**2)


def is_dependable(estimates: Estimates | None) -> TypeGuard[Estimates]:
    """Whether the fit succeeded, and is strong enough to link the groups."""
    return estimates is not None and not is_weak(estimates)


def comparison(estimates: Estimates | None, group: int) -> dict[str, float]:
    """One focal group against the reference, with errors and 95% intervals; NaN for a failed fit."""
    if estimates is None:
        return dict.fromkeys(_COLUMNS, math.nan)
    moments = float(estimates.means[group]), float(estimates.variances[group]), float(estimates.variances[0])
    values = _compared(*moments, estimates.moment_covariances[group].tolist(), critical_value(estimates.df_of(group)))
    return dict(zip(_COLUMNS, map(float, (*values, estimates.log_likelihood)), strict=True))


def comparisons(fits: Sequence[Estimates | None], n_groups: int) -> dict[str, Floats]:
    """`comparison` by columns, for each fit's focal groups in turn."""
    means, variances, bases, reaches, log_likelihoods = np.full((5, len(fits), n_groups - 1), np.nan)
    covariances = np.full((*means.shape, 3, 3), np.nan)
    for at, fit in enumerate(fits):
        if fit is not None:
            means[at], variances[at], bases[at] = fit.means[1:], fit.variances[1:], fit.variances[0]
            covariances[at], log_likelihoods[at] = fit.moment_covariances[1:], fit.log_likelihood
            reaches[at] = [critical_value(df) for df in fit.comparison_df[1:] or [fit.design_df]]
    values = _compared(means, variances, bases, covariances.transpose(2, 3, 0, 1), reaches)
    return {name: column.ravel() for name, column in zip(_COLUMNS, (*values, log_likelihoods), strict=True)}


def _compared(mean: Any, variance: Any, base: Any, covariance: Any, reach: Any) -> tuple[Any, ...]:
    """For numbers or arrays of them. `covariance` starts with 3 x 3, for the first three arguments."""

    def se(by_mean: Any, by_variance: Any, by_base: Any) -> Any:
        """By the delta method, from the derivatives by the mean, the variance and the reference's variance."""
        pulls = [row[0] * by_mean + row[1] * by_variance + row[2] * by_base for row in covariance]
        return abs(pulls[0] * by_mean + pulls[1] * by_variance + pulls[2] * by_base) ** 0.5

    def with_interval(value: Any, se: Any) -> tuple[Any, ...]:
        return value, se, value - reach * se, value + reach * se

    ratio = variance / base
    log_ratio_se = se(0, 1 / variance, -1 / base)
    factor = np.exp(np.minimum(reach * log_ratio_se, 300))
    pooled_sd = ((base + variance) / 2) ** 0.5
    by_variance = -mean / (4 * pooled_sd**2)
    return (
        *with_interval(mean, se(1, 0, 0)),
        *(ratio, ratio * log_ratio_se, ratio / factor, ratio * factor),
        *with_interval(mean / pooled_sd, se(1, by_variance, by_variance) / pooled_sd),
    )


def critical_value(design_df: float | None, level: float = LEVEL) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(ndtri(1 - level / 2) if design_df is None else stdtrit(design_df, 1 - level / 2))


def p_value(chi2: float, df: float, design_df: float | None) -> float:
    return float(p_values(chi2, df, design_df))


def p_values(chi2: Floats | float, df: Indices | float, design_df: Floats | float | None) -> Floats:
    """Of Wald statistics. Under a design the covariance is itself estimated, so they follow Hotelling's F."""
    if design_df is None:
        return np.asarray(chdtrc(df, chi2), dtype=float)
    left = np.where(df <= np.round(design_df), design_df - df + 1, np.nan)
    return np.asarray(fdtrc(df, left, chi2 * left / (design_df * df)), dtype=float)


def rao_scott(total: float, total_of_squares: float, n_constraints: int, design_df: int) -> DesignEffects:
    """The second-order correction, from the sum of the design effects and the sum of their squares.

    Satterthwaite's degrees of freedom are total^2 / total_of_squares. An estimate from v degrees of freedom adds
    about total^2 / v to the squares, which with many constraints and few zones would cost most of the test's power.
    So that is taken out (Srivastava, 2005), and the total's own error goes into the F (Thomas & Rao, 1987).
    """
    if design_df > 1:
        total_of_squares -= total**2 / design_df
        total_of_squares *= design_df**2 / ((design_df - 1) * (design_df + 2))
    df = total**2 / max(total_of_squares, total**2 / n_constraints)
    return DesignEffects(total / n_constraints, df, df * design_df)


def global_tests(models: Sequence[Estimates | None], n_persons: int) -> list[dict[str, float]]:
    """Each model's fit, and its likelihood-ratio test against the first."""
    rows = []
    for model in models:
        row = dict.fromkeys(("log_likelihood", "n_parameters", "aic", "bic", "chi2", "df", "p_value"), math.nan)
        if model is not None:
            row |= _criteria(model, n_persons)
            if models[0] is not None and models[0].n_parameters > model.n_parameters:
                row |= _test(model, models[0])
        rows.append(row)
    return rows


def _criteria(model: Estimates, n_persons: int) -> dict[str, float]:
    """A pseudo-likelihood gives no AIC or BIC."""
    row = {"log_likelihood": model.log_likelihood, "n_parameters": model.n_parameters}
    if model.log_prior:
        row["log_prior"] = model.log_prior
    if model.design_df is None:
        deviance = -2 * model.log_likelihood
        row["aic"] = deviance + 2 * model.n_parameters
        row["bic"] = deviance + model.n_parameters * math.log(n_persons)
    return row


def _test(model: Estimates, configural: Estimates) -> dict[str, float]:
    df = configural.n_parameters - model.n_parameters
    # What each fit maximized. A prior, which is the same in both, acts like further data.
    loss = configural.log_likelihood + configural.log_prior - model.log_likelihood - model.log_prior
    # Only rounding can make it negative: a fit that truly beats the configural one has been rejected.
    chi2 = max(2 * loss, 0.0)
    if (effects := model.design_effects) is not None:
        chi2 /= effects.mean
        chance = float(fdtrc(effects.df, effects.denominator_df, chi2 / df))
        return {"chi2": chi2, "df": df, "p_value": chance, "design_effect": effects.mean, "effective_df": effects.df}
    if model.design_df is not None:
        chi2 = model.wald
    return {"chi2": chi2, "df": df, "p_value": p_value(chi2, df, model.design_df)}


def named_models(analysis: Analysis) -> dict[str, Estimates | None]:
    """The global models: `MODEL_NAMES`, and the strict one if the family has it."""
    models = dict(zip(MODEL_NAMES, analysis.models, strict=True))
    return models | {"strict": analysis.strict} if analysis.settings.family.residual_blocks else models


def nested_test(model: Estimates, wider: Estimates, configural: Estimates) -> dict[str, float]:
    """One global model against a wider one. Under a design, the design effects of the two tests are subtracted."""
    df = wider.n_parameters - model.n_parameters
    uncorrected = configural.design_df is None and model.design_effects is None
    if uncorrected or wider.n_parameters == configural.n_parameters:
        return _test(model, wider)
    if model.design_effects is None or wider.design_effects is None:
        return {"chi2": math.nan, "df": df, "p_value": math.nan}
    total = model.design_effects.mean * (configural.n_parameters - model.n_parameters)
    of_wider = wider.design_effects.mean * (configural.n_parameters - wider.n_parameters)
    squares = total**2 / model.design_effects.df - of_wider**2 / wider.design_effects.df
    total -= of_wider
    effective_df = total**2 / max(squares, total**2 / df)
    design_df = model.design_effects.denominator_df / model.design_effects.df
    effects = DesignEffects(total / df, effective_df, effective_df * design_df)
    return _test(replace(model, design_effects=effects), wider)


def invariance_tests(analysis: Analysis) -> list[dict[str, float]]:
    """A row for each of `named_models`."""
    return global_tests(list(named_models(analysis).values()), sum(analysis.data.persons))


def adjusted(p_values: Floats, method: str) -> Floats:
    """Holm bounds the chance of any false finding, "bh" their expected share. NaN does not count as a test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    rising, ranks, result = p_values[order], np.arange(1, len(order) + 1), np.full(len(p_values), np.nan)
    if method == "holm":
        result[order] = np.maximum.accumulate(rising * ranks[::-1])
    else:
        result[order] = np.minimum.accumulate((rising * len(order) / ranks)[::-1])[::-1]
    return result.clip(max=1)
