"""The cases of r_reference/, and what it means for two answers to agree."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

import dif_anchor as da
from tests.needs_r import rscript
from tests.run import ROOT

REFERENCE = ROOT / "r_reference"
CASES = json.loads((REFERENCE / "cases.json").read_text(encoding="utf-8"))
SIMULATED = [name for name, case in CASES.items() if (REFERENCE / "data" / f"{case['data']}.csv").exists()]
QUANTITIES = ["mean_difference", "variance_ratio", "standardized_difference"]
ERRORS = [f"{quantity}_se" for quantity in QUANTITIES]
SHARE_OF_ERROR = 0.02
LOG_LIKELIHOOD_GAP = 0.002


@dataclass(frozen=True, eq=False)
class Answer:
    slope_clusters: list[list[str]]
    tied_items: list[str]
    clusters: list[list[str]]
    left_out: list[str]
    invariance: pd.DataFrame
    estimates: pd.DataFrame


def read_answer(name, folder=REFERENCE / "answers"):
    stored = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
    sets = (stored[key] for key in ("slope_clusters", "tied_items", "clusters", "left_out"))
    return Answer(*sets, pd.DataFrame(stored["invariance"]), pd.DataFrame(stored["estimates"]))


def made_by_this_script(name):
    """Whether the stored answer comes from the script and the cases as they are now."""
    stored = json.loads((REFERENCE / "answers" / f"{name}.json").read_text(encoding="utf-8"))
    sources = (REFERENCE / file for file in ("two_step.R", "cases.R", "cases.json"))
    return stored.get("script_md5") == [hashlib.md5(file.read_bytes()).hexdigest() for file in sources]


def case_file(data, scratch):
    """The simulated data's file, or real data as exported from its R package into `scratch`."""
    stored, exported = REFERENCE / "data" / f"{data}.csv", scratch / f"{data}.csv"
    if stored.exists():
        return stored
    if not exported.exists():
        code = 'x <- commandArgs(TRUE); source(x[1]); write.csv(case_data(x[2]), x[3], row.names = FALSE, na = "")'
        rscript("-e", code, REFERENCE / "cases.R", data, exported)
    return exported


def analyze_case(name, backend, scratch):
    options = dict(CASES[name]["options"])
    file = case_file(CASES[name]["data"], scratch)
    responses = da.read_responses(file, group="group", groups=options.pop("groups", None))
    return answer_of(da.analyze(responses, backend=backend, **options))


def answer_of(result):
    return Answer(
        [list(items) for items in result.slope_clusters.values()],
        list(result.tied_items),
        [list(items) for items in result.clusters.values()],
        list(result.items.index[result.items["cluster"].isna()]),
        result.invariance,
        result.estimates,
    )


def gaps(one, other):
    """The largest gap in a moment and in its error, both as shares of that error, and in a log-likelihood."""

    def apart(table, columns):
        first, second = (getattr(answer, table)[columns].to_numpy(float) for answer in (one, other))
        return np.abs(first - second)

    errors = other.estimates[ERRORS].to_numpy(float)
    likelihoods = np.concatenate([apart(table, "log_likelihood") for table in ("invariance", "estimates")])
    moments, of_errors = (apart("estimates", columns) / errors for columns in (QUANTITIES, ERRORS))
    return moments.max(), of_errors.max(), likelihoods.max()


def assert_agree(one, other):
    for sets in ("slope_clusters", "tied_items", "clusters", "left_out"):
        assert getattr(one, sets) == getattr(other, sets), f"{sets}: {getattr(one, sets)} and {getattr(other, sets)}"
    moments, errors, likelihoods = gaps(one, other)
    report = f"gaps: moments {moments:.3%} of an SE, errors {errors:.3%}, log-likelihoods {likelihoods:.5f}"
    print(report)
    assert moments <= SHARE_OF_ERROR, report
    assert errors <= SHARE_OF_ERROR, report
    assert likelihoods <= LOG_LIKELIHOOD_GAP, report
    tests = ["n_parameters", "aic", "bic", "chi2", "df", "p_value"]
    tables = (answer.invariance[tests].astype(float).to_numpy() for answer in (one, other))
    np.testing.assert_allclose(*tables, rtol=0, atol=4 * LOG_LIKELIHOOD_GAP)
