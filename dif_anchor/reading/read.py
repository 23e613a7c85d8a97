"""`read_responses`: describe the data once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dif_anchor.arrays import Flags, Indices
from dif_anchor.data.connectivity import check_connectivity
from dif_anchor.data.responses import NO_RESPONSE, Responses, Sample
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import as_list, label_of, value_of
from dif_anchor.reading.codes import Rules, apply_rules, by_item, make_rules, one_per_item
from dif_anchor.reading.covariate import assign_values, make_scale, with_covariate
from dif_anchor.reading.groups import NO_GROUP, OTHER_GROUP, Grouping, assign_groups
from dif_anchor.reading.keys import apply_key, make_key
from dif_anchor.reading.layouts import Answers, read_long, read_wide
from dif_anchor.reading.names import find_names
from dif_anchor.reading.roles import Design, find_roles, is_name, make_design
from dif_anchor.reading.sampling import Sampling, read_sampling
from dif_anchor.reading.scoring import Scored, score
from dif_anchor.reading.sources import files_of, load_source
from dif_anchor.reading.table import Request, numbers
from dif_anchor.text import counted, listing


def require_everybody(grouping: Grouping, rows: Indices, complaint: str) -> None:
    """Refuse a group that has none of these rows."""
    sizes = np.bincount(grouping.membership[rows], minlength=len(grouping.labels))
    if not sizes.all():
        raise DifAnchorError(f"Nobody in {grouping.labels[sizes.argmin()]} {complaint}")


def without_silent_groups(grouping: Grouping, answering: Indices) -> Grouping:
    """A country that did not take the test, or a footer in the group column, is no group. `answering` are rows."""
    heard = np.bincount(grouping.membership[answering], minlength=len(grouping.labels)) > 0
    if heard.all() or heard.sum() < 2:
        return grouping
    labels = np.array(grouping.labels, dtype=object)
    # The rows stay in a group only to be counted as having no response.
    membership = np.where(
        grouping.membership < 0, grouping.membership, (heard.cumsum() - 1).clip(0)[grouping.membership]
    )
    note = Note(
        "group_dropped",
        f"Left {listing(map(repr, labels[~heard]), 20)} out of the groups, as nobody there answered any item.",
    )
    return replace(grouping, labels=tuple(labels[heard]), membership=membership, notes=(*grouping.notes, note))


def split_groups(
    grouping: Grouping, answers: Answers, scored: Scored, answering: Flags, sampling: Sampling
) -> tuple[Sample, ...]:
    samples, membership = [], grouping.membership[answers.rows]
    for position, label in enumerate(grouping.labels):
        own = answering & (membership == position)
        sample = Sample(label, scored.scores.T.compress(own, axis=1).T, rows=answers.positions[own])
        samples.append(sampling.attach(sample, own[answering]))
    return tuple(samples)


def count_exclusions(
    grouping: Grouping, weightless: int, silent: int, long: bool
) -> tuple[tuple[tuple[str, int], ...], list[str]]:
    """The counts by reason, and their sentences."""
    person = "person" if long else "row"
    reasons = [
        (f"without {grouping.lacking}", int(np.count_nonzero(grouping.membership == NO_GROUP)), "row"),
        ("of other groups", int(np.count_nonzero(grouping.membership == OTHER_GROUP)), "row"),
        ("with a weight of 0", weightless, person),
        ("with no response", silent, person),
    ]
    return (
        tuple((reason, count) for reason, count, _ in reasons if count),
        [Note("rows_dropped", f"Dropped {counted(count, noun)} {reason}.") for reason, count, noun in reasons if count],
    )


def read_responses(
    source: Any,
    group: Any = None,
    *,
    groups: Iterable[Any] | None = None,
    covariate: Any = None,
    origin: float | None = None,
    step: float | None = None,
    items: str | Iterable[Any] | None = None,
    long: Sequence[str] | None = None,
    missing: Any = None,
    recode: Mapping[Any, Any] | None = None,
    key: Mapping[str, Any] | None = None,
    reverse: str | Iterable[str] | None = None,
    domains: Mapping[str, Any] | None = None,
    weights: Any = None,
    unit: Any = None,
    strata: Any = None,
    replicate_weights: str | Iterable[str] | None = None,
    jackknife: Sequence[str] | None = None,
    replicate_multiplier: float | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Responses:
    """Read, check and score the responses of two or more groups, or of one sample along a covariate.

    Args:
        source: A path (delimited text, a workbook, Parquet, SPSS, Stata, SAS, RData or rds), a pandas or
            Polars frame, a 2-D array of persons x items, or a mapping from group label to one of these.
        group: The name of the group column, or one label per row.
        groups: The groups to compare, by label or code, the reference first. Default: all, in sorted order.
        covariate: In place of `group`, the name of a numeric column such as age, or one value per row.
        origin: The covariate's value that serves as the reference. Default: its (weighted) mean.
        step: The distance that thresholds and results refer to. Default: the (weighted) standard deviation.
        items: Names or glob patterns. Default: every column that no other keyword names.
        long: The person, item and response columns of a table with a row per response.
        missing: Codes that mean "no response", or a mapping from column (or pattern) to such codes.
        recode: Old code to new code, applied after `missing`. None means "no response".
        key: Item to right answer (or several), applied after `recode`. Other items are taken as scored.
        reverse: Items whose scores run the other way, applied last.
        domains: Item (or pattern) to content domain.
        weights: The column of sampling weights, or one per row.
        unit: The column of sampling units (schools, or persons measured twice), or one per row. Several
            columns, such as country and school, name a unit together.
        strata: The column of the strata within which units were drawn, or one per row; or several columns.
            Groups that share no unit are strata by themselves.
        replicate_weights: Names or patterns of replicate weight columns.
        jackknife: The zone and half columns to build replicate weights from.
        replicate_multiplier: The factor of the replicates' summed squared deviations. Required with
            `replicate_weights`; 0.5 by default with `jackknife`.
        sheet: The name of a workbook's sheet, or of a data frame in an RData file.
        encoding: A file's encoding. Default: the one that it declares, and UTF-8 for text.

    Raises:
        DifAnchorError: If the data is ambiguous or unusable. The message says where, and what to do.
    """
    rules = make_rules(missing, recode)
    design = make_design(weights, unit, replicate_weights, jackknife, replicate_multiplier, strata)
    chosen, layout = None if items is None else as_list(items), _long_columns(long)
    grouped = group is not None or groups is not None or isinstance(source, Mapping)
    scale = make_scale(covariate, origin, step, grouped=grouped)
    keyword, column = ("group", group) if covariate is None else ("covariate", covariate)
    table, column = load_source(source, column, _request(column, chosen, layout, design, sheet, encoding))
    table, roles = find_roles(table, column, design, keyword)
    if covariate is None:
        grouping = assign_groups(table, roles.group, as_list(groups), rules)
    else:
        grouping = assign_values(table, roles.group, rules)
    if layout:
        answers = read_long(table, roles, grouping.membership, chosen, layout)
    else:
        answers = read_wide(table, roles, grouping.membership, chosen)
    listed = len(answers.rows)
    if roles.weights is not None:
        answers = answers.take(numbers(table, roles.weights, answers.rows) != 0)
        require_everybody(grouping, answers.rows, "has a weight above 0. Check weights= (--weights).")
    scored = _score(answers, rules, key, reverse, items_named=bool(chosen or layout))
    answering = scored.scores.max(axis=1) != NO_RESPONSE
    kept = answers.rows[answering]
    if groups is None and not isinstance(source, Mapping):
        grouping = without_silent_groups(grouping, kept)
    require_everybody(grouping, kept, "answered any item. Check items= (--items) and missing= (--missing).")
    sampling = read_sampling(table, roles, kept, design.multiplier)
    exclusions, dropped = count_exclusions(grouping, listed - len(answering), len(answering) - len(kept), bool(layout))
    notes = *table.notes, *answers.notes, *grouping.notes, *dropped, *scored.notes
    responses = Responses(
        answers.cells.items,
        split_groups(grouping, answers, scored, answering, sampling),
        scored.categories,
        notes=(*notes, *sampling.notes(grouping.labels, grouping.membership[kept])),
        files=files_of(source),
        replication=sampling.replication,
        domains=_domains(domains, answers),
        exclusions=exclusions,
        index=answers.index,
    )
    if covariate is not None:
        responses = with_covariate(responses, table, roles.group, kept, scale)
    check_connectivity(responses, describe=False)
    return responses


def _long_columns(long: Any) -> list[Any]:
    names = as_list(long)
    if long is not None and (len(names) != 3 or len(set(map(str, names))) != 3):
        raise DifAnchorError("long= (--long) takes three columns: the person, the item and the response.")
    return names


def _request(
    group: Any, items: list[Any] | None, long: list[Any], design: Design, sheet: Any, encoding: str | None
) -> Request:
    labels = tuple(str(name) for name in (group, *design.units, *design.strata, *long[:2]) if is_name(name))
    others = *(long or items or ()), design.weights, *design.jackknife, *design.replicates
    wanted = (*labels, *(str(name) for name in others if is_name(name))) if long or items else None
    return Request(
        encoding, None if sheet is None else str(sheet), str(group) if is_name(group) else None, labels, wanted
    )


def _score(answers: Answers, rules: Rules, key: Any, reverse: Any, items_named: bool) -> Scored:
    cells = answers.cells
    coded = apply_rules(cells, rules, answers.candidates)
    coded = apply_key(cells, coded, make_key(key, cells.items, answers.candidates), rules, answers.locate)
    reversed_items = find_names(as_list(reverse), cells.items, "item to reverse")
    return score(cells, coded, reversed_items, items_named, answers.locate)


def _domains(domains: Any, answers: Answers) -> tuple[tuple[str, str], ...]:
    items = answers.cells.items
    given = by_item(domains, items, answers.candidates, "domains")
    labels = [(item, label_of(label)) for item, label in given if value_of(label) is not None]
    return tuple((items[item], label) for item, label in one_per_item(labels, items, "domains").items())
