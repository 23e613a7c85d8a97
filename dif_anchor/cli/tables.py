"""The options for tables of item parameters, and for item banks."""

from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dif_anchor
from dif_anchor.cli.console import remark
from dif_anchor.cli.data_options import source_of
from dif_anchor.cli.declaring import single, together
from dif_anchor.cli.delivery import Delivery
from dif_anchor.files import as_path, check_target
from dif_anchor.text import listing

if TYPE_CHECKING:
    from dif_anchor import AnchoredResult, Parameters

parameters = together(
    click.option(
        "--parameters", is_flag=True, help="The files hold item parameters. One file is recognised without it."
    ),
    single("--values", metavar="intercept|difficulty|d", help="What a table with a column per group holds."),
)
bank = together(
    single("--bank", metavar="FILE", help="Put the persons on the scale of these item parameters."),
    single("--write-bank", metavar="FILE.csv", help="Also write the bank with its new and recalibrated items."),
)


def take_parameters(settings: dict[str, Any]) -> "Parameters | None":
    """The table that the options describe, which are then removed; None if they describe responses."""
    from dif_anchor.reading.parameters.read import MODELS
    from dif_anchor.reading.parameters.tidy import NoParametersError

    values = settings.pop("values")
    declared = settings.pop("parameters") or values
    reading = list(signature(dif_anchor.read_responses).parameters)[1:]
    shared = {name: settings[name] for name in ("groups", "sheet", "encoding")}
    others = [f"--{name.replace('_', '-')}" for name in reading if name not in shared and settings[name]]
    if declared and others:
        raise click.UsageError(f"A table of parameters cannot be read with {listing(others)}. Leave that out.")
    if not declared and (others or settings["bank"] or len(settings["files"]) > 1):
        return None
    model = settings["model"] if settings["model"] in MODELS else None
    try:
        table = dif_anchor.read_parameters(source_of(settings["files"]), values=values, model=model, **shared)
    except NoParametersError:
        if declared:
            raise
        return None
    for name in ("files", *reading):
        del settings[name]
    return table


def take_bank(settings: dict[str, Any], output: Delivery, inputs: Sequence[Path]) -> str | None:
    """Where the updated bank goes, once it is sure that no output would replace an input or another output."""
    target = settings.pop("write_bank")
    if settings["bank"] is not None:
        inputs = [*inputs, as_path(settings["bank"]).resolve()]
    elif target is not None:
        raise click.UsageError("--write-bank updates a bank. Name that with --bank.")
    output.check(inputs)
    if target is not None:
        check_target(target, inputs)
    return None if target is None else str(target)


def write_bank(fitted: "AnchoredResult", target: str) -> None:
    fitted.write_bank(target)
    counts = fitted.bank.drop_duplicates("item")["status"].value_counts()
    remark(
        f"Wrote the bank to {target}. Its items: {listing(f'{count} {status}' for status, count in counts.items())}."
    )
