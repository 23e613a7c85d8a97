"""How answers become scores, in order: `missing`, `recode`, a study's rules or ordered levels, `key`, `reverse`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value, as_list, value_of
from dif_anchor.reading.codes import Coded, ItemCells, ItemRules, Rules, apply_rules, level_scores
from dif_anchor.reading.end_codes import refuse_labelled_ends, refuse_misplaced_ends
from dif_anchor.reading.keys import Key, apply_key, make_key
from dif_anchor.reading.layouts import RawAnswers
from dif_anchor.reading.measurements import measure
from dif_anchor.reading.names import find_names
from dif_anchor.reading.presets import item_scores
from dif_anchor.reading.scoring import Scored, score, with_points, with_reversed
from dif_anchor.reading.studies import StudyLayout
from dif_anchor.text import counted, listing


@dataclass(frozen=True, eq=False)
class Instructions:
    """What the user said about the answers. `items_named` is false if every other column was taken for an item."""

    rules: Rules
    key: Any
    reverse: Any
    study: StudyLayout | None
    items_named: bool
    continuous: bool


def interpret(answers: RawAnswers, instructions: Instructions, *, few: bool) -> Scored:
    """With `few` persons, the codes have gaps by chance. Such data can only be scored, and the fit then checks them."""
    cells = answers.cells
    rules = instructions.rules.of_items(cells.items, answers.candidates)
    reverse = find_names(as_list(instructions.reverse), cells.items, "item to reverse")
    if isinstance(cells, ItemCells):
        return with_reversed(_score(cells, answers, rules, instructions, few=few), reverse, cells.items)
    values, notes = measure(cells, rules, reverse, items_named=instructions.items_named, few=few)
    return Scored(values, ((),) * len(cells.items), tuple(notes))


def _score(
    cells: ItemCells, answers: RawAnswers, rules: list[ItemRules], instructions: Instructions, *, few: bool
) -> Scored:
    study = instructions.study
    key = make_key(instructions.key, cells, answers.candidates, in_study=study is not None)
    rules, by_study, study_notes = _with_study(cells, rules, key, study) if study else (rules, set[int](), [])
    rules, level_notes = _with_levels(cells, rules, by_study.union(key))
    coded = apply_rules(cells, rules)
    coded = replace(coded, notes=(*coded.notes, *study_notes, *level_notes))
    coded = apply_key(cells, coded, key, rules, answers.locate, few=few)
    coded, allowed = with_points(cells, coded)
    allowed |= {item: set(own.preset.values()) for item, own in enumerate(rules) if own.preset and item not in key}
    if few:
        allowed = {item: {code for code in own if isinstance(code, int)} for item, own in enumerate(coded.used)}
    scored = score(cells, coded, allowed, instructions.items_named or few, answers.locate)
    kept = [own.intended if item in by_study else own.recode.values() for item, own in enumerate(rules)]
    if cells.labels or cells.levels:
        refuse_labelled_ends(cells.items, scored.categories, _labels_of_codes(cells, coded, key), kept)
    refuse_misplaced_ends(cells.items, scored.scores, scored.categories, kept)
    return scored


def _with_study(
    cells: ItemCells, rules: Sequence[ItemRules], key: Key, study: StudyLayout
) -> tuple[list[ItemRules], set[int], list[Note]]:
    """The rules with the study's scores, the items that have some, and what they are."""
    new, meanings = [], dict[Value, set[Value]]()
    for item, (name, own) in enumerate(zip(cells.items, rules, strict=True)):
        written = {code for code in cells.written(item) if code not in own.missing and not own.entry_for(code)}
        preset = item_scores(study, name, written, cells.labels.get(item, {}), keyed=item in key)
        new.append(replace(own, preset=preset))
        for code, meaning in preset.items():
            meanings.setdefault(meaning, set()).add(code)
    scored = {item for item, own in enumerate(new) if own.preset}
    clauses = []
    for meaning in sorted(meanings, key=str):
        codes = sorted(sorted(map(repr, meanings[meaning])), key=len)
        clauses.append(f"{listing(codes, 20)} as {'no response' if meaning is None else meaning}")
    sentence = f"By the rules of {study.title}, which go item by item, read {'; '.join(clauses)}."
    return new, scored, [Note("study", sentence)] if clauses else []


def _with_levels(cells: ItemCells, rules: Sequence[ItemRules], settled: set[int]) -> tuple[list[ItemRules], list[Note]]:
    new, orders = list(rules), dict[tuple[str, ...], list[str]]()
    for item, levels in cells.levels.items():
        if item not in settled and (preset := level_scores(levels, rules[item])):
            new[item] = replace(rules[item], preset=preset)
            orders.setdefault(tuple(own for own in levels if value_of(own) in preset), []).append(cells.items[item])
    return new, [
        Note(
            "codes_recoded",
            f"Read the levels {' < '.join(order)} as 0 to {len(order) - 1} in {counted(len(items), 'item')} "
            f"({listing(items, 4)}).",
        )
        for order, items in orders.items()
    ]


def _labels_of_codes(cells: ItemCells, coded: Coded, key: Key) -> list[Mapping[Value, tuple[Value, str]]]:
    """For each item's codes, what is written for them and their label. Under a key, any wrong option is just wrong."""
    found: list[Mapping[Value, tuple[Value, str]]] = []
    for item, codes in enumerate(coded.codes):
        labels = {value_of(level): level for level in cells.levels.get(item, ())} | dict(cells.labels.get(item, {}))
        pairs = () if item in key else zip(cells.values, codes, strict=True)
        found.append({code: (value, labels[value]) for value, code in pairs if value in labels and code is not None})
    return found
