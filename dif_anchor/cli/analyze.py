"""The commands `analyze` and `demo`, and the further analyses that go into their report."""

from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import click

import dif_anchor
from dif_anchor.cli import delivery, options
from dif_anchor.cli.console import remark, say
from dif_anchor.cli.delivery import Delivery
from dif_anchor.progress import working_on

if TYPE_CHECKING:
    from dif_anchor.analyses.analyze.result import Result
    from dif_anchor.analyses.anchored.result import AnchoredResult
    from dif_anchor.data.responses import Responses

SECTIONS = ("anchored", "sweep", "bootstrap", "rivals", "diagnosis")
_section = click.Choice([*SECTIONS, "all"], case_sensitive=False)

_analysis_options = options.together(
    options.criteria,
    options.rule,
    options.model,
    options.backend,
    click.option("--pairs", is_flag=True, help="Analyse each group against the reference, in place of all jointly."),
    delivery.declared(out="the report, all tables and the main figures", plot="the clusters"),
    click.option("--all-figures", is_flag=True, help="With --out, write every figure as a file."),
    options.listed("--anchor", help="An anchor of your own, under which the report gives the other items' DIF."),
    options.listed(
        "--with",
        _section,
        "SECTION,...",
        help=f"Sections to add to the report: {', '.join(SECTIONS)} or all.  "
        "[default: all but bootstrap, and sweep and rivals only where they are quick]",
    ),
    options.listed("--without", _section, "SECTION,...", help="Sections that the report does not get, or all."),
    click.option("--resamples", type=click.IntRange(2), help="Resamples of the report's bootstrap.  [default: 200]"),
    click.option("--seed", type=click.IntRange(0), help="Decides those resamples.  [default: 0]"),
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

    output = Delivery.take(settings)
    sections = _ReportSections.take(settings, output)
    say(f"{_DEMO_TRUTH}\n", err=True)
    _analyze(generate(Design(persons=(10_000, 10_000)), seed=1).responses, output, sections, **settings)


@click.command()
@options.data
@_analysis_options
def analyze(**settings: Any) -> None:
    """Find the item clusters, and compare the groups under each."""
    output = Delivery.take(settings)
    sections = _ReportSections.take(settings, output)
    _analyze(output.read(settings), output, sections, **settings)


def _analyze(
    responses: "Responses",
    output: Delivery,
    sections: "_ReportSections",
    pairs: bool,
    all_figures: bool,
    **settings: Any,
) -> None:
    if pairs:
        output.deliver(dif_anchor.analyze_pairs(responses, **settings))
        return
    backend = settings["backend"]
    own = None
    if sections.anchor is not None:
        # First, so that a mistyped item costs no wait.
        fitting = {name: settings[name] for name in ("model", "trait", "tie_all_slopes", "backend")}
        own = dif_anchor.fit_anchored(responses, sections.anchor, **fitting)
    result = dif_anchor.analyze(responses, **settings)
    output.deliver(result, partial(sections.compute, result, responses, backend, own), all_figures=all_figures)


@dataclass(frozen=True)
class _ReportSections:
    anchor: list[str] | None
    with_: list[str] | None
    without: list[str] | None
    resamples: int | None
    seed: int | None

    @classmethod
    def take(cls, settings: dict[str, Any], output: Delivery) -> Self:
        """From the command's options, which it removes and checks."""
        given = [settings.pop(field.name.rstrip("_")) for field in fields(cls)]
        if any(value is not None for value in given):
            names = "--anchor, --with, --without, --resamples and --seed"
            if settings["pairs"]:
                raise click.UsageError(f"{names} do not go with --pairs. Name one pair with --groups.")
            if output.report is None and output.out is None:
                raise click.UsageError(f"{names} need --report or --out.")
        if settings["all_figures"] and output.out is None:
            raise click.UsageError("--all-figures needs --out.")
        sections = cls(*given)
        if both := set(sections.with_ or ()) & set(sections.without or ()):
            raise click.UsageError(f"{min(both)} is in both --with and --without. Choose one.")
        return sections

    def compute(
        self, result: "Result", responses: "Responses", backend: str, own: "AnchoredResult | None"
    ) -> dict[str, Any]:
        """The keywords of `result.report`."""
        from dif_anchor.analyses.analyze.noise import noise_check
        from dif_anchor.analyses.analyze.summary import link_of
        from dif_anchor.report.extras import TOPICS, complete

        # The draws take the most memory, so they come before anything else is held.
        with working_on("Linking"):
            link_of(result.record)
        with working_on("Checking the noise"):
            noise_check(result.record)
        wishes = self._wishes()
        resampling = {"n_resamples": self.resamples, "seed": self.seed}
        found = complete(
            result.record,
            responses,
            wishes,
            backend=backend,
            resampling={name: value for name, value in resampling.items() if value is not None},
        )
        for sentence in found["absent"].values():
            remark(sentence)
        if own is not None:
            others = [each for each in found.get("anchored", ()) if set(each.anchor) != set(own.anchor)]
            found["anchored"] = [own, *others]
        declined = {name: f"{TOPICS[name][0]} was left out on request." for name in wishes if name not in found}
        return found | {"absent": declined | found["absent"]}

    def _wishes(self) -> dict[str, bool]:
        """A section that is named counts for more than "all"."""
        asked, declined = self.with_ or [], self.without or []
        wishes = dict.fromkeys(SECTIONS, "all" in asked) if "all" in [*asked, *declined] else {}
        if self.resamples is not None or self.seed is not None:
            wishes["bootstrap"] = True
        named = dict.fromkeys(asked, True) | dict.fromkeys(declined, False)
        return wishes | {name: wish for name, wish in named.items() if name in SECTIONS}
