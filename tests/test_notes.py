"""Notes and their codes."""

import ast
from pathlib import Path

import dif_anchor as da
from dif_anchor.notes import CODES, Note, coded, prefixed
from dif_anchor.presentation.export import with_notes

ROOT = Path(__file__).parents[1]


def test_the_source_uses_the_declared_codes_and_no_others():
    paths = [path for root in ("dif_anchor", "backends") for path in (ROOT / root).rglob("*.py")]
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in paths if path != ROOT / "dif_anchor" / "notes.py"]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    codes = [node.args[0] for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Note"]
    assert {code.value for code in codes if isinstance(code, ast.Constant)} - set(CODES) == set()
    assert set(CODES) - {node.value for node in nodes if isinstance(node, ast.Constant)} == set()


def test_a_note_is_a_sentence_that_keeps_its_code():
    note = Note("small_group", "B is small.")
    assert (note, f"{note}", repr(note)) == ("B is small.", "B is small.", "'B is small.'")
    assert prefixed("For B: ", note).code == "small_group"
    assert [each.code for each in coded([note, "Plain.", note], "backend")] == ["small_group", "backend"]


def test_the_codes_reach_the_table_of_notes(frame):
    frame.loc[:3, "item01"] = 9
    result = da.analyze(da.read_responses(frame.assign(constant=1), "group", missing=9))
    table = with_notes({}, result.notes)["notes"].set_index("code")["note"]
    assert table["codes_missing"] == "Read the code 9 as no response (4 times)."
    assert table["item_removed"].startswith("Removed constant")
