import json

import pandas as pd
import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

import dif_anchor as da
from dif_anchor.cli import main


def run(command, file, *options):
    return CliRunner().invoke(main, [command, str(file), "--group", "group", *map(str, options)])


def test_anchor_writes_its_tables_and_scores(csv_file, responses, tmp_path):
    done = run("anchor", csv_file, "--anchor", "item01,item02", "--adjust", "bh", "--out", tmp_path / "out")
    assert done.exit_code == 0, done.output
    assert "Benjamini and Hochberg" in " ".join(done.stdout.split())
    result = da.fit_anchored(responses, ["item01", "item02"], adjust="bh")
    scores, items = (pd.read_csv(tmp_path / "out" / name) for name in ("scores.csv", "item_dif.csv"))
    assert list(scores.columns) == ["row", "group", "reference", "n_answered", "eap", "eap_se"]
    assert list(scores["eap"]) == pytest.approx(list(result.scores(responses)["eap"]))
    assert list(items["p_adjusted"]) == pytest.approx(list(result.item_dif["p_adjusted"]))
    sheets = CalamineWorkbook.from_path(tmp_path / "out" / "tables.xlsx").sheet_names
    assert sheets == ["estimates", "item_dif", "test_dif", "parameters", "checks", "anchor", "notes"]


def test_diagnose_prints_and_writes_the_same(csv_file, responses, tmp_path):
    done = run("diagnose", csv_file, "--rmsd-threshold", 0.01, "--json", "--out", tmp_path)
    assert done.exit_code == 0, done.output
    printed, written = json.loads(done.stdout), pd.read_csv(tmp_path / "item_fit.csv")
    pd.testing.assert_frame_equal(pd.DataFrame(printed["item_fit"]), written)
    assert list(written["misfit"]) == list(da.diagnose(responses).item_fit["rmsd"] > 0.01)
    assert printed["provenance"]["data_sha256"] == responses.digest()
    assert pd.read_csv(tmp_path / "dependent_pairs.csv").empty


@pytest.mark.parametrize(
    ("command", "name", "options"), [("anchor", "scores.csv", ["--anchor", "item01"]), ("diagnose", "q3.csv", [])]
)
def test_the_input_is_never_overwritten(command, name, options, csv_file, tmp_path):
    source = csv_file.rename(tmp_path / name)
    before = source.read_bytes()
    for out, complaint in ((tmp_path, "holds the responses"), (source, "a file is in the way")):
        done = run(command, source, *options, "--out", out)
        assert (done.exit_code, complaint in done.output) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_label_that_looks_like_a_formula_stays_text(frame, tmp_path):
    responses = da.read_responses(frame.replace({"group": {"B": "=1+1"}}), "group")
    da.fit_anchored(responses, "item01").export(tmp_path, responses)
    assert set(pd.read_csv(tmp_path / "scores.csv")["group"]) == {"A", "'=1+1"}


def test_rows_without_labels_count_from_1_in_the_file(frame, csv_file, tmp_path):
    def rows(source, *group):
        responses = da.read_responses(source, *group, items="item*")
        da.fit_anchored(responses, ["item01"]).export(tmp_path / "out", responses)
        return list(pd.read_csv(tmp_path / "out" / "scores.csv")["row"])

    parts = {label: part.reset_index(drop=True) for label, part in frame.groupby("group")}
    assert rows(csv_file, "group") == list(range(1, 1601))
    assert rows(parts) == [*range(1, 901), *range(1, 701)]
    assert rows(frame[100:], "group") == list(range(100, 1600))
    assert rows(frame.rename(index="p{}".format), "group")[:2] == ["p0", "p1"]


def test_a_grade_says_that_it_ignores_the_slope(csv_file):
    printed = " ".join(run("anchor", csv_file, "--anchor", "item01,item02").stdout.split())
    assert "(by their shift: " in printed
    assert "whatever the slope" in printed
