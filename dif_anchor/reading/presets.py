"""`study=`: the options that a study's own columns imply, for those that the user left open."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value, fold, value_of
from dif_anchor.reading.names import find_names, matches, named
from dif_anchor.reading.roles import PersonColumns
from dif_anchor.reading.sampling import replicate_spread
from dif_anchor.reading.studies import FULL_CREDIT, STUDIES, StudyLayout
from dif_anchor.reading.table import Table, numbers
from dif_anchor.text import counted, listing, suggestion

# A jackknife varies a weight in one replicate, for a spread of 1; balanced replication varies it in all.
_JACKKNIFE_SPREAD = 3


def layouts_of(study: Any) -> tuple[StudyLayout, ...]:
    if study is None:
        return ()
    if fold(study) not in STUDIES:
        raise DifAnchorError(f"There is no preset for the study {study!r}. {suggestion(study, STUDIES)}")
    return STUDIES[fold(study)]


def columns_of(layouts: Sequence[StudyLayout], *, with_items: bool) -> list[str]:
    """The names and patterns to read."""
    wanted: list[str | None] = []
    for study in layouts:
        wanted += [study.weights, study.unit, *(study.jackknife or ()), *(study.method_columns or ())]
        wanted += [f"{study.replicates}*"] if study.replicates else []
        wanted += [pattern for patterns in study.tests.values() for pattern in patterns] if with_items else []
    return [name for name in wanted if name]


def choose_layout(layouts: Sequence[StudyLayout], table: Table) -> StudyLayout:
    def fit(study: StudyLayout) -> tuple[int, int]:
        return sum(is_item(study, name) for name in table.known), len(_replicates(study, table))

    return max(layouts, key=fit)


def is_item(study: StudyLayout, name: str) -> bool:
    return bool(re.fullmatch(study.item, name, re.IGNORECASE))


def choose_items(study: StudyLayout, table: Table, entries: list[Any]) -> tuple[Table, list[Any]]:
    """Of the columns that patterns match, the scored items. A column that is named in full always stays."""
    if not entries:
        entries = _only_test(study, table)
    matched = find_names(entries, table.known, "item column")
    if not any(is_item(study, table.names[at]) for at in matched):
        note = f"No chosen column is named like a test item of {study.title}, so its scoring rules were not applied."
        return table.noting(Note("study", note)), entries
    named_in_full = {at for entry in entries for at in named(str(entry), table.names)}
    chosen = {table.names[at].upper() for at in matched if table.frame.iloc[:, at].notna().any()}
    kept, left_out = [], dict[str, list[str]]()
    for at in matched:
        name = table.names[at]
        if at not in named_in_full and (reason := _why_no_item(study, name, table.descriptions.get(name, ""), chosen)):
            left_out.setdefault(reason, []).append(name)
        else:
            kept.append(name)
    notes = (
        Note("columns_unused", f"Left out {counted(len(names), 'column')} ({listing(names, 4)}): {reason}.")
        for reason, names in left_out.items()
    )
    return table.noting(*notes), kept


def _only_test(study: StudyLayout, table: Table) -> list[str]:
    def finds_items(pattern: str) -> bool:
        return any(is_item(study, table.names[at]) for at in matches(pattern, table.names))

    fitting = {subject: list(filter(finds_items, patterns)) for subject, patterns in study.tests.items()}
    present = {subject: patterns for subject, patterns in fitting.items() if patterns}
    if len(present) != 1:
        offers = listing(f"{subject} is {','.join(patterns)!r}" for subject, patterns in present.items())
        hint = f": {offers}" if present else f". The columns are {listing(filter(None, table.known), 12)}"
        raise DifAnchorError(f"Name the items of one {study.title} test with items= (--items){hint}.")
    return next(iter(present.values()))


def _why_no_item(study: StudyLayout, name: str, description: str, filled: Collection[str]) -> str | None:
    if not is_item(study, name):
        return f"{study.title} holds no scored answers there"
    if name.upper() not in filled:
        return "they are empty"
    if study.excluded and re.search(study.excluded, description):
        return f"{study.title} excludes them itself"
    wholes = (
        name[:end].upper() for end in range(len(name)) if study.part and re.fullmatch(study.part, name[end:].upper())
    )
    return "they are parts of a derived item, which stands for them" if any(own in filled for own in wholes) else None


def with_design(study: StudyLayout, table: Table, given: PersonColumns) -> tuple[Table, PersonColumns]:
    """The study's weights, and its replicates or else its unit. Each yields to what the user gave in its place."""
    weights, unit = _present(table, study.weights), _present(table, study.unit)
    clauses = []
    if given.weights is None and weights:
        given = replace(given, weights=weights)
        clauses.append(f"the weights {weights}")
    # Replicate weights vary the study's own weights, and no others.
    own_weights = isinstance(given.weights, str) and fold(given.weights) == fold(weights)
    if not given.has_clusters:
        zones = [name for column in study.jackknife or () if (name := _present(table, column))]
        if own_weights and (replicates := _replicates(study, table)):
            given = replace(given, replicate_weights=replicates)
            clauses.append(f"the replicates {replicates[0]} to {replicates[-1]}")
        elif given.weights is not None and len(zones) == 2:
            given = replace(given, jackknife=zones)
            clauses.append(f"a jackknife from {listing(zones)}")
        elif unit:
            given = replace(given, unit=unit)
            clauses.append(f"the sampling unit {unit}")
    if given.replicate_weights is not None and given.replicate_multiplier is None and own_weights and study.replicates:
        multiplier, basis = (study.multiplier, "") if study.multiplier else _multiplier(study, table)
        given = replace(given, replicate_multiplier=multiplier)
        clauses.append(f"the multiplier {multiplier:.4g}{basis}")
    if study.missing:
        clauses.append("its negative codes as missing in every column")
    sentences = [f"Set for {study.title}: {listing(clauses)}."] if clauses else []
    if study.weights and given.weights is None:
        sentences.append(f"There is no column {study.weights}, so the results are unweighted.")
    if not given.has_clusters:
        sentences.append(
            f"No replicates or schools of {study.title} were found to use, so the errors are those of a simple random "
            "sample, and too small. Join those columns to the file, or name the school with unit= (--unit)."
        )
    return table.noting(*(Note("study", sentence) for sentence in sentences)), given


def _present(table: Table, name: str | None) -> str | None:
    return next((table.names[at] for at in named(name, table.names)), None) if name else None


def _replicates(study: StudyLayout, table: Table) -> list[str]:
    """Countries with fewer replicates leave the other columns empty, or 0."""
    names = re.compile(rf"{study.replicates}[1-9]\d*", re.IGNORECASE)
    rows = np.arange(len(table.frame))
    candidates = [at for at, name in enumerate(table.names) if study.replicates and names.fullmatch(name)]
    return [table.names[at] for at in candidates if (numbers(table, at, rows) > 0).any()]


def _multiplier(study: StudyLayout, table: Table) -> tuple[float, str]:
    """By the method that the file states or, failing that, the one that the replicates show; and which that was."""
    rows = np.arange(len(table.frame))
    names = [str(study.weights), *_replicates(study, table)]
    columns = np.column_stack([numbers(table, named(name, table.names)[0], rows) for name in names])
    columns = columns[(columns[:, 0] > 0) & np.isfinite(columns).all(axis=1)]
    count = len(names) - 1
    method, fay = (_stated(table, name) for name in study.method_columns or ("", ""))
    basis = "as the file states"
    if method not in ("jk1", "jk2", "brr") and not (method == "fay" and isinstance(fay, int | float)):
        if not (len(columns) and count):
            raise DifAnchorError("Give the replicates' multiplier with replicate_multiplier= (--replicate-multiplier).")
        basis, spread = "as the replicates show", replicate_spread(columns[:, 0], columns[:, 1:])
        # Dropping one of R groups raises all other weights by 1 / (R - 1).
        raised = np.median(columns[:, 1:] / columns[:, :1]) > 1 + 0.5 / count
        method = "fay" if spread > _JACKKNIFE_SPREAD else "jk1" if raised else "jk2"
        fay = round(1 - (spread / count) ** 0.5, 1)
    factor = float(fay) if method == "fay" and isinstance(fay, int | float) and fay < 1 else 0
    jackknives: dict[Value, float] = {"jk1": (count - 1) / count, "jk2": 1.0}
    multiplier = jackknives.get(method, 1 / (count * (1 - factor) ** 2))
    described = f"Fay's method with the factor {factor:g}" if method == "fay" else str(method).upper()
    return multiplier, f" ({described}, {basis})"


def _stated(table: Table, name: str) -> Value:
    cells = [cell for at in named(name, table.names) for cell in table.frame.iloc[:, at].unique().tolist()]
    values = set(map(value_of, cells)) - {None}
    if len(values) > 1:
        raise DifAnchorError(
            f"The rows differ in {name} ({listing(sorted(map(str, values)))}), so their replicates share no "
            "multiplier. Pass only countries with one method, or name a sampling unit with unit= (--unit) instead."
        )
    return next(iter(values), None)


def item_scores(
    study: StudyLayout, item: str, written: Collection[Value], labels: Mapping[Value, str], *, keyed: bool
) -> dict[Value, Value]:
    """The score of each code that an item holds, as far as the study gives one."""
    if not (study.codings and is_item(study, item)):
        return {}
    fitting = (own for own in study.codings if own.keyed == keyed and (not own.signs or own.signs & set(written)))
    coding = next(fitting, None)
    texts = {code: code for code in written if isinstance(code, str)} | dict(labels)
    meanings = {code: found for code, text in texts.items() for found in _meaning(study, text)}
    full = 2 if any("partial" in fold(text) for text in texts.values()) else 1
    scores: dict[Value, Value] = {}
    for code in written:
        if code in meanings:
            scores[code] = full if meanings[code] == FULL_CREDIT else meanings[code]
        elif coding and code in coding.scores and not (keyed and code in labels):
            scores[code] = coding.scores[code]
    if not keyed and coding is None and len(scores) < len(written):
        raise DifAnchorError(
            f"{item} holds {listing(sorted(map(str, written)))}, which look like the options of a choice item, and no "
            f"value label marks the right one. Give the key with key= (--key), or read {study.title}'s SPSS or R file."
        )
    return scores


def _meaning(study: StudyLayout, label: str) -> list[Value]:
    """The score that a label stands for, in a list that is empty if it says nothing."""
    scores: list[Value] = [score for pattern, score in study.meanings if re.search(pattern, fold(label))]
    return scores[:1]
