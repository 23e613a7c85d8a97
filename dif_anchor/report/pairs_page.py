"""What the report of each group against the reference holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from dif_anchor.analyses.analyze.noise import noise_check
from dif_anchor.analyses.analyze.summary import finding_blocks
from dif_anchor.analyses.pairs import all_groups, pairs_chapter
from dif_anchor.method.comparison import LEVEL, invariance_tests
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.checks import failures, misfit_clause
from dif_anchor.presentation.figures.standings import pairs_figure
from dif_anchor.presentation.wording import introduction
from dif_anchor.report import methods, opening
from dif_anchor.report.analysis_page import notes_parts, persons_grid
from dif_anchor.report.extras import Extras
from dif_anchor.report.page import Aside, Facts, Fold, Page, Part, Picture, Section
from dif_anchor.text import counted

_ONE_PAIR = (
    "Item figures, item effects, sensitivity, other methods and model fit belong to one pair of groups. For those, "
    "make the report of that pair, with --groups REFERENCE,GROUP."
)


def pairs_page(analyses: Mapping[str, Analysis], notes: Sequence[str]) -> Page:
    pairs = list(analyses.values())
    first = pairs[0]
    data = all_groups(pairs)
    comparison = pairs_chapter(pairs)
    described = introduction(data, first.settings.model, first.provenance).blocks
    answers = {
        opening.DIF: _dif(pairs),
        opening.NOISE: _noise(pairs),
        opening.ANCHOR: opening.joint_answer(pairs),
    }
    facts = methods.provenance_facts(replace(first, steps=()), Extras())
    del facts[methods.DIGEST]
    each: list[Part] = ["Cluster numbers hold only within one pair of groups."]
    each += [Fold(label, _details(pair)) for label, pair in analyses.items()]
    sections = [
        Section("Comparison", comparison.title, comparison.blocks),
        Section("Each group", "What does each pair of groups show?", each),
        Section(
            "Data",
            "What went into the analysis?",
            [*described, persons_grid(data), *notes_parts(notes)],
        ),
        methods.methods_section(first, Extras(absent={"pair": _ONE_PAIR}), facts, paired=True),
    ]
    return Page(
        opening.title(data) + ", one at a time" * (len(pairs) > 1),
        opening.subtitle(data, first.settings.model),
        answers,
        [Picture(partial(pairs_figure, analyses)), Aside(opening.TERMS + opening.pointer_to(notes))],
        sections,
    )


def _details(pair: Analysis) -> list[Part]:
    return [*finding_blocks(pair), Facts({methods.DIGEST: pair.provenance.data_sha256})]


def _dif(pairs: Sequence[Analysis]) -> str:
    if all(failures(pair.checks) for pair in pairs):
        return f"Unknown: {misfit_clause(pairs[0].checks)}."
    p_values = [invariance_tests(pair)[2]["p_value"] for pair in pairs if not failures(pair.checks)]
    if not (rejected := [p_value <= LEVEL for p_value in p_values if not math.isnan(p_value)]):
        return "Unknown: the scalar model could not be tested for any group; see the notes."
    fate = "is rejected" if any(rejected) else "stands"
    return f"{_tally(rejected, 'None was detected')}: at the 5% level, the model in which all items work alike {fate}."


def _noise(pairs: Sequence[Analysis]) -> str:
    if not (beyond := [check.exceeds_noise for pair in pairs if (check := noise_check(pair)) is not None]):
        return "Not checked: that needs standard errors, and a number of clusters that was not fixed."
    more = "more" if any(beyond) else "no more"
    return f"{_tally(beyond, 'Not by their number')}: there are {more} clusters than sampling noise alone would give."


def _tally(findings: Sequence[bool], otherwise: str) -> str:
    return f"Yes, for {sum(findings)} of {counted(len(findings), 'group')} tested" if any(findings) else otherwise
