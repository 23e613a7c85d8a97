import json
from contextlib import suppress
from functools import reduce
from operator import getitem

import pytest

import dif_anchor as da
from dif_anchor.simulation import Design, generate
from tests.robustness.fuzzing import SAVED, odd_calls, odd_commands, run_command, spoiled, use_saved


@pytest.fixture
def frame():
    return generate(Design(set_sizes=(2, 1, 1, 1), persons=(500, 500)), seed=3).frame()


def test_a_spoiled_result_works_or_is_refused(tmp_path):
    assert {use_saved(spoiled(seed)[0], tmp_path, draw=False) for seed in range(100)} == {True, False}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("settings", "model"), "4pl"),
        (("settings", "slopes", "threshold"), "wide"),
        (("data", "persons", 0), -1),
        (("data", "owners", 0), 99),
        (("clusters", "1", 0), "no such item"),
        (("fits", "cluster 1", "variances", 1), -1),
        (("fits", "configural", "intercepts", 0, 0), None),
        (("margins", 1, "upper"), 1e308),
        (("notes",), "one long word"),
    ],
)
def test_a_result_that_no_analysis_could_make_is_refused(tmp_path, path, value):
    document = json.loads(SAVED[-1].read_text())
    reduce(getitem, path[:-1], document)[path[-1]] = value
    (tmp_path / "result.json").write_text(json.dumps(document))
    with pytest.raises(da.DifAnchorError, match="damaged"):
        da.load(tmp_path / "result.json")


def test_an_odd_keyword_raises_only_our_own_error(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls, accepted = list(odd_calls(frame))[::4], []
    for name, call in calls:
        with suppress(da.DifAnchorError):
            call()
            accepted.append(name)
    assert 0 < len(accepted) < len(calls) / 2


@pytest.mark.parametrize("path", [None, "a\0b.png", "~nobody-here/x.png", "x" * 300 + ".png"])
def test_an_impossible_path_is_refused_everywhere(result, path):
    for call in (da.load, result.save, result.report, result.export, lambda path: da.read_responses(path, "group")):
        with pytest.raises(da.DifAnchorError):
            call(path)


def test_an_odd_option_ends_with_status_0_or_2(csv_file):
    assert {run_command(words) for words in list(odd_commands(csv_file))[::7]} == {0, 2}
