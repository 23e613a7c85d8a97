"""`read_responses`: describe the data once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

from dif_anchor.data.connectivity import check_connectivity
from dif_anchor.data.responses import Responses, given
from dif_anchor.data.screening import FEW_PERSONS
from dif_anchor.errors import DifAnchorError
from dif_anchor.progress import working_on
from dif_anchor.reading import presets
from dif_anchor.reading.booklets import assign_booklets
from dif_anchor.reading.cells import as_list, label_of, value_of
from dif_anchor.reading.codes import NOT_AN_ITEM, by_item, make_rules, one_per_item, read_cells
from dif_anchor.reading.covariate import CovariateScale, assign_values, make_scale, with_covariate
from dif_anchor.reading.groups import Grouping, assign_groups, check_count, one_group, only_chosen
from dif_anchor.reading.interpreting import Instructions, interpret
from dif_anchor.reading.keys import key_files, may_name_a_row, take_key_row
from dif_anchor.reading.layouts import RawAnswers, read_long, read_wide
from dif_anchor.reading.measurements import read_measurements
from dif_anchor.reading.pattern_counts import possible_counts, refuse_counts, refuse_unused_counts
from dif_anchor.reading.persons import (
    count_exclusions,
    require_everybody,
    split_groups,
    without_silent_groups,
    without_small_groups,
)
from dif_anchor.reading.reshaping import expand_counts, may_be_strings, split_strings, stack_waves, wave_entries
from dif_anchor.reading.roles import PersonColumns, Roles, find_roles
from dif_anchor.reading.sampling import read_sampling
from dif_anchor.reading.sources import character_spans, files_of, header_rows, load_source
from dif_anchor.reading.studies import StudyLayout
from dif_anchor.reading.table import Request, Table, numbers


@working_on("Reading")
def read_responses(
    source: Any,
    group: Any = None,
    *,
    groups: Iterable[Any] | None = None,
    booklets: bool = False,
    covariate: Any = None,
    origin: float | None = None,
    step: float | None = None,
    curved: bool | None = None,
    items: str | Iterable[Any] | None = None,
    long: Sequence[str] | None = None,
    waves: Mapping[Any, Any] | None = None,
    id: Any = None,
    study: str | None = None,
    missing: Any = None,
    recode: Mapping[Any, Any] | None = None,
    key: Any = None,
    reverse: str | Iterable[str] | None = None,
    domains: Mapping[str, Any] | None = None,
    guessing: Mapping[str, float] | float | None = None,
    continuous: bool = False,
    frequencies: Any = None,
    weights: Any = None,
    unit: Any = None,
    strata: Any = None,
    replicate_weights: str | Iterable[str] | None = None,
    jackknife: Sequence[str] | None = None,
    replicate_multiplier: float | None = None,
    header: bool | int | Sequence[int] | None = None,
    positions: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Responses:
    """Read, check and score the responses of groups, of one sample along a covariate, or of one group alone.

    Args:
        source: A path (delimited text, a workbook, Parquet, SPSS, Stata, SAS, RData or rds), a pandas or
            Polars frame, a 2-D array of persons x items, or a mapping from group label to one of these.
        group: The name of the group column, several to cross, or one label per row. Without it, everybody is one
            group, which serves for scoring or as a bank.
        groups: The groups to compare, by label or code, the reference first. Default: all that are large enough,
            in the order of a factor's levels or else sorted.
        booklets: True to form the groups from the sets of items answered, where no column names the booklets.
        covariate: In place of `group`, the name of a numeric column such as age, or one value per row.
        origin: The covariate's value that serves as the reference. Default: its (weighted) mean.
        step: The distance that thresholds and results refer to. Default: the (weighted) standard deviation.
        curved: Whether the trait's mean and the items' intercepts follow a parabola along the covariate. Default:
            `link` and `fit_anchored` decide from the data, and all else keeps them straight.
        items: Names, glob patterns or ranges such as 'q1-q8'; or one column of response strings. Default: every
            column that no other keyword names.
        long: The person, item and response columns of a table with a row per response.
        waves: In place of `items`, each wave's label and its columns, such as `{"pre": "*_t1", "post": "*_t2"}`.
        id: The column that labels the persons' scores. It never reaches a saved result.
        study: "pisa", "timss", "piaac" or "neps": sets that study's codes, weights and replicates, where no other
            keyword does.
        missing: Codes that mean "no response", or a mapping from column (or pattern) to such codes.
        recode: Old code to new code, applied after `missing`. None means "no response", and "2?" every code with
            the first digit 2. An item (or pattern) may have a mapping of its own.
        key: Item to right answer (or several), applied after `recode`. Other items are taken as scored. Also the
            answers in the items' order, a file, "first row", the label of the key's row, or "labels".
        reverse: Items whose scores run the other way, applied last.
        domains: Item (or pattern) to content domain.
        guessing: Item (or pattern) to its fixed chance of being guessed, for the model "3pl"; or one for all.
        continuous: True if the answers are real numbers, for the model "linear".
        frequencies: The column that says how many persons each row stands for, or one number per row.
        weights: The column of sampling weights, or one per row.
        unit: The column of sampling units (schools, or persons measured twice), or one per row. Several
            columns, such as country and school, name a unit together.
        strata: The column of the strata within which units were drawn, or one per row; or several columns.
            Groups that share no unit are strata by themselves.
        replicate_weights: Names or patterns of replicate weight columns.
        jackknife: The zone and half columns to build replicate weights from.
        replicate_multiplier: The factor of the replicates' summed squared deviations. Required with
            `replicate_weights`; 0.5 by default with `jackknife`.
        header: False if a text file or workbook has no names, and its columns are called 1, 2, ...; or the rows that
            hold names, counted from 1. Default: found.
        positions: For text without separators, each column's characters: `{"sex": 7, "answers": "9-16"}`.
        sheet: The name of a workbook's sheet, or of a data frame in an RData file.
        encoding: A file's encoding. Default: the one that it declares, and UTF-8 for text.

    Raises:
        DifAnchorError: If the data is ambiguous or unusable. The message says where, and what to do.
    """
    per_group = isinstance(source, Mapping)
    if booklets and (per_group or any(own is not None for own in (group, covariate, long, waves))):
        raise DifAnchorError(
            "booklets= (--booklets) forms the groups itself, from one table with a row per person. Leave out group=, "
            "covariate=, long= and waves=."
        )
    grouped = group is not None or groups is not None or per_group or waves is not None
    scale = make_scale(covariate, origin, step, curved, grouped=grouped)
    columns = PersonColumns(
        group, covariate, id, frequencies, weights, unit, strata, replicate_weights, jackknife, replicate_multiplier
    )
    layout = _make_layout(items, long, waves, frequencies)
    instructions = Instructions(make_rules(missing, recode), key, reverse, None, layout.names_items, bool(continuous))
    if continuous and any(own is not None for own in (key, guessing, study)):
        raise DifAnchorError("key=, guessing= and study= score categories, so they do not go with continuous=True.")
    studies = presets.layouts_of(study)
    sheet = None if sheet is None else str(sheet)
    request = Request(encoding, sheet, header=header_rows(header), positions=character_spans(positions))
    table, group = load_source(source, group, _narrowed(request, columns, layout, studies, key))
    columns = replace(columns, group=group)
    if studies:
        table, columns, layout, instructions = _under_study(studies, table, columns, layout, instructions)
    table, roles = find_roles(table, columns)
    n_patterns = None if roles.frequencies is None else len(table.frame)
    table, roles, layout, instructions = _reshaped(table, roles, layout, instructions)
    along = None if covariate is None else scale
    reading = _Reading(table, roles, layout, instructions, columns.multiplier, along, domains, guessing, booklets)
    responses = reading.compare(groups, all_wanted=groups is not None or per_group or waves is not None)
    return replace(responses, files=(*files_of(source), *key_files(key)), n_patterns=n_patterns)


@dataclass(frozen=True, eq=False)
class _Layout:
    """Where the answers stand. Each field is empty if its keyword was not given."""

    items: list[Any]
    long: list[Any]
    waves: dict[str, list[Any]]

    @property
    def names_items(self) -> bool:
        return bool(self.items or self.long or self.waves)

    @property
    def columns(self) -> list[str]:
        in_waves = [entry for entries in self.waves.values() for entry in entries]
        return [label_of(entry) for entry in self.long or in_waves or self.items]


def _make_layout(items: Any, long: Any, waves: Any, frequencies: Any) -> _Layout:
    layout = _Layout(as_list(items), as_list(long), wave_entries(waves))
    if items is not None and not layout.items:
        raise DifAnchorError("items= (--items) is empty. Name the items, or leave it out to take all other columns.")
    if long is not None and (len(layout.long) != 3 or len(set(map(str, layout.long))) != 3):
        raise DifAnchorError("long= (--long) takes three columns: the person, the item and the response.")
    if layout.long and (layout.waves or frequencies is not None):
        raise DifAnchorError("waves= and frequencies= describe a table with a column per item, so leave long= out.")
    return layout


def _narrowed(
    request: Request, columns: PersonColumns, layout: _Layout, studies: Sequence[StudyLayout], key: Any
) -> Request:
    """The request for just the columns that are needed, if those are known."""
    strings = layout.columns if may_be_strings(layout.items) and not layout.long else []
    labels = *columns.label_names, *map(str, layout.long[:2]), *strings
    compared = PersonColumns(columns.group, columns.covariate).label_names
    request = replace(request, group=next(iter(compared), None), labels=labels)
    if not (layout.names_items or studies) or may_name_a_row(key):
        return request
    of_studies = presets.columns_of(studies, with_items=not layout.names_items)
    return replace(request, wanted=(*columns.names, *layout.columns, *of_studies))


def _under_study(
    studies: Sequence[StudyLayout], table: Table, columns: PersonColumns, layout: _Layout, instructions: Instructions
) -> tuple[Table, PersonColumns, _Layout, Instructions]:
    study = presets.choose_layout(studies, table)
    table, columns = presets.with_design(study, table, columns)
    if not (layout.long or layout.waves):
        table, items = presets.choose_items(study, table, layout.items)
        layout = replace(layout, items=items)
    rules = replace(instructions.rules, missing=instructions.rules.missing | (study.missing - _recoded(instructions)))
    return table, columns, layout, replace(instructions, rules=rules, study=study, items_named=True)


def _recoded(instructions: Instructions) -> set[Any]:
    rules = instructions.rules
    return set(rules.recode).union(*rules.recode_for.values())


def _reshaped(
    table: Table, roles: Roles, layout: _Layout, instructions: Instructions
) -> tuple[Table, Roles, _Layout, Instructions]:
    """A row per person (or response) and a column per item, and nothing else."""
    if not layout.long:
        table, items = split_strings(table, layout.items)
        layout = replace(layout, items=items)
    table, roles, key = take_key_row(table, roles, instructions.key)
    if roles.frequencies is not None:
        table = expand_counts(table, roles.frequencies)
    if layout.waves:
        table, roles = stack_waves(table, roles, layout.waves)
    return table, roles, layout, replace(instructions, key=key)


@dataclass(frozen=True, eq=False)
class _Reading:
    """A table and all that is known about it. `scale` is set for a covariate."""

    table: Table
    roles: Roles
    layout: _Layout
    instructions: Instructions
    multiplier: float
    scale: CovariateScale | None
    domains: Any
    guessing: Any
    by_booklet: bool

    def compare(self, groups: Any, *, all_wanted: bool) -> Responses:
        """Unless `all_wanted`, groups that are silent or too small are left out."""
        table, compared, rules = self.table, self.roles.compared, self.instructions.rules
        if self.by_booklet:
            grouping = self._booklets(groups)
        elif not compared:
            return self._alone(groups)
        elif self.scale is None:
            grouping = assign_groups(table, compared, as_list(groups), rules)
        else:
            grouping = assign_values(table, compared[0], rules)
        responses = self._responses(grouping, all_wanted=all_wanted)
        if len(responses.groups) > 1:
            check_connectivity(responses, describe=False)
        return replace(responses, all_wanted=all_wanted)

    def _booklets(self, groups: Any) -> Grouping:
        answers, _ = self._answers(one_group(self.table))
        answered = given(interpret(answers, self.instructions, few=False).scores)
        booklets = assign_booklets(answered, answers.cells.items, answers.rows, len(self.table.frame))
        chosen = only_chosen(booklets, as_list(groups))
        check_count(chosen.labels)
        return chosen

    def _alone(self, groups: Any) -> Responses:
        hint = "Name the group column, if there is one, with group= (--group)."
        if groups is not None:
            raise DifAnchorError(f"groups= (--groups) chooses among the labels of a column. {hint}")
        try:
            return self._responses(one_group(self.table), all_wanted=True)
        except DifAnchorError as error:
            # The column that is no item may be a forgotten group.
            if NOT_AN_ITEM in str(error):
                raise DifAnchorError(f"{error} {hint}") from None
            raise

    def _responses(self, grouping: Grouping, *, all_wanted: bool) -> Responses:
        table, roles = self.table, self.roles
        answers, weightless = self._answers(grouping)
        alone = len(grouping.labels) == 1 and self.scale is None
        scored = interpret(answers, self.instructions, few=alone and len(answers.rows) < FEW_PERSONS)
        answering = given(scored.scores).any(axis=1)
        kept = answers.rows[answering]
        if not all_wanted:
            grouping = without_silent_groups(grouping, kept)
            larger = without_small_groups(grouping, scored.scores, answering, answers.rows)
            if larger is not grouping:
                # Their codes must not count among the items' categories either.
                return self._responses(larger, all_wanted=True)
        require_everybody(grouping, kept, "answered any item. Check items= (--items) and missing= (--missing).")
        membership = grouping.membership[kept]
        sampling = read_sampling(table, roles, kept, self.multiplier, self.instructions.rules)
        if roles.weights is not None and sampling.weights is not None and sampling.replication is None:
            refuse_counts(table.names[roles.weights], sampling.weights, scored.scores[answering], membership)
        elif roles.weights is None and roles.frequencies is None and (counts := possible_counts(table)):
            refuse_unused_counts(counts[0], scored.scores[answering], membership)
        exclusions, dropped = count_exclusions(grouping, weightless, len(answering) - len(kept), bool(self.layout.long))
        notes = *table.notes, *answers.notes, *grouping.notes, *dropped, *scored.notes
        responses = Responses(
            answers.cells.items,
            split_groups(grouping, answers, scored.scores, answering, sampling),
            scored.categories,
            notes=(*notes, *sampling.notes(grouping.labels, membership, sharing_expected=bool(self.layout.waves))),
            replication=sampling.replication,
            domains=_domains(self.domains, answers),
            exclusions=exclusions,
            index=answers.index,
            guessing=_guessing(self.guessing, answers, scored.categories),
        )
        if self.scale is None:
            return replace(responses, group_column=" and ".join(table.names[at] for at in roles.compared))
        return with_covariate(responses, table, roles.compared[0], kept, self.scale)

    def _answers(self, grouping: Grouping) -> tuple[RawAnswers, int]:
        """Those of the persons in the groups, and how many were left out for a weight of 0."""
        table, roles, layout = self.table, self.roles, self.layout
        read = partial(read_measurements, rules=self.instructions.rules) if self.instructions.continuous else read_cells
        if layout.long:
            answers = read_long(table, roles, grouping.membership, layout.items, layout.long, read)
        else:
            answers = read_wide(table, roles, grouping.membership, layout.items, read)
        if roles.weights is None:
            return answers, 0
        weighted = answers.take(numbers(table, roles.weights, answers.rows) != 0)
        require_everybody(grouping, weighted.rows, "has a weight above 0. Check weights= (--weights).")
        return weighted, len(answers.rows) - len(weighted.rows)


def _domains(domains: Any, answers: RawAnswers) -> tuple[tuple[str, str], ...]:
    items = answers.cells.items
    named = by_item(domains, items, answers.candidates, "domains")
    labels = [(item, label_of(label)) for item, label in named if value_of(label) is not None]
    return tuple((items[item], label) for item, label in one_per_item(labels, items, "domains").items())


def _guessing(
    guessing: Any, answers: RawAnswers, categories: Sequence[tuple[int, ...]]
) -> tuple[tuple[str, float], ...]:
    """A pattern may also match ordered items, which cannot be guessed."""
    items = answers.cells.items
    entries = {"*": guessing} if isinstance(guessing, Real) else guessing
    pairs = [(item, value_of(chance)) for item, chance in by_item(entries, items, answers.candidates, "guessing")]
    for item, chance in pairs:
        if not isinstance(chance, int | float) or not 0 <= chance < 1:
            raise DifAnchorError(
                f"guessing= (--guessing) gives {items[item]!r} the chance {chance!r}. It must be at least 0 and below "
                "1, such as 0.25 for four options."
            )
    chances = one_per_item(pairs, items, "guessing")
    binary = tuple((items[item], float(chance)) for item, chance in chances.items() if len(categories[item]) <= 2)
    if chances and not binary:
        raise DifAnchorError("guessing= (--guessing) names only ordered items, but it is for right/wrong ones.")
    return binary
