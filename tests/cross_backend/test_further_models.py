"""The 3PL against mirt, and the linear model against lavaan."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from tests.method.further_models import ANCHOR, read, table_of
from tests.needs_r import rscript

pytestmark = pytest.mark.r


def assert_within_a_fiftieth_of_an_error(ours, names, estimates, errors):
    for name, theirs, their_errors in zip(names, estimates, errors, strict=True):
        np.testing.assert_array_less(np.abs(ours[name].to_numpy() - theirs), 0.02 * ours[f"{name}_se"] + 1e-9, name)
        np.testing.assert_allclose(ours[f"{name}_se"], their_errors, rtol=0.02, err_msg=name)


def test_the_3pl_agrees_with_mirt_with_fixed_chances_gaps_and_an_item_that_the_reference_lacks():
    frame = table_of("3pl")
    frame.loc[frame["group"] == "A", "q07"] = np.nan
    responses = read(frame, "3pl", guessing={"q01": 0, "q02": 0.25})
    native, mirt = (da.fit_anchored(responses, ANCHOR, model="3pl", backend=name) for name in ("native", "mirt"))
    for table, names in (
        ("parameters", ["slope", "d", "guessing"]),
        ("estimates", ["mean_difference", "variance_ratio"]),
    ):
        ours, theirs = (getattr(each, table).fillna(0) for each in (native, mirt))
        errors = [theirs[f"{name}_se"] for name in names]
        assert_within_a_fiftieth_of_an_error(ours, names, [theirs[name] for name in names], errors)
    assert mirt.record.fit.log_likelihood == pytest.approx(native.record.fit.log_likelihood, abs=0.01)


@pytest.mark.parametrize(("n_groups", "gaps"), [(2, 0), (3, 0.05)])
def test_the_linear_model_agrees_with_lavaan_on_skewed_answers(n_groups, gaps, tmp_path):
    frame = table_of("linear", n_groups, size=400, gaps=gaps)
    frame.iloc[:, :8] = np.exp(frame.iloc[:, :8] / 4)
    frame.to_csv(tmp_path / "data.csv", index=False)
    said = json.loads(rscript(Path(__file__).with_name("linear.R"), tmp_path / "data.csv", ",".join(ANCHOR)))
    theirs = pd.DataFrame(said["parameters"])
    of_items, of_trait = theirs.query("lhs != 'trait' or op == '=~'"), theirs.query("lhs == 'trait' and group > 1")
    responses = read(frame, "linear")
    anchored = da.fit_anchored(responses, ANCHOR, model="linear")
    for ours, rows, operators in (
        (anchored.parameters, of_items, {"slope": "=~", "d": "~1", "error_variance": "~~"}),
        (anchored.estimates, of_trait, {"mean_difference": "~1", "variance_ratio": "~~"}),
    ):
        parts = [rows[rows["op"] == operator] for operator in operators.values()]
        estimates, errors = ([part[column].to_numpy() for part in parts] for column in ("est", "se"))
        assert_within_a_fiftieth_of_an_error(ours, operators, estimates, errors)
    tests = da.analyze(responses, model="linear").invariance
    np.testing.assert_allclose(tests["log_likelihood"], said["log_likelihoods"], atol=0.002, rtol=0)
