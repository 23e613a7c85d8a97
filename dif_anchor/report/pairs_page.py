"""What the report of each group against the reference holds."""

import math
from collections.abc import Mapping, Sequence

from dif_anchor.analyses.analyze.summary import finding_blocks, link_of, scalar_p_value
from dif_anchor.analyses.link.record import LARGEST_SET
from dif_anchor.analyses.link.summary import depends_on_anchor
from dif_anchor.analyses.pairs import all_groups, pairs_chapter
from dif_anchor.method.comparison import LEVEL
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.checks import failures
from dif_anchor.presentation.document import named
from dif_anchor.presentation.wording import criteria, dependable
from dif_anchor.report import methods, opening
from dif_anchor.report.analysis_charts import QUIET
from dif_anchor.report.analysis_methods import methods_paragraphs
from dif_anchor.report.charts import Intervals, Look, Mark, Strip, in_brackets
from dif_anchor.report.data_section import data_section
from dif_anchor.report.extras import Extras
from dif_anchor.report.link_charts import difference_axis
from dif_anchor.report.page import Choices, Facts, Fold, Opening, Page, Part, Section
from dif_anchor.text import counted

_ONE_PAIR = (
    "Item figures, item effects, sensitivity, other methods and model fit belong to one pair of groups. For those, "
    "make the report of that pair, with --groups REFERENCE,GROUP."
)


def pairs_page(analyses: Mapping[str, Analysis], notes: Sequence[str]) -> Page:
    pairs = list(analyses.values())
    first, data = pairs[0], all_groups(pairs)
    model = first.settings.model
    comparison = pairs_chapter(pairs)
    strips = [_strip(label, pair) for label, pair in analyses.items()]
    each: list[Part] = ["Cluster numbers hold only within one pair of groups."]
    each += [Fold(label, _details(pair), group=label) for label, pair in analyses.items()]
    facts = methods.provenance_facts(first.provenance, {"Clusters": criteria(first.settings)}) | {methods.DIGEST: ""}
    paired = "Each group was analysed with the reference alone. This describes the first such pair."
    sections = [
        Section("Comparison", comparison.title, comparison.blocks),
        Section("Each group", "What does each pair of groups show?", each),
        data_section(data, model, first.provenance, notes, audit=False),
        methods.methods_section([[paired], *methods_paragraphs(first, Extras())], facts, [_ONE_PAIR]),
    ]
    chart = Intervals(
        "Each group against the reference",
        "Lines and numbers are under each pair's largest set, with 95% intervals.",
        difference_axis(data, first.settings.family.unit),
        strips,
        {"Largest set": Look(), "Each cluster as the anchor": QUIET},
    )
    fitting = [pair for pair in pairs if not failures(pair.checks)]
    return Page(
        opening.title(data) + f", each with {named(data.groups[0])} alone" * (len(pairs) > 1),
        opening.subtitle(data, model),
        (None if fitting else opening.misfit_opening(first.checks)) or _opening(fitting, chart),
        sections,
        Choices(
            groups={strip.label: f"{strip.label} minus {named(data.groups[0])}: {strip.text}." for strip in strips}
        ),
    )


def _strip(label: str, pair: Analysis) -> Strip:
    if failures(pair.checks):
        return Strip(label, [], "the model does not fit", group=label)
    if isinstance(linked := link_of(pair), str):
        return Strip(label, [], "no answer", group=label)
    mark = Mark(*linked.findings.under(LARGEST_SET).comparisons[1, 0, [0, 2, 3]])
    clusters = [Mark(fit.means[1], look=QUIET) for fit in dependable(pair)]
    return Strip(label, [*clusters, mark], in_brackets(*mark[:3]), group=label)


def _details(pair: Analysis) -> list[Part]:
    return [*finding_blocks(pair), Facts({methods.DIGEST: pair.provenance.data_sha256})]


def _opening(pairs: Sequence[Analysis], chart: Intervals) -> Opening:
    """Of the pairs whose model fits."""
    answers = [strip.marks[-1] for strip in chart.strips if strip.marks]
    higher, lower = sum(mark.lower > 0 for mark in answers), sum(mark.upper < 0 for mark in answers)
    finding = (
        f"Of {counted(len(chart.strips), 'group')}, {higher} clearly {'has' if higher == 1 else 'have'} a higher mean "
        f"than {named(pairs[0].data.groups[0])}, and {lower} a lower one"
    )
    grounds = {
        "Assumes": "In each pair, the largest set of items that behave alike is a fair basis for comparing, or anchor. "
        f"Such items have no {opening.DIF}, in either group. No data can show whether that holds.",
        "Is there DIF?": _dif(pairs),
    }
    return Opening(finding, grounds=[Facts(grounds)], figure=chart)


def _dif(pairs: Sequence[Analysis]) -> str:
    tested = [pair for pair in pairs if not math.isnan(scalar_p_value(pair))]
    if not tested:
        return "Unknown: no group could be tested; see the notes."
    if not (rejected := [pair for pair in tested if scalar_p_value(pair) <= LEVEL]):
        return "None was detected in any group, at the 5% level."
    links = [(link_of(pair), scalar_p_value(pair)) for pair in rejected]
    depending = sum(depends_on_anchor(linked.findings, p) for linked, p in links if not isinstance(linked, str))
    return (
        f"Yes, for {len(rejected)} of {counted(len(tested), 'group')} tested, at the 5% level. For {depending}, the "
        "difference depends on the anchor beyond sampling error."
    )
