import gzip
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata

import dif_anchor as da
from dif_anchor.reading.formats import read_file
from dif_anchor.reading.table import Request
from tests.support import has_note, same_scores

FILES = Path(__file__).parent / "files"
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.set_axis(frame.index**2).to_parquet(path),
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, frame.astype({"group": object})),
    "RData": lambda frame, path: rdata.write_rda(path, {"pupils": frame.astype({"group": object})}),
}
DESIGN = {"weights": "w", "unit": "school", "replicate_weights": "rep*", "replicate_multiplier": 0.5}
SMALL = [[[0, 2, -1], [0, 0, 0], [1, 1, 0], [1, 2, 1]], [[0, 1, 1], [1, 0, 0], [-1, 1, 1], [1, -1, 1]]]


@pytest.fixture
def study(frame):
    rng = np.random.default_rng(1)
    study = frame.iloc[::16].reset_index(drop=True)
    study["item01"] = study["item01"].mask(study.index % 7 == 0)
    study["item02"] += study["item03"]
    return study.assign(
        school=study.index // 5, **{name: rng.integers(1, 40, 100) / 8 for name in ("w", "rep1", "rep2")}
    )


def saved(frame, folder, ending, name="data"):
    path = folder / f"{name}.{ending}"
    WRITERS[ending](frame, path)
    return path


@pytest.mark.parametrize("items", [None, "ITEM*"])
@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_responses(study, tmp_path, ending, items):
    read = da.read_responses(saved(study, tmp_path, ending), "group", items=items, **DESIGN)
    assert read.digest() == da.read_responses(study, "group", **DESIGN).digest()


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy()])
def test_polars_frames_give_the_same_responses(study, convert):
    read = da.read_responses(convert(study.astype({"group": "category"})), "group", items="item*", **DESIGN)
    assert read.digest() == da.read_responses(study, "group", **DESIGN).digest()


@pytest.mark.parametrize("endings", [("sav", "txt"), ("xlsx", "dta"), ("rds", "parquet")])
def test_each_group_may_come_in_its_own_format(study, tmp_path, endings):
    parts = zip(study.groupby("group"), endings, strict=True)
    files = {label: saved(part.reset_index(drop=True), tmp_path, ending, label) for (label, part), ending in parts}
    read = da.read_responses(files, items="item*", **DESIGN)
    assert read.digest() == da.read_responses(study, "group", **DESIGN).digest()


@pytest.mark.parametrize("name", ["factors.rds", "labelled.rds", "several.RData", "tagged.sas7bdat", "tagged.xpt"])
def test_files_written_by_r_give_the_same_scores(name):
    read = da.read_responses(FILES / name, "country")
    assert read.groups == ("Côte d'Ivoire", "Peru")
    assert [sample.scores.tolist() for sample in read.samples] == SMALL


@pytest.mark.parametrize(("name", "code"), [("labelled.rds", 9), ("tagged.sas7bdat", ".M"), ("tagged.xpt", ".M")])
def test_missing_codes_from_haven_and_sas_can_be_recoded(name, code):
    assert has_note(da.read_responses(FILES / name, "country"), "declared missing codes", str(code).lower())
    assert da.read_responses(FILES / name, "country", recode={code: 0}).samples[1].scores[2, 0] == 0


def test_sheet_chooses_among_the_tables_of_an_r_file():
    labels = list("bbbbaaaa")
    read = da.read_responses(FILES / "several.RData", labels, sheet="scores")
    assert [sample.scores.tolist() for sample in read.samples] == SMALL
    with pytest.raises(da.DifAnchorError, match=r"'study\$scored' and 'scores'.*sheet="):
        da.read_responses(FILES / "several.RData", labels)


def test_an_r_file_without_a_table_is_refused(tmp_path):
    rdata.write_rds(tmp_path / "x.rds", np.arange(3.0))
    with pytest.raises(da.DifAnchorError, match="no data frame"):
        da.read_responses(tmp_path / "x.rds", "group")


@pytest.mark.parametrize("ending", WRITERS)
def test_only_the_needed_columns_are_kept_but_all_are_suggested(study, tmp_path, ending):
    path = saved(study, tmp_path, ending)
    table = read_file(path, Request(wanted=("GROUP", "item1*")))
    assert table.names == ("group", "item10", "item11", "item12")
    assert table.frame.shape == (100, 4)
    with pytest.raises(da.DifAnchorError, match="Did you mean 'school'"):
        da.read_responses(path, "group", items="item*", unit="scool")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[: len(data) // 2 + 1], lambda data: b"a,b\n1,2"]
)
@pytest.mark.parametrize("ending", [*list(WRITERS)[2:], "sas7bdat"])
def test_a_damaged_file_is_refused(study, tmp_path, ending, damage):
    good = FILES / "tagged.sas7bdat" if ending == "sas7bdat" else saved(study, tmp_path, ending)
    path = tmp_path / f"bad.{ending}"
    path.write_bytes(damage(good.read_bytes()))
    with pytest.raises(da.DifAnchorError, match=r"Cannot read .*bad.*damaged"):
        da.read_responses(path, "group")


def test_no_format_library_is_imported_for_text(csv_file):
    libraries = "{'pyreadstat', 'python_calamine', 'rdata', 'polars', 'pyarrow.parquet'}"
    code = (
        f"import sys, dif_anchor as da; da.read_responses(sys.argv[1], 'group'); print({libraries} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, csv_file], text=True).strip() == "set()"


def test_a_workbook_as_people_lay_it_out(study, tmp_path):
    scores, path = study.iloc[:, :13], tmp_path / "data.xlsx"
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Wave 1")
    for row in [[], ["Maths test"], [], list(scores), *scores.astype(str).fillna("").to_numpy().tolist()]:
        sheet.append([None, *row])
    sheet.insert_rows(100)
    sheet.merge_cells("B5:B20")
    book.save(path)
    read = da.read_responses(path, "group")
    assert same_scores(read, da.read_responses(scores, "group"))
    for words in ("sheet 'Wave 1'", "Skipped 1 row", "1 merged cell"):
        assert has_note(read, words)
    sheet["E30"] = "#REF!"
    book.copy_worksheet(sheet)
    book.save(path)
    for name, message in [(None, "sheet="), ("wave 1", "'item03' holds '#ref!'.*row 30"), ("Wave 2", "'Wave 1'")]:
        with pytest.raises(da.DifAnchorError, match=message):
            da.read_responses(path, "group", sheet=name)


def test_sheet_is_refused_where_there_is_none(csv_file):
    with pytest.raises(da.DifAnchorError, match="neither"):
        da.read_responses(csv_file, "group", sheet="a")


def test_a_column_of_lists_is_refused(frame):
    with pytest.raises(da.DifAnchorError, match="'clicks' holds lists"):
        da.read_responses(frame.assign(clicks=pd.Series([[1]] * len(frame))), "group")


def test_an_r_file_under_zstandard(tmp_path):
    zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    (tmp_path / "a.rds").write_bytes(zstd.compress(gzip.decompress((FILES / "factors.rds").read_bytes())))
    assert [sample.scores.tolist() for sample in da.read_responses(tmp_path / "a.rds", "country").samples] == SMALL


def test_a_portable_files_declared_codes_can_be_recoded(tmp_path):
    path = tmp_path / "a.por"
    pyreadstat.write_por(pd.DataFrame({"G": [1, 1, 2, 2], "A": [0, 9, 1, 0], "B": [0, 1] * 2, "C": [1, 0] * 2}), path)
    # The writer declares no codes. Record 8 after a variable's formats holds one.
    text = "".join(path.read_text().splitlines()).replace("1/A5/8/2/5/8/2/", "1/A5/8/2/5/8/2/89/")[:-3]
    path.write_text("".join(text[at : at + 80] + "\n" for at in range(0, len(text), 80)))
    assert has_note(da.read_responses(path, "G"), "declared missing", "9 (1 time)")
    assert da.read_responses(path, "G", recode={9: 1}).samples[0].scores[:, 0].tolist() == [0, 1]


def test_an_spss_portable_file(frame, responses, tmp_path):
    pyreadstat.write_por(frame, tmp_path / "a.por")
    read = da.read_responses(tmp_path / "a.por", "group")
    assert [sample.scores.tolist() for sample in read.samples] == [own.scores.tolist() for own in responses.samples]
