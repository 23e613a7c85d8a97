"""The commands that mirror one call each."""

from typing import Any

import click
from click.core import ParameterSource

import dif_anchor
from dif_anchor.analyses.rivals.catalogue import METHODS, RANKINGS
from dif_anchor.cli import delivery, options, tables
from dif_anchor.cli.console import say
from dif_anchor.cli.delivery import Delivery
from dif_anchor.method import defaults
from dif_anchor.method.defaults import SWEEP_INTERCEPT_THRESHOLDS, SWEEP_SLOPE_THRESHOLDS
from dif_anchor.presentation.document import Grid, Summary


@click.command()
@options.data
@options.listed("--trust", help="Items known to have no DIF. They add the answer under that assumption.")
@options.listed("--testlets", help="A pattern or range for each testlet, for the linking error if DIF cancels out.")
@tables.parameters
@tables.bank
@options.chosen_model
@click.option("--seed", type=int, default=0, show_default=True, help="Decides the draws behind the intervals.")
@options.backend
@delivery.declared(out="all tables and figures", plot="the items in their sets, or the standings of many groups")
def link(**settings: Any) -> None:
    """Compare the groups, with intervals that include the choice of anchor.

    FILE holds responses or, without --group, may hold item parameters.
    """
    output = Delivery.take(settings)
    source = tables.take_parameters(settings) or output.read(settings)
    target = tables.take_bank(settings, output, source.files)
    linked = dif_anchor.link(source, **settings)
    if target is not None:
        tables.write_bank(linked.fit(), target)
    output.deliver(linked)


@click.command()
@options.data
@options.listed("--anchor", help="The items assumed to have no DIF.  [default: the largest set that behaves alike]")
@options.chosen_model
@click.option("--seed", type=int, default=0, show_default=True, help="Decides the draws behind the chances.")
@options.backend
@click.option("--workbook", metavar="FILE.xlsx", help="Also write the list as a workbook for item writers.")
@delivery.declared(out="the workbook, the report, all tables and all figures", plot="the flagged items' curves")
def review(**settings: Any) -> None:
    """List the items that work differently in a group, the worst first."""
    output = Delivery.take(settings)
    output.deliver(dif_anchor.review(output.read(settings), **settings))


@click.command()
@options.data
@options.listed(
    "--slope-thresholds", click.FLOAT, default=[",".join(map(str, SWEEP_SLOPE_THRESHOLDS))], show_default=True
)
@options.listed(
    "--intercept-thresholds",
    click.FLOAT,
    help=f"[default: {','.join(map(str, SWEEP_INTERCEPT_THRESHOLDS))}; half of those under the linear model]",
)
@options.together(options.rule, options.model, options.backend)
@delivery.declared()
def sweep(**settings: Any) -> None:
    """Repeat the analysis over a grid of thresholds."""
    output = Delivery.take(settings)
    output.deliver(dif_anchor.sweep(output.read(settings), **settings))


@click.command()
@options.data
@options.listed("--anchor", required=True, help="The items assumed to work alike in all groups.")
@click.option(
    "--free",
    nargs=2,
    multiple=True,
    metavar="ITEM GROUP",
    help="Leave this anchor item untied in this group. May be repeated.",
)
@click.option(
    "--adjust",
    type=click.Choice(list(defaults.ADJUSTMENTS), case_sensitive=False),
    default="holm",
    show_default=True,
    help="How the other items' p-values allow for their number; bh bounds the false discovery rate.",
)
@options.together(tables.bank, options.model, options.tie_all_slopes, options.backend)
@delivery.declared(out="all tables and each person's score")
def anchor(**settings: Any) -> None:
    """Compare the groups and test the other items under an anchor of your choice."""
    output = Delivery.take(settings)
    responses = output.read(settings)
    if settings["bank"] and click.get_current_context().get_parameter_source("model") is ParameterSource.DEFAULT:
        del settings["model"]
    target = tables.take_bank(settings, output, responses.files)
    fitted = dif_anchor.fit_anchored(responses, **settings)
    if target is not None:
        tables.write_bank(fitted, target)
    output.deliver(fitted, responses=responses)


@click.command()
@options.data
@click.option("--n-resamples", "--resamples", type=int, default=1000, show_default=True, help="How many to draw.")
@click.option("--seed", type=int, default=0, show_default=True, help="Decides all resamples.")
@click.option("--jobs", "--n-jobs", "n_jobs", type=int, default=1, show_default=True, help="Processes; -1 for all.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler instead.")
@options.together(options.criteria, options.rule, options.model, options.backend)
@delivery.declared(out="all tables and the figure", plot="the co-clustering")
def bootstrap(**settings: Any) -> None:
    """Resample the data, to see how stable the clusters are."""
    output = Delivery.take(settings)
    output.deliver(dif_anchor.bootstrap(output.read(settings), **settings))


@click.command()
@options.data
@click.option(
    "--rmsd-threshold", default=defaults.RMSD_THRESHOLD, show_default=True, help="The RMSD above which an item misfits."
)
@click.option(
    "--q3-threshold",
    default=defaults.Q3_THRESHOLD,
    show_default=True,
    help="How strongly a dependent pair's residuals correlate.",
)
@options.together(options.model, options.backend)
@delivery.declared(out="all tables")
def diagnose(**settings: Any) -> None:
    """Check item fit and local independence within each group."""
    output = Delivery.take(settings)
    output.deliver(dif_anchor.diagnose(output.read(settings), **settings))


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
@options.together(options.criteria, options.rule, options.model, options.backend)
@delivery.declared(plot="methods and clusters")
def compare(**settings: Any) -> None:
    """Show the usual anchor methods beside the clusters."""
    output = Delivery.take(settings)
    output.deliver(dif_anchor.compare_anchors(output.read(settings), **settings))


@click.command()
def backends() -> None:
    """List the estimators, and what each still needs."""
    from dif_anchor.backend.registry import backend_statuses

    rows = [(status.name, "yes" if status.usable else "no", status.detail) for status in backend_statuses()]
    say(str(Summary.of([Grid(("Backend", "Usable", "Version, or what to install"), rows, "lll")])))


@click.command()
@options.data
@options.listed("--backends", metavar="A,B", default=["native,mirt"], show_default=True, help="The two estimators.")
@options.together(options.criteria, options.rule, options.model)
@delivery.declared()
def validate(**settings: Any) -> None:
    """Check that two estimators agree on your data.

    Exits with 0 if their clusters are identical and their means and variances agree within 2% of a
    standard error, and with 1 if not.
    """
    output = Delivery.take(settings)
    validation = dif_anchor.validate(output.read(settings), **settings)
    output.deliver(validation)
    click.get_current_context().exit(0 if validation.agree else 1)
