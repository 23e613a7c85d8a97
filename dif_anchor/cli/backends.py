"""The commands about estimators."""

from typing import Any

import click

import dif_anchor
from dif_anchor.cli import options
from dif_anchor.cli.showing import show
from dif_anchor.presentation.document import Grid, Summary


@click.command()
def backends() -> None:
    """List the estimators, and what each still needs."""
    from dif_anchor.backend.registry import backend_statuses

    rows = [(status.name, "yes" if status.usable else "no", status.detail) for status in backend_statuses()]
    click.echo(str(Summary.of([Grid(("Backend", "Usable", "Version, or what to install"), rows, "lll")])))


@click.command()
@options.data
@options.listed("--backends", metavar="A,B", default=["native,mirt"], show_default=True, help="The two estimators.")
@options.together(options.criteria, options.rule, options.model, options.json)
def validate(as_json: bool, **settings: Any) -> None:
    """Check that two estimators agree on your data.

    Exits with 0 if their clusters are identical and their means and variances agree within 2% of a
    standard error, and with 1 if not.
    """
    validation = dif_anchor.validate(options.take_responses(settings), **settings)
    show(validation, as_json)
    click.get_current_context().exit(0 if validation.agree else 1)
