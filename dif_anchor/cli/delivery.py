"""Where a command's result goes. Targets are checked before the work, and files are written before any printing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from dif_anchor.cli import options
from dif_anchor.cli.console import remark, say, say_notes
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import as_path, check_folder, check_target, make_folder
from dif_anchor.presentation.publication import CONTENTS, check_report_ending, check_workbook_ending
from dif_anchor.text import listing

if TYPE_CHECKING:
    from dif_anchor.data.responses import Responses


def declared(*, out: str = "the report, all tables and all figures", plot: str | None = None) -> options.Decorator:
    """The options of `Delivery`. `out` and `plot` say what those write; without `plot` there is no such option."""
    drawing = click.option("--plot", metavar="FILE.png", help=f"Also draw {plot}, as PNG, PDF or SVG.")
    return options.together(
        click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the summary."),
        click.option("--report", metavar="FILE.html", help="Also write a report: one page that needs no other file."),
        click.option("--out", metavar="DIR", help=f"Also write {out} into this folder."),
        click.option("--save", metavar="FILE.json", help="Also save the result."),
        *([] if plot is None else [drawing]),
    )


@dataclass(frozen=True)
class Delivery:
    as_json: bool
    report: str | None
    out: str | None
    save: str | None
    plot: str | None
    workbook: str | None = None

    @classmethod
    def take(cls, settings: dict[str, Any]) -> Self:
        """From the command's options, which it removes and checks."""
        delivery = cls(*(settings.pop(field.name, None) for field in fields(cls)))
        delivery.check()
        return delivery

    def read(self, settings: dict[str, Any]) -> "Responses":
        """The data that the options describe, once it is sure that no output would replace it."""
        responses = options.take_responses(settings)
        self.check(responses.files)
        return responses

    def check(self, inputs: Sequence[Path] = ()) -> None:
        targets = [as_path(path).resolve() for path in self._files]
        if self.out is not None:
            targets.append(check_folder(self.out))
        for path in self._files:
            if not self._awaits_folder(path):
                check_target(path, inputs)
        if len(set(targets)) < len(targets):
            raise click.UsageError("Two of --report, --out, --save and --plot name the same file. Give each its own.")
        if self.plot is not None:
            from dif_anchor.presentation.figures.style import figure_format

            figure_format(self.plot)
        if self.workbook is not None and inputs:
            check_workbook_ending(self.workbook)
        # Until the inputs are known, a wrong ending might hide the graver mistake of naming one of them.
        if self.report is not None and (inputs or not as_path(self.report).exists()):
            check_report_ending(self.report)

    def deliver(self, result: Any, further: Callable[[], Mapping[str, Any]] = dict, **for_export: Any) -> None:
        """Write the files, then print. `further` gives keywords of `report` and `export`, and may take long."""
        try:
            self._write(result, further, for_export)
        except DifAnchorError:
            # The work is done, so a file that cannot be written does not cost its answer too.
            self._show(result)
            raise
        self._show(result)

    def _show(self, result: Any) -> None:
        say(result.to_json().rstrip() if self.as_json else str(result.summary(notes=False)))
        say_notes(result.notes)

    def _write(self, result: Any, further: Callable[[], Mapping[str, Any]], for_export: Mapping[str, Any]) -> None:
        if self.out is not None and any(map(self._awaits_folder, self._files)):
            make_folder(as_path(self.out))
        if self.save is not None:
            result.save(self.save)
        if self.plot is not None:
            result.plot(self.plot)
        if self.workbook is not None:
            result.workbook(self.workbook)
            remark(f"Wrote the workbook to {self.workbook}.")
        if self.out is None and self.report is None:
            return
        keywords = further()
        if self.out is not None:
            written = result.export(self.out, **keywords, **for_export)
            self._describe_folder(self.out, written)
        if self.report is not None:
            result.report(self.report, **keywords)
            remark(f"Wrote the report to {self.report}.")

    def _describe_folder(self, folder: str, written: Sequence[Path]) -> None:
        root = as_path(folder).resolve()
        first = f" Begin with report.html; {CONTENTS} says what each is." if root / CONTENTS in written else ""
        remark(f"Wrote {len(written)} files to {folder}.{first}")
        folders = {path.parent for path in written}
        ours = {*written, *folders, *(as_path(path).resolve() for path in self._files)}
        if older := sorted({path for each in folders for path in each.glob("[!.]*")} - ours):
            names = (path.relative_to(root).as_posix() for path in older)
            remark(f"Not from this run, and left as they were: {listing(names, 5)}.")

    @property
    def _files(self) -> list[str]:
        return [path for path in (self.report, self.save, self.plot, self.workbook) if path is not None]

    def _awaits_folder(self, path: str) -> bool:
        """Whether a file goes into the folder that --out is about to make."""
        parent = as_path(path).resolve().parent
        return self.out is not None and parent == as_path(self.out).resolve() and not parent.exists()
