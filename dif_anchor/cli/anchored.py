"""The commands for what follows the choice of an anchor."""

from typing import Any

import click

import dif_anchor
from dif_anchor.cli import options
from dif_anchor.cli.showing import show
from dif_anchor.cli.targets import check_targets
from dif_anchor.method.defaults import ADJUSTMENTS


@click.command()
@options.data
@options.listed("--anchor", required=True, help="The items assumed to work alike in all groups.")
@click.option(
    "--adjust",
    type=click.Choice(list(ADJUSTMENTS), case_sensitive=False),
    default="holm",
    show_default=True,
    help="How the other items' p-values allow for their number; bh bounds the false discovery rate.",
)
@options.together(options.model, options.backend, options.json)
@click.option("--out", metavar="DIR", help="Also write all tables, and each person's score, into this folder.")
def anchor(as_json: bool, out: str | None, **settings: Any) -> None:
    """Compare the groups and test the other items under an anchor of your choice."""
    check_targets(out=out)
    responses = options.take_responses(settings)
    result = dif_anchor.fit_anchored(responses, **settings)
    if out is not None:
        result.export(out, responses)
    show(result, as_json)
