"""Where two analyses of the same data differ, and which of their choices were close calls."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.method.clustering import arrange, distances
from dif_anchor.method.comparison import comparison, named_models
from dif_anchor.method.record import Analysis, Estimates
from dif_anchor.method.settings import Criterion
from dif_anchor.presentation.tables import relative_values
from dif_anchor.text import counted, listing

_NEAR_THRESHOLD = 0.02
_NEAR_LEVEL = 0.1

Pair: TypeAlias = tuple[Analysis, Analysis]
Row: TypeAlias = dict[str, Any]

TOLERANCE = 0.02
"""The largest gap between two moments that counts as agreement, in standard errors."""
GAP_COLUMNS = ("anchor", "n_items", "group", "quantity", "first", "second", "se", "gap_in_se")


def gap_rows(pair: Pair) -> list[Row]:
    """Every moment under every anchor that the analyses share; NaN where a fit is lacking, or both errors are."""
    rows = []
    for name, size, fits in _shared_anchors(*pair):
        firsts, seconds = (_moments(fit, pair[0]) for fit in fits)
        for key, (first, first_error) in firsts.items():
            second, second_error = seconds[key]
            error = float(np.fmin(first_error, second_error))
            gap = abs(first - second) / error if error > 0 else math.nan
            rows.append(dict(zip(GAP_COLUMNS, (name, size, *key, first, second, error, gap), strict=True)))
    return rows


def _moments(fit: Estimates | None, analysis: Analysis) -> dict[tuple[str, str], tuple[float, float]]:
    """By group and quantity, the estimate and its error."""
    moments = {}
    reference, *focal = analysis.data.groups
    # Where it is free, an error that all variances share would cancel in their ratios.
    if analysis.settings.family.unit_slopes:
        variance, squared_se = (fit.variances[0], fit.moment_covariances[0, 1, 1]) if fit else (math.nan, math.nan)
        moments[reference, "variance"] = float(variance), math.sqrt(abs(squared_se))
    for group, label in enumerate(focal, 1):
        row = comparison(fit, group)
        moments |= {(label, name): (row[name], row[f"{name}_se"]) for name in ("mean_difference", "variance_ratio")}
    return moments


def _shared_anchors(first: Analysis, second: Analysis) -> Iterator[tuple[str, int, list[Estimates | None]]]:
    others = {anchor.items: anchor.estimates for anchor in second.anchors}
    for number, anchor in enumerate(first.anchors, 1):
        if anchor.items in others:
            yield f"cluster {number}", len(anchor.items), [anchor.estimates, others[anchor.items]]
    if first.data.calibrated == second.data.calibrated:
        tied = int(np.isfinite(first.models[0].slopes).all(axis=0).sum())
        if not any(len(anchor.items) == tied and anchor.items in others for anchor in first.anchors):
            yield "all items", tied, [first.models[2], second.models[2]]


def differences(pair: Pair) -> list[str]:
    """A sentence for everything that stands in the way of agreement."""
    found = [sentence for analysis in pair for sentence in _shortcomings(analysis)]
    for one, other in (pair, pair[::-1]):
        found += _only_in(one, other)
    rows = gap_rows(pair)
    estimated = (row for row in rows if math.isfinite(row["first"] + row["second"]))
    if bare := dict.fromkeys(row["anchor"] for row in estimated if not row["se"] > 0):
        found.append(f"There are no standard errors under {listing(bare)}, so the moments there cannot be judged.")
    return found + list(_wide_gaps(pair, [row for row in rows if row["gap_in_se"] > TOLERANCE]))


def _wide_gaps(pair: Pair, rows: list[Row]) -> Iterator[str]:
    """One sentence per anchor and quantity, about its worst group."""
    names = listing(analysis.provenance.backend for analysis in pair)
    by_moment: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        by_moment.setdefault((row["anchor"], row["quantity"].replace("_", " ")), []).append(row)
    for (anchor, quantity), own in by_moment.items():
        row = max(own, key=lambda row: row["gap_in_se"])
        others = f" It differs less, but too much, in {counted(len(own) - 1, 'other group')}." if own[1:] else ""
        yield (
            f"Under {anchor}, {names} give group {row['group']} a {quantity} of {row['first']:.4f} and "
            f"{row['second']:.4f}: {row['gap_in_se']:.1%} of a standard error apart.{others}"
        )


def _shortcomings(analysis: Analysis) -> Iterator[str]:
    """What leaves part of the comparison unmade, even if the other analysis has the same flaw."""
    name = analysis.provenance.backend
    anchored = {f"cluster {number}": anchor.estimates for number, anchor in enumerate(analysis.anchors, 1)}
    models = {f"the {model} model": fit for model, fit in named_models(analysis).items()}
    failed = [subject for subject, fit in (models | anchored).items() if fit is None]
    failed += [f"step 2 for {_braced(step.items)}" for step in analysis.steps if step.failed]
    if failed:
        yield f"{name} failed to fit {listing(failed, len(failed))}."


def _only_in(one: Analysis, other: Analysis) -> Iterator[str]:
    name = one.provenance.backend
    if removed := [item for item in other.data.calibrated if item not in one.data.calibrated]:
        yield f"Only {name} removed {listing(removed, len(removed))}."
    if uneven := [item for item in _uneven(one) if item in _clustered(other)]:
        untested = (
            " Without standard errors it judges them by size alone, so this need not be a fault of either estimator. "
            "To compare the rest, leave such items out with items= (--items)."
        )
        yield (
            f"Only {name} finds that the category boundaries of {listing(uneven, len(uneven))} shift by different "
            f"amounts.{untested if one.configural_covariance is None else ''}"
        )
    for kind, own, others in (("slope clusters", one.steps, other.steps), ("clusters", one.anchors, other.anchors)):
        shared = {each.items for each in others}
        if alone := [_braced(each.items) for each in own if each.items not in shared]:
            yield f"Among the {kind}, only {name} finds {listing(alone, len(alone))}."


def _clustered(analysis: Analysis) -> set[str]:
    return {item for anchor in analysis.anchors for item in anchor.items}


def _uneven(analysis: Analysis) -> list[str]:
    """The items of a slope cluster that were kept out of step 2."""
    anchored = _clustered(analysis)
    return [item for step in analysis.steps if not step.failed for item in step.items if item not in anchored]


def _braced(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"


def close_calls(pair: Pair) -> list[str]:
    settings, items = pair[0].settings, pair[0].data.items
    slopes, intercepts = np.stack([relative_values(analysis) for analysis in pair], axis=1)
    found = list(_narrow_ranges("slope", settings.slopes, pair, slopes))
    others = {step.items: step for step in pair[1].steps}
    for step in (step for step in pair[0].steps if step.items in others):
        own = np.where(np.isin(items, step.items)[:, None], intercepts, np.nan)
        found += _narrow_ranges("intercept", settings.intercepts, pair, own)
        tied = step.tied_item, others[step.items].tied_item
        if all(tied) and tied[0] != tied[1]:
            found.append(
                f"In step 2 {pair[0].provenance.backend} ties {tied[0]}, and {pair[1].provenance.backend} "
                f"ties {tied[1]}. Give both the same with tied_items= (--tied-items)."
            )
    return list(dict.fromkeys([*found, *_narrow_tests(pair[0]), *_narrow_tests(pair[1])]))


def _narrow_ranges(step: str, criterion: Criterion, pair: Pair, values: Floats) -> Iterator[str]:
    """`values` is analyses x items x focal groups, and NaN for the items outside the step."""
    limit = criterion.threshold
    compared = np.isfinite(values[..., 0])
    if limit is None or not compared.any() or (compared[0] != compared[1]).any():
        return
    for deciding in (items for own in values for items in _deciding_clusters(own, criterion)):
        ranges = [distances(own[deciding]).max() for own in values]
        if min(ranges) - _NEAR_THRESHOLD * limit < limit < max(ranges) + _NEAR_THRESHOLD * limit:
            names = _braced(pair[0].data.items[item] for item in deciding)
            both = listing(f"{size:.4f} in {each.provenance.backend}" for size, each in zip(ranges, pair, strict=True))
            yield f"The {step} DIF of {names} spans {both}, against the threshold {limit:g}."


def _deciding_clusters(values: Floats, criterion: Criterion) -> Iterator[list[int]]:
    """The widest cluster of each partition that the threshold rule tried."""
    items = np.flatnonzero(np.isfinite(values[:, 0]))
    arrangement = arrange(items.tolist(), values[items])
    for k in range(1, len(arrangement.partition(criterion)) + 1):
        clusters = map(list, arrangement.partition(Criterion(n_clusters=k)))
        yield max(clusters, key=lambda cluster: distances(values[cluster]).max())


def _narrow_tests(analysis: Analysis) -> Iterator[str]:
    """Under the significance criterion, the clusters that were only just kept."""
    settings, name = analysis.settings, analysis.provenance.backend
    level = settings.slopes.significance or settings.intercepts.significance
    for step, clusters in (("slope", analysis.steps), ("intercept", analysis.anchors)):
        for cluster in clusters:
            if level and cluster.test and cluster.test.p_value < level * (1 + _NEAR_LEVEL):
                yield (
                    f"The test of {step} DIF in {_braced(cluster.items)} has p = {cluster.test.p_value:.4g} in {name}, "
                    f"against the level {level:g}."
                )
