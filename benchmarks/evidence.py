"""Printing a benchmark's findings and, with --publish on its command line, writing them to docs/evidence.md."""

import platform
import re
import shlex
import sys
from pathlib import Path

from dif_anchor.files import replacing

PAGE = Path(__file__).parents[1] / "docs" / "evidence.md"
FILES = PAGE.with_suffix("")
"""The folder of the page's figures and full tables."""


def publishing():
    return "--publish" in sys.argv


def arguments():
    """The benchmark's own arguments."""
    return [word for word in sys.argv[1:] if word != "--publish"]


def table(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    return "\n".join(lines)


def publish(name, markdown):
    """Print the text. With --publish, it replaces what stands between `<!-- name -->` and `<!-- /name -->`."""
    print(f"\n### {name}\n\n{markdown}", flush=True)
    if not publishing():
        return
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(opening)
    if closing not in rest:
        sys.exit(f"Nothing published: {PAGE.name} needs the lines {opening} and {closing}, below the method.")
    block = "\n\n".join([opening, markdown.strip(), f"`{_command()}` ({_processor()})", closing])
    with replacing(PAGE) as draft:
        draft.write_text(before + block + rest.partition(closing)[2], encoding="utf-8")


def _command():
    # Files go by their names alone: their folders exist only on this machine.
    words = [Path(word).name for word in arguments()]
    return shlex.join(["python", "-m", f"benchmarks.{Path(sys.argv[0]).stem}", *words])


def _processor():
    listing = Path("/proc/cpuinfo")
    found = listing.exists() and re.search(r"^model name\s*: (.*)", listing.read_text(), re.M)
    return found[1] if found else platform.processor() or platform.machine()
