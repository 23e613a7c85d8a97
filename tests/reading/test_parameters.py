"""Tables of item parameters: every form gives the same numbers, and what is unclear is refused."""

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.simulation.banks import Drift

SLOPES = np.array([0.8, 1.0, 1.0, 1.5])
INTERCEPTS = np.array([-1.0, -0.5, 0.7, 0.3])
ROWS = pd.DataFrame({"item": ["x", "y", "y", "z"], "boundary": [1, 1, 2, 1], "slope": SLOPES})


@pytest.mark.parametrize(
    ("column", "values", "model"),
    [
        ("intercept", INTERCEPTS, "grm"),
        ("difficulty", INTERCEPTS / SLOPES, "gpcm"),
        ("d", -INTERCEPTS, "grm"),
        ("d", [1.0, 0.5, -0.2, -0.3], "gpcm"),
    ],
)
def test_every_form_gives_the_same_intercepts(column, values, model):
    read = da.read_parameters(ROWS.assign(**{column: values}), model=model)
    np.testing.assert_allclose(read.intercepts, [INTERCEPTS])
    assert (read.groups, read.items, read.model) == (("bank",), ("x", "y", "z"), model)


def test_a_file_as_users_save_it_reads_like_a_clean_one(tmp_path):
    lines = ["Our bank", "", "Item;Slope;Difficulty;Difficulty SE;Slope SE", "007;1,5;-0,2;0,1;0,2", ";;;;", "b;2;1;;"]
    (tmp_path / "bank.csv").write_text("\n".join(lines), encoding="utf-8")
    read = da.read_parameters(tmp_path / "bank.csv")
    assert read.items == ("007", "b")
    np.testing.assert_allclose(read.intercepts, [[-0.3, 2]])
    np.testing.assert_allclose(read.errors, [[0.1, np.nan]])


def test_groups_come_from_a_column_a_mapping_or_a_column_each():
    tables = {10: pd.DataFrame({"item": ["a", "b"], "d": [1, 2]}), 9: pd.DataFrame({"item": ["B", "c"], "d": [3, 4]})}
    long = pd.concat(tables, names=["group", "row"]).reset_index("group")
    wide = pd.DataFrame({"item": ["a", "b", "c"], "10": [1, 2, None], "9": [None, 3, 4]})
    assert da.read_parameters(long).groups == ("9", "10")
    for read in (da.read_parameters(tables), da.read_parameters(long, groups=[10, 9])):
        np.testing.assert_array_equal(read.intercepts, [[-1, -2, np.nan], [np.nan, -3, -4]])
    np.testing.assert_array_equal(da.read_parameters(wide, values="d", groups=[10, 9]).intercepts, read.intercepts)


@pytest.mark.parametrize("model", ["2pl", "rasch", "grm", "gpcm", "3pl"])
def test_a_results_own_parameters_read_back(model):
    drift, rng = Drift(model, n_items=6, n_drifting=0, n_new=0, means=(0, 0.5)), np.random.default_rng(1)
    responses = da.read_responses(drift.responses(rng, drift.items(rng)), group="group", groups=["s2", "s1"])
    result = da.analyze(responses, model=model)
    read = da.read_parameters(result.parameters)
    assert (read.groups, read.model) == (("s2", "s1"), model)
    np.testing.assert_allclose(read.intercepts, result.record.models[0].intercepts)
    assert read.has_errors.all()


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"item": ["x"], "a": [1.2], "b": [0.1]}, "do not say how.*difficulty if it is.*1.7"),
        ({"item": ["x"], "a": [1.2], "difficulty": [0.1]}, "not clear what the table's a means"),
        ({"item": ["x"], "difficulty": [0.1], "step1": [0.3]}, "a row for each boundary"),
        ({"item": ["x"], "2003": [1.2], "2006": [0.1]}, "values='difficulty'"),
        ({"name": ["x"], "d": [0.1]}, "needs a column item"),
        ({"item": ["x"], "d": [1.0], "intercept": [1.0]}, "contradict each other, as for x"),
        ({"item": ["x", "x"], "d": [1, 2]}, "x has several rows"),
        ({"item": ["x", "x"], "boundary": [1, 2], "d": [1, 2]}, "graded or partial credit.*model="),
        ({"item": ["x", "x"], "boundary": [1, 3], "intercept": [1, 2]}, "without a gap"),
        ({"item": ["x", "y"], "slope": [1, None], "d": [1, 2]}, "y needs one slope"),
        ({"item": ["x"], "difficulty": ["easy"]}, "difficulty of x is 'easy'"),
        ({"item": ["x"], "difficulty": [512]}, "not a reporting scale"),
        ({"item": ["x"], "d": [1], "guessing": [25]}, "must be a chance"),
        ({"item": ["x"], "a1": [1], "a2": [0.5], "d": [1]}, "second trait"),
        ({"item": ["x"], "a1": [1], "d": [1], "g": [0], "u": [0.9]}, "u = 0.9 for x"),
        ({"a1": [1], "d": [1], "g": [0], "u": [1]}, "does not name its items"),
        ({}, "needs a column item"),
        ({"item": [], "d": []}, "holds no parameters"),
    ],
)
def test_what_is_unclear_is_refused_with_what_to_add(table, complaint):
    with pytest.raises(da.DifAnchorError, match=complaint):
        da.read_parameters(pd.DataFrame(table))
