"""The commands that work from a saved anchored fit."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dif_anchor
from dif_anchor.cli import options
from dif_anchor.cli.console import remark, say, say_notes
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import as_path, check_target, replacing
from dif_anchor.method.defaults import LANGUAGES, SCORING_METHODS
from dif_anchor.presentation.document import Grid, Summary, number

if TYPE_CHECKING:
    from dif_anchor.analyses.anchored.result import AnchoredResult

_fit = click.argument("fit", metavar="FIT.json")


@click.command()
@_fit
@options.data
@click.option("--as-group", metavar="LABEL", help="The fit's group that all these persons belong to; for --group.")
@click.option(
    "--method",
    type=click.Choice(SCORING_METHODS, case_sensitive=False),
    default=SCORING_METHODS[0],
    show_default=True,
    help="The posterior mean, or the weighted likelihood estimate.",
)
@click.option("--plausible-values", "n", type=int, metavar="N", help="Also draw so many plausible values.")
@options.listed("--condition", help="Columns of FILE that the plausible values are conditioned on.")
@options.listed("--categorical", help="Further such columns, whose numbers stand for categories.")
@click.option("--seed", type=int, default=0, show_default=True, help="Decides the plausible values.")
@click.option("--out", required=True, metavar="FILE.csv", help="Where the scores go.")
def score(fit: str, as_group: str | None, method: str, n: int | None, seed: int, out: str, **settings: Any) -> None:
    """Score persons, old or new, under what `anchor --save` wrote."""
    from dif_anchor.analyses.anchored.persons import Persons, with_row_numbers
    from dif_anchor.presentation.export import write_long_csv
    from dif_anchor.reading.background import read_background

    plain, categorical = settings.pop("condition") or [], settings.pop("categorical") or []
    if (plain or categorical) and n is None:
        raise click.UsageError("--condition and --categorical are for plausible values. Add --plausible-values 10.")
    if Path(out).suffix.lower() != ".csv":
        raise click.UsageError(f"The scores are a CSV file, so --out must end in .csv, which {out} does not.")
    record = _anchored(fit).record
    source, keywords = options.take_reading(settings)
    responses = dif_anchor.read_responses(source, **keywords)
    inputs = (as_path(fit).resolve(), *responses.files)
    check_target(out, inputs)
    persons = Persons.of(record, responses, as_group)
    table, notes = persons.scores(method), responses.notes
    if n is not None:
        condition = None
        if plain or categorical:
            condition, of_codes = read_background(source, keywords, plain, categorical, responses)
            notes = (*notes, *of_codes)
        values = persons.plausible_values(n, condition, seed)
        table = table.assign(**{name: values[name].to_numpy() for name in values.columns[-n:]})
        notes = (*notes, *values.attrs["notes"])
    with replacing(out, inputs) as draft:
        write_long_csv(with_row_numbers(table, responses), draft)
    rows = [(str(label), f"{size:,}", number(own)) for label, size, own in persons.reliability([method]).itertuples()]
    say(str(Summary.of([Grid(("Group", "Persons scored", f"Reliability of the {method.upper()}"), rows, "lrr")])))
    remark(f"Wrote the scores to {out}.")
    say_notes(notes)


@click.command()
@_fit
@options.data
@click.option("--language", type=click.Choice(LANGUAGES, case_sensitive=False), default=LANGUAGES[0], show_default=True)
@click.option("--out", required=True, metavar="DIR", help="Where the code and its data go.")
def syntax(fit: str, language: str, out: str, **settings: Any) -> None:
    """Write R code that repeats what `anchor --save` wrote, and the scored answers that it reads."""
    code, _ = _anchored(fit).export_syntax(out, options.take_responses(settings), language)
    say(f"Wrote {code.name} and its data to {out}. In that folder, run: Rscript {code.name}")


def _anchored(path: str) -> "AnchoredResult":
    result = dif_anchor.load(path)
    if not isinstance(result, dif_anchor.AnchoredResult):
        raise DifAnchorError(
            f"{path} holds a result of the kind '{result.kind}', which has no common scale. Choose an anchor, and save "
            "that fit with `dif-anchor anchor --anchor ITEMS --save FIT.json`."
        )
    return result
