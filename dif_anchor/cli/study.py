"""The command that runs the simulation study."""

from typing import Any

import click

from dif_anchor.cli import options
from dif_anchor.cli.console import say, say_notes


def _numbers(name: str, text: str, default: str, kind: Any = click.FLOAT) -> options.Decorator:
    return options.listed(name, kind, metavar="X,...", help=f"{text}  [default: {default}]")


@click.command()
@click.option("--out", default="dif-anchor-study", show_default=True, metavar="DIR", help="The folder for the results.")
@click.option("--replications", type=int, help="Data sets per condition.  [default: 200]")
@click.option("--jobs", "n_jobs", type=int, default=-1, help="Processes on this machine.  [default: one per core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler instead.")
@_numbers("--a", "Sizes of DIF in log slope.", "0.05,0.2,0.5")
@_numbers("--b", "Sizes of DIF in intercept.", "0.1,0.5,0.8")
@_numbers("--c", "Directions of slope DIF.", "-1,1")
@_numbers("--d-slope", "Slope DIF balanced (-1) or not (1).", "-1,1")
@_numbers("--d-intercept", "Intercept DIF balanced (-1) or not (1).", "-1,1")
@_numbers("--slope-thresholds", "The slope thresholds.", "0.02,0.04,...,0.4")
@_numbers("--intercept-thresholds", "The intercept thresholds.", "0.05,0.1,...,1")
@_numbers("--persons", "Persons in each group, or in the two.", "1000", click.INT)
@click.option("--items", type=int, help="The test's length, dealt evenly into the four sets.  [default: 24]")
@_numbers("--set-sizes", "Items with no DIF, and with DIF in intercept, slope and both.", "6,6,6,6", click.INT)
@_numbers("--means", "The two groups' means.", "-0.5,0.5")
@_numbers("--sds", "Their standard deviations.", "1,1")
@click.option("--slope-mean", type=float, help="The mean of the slopes' normal distribution.  [default: 1]")
@click.option("--slope-sd", type=float, help="Its SD; inf makes slopes uniform.  [default: 0.25]")
@_numbers("--slope-range", "Where it is truncated.", "0.7,1.5")
@click.option("--intercept-mean", type=float, help="The intercepts' mean.  [default: 0]")
@click.option("--intercept-sd", type=float, help="Their SD.  [default: 1]")
@click.option("--missing-rate", type=float, help="The share of responses missing at random.  [default: 0]")
@click.option("--seed", type=int, help="Decides all data sets.  [default: 0]")
@options.together(options.intercept_rule, options.backend)
@click.option("--figures/--no-figures", default=True, help="Whether to draw the heat maps.  [default: draw]")
def simulate(out: str, n_jobs: int, scheduler: str | None, figures: bool, items: int | None, **settings: Any) -> None:
    """Run the paper's simulation study, or a part or variant of it.

    Writes summary.csv, problems.csv and heat maps. Running the same command again resumes an
    interrupted study, and a larger --replications extends it.
    """
    from dif_anchor.simulation import Design, Study, run_study

    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if value is not None
    }
    if items is not None:
        if "set_sizes" in given:
            raise click.UsageError("Give --items or --set-sizes, not both.")
        given["set_sizes"] = tuple((items + 3 - position) // 4 for position in range(4))
    if len(given.get("persons", ())) == 1:
        given["persons"] *= 2
    of_study = {name: given.pop(name) for name in list(given) if name in Study.__dataclass_fields__}
    result = run_study(
        Study(design=Design(**given), **of_study), out, n_jobs=n_jobs, scheduler=scheduler, figures=figures
    )
    say(str(result.summary(notes=False)))
    say_notes(result.notes)
    say(f"\nThe results for every condition and threshold are in {out}.", err=True)
