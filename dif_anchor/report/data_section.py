"""The account of the data that every report gives."""

from collections.abc import Sequence

from dif_anchor.method.record import Dataset, Provenance
from dif_anchor.presentation.document import Bullets, Grid, Heading, items_cell, number
from dif_anchor.presentation.tables import audit_table, codes_in_words, persons_table
from dif_anchor.presentation.wording import introduction
from dif_anchor.report.page import Aside, Fold, Part, Section, folded_if_long

_MOST_SIDE_BY_SIDE = 5


def data_section(
    data: Dataset, model: str, provenance: Provenance, notes: Sequence[str], *, audit: bool = True
) -> Section:
    """Without `audit`, the items' counts and mean scores are left out."""
    *who, what = introduction(data, model, provenance).blocks
    parts: list[Part] = [*who, what]
    if not data.from_table:
        parts = [*folded_if_long("Where the rows of the input went", [what, _persons_grid(data)])]
        parts += [_audit(data)] if audit else []
    return Section("Data and notes", "What went into the analysis?", [*parts, *notes_parts(notes)])


def notes_parts(notes: Sequence[str]) -> list[Part]:
    heading = Heading("Notes on what was dropped, merged, recoded or doubtful")
    return [heading, Bullets(notes) if notes else "There are none."]


def _persons_grid(data: Dataset) -> Grid:
    rows = [(status[0].upper() + status[1:], f"{count:,}") for status, count in persons_table(data).to_numpy()]
    return Grid(("Rows of the input", "Count"), rows, "lr")


def _audit(data: Dataset) -> Fold:
    """The groups side by side where they are few, and else each in a fold of its own."""
    reading = Aside(
        "Mean scores are unweighted, with the number of answers in parentheses. Codes are those of scores 0, 1, and "
        "so on; a plus sign joins merged ones."
    )
    counts = audit_table(data)[["mean_score", "n_answered"]].itertuples(index=False)
    cells = [f"{number(mean)} ({count:,})".strip() for mean, count in counts]
    n_items = len(data.items)
    columns = {
        name: cells[at * n_items : (at + 1) * n_items] for at, name in enumerate(data.samples) if data.persons[at]
    }

    def grid(shown: dict[str, list[str]]) -> Grid:
        rows = zip(map(items_cell, data.items), codes_in_words(data), *shown.values(), strict=True)
        return Grid(("Item", "Codes", *shown), list(rows), "ll" + "r" * len(shown))

    parts: list[Part] = [Fold(name, [grid({name: own})], group=name) for name, own in columns.items()]
    if len(columns) <= _MOST_SIDE_BY_SIDE:
        parts = [grid(columns)]
    return Fold("Answers and mean score by item and group", [reading, *parts])
