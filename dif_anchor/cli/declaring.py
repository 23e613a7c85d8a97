"""Three ways to declare options that click lacks."""

import csv
from collections.abc import Callable
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]


def listed(name: str, kind: Callable[..., Any] = click.STRING, metavar: str = "A,B,...", **details: Any) -> Decorator:
    """An option that takes values separated by commas, and may be repeated; None if it is absent."""

    def split(context: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> list[Any] | None:
        cells = [
            cell.strip()
            for entry in entries
            for row in csv.reader(entry.splitlines(), skipinitialspace=True)
            for cell in row
        ]
        return [kind(cell, option, context) for cell in cells if cell] if entries else None

    return click.option(name, multiple=True, callback=split, metavar=metavar, **details)


def single(name: str, remedy: str = "", **details: Any) -> Decorator:
    """An option that may be given only once. click would silently keep the last."""

    def only(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(set(values)) > 1:
            given = " and ".join(map(str, values))
            raise click.UsageError(f"{name} is given more than once ({given}), but takes one value. {remedy}".strip())
        return values[0] if values else None

    return click.option(name, multiple=True, callback=only, **details)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate
