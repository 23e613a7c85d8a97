"""Running the code blocks of a Markdown page, for today's manual and for the released one."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from dif_anchor.cli import main
from tests.needs_r import rscript

RUNNABLE = ("python", "sh", "r")


def blocks(text, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


def marked(page, text):
    """The page as a test's parameter, under the marker `r` if its examples use R or mirt."""
    uses_mirt = re.compile(r"""["']mirt|_mirt|--backend mirt""").search
    needs_r = any(language == "r" or uses_mirt(code) for language, code in blocks(text, *RUNNABLE))
    return pytest.param(page, marks=[pytest.mark.r] if needs_r else [])


def run(language, code, names):
    """Run one block in the current folder. A page's Python blocks share `names`."""
    if language == "python":
        exec(code, names)
    elif language == "sh":
        _run_shell(code)
    else:
        Path("example.R").write_text(f'setwd("{Path.cwd().as_posix()}")\n{code}', encoding="utf-8")
        rscript(Path("example.R").resolve())


def check_options(text):
    """Parse the commands of the `console` blocks, which are too slow to run or need other files."""
    for _, code in blocks(text, "console"):
        for program, *arguments in _commands(code):
            if Path(program).name == "dif-anchor":
                main.commands[arguments[0]].make_context(arguments[0], arguments[1:])


def _commands(code):
    return [words for line in code.replace("\\\n", "").splitlines() if (words := shlex.split(line, comments=True))]


def _run_shell(code):
    """Run the lines that use the package, in this process. Those that install something are left alone."""
    for words in _commands(code):
        if words[0] == "dif-anchor":
            done = CliRunner().invoke(main, words[1:], catch_exceptions=False)
            assert done.exit_code == 0, done.output
            print(done.output)
        elif words[:2] == ["python", "-c"]:
            exec(words[2], {})
