"""The command that checks the model."""

from typing import Any

import click

import dif_anchor
from dif_anchor.cli import options
from dif_anchor.cli.showing import show
from dif_anchor.cli.targets import check_targets
from dif_anchor.method import defaults


@click.command()
@options.data
@click.option(
    "--rmsd-threshold", default=defaults.RMSD_THRESHOLD, show_default=True, help="The RMSD above which an item misfits."
)
@click.option(
    "--q3-threshold",
    default=defaults.Q3_THRESHOLD,
    show_default=True,
    help="How far above the group's average a dependent pair's Q3 lies.",
)
@options.together(options.model, options.backend, options.json)
@click.option("--out", metavar="DIR", help="Also write all tables into this folder.")
def diagnose(as_json: bool, out: str | None, **settings: Any) -> None:
    """Check item fit and local independence within each group."""
    check_targets(out=out)
    diagnosis = dif_anchor.diagnose(options.take_responses(settings), **settings)
    if out is not None:
        diagnosis.export(out)
    show(diagnosis, as_json)
