"""The command that shows the rival anchor methods."""

from typing import Any

import click

import dif_anchor
from dif_anchor.analyses.rivals.catalogue import METHODS, RANKINGS
from dif_anchor.cli import options
from dif_anchor.cli.showing import show
from dif_anchor.cli.targets import check_targets


@click.command()
@options.data
@options.listed("--methods", help=f"Some of {', '.join(METHODS)}.  [default: all]")
@click.option(
    "--forward-ranking",
    type=click.Choice(RANKINGS, case_sensitive=False),
    default=RANKINGS[0],
    show_default=True,
    help="How the forward method ranks items: by test statistics or by p-values.",
)
@options.together(options.criteria, options.rule, options.model, options.backend, options.json)
@click.option("--plot", metavar="FILE.png", help="Also draw methods and clusters, as PNG, PDF or SVG.")
def compare(as_json: bool, plot: str | None, **settings: Any) -> None:
    """Show the usual anchor methods beside the clusters."""
    responses = options.take_responses(settings)
    check_targets(responses.files, plot=plot)
    result = dif_anchor.compare_anchors(responses, **settings)
    if plot is not None:
        result.plot(plot)
    show(result, as_json)
