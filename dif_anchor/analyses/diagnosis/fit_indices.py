"""RMSEA, CFI and SRMR of the global models, from M2 or C2.

Continuous items follow lavaan: see `covariances`. Otherwise, with e the observed moments less the fitted ones, X their
covariance and D their derivative by the free parameters,

    M2 = e' X^-1 e - g' (D' X^-1 D)^-1 g,  where g = D' X^-1 e.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, chndtr, chndtrinc, expit

from dif_anchor.analyses.diagnosis.covariances import MAX_CELLS, ContinuousAnswers, Normal
from dif_anchor.analyses.diagnosis.moments import Implied, Observed
from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import CONFIGURAL
from dif_anchor.data.responses import Responses
from dif_anchor.fitting.arrow import Arrow, Shape, cholesky
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.comparison import nested_test
from dif_anchor.method.paper import global_constraints, global_models, strict_model
from dif_anchor.method.posterior import Population
from dif_anchor.method.record import Estimates
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import NO_ITEM
from dif_anchor.model.linear import ERROR_VARIANCE
from dif_anchor.model.quadrature import Quadrature, grid_for
from dif_anchor.model.slots import NOT_FREE, parameter_slots
from dif_anchor.model.traits import FLOOR_LOGIT, flexible_in
from dif_anchor.notes import Note

# 70 binary items. M2 factors a matrix of this many rows for each group and model.
MAX_MOMENTS = 2500
# And over all groups, as much work as for four such groups.
_MAX_WORK = 4 * MAX_MOMENTS**3
_STEP = 1e-5
_REACH = 8.0
_NOT_UNDER_DESIGN = "their chi2 holds for a simple random sample, and not under weights or sampling units"


@dataclass(frozen=True)
class FitIndices:
    """Of one model; NaN where they cannot be had."""

    statistic: float = math.nan
    """M2, C2, or for continuous items the likelihood ratio against the saturated model."""
    statistic_df: float = math.nan
    statistic_p_value: float = math.nan
    rmsea: float = math.nan
    rmsea_lower: float = math.nan
    rmsea_upper: float = math.nan
    """The ends of its 90% interval."""
    cfi: float = math.nan
    srmr: float = math.nan
    chi2: float = math.nan
    df: float = math.nan
    p_value: float = math.nan
    """These three test it against the model before it."""


def indices_of(statistic: float, df: int, null_excess: float, persons: float) -> FitIndices:
    """`null_excess` is the statistic less its df for independent items; RMSEA^2 is that excess per df and person."""
    if df <= 0 or math.isnan(statistic):
        return FitIndices()
    excess = max(statistic - df, 0.0)
    ends = (_noncentrality(statistic, df, share) for share in (0.95, 0.05))
    rmsea, lower, upper = (math.sqrt(each / (df * persons)) for each in (excess, *ends))
    cfi = 1 - excess / max(null_excess, excess) if excess else 1.0
    return FitIndices(statistic, df, float(chdtrc(df, statistic)), rmsea, lower, upper, cfi)


def _noncentrality(statistic: float, df: int, share: float) -> float:
    """That under which this share of statistics is smaller; 0 if even without any, fewer are."""
    return float(chndtrinc(statistic, df, share)) if chndtr(statistic, df, 0) > share else 0.0


def fit_indices(calibration: Calibration) -> tuple[tuple[FitIndices, ...], list[str]]:
    """For each of the global models, and notes on what is lacking."""
    configural, metric, scalar = global_models(calibration)
    outcomes = {"metric": metric, "scalar": scalar}
    if calibration.layout.family.residual_blocks:
        outcomes["strict"] = strict_model(calibration, configural)
    models = configural, *(outcome.estimates for outcome in outcomes.values())
    if calibration.responses.covariate is not None:
        found = [FitIndices()] * len(models)
        notes: list[str] = [_lacking("fit indices", "they compare groups, and a covariate has none")]
    elif calibration.layout.family.answers is Answers.CONTINUOUS:
        found, notes = _of_continuous_items(calibration, models)
    else:
        found, notes = _of_categories(calibration, models)
    for at, (wider, model) in enumerate(pairwise(models), 1):
        if wider is not None and model is not None and wider.n_parameters > model.n_parameters:
            test = nested_test(model, wider, configural)
            found[at] = replace(found[at], chi2=test["chi2"], df=test["df"], p_value=test["p_value"])
    of_fits = [note for name, outcome in outcomes.items() for note in outcome.notes(f"the {name} model")]
    return tuple(found), [*of_fits, *notes]


def _of_continuous_items(
    calibration: Calibration, models: Sequence[Estimates | None]
) -> tuple[list[FitIndices], list[str]]:
    responses, layout = calibration.responses, calibration.layout
    samples = zip(responses.samples, layout.seen, strict=True)
    groups = [ContinuousAnswers.of(own.scores[:, seen].astype(float), own.weights_or_ones) for own, seen in samples]
    if any(group.too_large for group in groups):
        reason = f"a group's patterns of gaps, times the square of its number of items, pass the limit of {MAX_CELLS:,}"
        return [FitIndices()] * len(models), [_lacking("fit indices", reason)]
    if any(group.saturated is None for group in groups):
        reason = "a group has too few persons to estimate all covariances of its items"
        return [FitIndices()] * len(models), [_lacking("fit indices", reason)]
    sizes = [len(group.values) for group in groups]
    n_moments = sum(group.n_moments for group in groups)
    null_excess = sum(group.chi2(group.independent) for group in groups) - (n_moments - 2 * int(layout.seen.sum()))
    found = [FitIndices()] * len(models)
    for position, model in enumerate(models):
        if model is None:
            continue
        fitted = [(group, _normal(model, layout, at)) for at, group in enumerate(groups)]
        if responses.design_df is None:
            chi2 = sum(group.chi2(normal) for group, normal in fitted)
            found[position] = indices_of(chi2, n_moments - model.n_parameters, null_excess, sum(sizes) / len(sizes))
        srmr = np.average([group.srmr(normal) for group, normal in fitted], weights=sizes)
        found[position] = replace(found[position], srmr=float(srmr))
    return found, [] if responses.design_df is None else [_lacking("RMSEA or CFI", _NOT_UNDER_DESIGN)]


def _normal(model: Estimates, layout: Layout, at: int) -> Normal:
    population = Population.of(model, layout, at)
    errors = np.diag(population.model.further[ERROR_VARIANCE])
    return Normal(population.offsets[:, 0], population.slopes @ population.slopes.T + errors)


def _of_categories(calibration: Calibration, models: Sequence[Estimates | None]) -> tuple[list[FitIndices], list[str]]:
    responses, layout = calibration.responses, calibration.layout
    groups = []
    for at, sample in enumerate(responses.samples):
        kernel = Population.of(calibration.configural, layout, at).model
        groups.append(Observed.of(sample.scores[:, layout.seen[at]], sample.weights_or_ones, kernel))
    obstacle = _obstacle(responses, groups)
    null_excess = math.nan if obstacle else sum(map(_excess_if_independent, groups))
    items = np.full((len(groups), layout.width), NO_ITEM)
    items[:, layout.curves] = np.where(
        layout.items == NO_ITEM, NO_ITEM, layout.seen.cumsum(axis=1)[:, layout.items] - 1
    )
    found = []
    for model, constraints in zip(models, (CONFIGURAL, *global_constraints(calibration)), strict=True):
        if model is None:
            found.append(FitIndices())
            continue
        rows = model.parameters
        implied = [_implier(group, layout, model, at) for at, group in enumerate(groups)]
        indices = FitIndices()
        if not obstacle:
            statistic, df = _m2(implied, rows, parameter_slots(calibration.applicable(constraints), layout), items)
            indices = indices_of(statistic, df, null_excess, sum(group.mean_persons for group in groups) - 1)
        found.append(replace(indices, srmr=_srmr([imply(row) for imply, row in zip(implied, rows, strict=True)])))
    return found, [_lacking("RMSEA or CFI", obstacle)] if obstacle else _notes(found, models, groups)


def _obstacle(responses: Responses, groups: Sequence[Observed]) -> str | None:
    sizes = [len(group.moments) for group in groups]
    if responses.design_df is not None:
        return _NOT_UNDER_DESIGN
    if max(sizes) > MAX_MOMENTS or sum(size**3 for size in sizes) > _MAX_WORK:
        most = min(MAX_MOMENTS, round((_MAX_WORK / len(sizes)) ** (1 / 3)))
        return (
            f"a group has {max(sizes):,} categories and pairs of items, and with {len(sizes)} groups the limit is "
            f"{most:,}. Diagnose fewer items or groups at a time"
        )
    return None


def _notes(found: Sequence[FitIndices], models: Sequence[Estimates | None], groups: Sequence[Observed]) -> list[str]:
    notes: list[str] = []
    if any(model is not None and math.isnan(own.statistic) for own, model in zip(found, models, strict=True)):
        reason = "the categories and pairs of items are too few to test it, or a category is too rare"
        notes.append(_lacking("RMSEA or CFI for every model", reason))
    if any(group.mean_persons < len(group.scores) for group in groups):
        sentence = (
            "The fit indices use, for each pair of items, everybody who answered both. That takes responses to be "
            "missing completely at random, as in booklets; on an adaptive test they show misfit where there is none."
        )
        notes.append(Note("fit_indices", sentence))
    return notes


def _lacking(what: str, reason: str) -> Note:
    return Note("fit_indices", f"The diagnosis gives no {what}: {reason}.")


def _implier(observed: Observed, layout: Layout, model: Estimates, at: int) -> Callable[[Floats], Implied]:
    """From a row of parameters near the model's, what it implies for the group `at`."""
    steepest = np.abs(Population.of(model, layout, at).slopes).max() * observed.model.levels.max()
    # Fourth moments multiply four curves, which makes them about twice as steep.
    return partial(_implied, observed, layout, at, grid_for(0, 2 * min(steepest, 15), _REACH))


def _implied(observed: Observed, layout: Layout, at: int, grid: Quadrature, row: Floats) -> Implied:
    population = Population.of_rows(row[None], layout, at)
    if (shape := flexible_in(population.model.further)) is not None:
        grid = shape.grid
    reached, weights = population.reached(grid.nodes)[:, 0], np.exp(grid.log_weights)
    if (floor := population.model.further.get(FLOOR_LOGIT)) is not None:
        # The floor is one more node, at which nobody reaches any category.
        reached, weights = np.pad(reached, ((0, 0), (0, 1))), np.append(weights * expit(-floor), expit(floor))
    return Implied(observed, reached, weights)


def _m2(
    implied: Sequence[Callable[[Floats], Implied]], rows: Floats, slots: Indices, items: Indices
) -> tuple[float, int]:
    """The statistic and its degrees of freedom.

    `slots` numbers the free parameters in `rows`, and `items` gives their items, counted within the group.
    """
    shape = Shape(slots, int(slots.max()) + 1)
    products = np.zeros((len(rows), rows.shape[1] + 1, rows.shape[1] + 1))
    n_moments = 0
    for at, (imply, row) in enumerate(zip(implied, rows, strict=True)):
        fitted = imply(row)
        derivatives = _derivatives(imply, row, np.flatnonzero(slots[at] != NOT_FREE), items[at])
        columns = np.column_stack([derivatives, fitted.observed.moments - fitted.moments])
        products[at] = _weighed(fitted, columns)
        n_moments += len(columns)
    solve = Arrow(shape, products[:, :-1, :-1]).inverse
    if solve is None:
        return math.nan, n_moments - shape.size
    gradient = shape.total(products[:, -1, :-1])
    return float(products[:, -1, -1].sum() - gradient @ solve(gradient)), n_moments - shape.size


def _derivatives(imply: Callable[[Floats], Implied], row: Floats, free: Indices, items: Indices) -> Floats:
    """Moments x parameters, by central differences. One step serves a parameter of every item at once."""

    def around(columns: Indices) -> tuple[Implied, Implied]:
        step = _STEP * np.isin(np.arange(len(row)), columns)
        return imply(row + step), imply(row - step)

    fitted = imply(row)
    differences = np.zeros((len(fitted.moments), len(row)))
    for column in free[items[free] == NO_ITEM]:
        above, below = around(column)
        differences[:, column] = above.moments - below.moments
    left = free[items[free] != NO_ITEM]
    while len(left):
        stepped, firsts = np.unique(items[left], return_index=True)
        above, below = around(left[firsts])
        differences[:, left[firsts]] = fitted.by_items(above.reached - below.reached)[:, stepped]
        left = np.delete(left, firsts)
    return differences / (2 * _STEP)


def _weighed(fitted: Implied, columns: Floats) -> Floats:
    """columns' X^-1 columns; NaN if X is singular."""
    factor = cholesky(fitted.observed.of_means(fitted.covariance()))
    if factor is None:
        return np.full((columns.shape[1], columns.shape[1]), np.nan)
    whitened: Floats = solve_triangular(factor, columns, lower=True, check_finite=False)
    return whitened.T @ whitened


def _excess_if_independent(observed: Observed) -> float:
    """M2 less its degrees of freedom, for the model whose only parameters are the categories' shares."""
    shares = observed.moments[: len(observed.model.owners)]
    slots = np.arange(len(shares))
    statistic, df = _m2(
        [lambda row: Implied(observed, row[:, None], np.ones(1))],
        shares[None],
        slots[None],
        observed.model.owners[None],
    )
    return statistic - df


def _srmr(groups: Sequence[Implied]) -> float:
    """Each group's root mean squared gap between observed and fitted correlations, averaged by the groups' sizes."""
    gaps = [group.observed.correlations - group.correlations for group in groups]
    if not all(np.isfinite(own).any() for own in gaps):
        return math.nan
    sizes = [len(group.observed.scores) for group in groups]
    return float(np.average([np.sqrt(np.nanmean(own**2)) for own in gaps], weights=sizes))
