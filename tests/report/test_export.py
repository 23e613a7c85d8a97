import numpy as np
import openpyxl
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.files import write_folder
from dif_anchor.presentation import export
from dif_anchor.presentation.export import export_tables
from dif_anchor.saved import format as saved_format
from dif_anchor.saved import packing

NAMES = ["=1+1", "{=A1}", "@SUM(1)", "+A1", "-1", "<r>&</r>", "https://example.org", "$x_{", "Zürich, 東京"]


def sheet_cells(folder, name):
    return list(openpyxl.load_workbook(folder / "tables.xlsx")[name].iter_rows())


def test_both_forms_hold_the_tables(result, tmp_path):
    tables = {"estimates": result.estimates, "items": result.items, "invariance": result.invariance}
    paths = export_tables(tmp_path / "new" / "out", tables)
    assert [path.name for path in paths] == ["estimates.csv", "items.csv", "invariance.csv", "tables.xlsx"]
    assert sorted(paths) == sorted(paths[0].parent.iterdir())
    sheets = pd.read_excel(paths[-1], sheet_name=None, engine="openpyxl")
    for path, (name, table) in zip(paths, tables.items(), strict=False):
        expected = table.reset_index(drop=table.index.name is None)
        expected = expected.mask(expected.eq("").fillna(False)).dropna(axis=1, how="all")
        for found in (pd.read_csv(path), sheets[name]):
            pd.testing.assert_frame_equal(found.dropna(axis=1, how="all"), expected, check_dtype=False, rtol=1e-13)


def test_truth_values_are_written_as_r_reads_them(tmp_path):
    table = pd.DataFrame({"plain": [True, False], "with_gaps": pd.array([None, True], dtype="boolean")})
    export_tables(tmp_path, {"flags": table})
    assert (tmp_path / "flags.csv").read_text().split() == ["plain,with_gaps", "TRUE,", "FALSE,TRUE"]


def test_names_stay_text(tmp_path):
    export_tables(tmp_path, {"pairs": pd.DataFrame(-np.eye(len(NAMES)), pd.Index(NAMES, name="item"), NAMES)})
    rows = sheet_cells(tmp_path, "pairs")
    for cells in (rows[0][1:], [row[0] for row in rows[1:]]):
        assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(name, "s", None) for name in NAMES]
    table = pd.read_csv(tmp_path / "pairs.csv", index_col=0)
    assert list(table.index) == list(table.columns) == ["'=1+1", "{=A1}", "'@SUM(1)", "'+A1", *NAMES[4:]]
    assert table.iloc[0, 0] == -1


def test_empty_infinite_and_oversized_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_SHEET_ROWS", 4)
    odd = pd.DataFrame({"value": [np.inf, np.nan], "cluster": pd.array([None, 2], dtype="Int64")})
    export_tables(tmp_path, {"odd": odd, "empty": odd[:0], "long": pd.DataFrame({"row": range(4)})})
    assert [[cell.value for cell in row] for row in sheet_cells(tmp_path, "odd")[1:]] == [["inf", None], [None, 2]]
    assert (tmp_path / "empty.csv").read_text().split() == ["value,cluster"]
    assert "long.csv" in sheet_cells(tmp_path, "long")[0][0].value
    assert len(pd.read_csv(tmp_path / "long.csv")) == 4


def test_a_failure_leaves_everything_as_it_was(tmp_path):
    def fail(path):
        raise OSError(28, "No space left on device")

    (tmp_path / "first.txt").write_text("old")
    for folder in (tmp_path, tmp_path / "new" / "out"):
        with pytest.raises(da.DifAnchorError, match="No space left"):
            write_folder(folder, {"first.txt": lambda path: path.write_text("new"), "second.txt": fail})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("first.txt", "old")]


def test_neither_an_input_nor_a_file_in_the_way_is_touched(csv_file):
    before, table = csv_file.read_bytes(), pd.DataFrame({"a": [1]})
    with pytest.raises(da.DifAnchorError, match="holds the responses"):
        export_tables(csv_file.parent, {"other": table, "data": table}, [csv_file])
    with pytest.raises(da.DifAnchorError, match="a file is in the way"):
        export_tables(csv_file / "out", {"other": table})
    assert list(csv_file.parent.iterdir()) == [csv_file]
    assert csv_file.read_bytes() == before


def test_a_large_result_is_written_compactly_and_loads_whole(result, tmp_path, monkeypatch):
    plain = result.to_json()
    monkeypatch.setattr(saved_format, "_MOST_PLAIN_BYTES", 1000)
    monkeypatch.setattr(export, "_SHEET_ROWS", 200)
    monkeypatch.setattr(export, "_ROWS_AT_ONCE", 150)
    monkeypatch.setattr(packing, "_MOST_ENTRIES_AT_ONCE", 10)
    result.export(tmp_path)
    monkeypatch.undo()
    assert (tmp_path / "result.json").stat().st_size < len(plain) * 0.6
    assert da.load(tmp_path / "result.json").to_json() == plain
    written = pd.read_csv(tmp_path / "tables" / "parameters.csv.gz")
    pd.testing.assert_frame_equal(written, result.parameters, check_dtype=False, rtol=5e-6, atol=0)
    damaged = (tmp_path / "result.json").read_text().replace('"packed": ["', '"packed": ["00000')
    (tmp_path / "result.json").write_text(damaged)
    with pytest.raises(da.DifAnchorError, match="damaged"):
        da.load(tmp_path / "result.json")
