"""The tidy tables that results share: comparisons, tests, items, parameters and the data's audit."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.comparison import comparison, comparisons, invariance_tests, is_weak, named_models
from dif_anchor.method.record import Analysis, Anchor, Dataset, Estimates, compute_item_errors
from dif_anchor.model.likelihood import NO_ITEM
from dif_anchor.presentation.shapes import curvature_columns
from dif_anchor.progress import working_on


def frame_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Column by column, which pandas does faster than row by row."""
    return _frame({name: [row[name] for row in rows] for name in rows[0]})


def _frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    arrays = [_texts(*own).array.copy() if isinstance(own[0], str) else np.asarray(own) for own in columns.values()]
    frame = pd.DataFrame(dict(enumerate(arrays)), pd.RangeIndex(len(arrays[0])), copy=False)
    frame.columns = _texts(*columns).copy(deep=True)
    return frame


@lru_cache(maxsize=64)
def _texts(*texts: str) -> "pd.Index[str]":
    """Headings and labels recur from table to table, and converting them takes half the time of a small one."""
    return pd.Index(texts)


def comparison_rows(data: Dataset, anchor: Anchor) -> list[dict[str, Any]]:
    estimates = anchor.estimates
    before = {"reference": data.groups[0], "n_items": len(anchor.items)}
    after = _remarks(data, estimates)
    return [
        {"group": label, **before, **comparison(estimates, group), **after}
        for group, label in enumerate(data.groups[1:], 1)
    ]


def _remarks(data: Dataset, estimates: Estimates | None) -> dict[str, Any]:
    """The last columns of a comparison, which hold for all focal groups."""
    curvature = curvature_columns(estimates.curve if estimates else None) if data.curved else {}
    return {"weak": is_weak(estimates), **curvature}


def cluster_rows(analysis: Analysis) -> list[dict[str, Any]]:
    anchors = enumerate(analysis.anchors, 1)
    return [{"cluster": number} | row for number, each in anchors for row in comparison_rows(analysis.data, each)]


def estimates_table(analysis: Analysis) -> pd.DataFrame:
    """`cluster_rows`, of which many groups have thousands. So the comparisons go by columns."""
    data, n_focal = analysis.data, len(analysis.data.groups) - 1
    # Without any cluster there are no rows, but the columns are still promised.
    anchors = analysis.anchors or [Anchor((), None)]
    remarks = [_remarks(data, anchor.estimates) for anchor in anchors]
    columns = {
        "cluster": np.arange(1, len(anchors) + 1).repeat(n_focal),
        "group": data.groups[1:] * len(anchors),
        "reference": data.groups[:1] * (n_focal * len(anchors)),
        "n_items": np.repeat([len(anchor.items) for anchor in anchors], n_focal),
        **comparisons([anchor.estimates for anchor in anchors], len(data.groups)),
        **{name: np.repeat([own[name] for own in remarks], n_focal) for name in remarks[0]},
    }
    return _frame(columns) if analysis.anchors else _frame(columns)[:0]


def invariance_table(analysis: Analysis) -> pd.DataFrame:
    rows = invariance_tests(analysis)
    return pd.DataFrame(rows, index=pd.Index(named_models(analysis), name="model"))


def margins_table(analysis: Analysis) -> pd.DataFrame:
    criteria = analysis.settings.slopes, analysis.settings.intercepts
    rows = [
        (step, criterion.threshold, margin.lower, margin.upper)
        for step, criterion, margin in zip(("slope", "intercept"), criteria, analysis.margins, strict=True)
        if margin is not None
    ]
    return pd.DataFrame(rows, columns=["step", "threshold", "lower", "upper"]).set_index("step")


def cluster_tests_table(analysis: Analysis) -> pd.DataFrame:
    of_slopes = [("slope", at, len(each.items), each.test) for at, each in enumerate(analysis.steps, 1)]
    of_intercepts = [("intercept", at, len(each.items), each.test) for at, each in enumerate(analysis.anchors, 1)]
    rows = [(*cluster, test.chi2, test.df, test.p_value) for *cluster, test in of_slopes + of_intercepts if test]
    return pd.DataFrame(rows, columns=["step", "cluster", "n_items", "chi2", "df", "p_value"])


def audit_table(data: Dataset) -> pd.DataFrame:
    """A row per group and item: how many answered it, and their mean score, unweighted and before any merging."""
    rows = [
        {"group": label, "reference": data.groups[0], "item": item, "n_answered": count}
        | {"mean_score": total / count if count else np.nan}
        for label, counts, totals in zip(data.samples, data.answered, data.score_sums, strict=True)
        for item, count, total in zip(data.items, counts, totals, strict=True)
    ]
    return frame_of(rows)


def persons_table(data: Dataset) -> pd.DataFrame:
    """Where every row of the input went."""
    kept = [(f"analysed in {label}", size) for label, size in zip(data.samples, data.persons, strict=True)]
    dropped = [(f"dropped: {reason}", count) for reason, count in data.exclusions]
    return pd.DataFrame([*kept, *dropped], columns=["status", "count"])


def cluster_numbers(analysis: Analysis) -> dict[str, int]:
    return {item: number for number, anchor in enumerate(analysis.anchors, 1) for item in anchor.items}


def memberships_table(analyses: Sequence[Analysis], columns: pd.Index) -> pd.DataFrame:
    items = pd.Index(analyses[0].data.items, name="item")
    numbers = list(map(cluster_numbers, analyses))
    return pd.DataFrame([[own.get(item) for own in numbers] for item in items], items, columns, dtype="Int64")


def items_table(analysis: Analysis) -> pd.DataFrame:
    data, steps = analysis.data, analysis.steps

    def column(values: Mapping[str, Any], dtype: Any, default: Any = None) -> Any:
        return pd.array([values.get(item, default) for item in data.items], dtype=dtype)

    slope_dif, intercept_dif = (_largest(data, values) for values in relative_values(analysis))
    columns = {
        "slope_cluster": column({item: at for at, step in enumerate(steps, 1) for item in step.items}, "Int64"),
        "cluster": column(cluster_numbers(analysis), "Int64"),
        "slope_dif": slope_dif[0],
        "intercept_dif": intercept_dif[0],
        "tied": column({step.tied_item: True for step in steps if step.tied_item}, "bool", False),
        "codes": codes_in_words(data),
        **({"domain": [dict(data.domains).get(item, "") for item in data.items]} if data.domains else {}),
        "note": [dict(analysis.left_out).get(item, "") for item in data.items],
        **(
            {"group": data.groups[1]}
            if len(data.groups) == 2
            else {"slope_dif_group": slope_dif[1], "intercept_dif_group": intercept_dif[1]}
        ),
        "reference": data.groups[0],
    }
    return pd.DataFrame(columns, index=pd.Index(data.items, name="item"))


def relative_values(analysis: Analysis) -> Floats:
    """Both steps' relative DIF, as 2 x items x focal groups; NaN where a step did not compare the item."""
    rows = {item: row for row, item in enumerate(analysis.data.items)}
    values = np.full((2, len(rows), len(analysis.data.groups) - 1), np.nan)
    for step in analysis.steps:
        values[:, [rows[item] for item in step.items]] = step.slope_dif, step.intercept_dif
    return values


def _largest(data: Dataset, values: Floats) -> tuple[Floats, list[str]]:
    """Of items x focal groups, each item's value farthest from 0, and its group."""
    where = np.abs(values).argmax(axis=1)
    picked = values[np.arange(len(values)), where]
    return picked, ["" if np.isnan(value) else data.groups[at + 1] for at, value in zip(where, picked, strict=True)]


def codes_in_words(data: Dataset) -> list[str]:
    """For each item."""
    return list(map(_category_map, data.categories, data.category_scores))


def _category_map(codes: Sequence[int], scores: Sequence[int]) -> str:
    """The codes of score 0, 1, ...: '1, 2, 3+4'."""
    runs = groupby(zip(scores, codes, strict=True), key=lambda pair: pair[0])
    return ", ".join("+".join(str(code) for _, code in run) for _, run in runs)


def relative_dif_table(analysis: Analysis) -> pd.DataFrame:
    """The paper's pairwise matrices, long: one for the slopes, and one for each slope cluster's intercepts."""
    steps, groups = analysis.steps, analysis.data.groups
    items = [item for step in steps for item in step.items]
    matrices = [_pairs("slope", None, items, np.concatenate([step.slope_dif for step in steps]), groups)]
    matrices += [_pairs("intercept", at, step.items, step.intercept_dif, groups) for at, step in enumerate(steps, 1)]
    return pd.concat([matrix for matrix in matrices if len(matrix)], ignore_index=True)


def _pairs(
    step: str, slope_cluster: int | None, items: Sequence[str], values: Floats, groups: Sequence[str]
) -> pd.DataFrame:
    compared = ~np.isnan(values[:, 0])
    names = np.array(items, dtype=object)[compared]
    values = values[compared]
    group, item, other = np.indices((len(groups) - 1, len(names), len(names))).reshape(3, -1)
    columns = {
        "step": step,
        "slope_cluster": pd.Series(slope_cluster, range(len(item)), dtype="Int64"),
        "item": names[item],
        "other_item": names[other],
        "relative_dif": values[item, group] - values[other, group],
        "group": np.array(groups[1:], dtype=object)[group],
        "reference": groups[0],
    }
    return pd.DataFrame(columns)


@working_on("Tabulating the parameters")
def parameters_table(data: Dataset, model: str, fits: Mapping[str, Estimates | None]) -> pd.DataFrame:
    """A row per fit, group and category boundary of an item that the group saw, in all three sign conventions."""
    fitted = {name: fit for name, fit in fits.items() if fit is not None}
    compute_item_errors(fitted.values())
    owners = np.array(data.owners)
    values = np.array([[fit.slopes[:, owners], fit.intercepts, fit.d, fit.item_errors().d] for fit in fitted.values()])
    seen = np.isfinite(values[:, 0])
    fit, group, boundary = np.nonzero(seen)
    slopes, intercepts, d, d_errors = values.swapaxes(0, 1)[:, seen]
    del values
    of_slope, between, of_intercept = (
        np.array([each.item_errors().covariances[..., row, column] for each in fitted.values()])[seen]
        for row, column in ((0, 0), (0, 1), (1, 1))
    )
    nonzero = np.where(slopes == 0, np.nan, slopes)
    difficulty = intercepts / nonzero
    columns = {
        "fit": _labels(list(fitted), fit),
        "group": _labels(data.groups, group),
        "reference": data.groups[0],
        "item": _labels(data.calibrated, owners[boundary]),
        "boundary": boundary - np.searchsorted(owners, owners[boundary]) + 1,
        "slope": slopes,
        "slope_se": np.sqrt(np.abs(of_slope)),
        "intercept": intercepts,
        "intercept_se": np.sqrt(of_intercept),
        "d": d,
        "d_se": d_errors,
        "difficulty": difficulty,
        "difficulty_se": np.sqrt(
            np.abs(of_intercept - 2 * difficulty * between + difficulty**2 * of_slope) / nonzero**2
        ),
    }
    for block in data.layout(model).family.further:
        # A block with an entry for some or all items. An added last column of NaN stands for the others.
        items = block.items(owners)
        entry_of = np.full(len(data.calibrated), -1)
        entry_of[items[items != NO_ITEM]] = np.flatnonzero(items != NO_ITEM)
        if entry_of.max() >= 0:
            found = [[each.further[block.name], each.item_errors().further[block.name]] for each in fitted.values()]
            padded = np.pad(found, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=np.nan)
            name = block.name
            own, errors = padded[fit, :, group, entry_of[owners[boundary]]].T
            if block.shown is not None:
                name, transform = block.shown
                own, derivatives = transform(own)
                errors = errors * derivatives
            columns[name], columns[f"{name}_se"] = own, errors
    return pd.DataFrame(columns, copy=False)


def _labels(names: Sequence[str], places: Indices) -> Any:
    """A column of text. Converting millions of Python's strings would take several times its memory."""
    return pd.Index(names).array.take(places)


def named_fits(analysis: Analysis) -> dict[str, Estimates | None]:
    clusters = {f"cluster {number}": anchor.estimates for number, anchor in enumerate(analysis.anchors, 1)}
    return named_models(analysis) | clusters
