"""The methods against psychotools, glmnet and sirt, from those programs' own estimates. R counts items from 1."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dif_anchor.analyses.rivals import selection
from dif_anchor.analyses.rivals.alignment import alignment
from dif_anchor.analyses.rivals.regularization import regularization, regularization_path
from dif_anchor.analyses.rivals.selection import Separate, against_the_rest, wald_tests
from tests.analyses.rivals.estimates import rasch
from tests.needs_r import rscript

FOLDER = Path(__file__).parents[3] / "r_reference" / "rivals"


def cases(path):
    return json.loads(path.read_text(encoding="utf-8"))["cases"]


RASCH, ALIGNED = cases(FOLDER / "answers" / "rasch.json"), cases(FOLDER / "answers" / "alignment.json")


@pytest.fixture(params=RASCH)
def case(request):
    return RASCH[request.param]


@pytest.fixture
def separate(case):
    return rasch(case["intercepts"], np.array(case["covariances"]), case["persons"])


def numbers(flags):
    return (np.flatnonzero(flags) + 1).tolist()


def test_item_tests_are_psychotools(case, separate):
    anchors = np.array([np.isin(np.arange(separate.n_items) + 1, test["anchor"]) for test in case["tests"]])
    ours = wald_tests(separate, anchors)
    sizes, p_values = (np.array([test[name] for test in case["tests"]], dtype=float) for name in "tp")
    given = ~np.isnan(sizes)
    assert_allclose(ours.sizes[given], sizes[given], atol=1e-6)
    assert_allclose(ours.p_values[given], p_values[given], atol=1e-6)


def test_all_other_keeps_what_psychotools_does_not_flag(case, separate):
    tests = against_the_rest(separate, np.ones(separate.n_items, dtype=bool))
    assert_allclose(tests.p_values, case["all_other_p"], atol=1e-6)
    assert numbers(selection.all_other(separate)) == numbers(np.array(case["all_other_p"]) > 0.05)


@pytest.mark.parametrize(("name", "counts"), [("mtt", selection.mtt_counts), ("mpt", selection.mpt_counts)])
def test_rankings_and_forward_anchors_are_psychotools(case, separate, name, counts):
    pairs = selection.pairwise_tests(separate)
    assert_allclose(selection.mean_sizes(pairs), case["mean_sizes"], atol=1e-6)
    assert counts(pairs).tolist() == case[name]["counts"]
    assert (selection.ranked(pairs, name) + 1).tolist() == case[name]["ranking"]
    assert numbers(selection.forward(separate, pairs, name)) == case[name]["forward"]


def test_single_anchors_are_psychotools(case, separate):
    pairs = selection.pairwise_tests(separate)
    assert numbers(selection.single_anchor(pairs)) == case["mpt"]["ranking"][:1]
    assert_allclose(selection.gini_indices(separate), case["gini"], atol=1e-6)
    assert numbers(selection.gini(separate, pairs)) == [np.argmax(case["gini"]) + 1]


def test_lasso_path_is_glmnets(case, separate):
    path, theirs = regularization_path(separate), case["lasso"]
    assert path.penalties[0] == pytest.approx(theirs["largest_penalty"], abs=1e-6)
    assert path.free.sum(axis=(1, 2)).tolist() == theirs["n_free"]
    assert_allclose(path.bics, theirs["bics"], atol=1e-6)
    assert numbers(regularization(separate)) == theirs["anchor"]


@pytest.mark.parametrize("name", ALIGNED)
def test_alignment_is_sirts(name):
    theirs = ALIGNED[name]
    separate = Separate(np.array(theirs["parameters"], dtype=float), None, 1000, theirs["unit_slopes"])
    assert_allclose(alignment(separate), [theirs["mean"], theirs["sd"]], atol=1e-4)


@pytest.mark.r
def test_sirts_stored_answers_are_current(tmp_path):
    rscript(FOLDER / "alignment.R", tmp_path / "alignment.json")
    fresh = cases(tmp_path / "alignment.json")
    assert list(fresh) == list(ALIGNED)
    for name, stored in ALIGNED.items():
        for part in ("parameters", "mean", "sd"):
            assert_allclose(fresh[name][part], stored[part], atol=1e-5)
