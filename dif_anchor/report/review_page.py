"""What the report of a review holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.analyses.review.curves import curves_of
from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.analyses.review.summary import assumption, flagged_blocks, placed, rule, verdict
from dif_anchor.analyses.review.tables import is_continuous
from dif_anchor.presentation.document import named
from dif_anchor.report import methods, opening
from dif_anchor.report.charts import Axis, Intervals, Line, Lines, Look, Mark, Plot, Strip, in_brackets
from dif_anchor.report.curves import FOCAL, REFERENCE, score_axis
from dif_anchor.report.data_section import data_section
from dif_anchor.report.link_charts import shift_meaning
from dif_anchor.report.page import Choices, Facts, Fold, Opening, Page, Part, Section
from dif_anchor.text import counted, listing

_FLAGGED, _SHAPED = Look.of(2)._replace(marker="o"), Look.of(2)._replace(marker="D")
_MOST_FIRST_ROWS = 20
_MOST_CURVES = 120


def review_page(record: ReviewRecord, table: pd.DataFrame) -> Page:
    data, judged, flagged = record.data, table.dropna(subset="logit_dif"), table[table["flagged"]]
    several = len(data.groups) > 2
    everything: list[Part] = [
        Fold(
            named(str(group), "Group"),
            [_shifts(record, rows, "Every item's shift")],
            group=str(group),
            starts_open=not several,
        )
        for group, rows in judged.groupby("group")
    ]
    misfit = opening.misfit_opening(record.checks)
    shown_already = not (misfit or several or len(judged) > _MOST_FIRST_ROWS)
    planned = [
        Section("Flagged items", "Which items should be reviewed?", flagged_blocks(record, table)),
        Section("Curves", "What does their DIF look like?", [_curves(record, flagged)] if len(flagged) else []),
        Section(
            "All items",
            "How far is each item shifted?",
            [] if shown_already else everything,
        ),
        data_section(data, record.model, record.provenance, record.notes),
        methods.review_methods(record, table),
    ]
    return Page(
        f"Item review along {data.covariate.name}" if data.covariate else f"Item review: {opening.title(data)}",
        opening.subtitle(data, record.model),
        misfit or _opening(record, table, judged),
        [section for section in planned if section.parts],
        Choices(groups={group: _group_line(group, flagged) for group in data.groups[1:]} if several else {}),
    )


def _opening(record: ReviewRecord, table: pd.DataFrame, judged: pd.DataFrame) -> Opening:
    finding, _, caveat = verdict(record, table).partition(". ")
    grounds = {
        "Flagged": f"Fair items have no {opening.DIF}, in whichever group. {rule(record)}",
        "Assumes": assumption(record, table),
    }
    facts = [Facts(grounds | ({"Undecided": caveat} if caveat else {}))]
    if judged.empty:
        return Opening(finding.rstrip("."), grounds=facts)
    first = judged.iloc[0]
    direction = "lower" if first["logit_dif"] > 0 else "higher"
    title = f"The {_MOST_FIRST_ROWS} most doubtful shifts" if len(judged) > _MOST_FIRST_ROWS else "Every item's shift"
    return Opening(
        finding.rstrip("."),
        in_brackets(*first[["logit_dif", "logit_dif_lower", "logit_dif_upper"]]),
        f"The shift of {first['item']}, which heads the list, {shift_meaning(record.model)} with its 95% interval. At "
        f"the same level of the trait, its scores are {direction} {placed(record, first['group'])} "
        f"than {placed(record, first['reference'])}{'' if first['flagged'] else ', but not by enough for a flag'}.",
        facts,
        _shifts(record, judged[:_MOST_FIRST_ROWS], title),
    )


def _label(record: ReviewRecord, row: Mapping[Any, Any]) -> str:
    return f"{row['item']} in {named(row['group'])}" if len(record.data.groups) > 2 else str(row["item"])


def _shifts(record: ReviewRecord, rows: pd.DataFrame, title: str) -> Intervals:
    strips = []
    for row in rows.to_dict("records"):
        look = (_FLAGGED if row["kind"] == "difficulty" else _SHAPED) if row["flagged"] else Look()
        mark = Mark(row["logit_dif"], row["logit_dif_lower"], row["logit_dif_upper"], look)
        strips.append(Strip(_label(record, row), [mark], in_brackets(*mark[:3]), group=row["group"]))
    note = (
        f"To the right of 0, scores are lower {placed(record)} than {placed(record, record.data.groups[0])}, at "
        "the same level of the trait. Lines are 95% intervals."
    )
    keys = {"Flagged": _FLAGGED, "Flagged, and its curves differ in shape": _SHAPED, "Not flagged": Look()}
    return Intervals(title, note, f"Shift, {shift_meaning(record.model)}", strips, keys)


def _curves(record: ReviewRecord, flagged: pd.DataFrame) -> Lines:
    data, plots = record.data, []
    trait = f"The trait, in {record.layout.family.unit}; 0 is the mean of {named(data.groups[0])}"
    for row in flagged[:_MOST_CURVES].to_dict("records"):
        own = curves_of(record, row["item"], row["group"])
        lines = []
        for side, look in enumerate((REFERENCE, FOCAL)):
            seen = Line(own.band_traits[side], own.band_scores[side], look, kind="dots")
            lines += [Line(own.traits, own.scores[side], look), seen]
        y = Axis.over("", np.ravel(own.scores)) if is_continuous(record) else score_axis(own.top, 3)
        x = Axis(trait, own.traits[0], own.traits[-1])
        plots.append(Plot(f"{_label(record, row)}: {row['grade']}", x, y, lines, group=row["group"]))
    note = "The expected score at each level of the trait. A gap between the curves is DIF."
    if not data.covariate:
        note += " Dots are the scores observed in bands of the trait; if they leave their curve, the model fits badly."
    note += f" These are the worst {_MOST_CURVES} of {len(flagged):,}." * (len(flagged) > _MOST_CURVES)
    focal = named(data.groups[1]) if len(data.groups) == 2 else "The group named"
    return Lines(
        "The flagged items' curves", note, plots, {f"{named(data.groups[0])} (reference)": REFERENCE, focal: FOCAL}
    )


def _group_line(group: str, flagged: pd.DataFrame) -> str:
    own = flagged[flagged["group"] == group]
    names = (f"{item} ({shift:+.2f})" for item, shift in zip(own["item"], own["logit_dif"], strict=True))
    which = f", with their shifts (+ means lower scores): {listing(names, len(own))}" if len(own) else ""
    return f"{named(group, 'Group')}: {counted(len(own), 'item')} flagged{which}."
