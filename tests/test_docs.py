"""The manual is true: its examples run and print what it shows, its tables are complete, and it builds."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.notes import CODES
from tests.examples import RUNNABLE, blocks, check_options, marked, run

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}


def assert_shown(excerpt, output):
    for paragraph in excerpt.split("\n\n"):
        assert " ".join(paragraph.split()) in " ".join(output.split()), f"Not printed:\n{paragraph}\n\nin:\n{output}"


def names_in_tables(text):
    """What stands between backticks in the first column."""
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", text, re.M))))


def section(page, heading):
    """From that heading to the next, of any level."""
    return re.split(r"\n#+ ", re.split(rf"\n#+ {re.escape(heading)}\n", PAGES[page])[1])[0]


@pytest.mark.parametrize("page", [marked(page, text) for page, text in PAGES.items() if blocks(text, *RUNNABLE)])
def test_examples_run_and_print_what_the_page_shows(page, csv_file, monkeypatch, capsys):
    monkeypatch.chdir(csv_file.parent)
    names, printed = {"__name__": "__main__"}, ""
    for language, code in blocks(PAGES[page], *RUNNABLE, "text"):
        if language != "text":
            run(language, code, names)
        elif page != "README.md":
            printed += capsys.readouterr().out
            assert_shown(code, printed)


def test_the_readme_quotes_the_worked_example():
    ((_, excerpt),) = blocks(PAGES["README.md"], "text")
    assert_shown(excerpt, "".join(code for _, code in blocks(PAGES["docs/compare.md"], "text")))


@pytest.mark.parametrize("page", ["README.md", "docs/compare.md"])
def test_the_sentence_for_a_paper_quotes_the_table(page):
    number = re.compile(r"-?\d\.\d\d").findall
    _, largest_set, cancels_out = blocks(PAGES[page], "text")[0][1].splitlines()
    sentence = " ".join(re.findall("^> (.*)", PAGES[page], re.M))
    assert number(sentence) == number(largest_set)[:3] + number(cancels_out)[:3]


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if blocks(text, "console")])
def test_commands_that_are_not_run_have_valid_options(page):
    check_options(PAGES[page])


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", PAGES[page])
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_readme_leads_to_every_page():
    pages = {page for page in PAGES if page.startswith("docs/")} - {"docs/index.md"}
    assert {page for page in pages if f"]({page})" not in PAGES["README.md"]} == set()


def test_every_command_and_call_is_listed():
    assert names_in_tables(section("docs/api.md", "Commands")) == set(main.commands)
    assert set(re.findall(r"^::: dif_anchor\.(\w+)$", PAGES["docs/api.md"], re.M)) == {*da.__all__} - {"__version__"}


def test_every_column_and_saved_key_is_explained(result):
    tables = re.findall(r"^### `(\w+)`$", PAGES["docs/reference.md"], re.M)
    assert set(tables) == {name for name in dir(result) if hasattr(getattr(result, name), "to_csv")}
    for name in tables:
        columns = {re.sub("_(se|lower|upper)$", "", column) for column in getattr(result, name)} - {
            "group",
            "reference",
        }
        assert columns <= names_in_tables(section("docs/reference.md", f"`{name}`")), name
    keys = re.findall(r'^  "(\w+)":', result.to_json(), re.M)
    assert set(keys) == names_in_tables(section("docs/reference.md", "Saved results"))


def test_every_measurement_names_its_benchmark():
    page = PAGES["docs/evidence.md"]
    script_of = re.findall(
        r"<!-- ([\w-]+) -->(?:(?!<!--).)*`python -m benchmarks\.(\w+)[^\n]*\s+<!-- /\1 -->", page, re.S
    )
    assert [name for name, _ in script_of] == re.findall(r"<!-- ([\w-]+) -->", page)
    assert len(dict(script_of)) == len(script_of) > 0
    assert [script for _, script in script_of if not (ROOT / "benchmarks" / f"{script}.py").exists()] == []


def test_a_benchmark_replaces_its_own_block_and_only_when_asked(tmp_path):
    def run_benchmark(*arguments):
        return subprocess.run([sys.executable, "-m", "benchmarks.sums", *arguments], cwd=tmp_path, capture_output=True)

    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "benchmarks/evidence.py", tmp_path / "benchmarks")
    script = "from benchmarks.evidence import *; publish(arguments()[0], table(['x', 'y'], [[1, 2]]))"
    (tmp_path / "benchmarks/sums.py").write_text(script)
    page, old = tmp_path / "docs/evidence.md", "<!-- ab -->kept<!-- /ab -->\n<!-- a -->stale<!-- /a -->\nEnd"
    page.write_text(old)

    assert b"| 1 | 2 |" in run_benchmark("a").stdout
    assert b"needs the lines <!-- b -->" in run_benchmark("b", "--publish").stderr
    assert page.read_text() == old

    run_benchmark("a", "--publish", page)
    assert re.sub(r" \(.*\)", "", page.read_text()) == old.replace(
        "stale", "\n\n| x | y |\n|---|---|\n| 1 | 2 |\n\n`python -m benchmarks.sums a evidence.md`\n\n"
    )


def test_the_version_is_in_the_citation_and_the_changelog():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == da.__version__
    assert f"\n## {da.__version__}\n" in PAGES["CHANGELOG.md"]


def test_the_site_builds_with_its_formulas_and_loads_nothing_from_outside(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    site = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.glob("*.html")}
    assert site["method.html"].count('<math display="block"') == PAGES["docs/method.md"].count("$$") / 2
    assert "$" not in site["method.html"]
    assert "--slope-threshold" in site["api.html"].split('id="all-options"')[1]
    assert "n_slope_clusters" in site["api.html"]
    assert "missing_rate" in site["api.html"]
    assert [code for code in CODES if f"<code>{code}</code>" not in site["api.html"]] == []
    outside = r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//'
    assert [name for name, text in site.items() if re.search(outside, text)] == []
