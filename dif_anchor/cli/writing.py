"""The files that `analyze` and `demo` write, and the further analyses that go into a report."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dif_anchor
from dif_anchor.cli import options
from dif_anchor.files import as_path, check_folder, check_target
from dif_anchor.presentation.document import printable
from dif_anchor.presentation.publication import check_report_ending
from dif_anchor.text import listing

if TYPE_CHECKING:
    from dif_anchor.analyses.analyze.result import Result
    from dif_anchor.analyses.anchored.result import AnchoredResult
    from dif_anchor.analyses.pairs import PairsResult
    from dif_anchor.data.responses import Responses
    from dif_anchor.report.extras import Companions

SECTIONS = ("anchored", "sweep", "bootstrap", "rivals", "diagnosis")
_section = click.Choice([*SECTIONS, "all"], case_sensitive=False)

declared = options.together(
    click.option("--report", metavar="FILE.html", help="Also write a report: one page that needs no other file."),
    click.option("--out", metavar="DIR", help="Also write the report, all tables and all figures into this folder."),
    click.option("--save", metavar="FILE.json", help="Also save the result."),
    click.option("--plot", metavar="FILE.png", help="Also draw the clusters, as PNG, PDF or SVG."),
    options.listed("--anchor", help="An anchor of your own, under which the report gives the other items' DIF."),
    options.listed(
        "--with",
        _section,
        "SECTION,...",
        help=f"Sections that the report gets however long they take: {', '.join(SECTIONS)} or all.  "
        "[default: the quick ones]",
    ),
    options.listed("--without", _section, "SECTION,...", help="Sections that the report does not get, or all."),
    click.option("--resamples", type=click.IntRange(2), help="Resamples of the report's bootstrap.  [default: 200]"),
    click.option("--seed", type=click.IntRange(0), help="Decides those resamples.  [default: 0]"),
)


@dataclass(frozen=True)
class Outputs:
    report: str | None
    out: str | None
    save: str | None
    plot: str | None
    anchor: list[str] | None
    with_: list[str] | None
    without: list[str] | None
    resamples: int | None
    seed: int | None

    @classmethod
    def take(cls, settings: dict[str, Any]) -> "Outputs":
        """From the command's options, which it removes."""
        return cls(*(settings.pop(field.name.rstrip("_")) for field in fields(cls)))

    def check(self, responses: "Responses", *, pairs: bool) -> None:
        """Refuse now what would otherwise be refused after the wait."""
        folders = [] if self.out is None else [check_folder(self.out)]
        targets = list(folders)
        for path in (self.report, self.save, self.plot):
            if path is not None:
                targets.append(as_path(path).resolve())
                # A file may go into the folder that --out is about to make.
                if targets[-1].parent not in folders or folders[0].exists():
                    check_target(path, responses.files)
        if len(set(targets)) < len(targets):
            raise click.UsageError("Two of --report, --out, --save and --plot name the same file. Give each its own.")
        if self.plot is not None:
            from dif_anchor.presentation.figures.style import figure_format

            figure_format(self.plot)
        if self.report is not None:
            check_report_ending(self.report)
        shaping = self.anchor, self.with_, self.without, self.resamples, self.seed
        if any(value is not None for value in shaping) and (pairs or not self._reports):
            what = "--anchor, --with, --without, --resamples and --seed"
            how = "do not go with --pairs. Name one pair with --groups." if pairs else "need --report or --out."
            raise click.UsageError(f"{what} {how}")
        if both := set(self.with_ or ()) & set(self.without or ()):
            raise click.UsageError(f"{min(both)} is in both --with and --without. Choose one.")

    def own_anchor(self, responses: "Responses", model: str, backend: str) -> "list[AnchoredResult]":
        if self.anchor is None:
            return []
        return [dif_anchor.fit_anchored(responses, self.anchor, model=model, backend=backend)]

    def write(
        self, result: "Result | PairsResult", responses: "Responses", backend: str, own: "list[AnchoredResult]"
    ) -> None:
        from dif_anchor.analyses.analyze.result import Result
        from dif_anchor.progress import working_on

        further: Mapping[str, Any] = {}
        if self._reports and isinstance(result, Result):
            further = self._further(result, responses, backend, own)
        before = set() if self.out is None else {path.name for path in as_path(self.out).glob("[!.]*")}
        before -= {Path(path).name for path in (self.report, self.save, self.plot) if path is not None}
        with working_on("Writing"):
            written = [] if self.out is None else result.export(self.out, **further)
            if self.plot is not None:
                result.plot(self.plot)
            if self.save is not None:
                result.save(self.save)
            if self.report is not None:
                result.report(self.report, **further)
        if self.out is not None:
            click.echo(f"Wrote {len(written)} files to {self.out}. Begin with report.html.", err=True)
            if older := sorted(before - {path.name for path in written}):
                click.echo(printable(f"Not from this run, and left as they were: {listing(older, 5)}."), err=True)
        if self.report is not None:
            click.echo(f"Wrote the report to {self.report}.", err=True)

    @property
    def _reports(self) -> bool:
        return self.report is not None or self.out is not None

    def _wishes(self) -> dict[str, bool]:
        """A section that is named counts for more than "all"."""
        asked, declined = self.with_ or [], self.without or []
        wishes = dict.fromkeys(SECTIONS, "all" in asked) if "all" in [*asked, *declined] else {}
        if self.resamples is not None:
            wishes["bootstrap"] = True
        named = dict.fromkeys(asked, True) | dict.fromkeys(declined, False)
        return wishes | {name: wish for name, wish in named.items() if name in SECTIONS}

    def _further(
        self, result: "Result", responses: "Responses", backend: str, own: "list[AnchoredResult]"
    ) -> "Companions":
        from dif_anchor.reading.cells import as_list
        from dif_anchor.report.extras import TOPICS, complete

        wishes = self._wishes()
        resampling = {"n_resamples": self.resamples, "seed": self.seed}
        click.echo(err=True)
        found = complete(
            result.record,
            responses,
            wishes,
            backend=backend,
            resampling={name: value for name, value in resampling.items() if value is not None},
            announce=lambda topic: click.echo(f"For the report: {topic[0].lower()}{topic[1:]} ...", err=True),
        )
        for sentence in found["absent"].values():
            click.echo(printable(sentence), err=True)
        others = [a for a in as_list(found.get("anchored")) if all(set(a.anchor) != set(b.anchor) for b in own)]
        found["anchored"] = [*own, *others]
        declined = [name for name, wish in wishes.items() if not wish and not (own and name == "anchored")]
        found["absent"] = {name: f"{TOPICS[name][0]} was left out on request." for name in declined} | dict(
            found["absent"]
        )
        return found
