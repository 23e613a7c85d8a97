"""Results go to standard output, and their notes to standard error."""

from typing import TYPE_CHECKING

import click

from dif_anchor.presentation.document import printable

if TYPE_CHECKING:
    from dif_anchor.analyses.base import BaseResult


def show(result: "BaseResult", as_json: bool) -> None:
    click.echo(result.to_json().rstrip() if as_json else str(result.summary(notes=False)))
    show_notes(result.notes)


def show_notes(notes: tuple[str, ...]) -> None:
    if notes:
        click.echo("\n".join(["", *(f"Note: {printable(note)}" for note in notes)]), err=True)
