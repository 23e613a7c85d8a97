"""The sections that close every report: the data, and how the results were made."""

from collections.abc import Mapping, Sequence

from dif_anchor.method.record import Analysis, Dataset
from dif_anchor.presentation.document import Bullets, Grid, Heading
from dif_anchor.presentation.tables import persons_table
from dif_anchor.presentation.wording import criteria
from dif_anchor.report.extras import Extras
from dif_anchor.report.methods import cited_in, methods_paragraphs
from dif_anchor.report.page import Aside, Facts, Part, References, Section

DIGEST = "SHA-256 of the responses"


def notes_parts(notes: Sequence[str]) -> list[Part]:
    heading = Heading("Notes on what was dropped, merged, recoded or doubtful")
    return [heading, Bullets(notes) if notes else "There are none."]


def persons_grid(data: Dataset) -> Grid:
    rows = [(status[0].upper() + status[1:], f"{count:,}") for status, count in persons_table(data).to_numpy()]
    return Grid(("Rows of the input", "Count"), rows, "lr")


def provenance_facts(analysis: Analysis, extras: Extras) -> dict[str, str]:
    made, settings = analysis.provenance, analysis.settings
    facts = {
        "Software": f"dif-anchor {made.package_version}",
        "Backend": f"{made.backend} {made.backend_version}{'' if made.exact else ', approximate'}",
        "Settings": f"model {settings.model}, {criteria(settings)}",
        "Tied in step 2": ", ".join(step.tied_item for step in analysis.steps if step.tied_item),
        "Sample design": analysis.data.design or "simple random sample",
        "Bootstrap seed": str(extras.bootstrap.seed) if extras.bootstrap else "",
        DIGEST: made.data_sha256,
    }
    return {name: value for name, value in facts.items() if value}


def methods_section(analysis: Analysis, extras: Extras, facts: Mapping[str, str], *, paired: bool = False) -> Section:
    paragraphs = methods_paragraphs(analysis, extras, paired=paired)
    parts: list[Part] = [Facts(facts)]
    if extras.absent:
        parts += [Heading("Not in this report"), Bullets(list(extras.absent.values()))]
    parts += [
        Heading("Methods"),
        Aside("This text follows the settings above. You may adapt it for a paper."),
        *paragraphs,
        Heading("References"),
        References(cited_in(" ".join(paragraphs))),
    ]
    return Section("Methods", "How was this made?", parts)
