"""Programs that follow a released manual still run. What they print may change.

A folder holds one release's code blocks, a file per page, exactly as published: never edit them.
"""

from pathlib import Path

import pytest

from tests.examples import RUNNABLE, blocks, check_options, marked, run

PAGES = {
    f"{path.parent.name}/{path.stem}": path.read_text(encoding="utf-8")
    for path in sorted(Path(__file__).parent.glob("*/*.txt"))
}


@pytest.mark.parametrize("page", [marked(page, text) for page, text in PAGES.items()])
def test_the_examples_of_a_released_page_run(page, csv_file, monkeypatch):
    monkeypatch.chdir(csv_file.parent)
    check_options(PAGES[page])
    names = {"__name__": "__main__"}
    for language, code in blocks(PAGES[page], *RUNNABLE):
        run(language, code, names)
