"""Native, mirt through rpy2 and the R script, on two groups under the 2PL model."""

from dataclasses import dataclass, field
from functools import cache

import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor_mirt import MirtBackend
from tests.cross_backend.cases import (
    CASES,
    REFERENCE,
    analyze_case,
    answer_of,
    assert_agree,
    case_file,
    made_by_this_script,
    read_answer,
)
from tests.needs_r import rscript

pytestmark = pytest.mark.r
# These two take the others' paths through R, and test_stored_answers.py holds the native backend to them.
LIVE = [name for name in CASES if name not in ("four_sets", "given_tied_item")]
# For the rest, the script's stored answer stands in, which keeps CI within its time.
RERUN = [name for name in LIVE if CASES[name]["data"] == "uneven"]
if not made_by_this_script("fims"):
    RERUN.append("fims")


@dataclass(frozen=True, kw_only=True)
class SharingFits(MirtBackend):
    """Cases on the same data share a fitter, and so the fits that it remembers."""

    fitters: dict = field(default_factory=dict)

    def prepare(self, responses, model):
        return self.fitters.setdefault(responses.digest(), super().prepare(responses, model))


BACKENDS = {"native": "native", "mirt": SharingFits()}


@cache
def answer(name, backend, scratch):
    return analyze_case(name, BACKENDS[backend], scratch)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("real_data")


@pytest.fixture(scope="module")
def script_answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    rscript(REFERENCE / "regenerate.R", folder, *RERUN)
    return folder


@pytest.mark.parametrize("name", LIVE)
class TestEveryCase:
    def test_mirt_agrees_with_native(self, name, scratch):
        assert_agree(answer(name, "mirt", scratch), answer(name, "native", scratch))

    @pytest.mark.parametrize("backend", ["native", "mirt"])
    def test_script_agrees_with_backend(self, name, backend, scratch, script_answers):
        script = read_answer(name, script_answers) if name in RERUN else read_answer(name)
        assert_agree(script, answer(name, backend, scratch))


@pytest.mark.parametrize("name", RERUN)
def test_stored_answer_is_current(name, script_answers):
    assert_agree(read_answer(name), read_answer(name, script_answers))


def test_mirt_reaches_the_wide_focal_group_of_fims(scratch):
    found = answer("fims", "mirt", scratch)
    row = found.estimates.iloc[found.clusters.index(["M1PTI7", "M1PTI17"])]
    assert (row["mean_difference"], row["variance_ratio"]) == pytest.approx((1.92, 7.68), abs=0.01)


def test_mirts_defaults_cut_that_group_off_and_a_note_says_so(scratch):
    responses = da.read_responses(case_file("fims", scratch), group="group")
    result = da.fit_anchored(responses, anchor=["M1PTI7", "M1PTI17"], backend="mirt-defaults")
    assert result.estimates["variance_ratio"].item() == pytest.approx(2.97, abs=0.02)
    assert any("cuts off group Japan (mean 1.54, variance 2.97)" in note for note in result.notes)


def test_script_and_backend_agree_at_mirts_defaults(tmp_path):
    # One cluster per step, since a single item's anchor is a closed form in Python and a loose fit in R.
    code = (
        "x <- commandArgs(TRUE); source(file.path(x[1], 'two_step.R')); source(file.path(x[1], 'cases.R')); "
        "options <- list(slope_threshold = 9, intercept_threshold = 9, settings = 'mirt_defaults'); "
        "writeLines(answer_json(list(data = 'uneven', options = options), x[1]), x[2])"
    )
    rscript("-e", code, REFERENCE, tmp_path / "loose.json")
    responses = da.read_responses(case_file("uneven", tmp_path), group="group")
    result = da.analyze(responses, slope_threshold=9, intercept_threshold=9, backend="mirt-defaults")
    script = read_answer("loose", tmp_path)
    assert_agree(script, answer_of(result))
    assert script.estimates["variance_ratio"].item() == pytest.approx(result.estimates["variance_ratio"].item(), 1e-5)


def test_both_backends_remove_the_diverging_item_of_pirls(scratch):
    responses = da.read_responses(case_file("pirls_first_20", scratch), group="group", groups=["DEU", "FRA"])
    native, mirt = (da.fit_anchored(responses, anchor=responses.items[:3], backend=name) for name in ("native", "mirt"))
    for result in (native, mirt):
        assert set(responses.items) - set(result.record.data.calibrated) == {"R31G13CZ"}
    for quantity in ("mean_difference", "variance_ratio"):
        margin = 0.02 * native.estimates[f"{quantity}_se"].item()
        assert mirt.estimates[quantity].item() == pytest.approx(native.estimates[quantity].item(), abs=margin)


def test_validate_compares_native_and_mirt(tmp_path):
    file = str(case_file("uneven", tmp_path))
    done = CliRunner().invoke(
        main, ["validate", file, "--group", "group", "--items", "item[1-4]", "--slope-threshold", "9"]
    )
    assert done.exit_code == 0, done.output
    assert "mirt" in done.stdout
