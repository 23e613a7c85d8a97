"""The commands that analyse one data set."""

from typing import TYPE_CHECKING, Any

import click

import dif_anchor
from dif_anchor.cli import options, writing
from dif_anchor.cli.showing import show
from dif_anchor.method.defaults import SWEEP_INTERCEPT_THRESHOLDS, SWEEP_SLOPE_THRESHOLDS

if TYPE_CHECKING:
    from dif_anchor.data.responses import Responses

_analysis_options = options.together(
    options.criteria,
    options.rule,
    options.model,
    options.backend,
    options.json,
    click.option("--pairs", is_flag=True, help="Analyse each group against the reference, in place of all jointly."),
    writing.declared,
)
_DEMO_TRUTH = (
    "This example is simulated. The true mean difference is 1 and the true variance ratio is 1. Items 1-6 have no "
    "DIF; 7-12 differ in intercept, 13-18 in slope, and 19-24 in both."
)


@click.command()
@_analysis_options
def demo(**settings: Any) -> None:
    """Analyse a built-in simulated example."""
    from dif_anchor.simulation import Design, generate

    click.echo(f"{_DEMO_TRUTH}\n", err=True)
    _analyze(generate(Design(persons=(10_000, 10_000)), seed=1).responses, **settings)


@click.command()
@options.data
@_analysis_options
def analyze(**settings: Any) -> None:
    """Find the item clusters, and compare the groups under each."""
    _analyze(options.take_responses(settings), **settings)


@click.command()
@options.data
@options.listed(
    "--slope-thresholds", click.FLOAT, default=[",".join(map(str, SWEEP_SLOPE_THRESHOLDS))], show_default=True
)
@options.listed(
    "--intercept-thresholds",
    click.FLOAT,
    default=[",".join(map(str, SWEEP_INTERCEPT_THRESHOLDS))],
    show_default=True,
)
@options.together(options.rule, options.model, options.backend, options.json)
def sweep(as_json: bool, **settings: Any) -> None:
    """Repeat the analysis over a grid of thresholds."""
    show(dif_anchor.sweep(options.take_responses(settings), **settings), as_json)


def _analyze(responses: "Responses", as_json: bool, pairs: bool, **settings: Any) -> None:
    outputs = writing.Outputs.take(settings)
    outputs.check(responses, pairs=pairs)
    own = outputs.own_anchor(responses, settings["model"], settings["backend"])
    result = (dif_anchor.analyze_pairs if pairs else dif_anchor.analyze)(responses, **settings)
    show(result, as_json)
    outputs.write(result, responses, settings["backend"], own)
