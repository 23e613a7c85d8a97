import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.progress import DELAY_VARIABLE
from tests.report.pages import Page, many_groups


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_analyze_prints_the_summary_and_sends_notes_to_standard_error(frame, csv_file):
    frame.assign(constant=1).to_csv(csv_file, index=False)
    done = run("analyze", csv_file, "--group", "group")
    assert done.stdout.strip() == da.analyze(da.read_responses(csv_file, "group")).summary(notes=False)
    assert "Note: Removed constant" in done.stderr


def test_options_mirror_the_keywords(frame, csv_file, tmp_path):
    frame.loc[:5, "item01"], frame.loc[:5, "item02"] = 9, 7
    frame.to_csv(csv_file, index=False)
    options = (
        "--groups B,A --items item0* --items item10 --missing 9,-97 --recode 7=0 --reverse item03 --slope-threshold 0.5"
    )
    more = "--n-intercept-clusters 2 --intercept-rule supplement --tied-items item01 --json"
    outputs = "--save", tmp_path / "r.json", "--plot", tmp_path / "r.png"
    done = run("analyze", csv_file, "--group", "group", *options.split(), *more.split(), *outputs)
    read = da.read_responses(
        frame, "group", groups=["B", "A"], items=["item0*", "item10"], missing=[9], recode={7: 0}, reverse="item03"
    )
    expected = da.analyze(
        read, slope_threshold=0.5, n_intercept_clusters=2, intercept_rule="supplement", tied_items=["item01"]
    )
    assert done.stdout == expected.to_json() == (tmp_path / "r.json").read_text()
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_one_file_per_group(frame, result, tmp_path):
    for label, part in frame.groupby("group"):
        part.drop(columns="group").to_csv(tmp_path / label, index=False)
    assert run("analyze", f"A={tmp_path / 'A'}", f"B={tmp_path / 'B'}", "--json").stdout == result.to_json()


def test_the_report_gets_the_sections_that_need_the_responses(csv_file, result, tmp_path, monkeypatch):
    monkeypatch.setenv(DELAY_VARIABLE, "0")
    more = "--resamples", 4, "--seed", 9, "--anchor", "item01,item12", "--without", "sweep"
    done = run("analyze", csv_file, "--group", "group", "--report", tmp_path / "r.html", *more)
    assert done.stdout.strip() == result.summary(notes=False)
    assert "Preparing the report" in done.stderr
    text = Page(tmp_path / "r.html").text
    for words in (
        "4 resamples",
        "seed 9",
        "chosen items as the anchor: item01, item12",
        "With cluster 2",
        "RMSD",
        "Gini",
    ):
        assert words in text
    assert "The sweep over thresholds was left out on request." in text


def test_out_writes_tables_figures_and_the_saved_result(frame, csv_file, tmp_path):
    frame.iloc[:, :6].assign(group=frame["group"]).rename(columns={"item01": "=1+1"}).to_csv(csv_file, index=False)
    out = tmp_path / "new" / "out"
    run(
        "analyze", csv_file, "--group", "group", "--out", out, "--without", "all", "--with", "anchored", "--all-figures"
    )
    result, sheets = da.load(out / "result.json"), pd.read_excel(out / "tables.xlsx", None, engine="openpyxl")
    assert set(sheets) == {path.stem for path in out.glob("tables/*.csv")} > {"estimates", "items", "anchored_item_dif"}
    assert sheets["items"]["item"].tolist() == result.items.index.tolist()
    assert "=1+1" in result.items.index
    np.testing.assert_allclose(
        pd.read_csv(out / "tables" / "estimates.csv")["mean_difference"], result.estimates["mean_difference"]
    )
    for kind in ("png", "pdf"):
        drawn = {
            path.stem for path in out.glob(f"figures/*.{kind}") if kind.encode() in path.read_bytes()[:300].lower()
        }
        assert drawn == {"clusters", "comparison", "item_pairs", "item_curves", "test_curves"}
    assert (out / "summary.txt").read_text(encoding="utf-8").strip() == result.summary()


def test_the_folder_has_few_files_at_its_top_and_says_what_each_is(csv_file, tmp_path):
    out = tmp_path / "out"
    run("analyze", csv_file, "--group", "group", "--out", out)
    top = {"README.txt", "report.html", "summary.txt", "result.json", "tables.xlsx", "tables", "figures"}
    assert {path.name for path in out.iterdir()} == top
    assert {path.stem for path in out.glob("figures/*")} == {"clusters", "comparison"}
    listed = dict(line.split(maxsplit=1) for line in (out / "README.txt").read_text(encoding="utf-8").splitlines())
    assert set(listed) == {path.relative_to(out).as_posix() for path in out.rglob("*.*")}


def test_pairs(tmp_path):
    many_groups(3).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "sweep.png").write_text("old")
    done = run("analyze", tmp_path / "data.csv", "--group", "group", "--pairs", "--out", tmp_path / "out")
    pairs = da.analyze_pairs(da.read_responses(tmp_path / "data.csv", "group"))
    assert done.stdout.strip() == pairs.summary(notes=False)
    assert "Not from this run, and left as they were: sweep.png" in done.stderr
    assert pd.read_csv(tmp_path / "out" / "tables" / "items.csv")["pair"].unique().tolist() == ["G01", "G02"]
    assert all(pair.provenance.data_sha256 in Page(tmp_path / "out" / "report.html").text for pair in pairs.values())


def test_the_demo_finds_its_four_sets():
    clusters = json.loads(run("demo", "--json").stdout)["clusters"]
    assert list(clusters.values()) == [[f"item{first + at:02}" for at in range(6)] for first in (1, 7, 13, 19)]


def test_anchor_and_sweep(csv_file, responses):
    data = csv_file, "--group", "group"
    anchored, swept = da.fit_anchored(responses, ["item01", "item02"]), da.sweep(responses, [0.1, 0.3])
    for arguments, expected in (
        (("anchor", "--anchor", "item01,item02"), anchored),
        (("sweep", "--slope-thresholds", "0.1,0.3"), swept),
    ):
        assert run(*arguments, *data).stdout.strip() == expected.summary()
        assert json.loads(run(*arguments, *data, "--json").stdout)["estimates"] == expected.estimates.to_dict("records")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze {} --group nope", "no group column 'nope'"),
        ("analyze {}", "--group"),
        ("analyze absent.csv --group group", "Cannot read"),
        ("analyze {} {} --group group", "in quotes"),
        ("analyze {} --group group --recode 7", "OLD=NEW"),
        ("analyze {} --group group --slope-threshold nan", "finite"),
        ("analyze {} --group group --save {}", "holds the responses"),
        ("analyze {} --group group --save absent/r.json", "folder does not exist"),
        ("analyze {} --group group --plot r.doc", "png, pdf and svg"),
        ("analyze {} --group group --report {}", "holds the responses"),
        ("analyze {} --group group --report r.pdf", "must end in .html"),
        ("analyze {} --group group --out {}", "a file is in the way"),
        ("analyze {} --group group --report r.html --save r.html", "same file"),
        ("analyze {} --group group --report r.html --with boot", "'bootstrap'"),
        ("analyze {} --group group --report r.html --with sweep --without sweep", "both"),
        ("analyze {} --group group --report r.html --anchor item1", "Did you mean"),
        ("analyze {} --group group --report r.html --pairs --with all", "do not go with --pairs"),
        ("analyze {} --group group --resamples 10", "need --report or --out"),
        ("sweep {} --group group --slope-thresholds x", "not a valid float"),
        ("anchor {} --group group --anchor item1", "Did you mean"),
        ("bootstrap {} --group group --n-resamples 2 --plot r.doc", "png, pdf and svg"),
    ],
)
def test_a_mistake_exits_with_2_and_a_message(csv_file, arguments, message):
    done = run(*(csv_file if word == "{}" else word for word in arguments.split()))
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dif_anchor", "--help"], capture_output=True, text=True, check=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"pandas", "matplotlib", "rpy2", "numpy", "scipy"}


def test_an_item_pattern_is_not_expanded_to_files_on_windows(csv_file, monkeypatch, capsys):
    monkeypatch.chdir(csv_file.parent)
    csv_file.with_name("items.csv").touch()
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("sys.argv", ["dif-anchor", "analyze", "data.csv", "--group", "group", "--items", "item*"])
    main(standalone_mode=False)
    assert "12 items" in capsys.readouterr().out


def test_each_pair_of_a_sweep_takes_one_line(csv_file):
    printed = run("sweep", csv_file, "--group", "group").stdout
    assert len(re.findall(r"^ *0\.\d +0\.\d .*\[.*\] .* to ", printed, re.M)) == 16


def test_the_json_of_a_sweep_says_how_it_was_made(csv_file):
    grid = "--slope-thresholds", 0.2, "--intercept-thresholds", 0.4, "--intercept-rule", "supplement"
    printed = json.loads(run("sweep", csv_file, "--group", "group", *grid, "--json").stdout)
    assert printed["settings"] == {"model": "2pl", "intercept_rule": "supplement", "tied_items": []}
    assert any("reproduce R results" in note for note in printed["notes"])
