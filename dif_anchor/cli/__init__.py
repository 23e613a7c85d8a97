"""The `dif-anchor` command. Its modules import the rest of the package only once a command runs."""

from typing import Any

import click

from dif_anchor.cli import analyze, commands, scoring, study
from dif_anchor.cli.console import stopping_cleanly
from dif_anchor.errors import DifAnchorError
from dif_anchor.progress import as_one_wait
from dif_anchor.version import __version__


class _UserError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *args: Any, **keywords: Any) -> Any:
        # On Windows, click would turn --items "item*" into the names of files.
        keywords["windows_expand_args"] = False
        return super().main(*args, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with stopping_cleanly(), as_one_wait():
                return super().invoke(ctx)
        except DifAnchorError as error:
            raise _UserError(str(error)) from error
        except MemoryError as error:
            raise _UserError("The memory ran out. Use fewer items, groups or persons, or a larger machine.") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        analyze.demo,
        analyze.analyze,
        commands.sweep,
        commands.review,
        commands.anchor,
        scoring.score,
        scoring.syntax,
        commands.link,
        commands.bootstrap,
        commands.diagnose,
        commands.compare,
        study.simulate,
        commands.validate,
        commands.backends,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="dif-anchor")
def main() -> None:
    """Compare groups on a test whose items may not work alike in all of them.

    `link` gives the difference with an interval that includes the choice of anchor. `analyze` adds the item clusters
    of Pohl & Schulze (2020), and the comparison under each. To see an example, run `dif-anchor demo`.
    """
