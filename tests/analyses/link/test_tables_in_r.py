"""Tables, banks, classical links and alignment against live mirt, TAM and sirt."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.simulation.banks import Drift
from dif_anchor.simulation.scenarios import Scenario
from tests.needs_r import require_r, rscript

pytestmark = pytest.mark.r


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    require_r()
    folder, rng = tmp_path_factory.mktemp("peers"), np.random.default_rng(2)
    drift = Drift("pcm", n_items=4, n_drifting=0, n_new=2, persons=400, means=(0, 0.5), sd=1)
    items = drift.items(rng)
    frame, bank = drift.responses(rng, items), drift.bank(items)
    frame.to_csv(folder / "data.csv", index=False)
    bank.to_csv(folder / "bank.csv", index=False)
    many = da.compare_anchors(Scenario(n_items=10, n_groups=4, n_dif=2).draw(rng), methods="alignment")
    fit = many.record.analysis.models[0]
    pd.DataFrame(fit.slopes).to_csv(folder / "slopes.csv", index=False)
    pd.DataFrame(fit.intercepts).to_csv(folder / "intercepts.csv", index=False)
    (a2, a1), (b2, b1) = fit.slopes[:2], (fit.intercepts / fit.slopes)[:2]
    pd.DataFrame({"a1": a1, "b1": b1, "a2": a2, "b2": b2}).to_csv(folder / "pairs.csv", index=False)
    rscript(Path(__file__).with_name("peers.R"), folder)
    return SimpleNamespace(folder=folder, frame=frame, bank=bank, many=many)


@pytest.mark.parametrize(
    ("pattern", "model", "n_files"),
    [("graded", "grm", 14), ("gpcm", "gpcm", 18), ("pcm", "pcm", 6), ("groups", "pcm", 6)],
)
def test_every_table_of_mirt_and_tam_holds_our_own_estimates(live, pattern, model, n_files):
    ours = da.analyze(da.read_responses(live.frame, group="group"), model=model)
    fit, files = ours.record.models[0], sorted(live.folder.glob(f"{pattern}-*"))
    assert len(files) == n_files
    for path in files:
        read = da.read_parameters(path, model=model)
        assert read.groups == (("s1", "s2") if pattern == "groups" else ("bank",))
        assert read.items == ours.record.data.items
        np.testing.assert_allclose(read.intercepts, fit.intercepts[: len(read.groups)], atol=0.01, err_msg=path.name)
        np.testing.assert_allclose(read.slopes, fit.slopes[: len(read.groups)], atol=0.01, err_msg=path.name)
        if pattern == "groups":
            np.testing.assert_allclose(read.variances, fit.variances, atol=0.01)
        elif path.stem.endswith(("errors", "intervals", "frame")):
            errors = ours.parameters.query("fit == 'configural' and group == 's1'")[f"{read.forms[0]}_se"]
            # For the first difficulty of a partial credit item, mirt's error is not the delta method's.
            compared = read.levels > 1 if path.stem == "gpcm-irt-errors" else read.levels > 0
            np.testing.assert_allclose(read.errors[0, compared], errors[compared], rtol=0.03, err_msg=path.name)


def test_a_fit_on_a_bank_agrees_with_tam(live):
    fitted = da.fit_anchored(da.read_responses(live.frame, group="group", groups=["s2"]), "*", bank=live.bank)
    ours, theirs = fitted.estimates.iloc[0], pd.read_csv(live.folder / "fixed-moments.csv").iloc[0]
    assert abs(ours["mean_difference"] - theirs["mean"]) < 0.02 * ours["mean_difference_se"]
    assert abs(ours["variance_ratio"] - theirs["variance"]) < 0.02 * ours["variance_ratio_se"]
    gaps = fitted.bank["intercept"] - da.read_parameters(live.folder / "fixed-xsi.csv").intercepts[0]
    assert (abs(gaps) <= 0.02 * fitted.bank["intercept_se"].fillna(1e-9)).all()


def test_pisa_takes_one_command_and_its_classical_links_are_sirts(live):
    done = CliRunner().invoke(main, ["link", str(live.folder / "pisa.rda"), "--save", str(live.folder / "pisa.json")])
    assert done.exit_code == 0
    ours = da.load(live.folder / "pisa.json").classical.query("items == 'all'")
    theirs = pd.read_csv(live.folder / "pisa-links.csv").iloc[0]
    # sirt gives the shift of the difficulties, which is minus that of the persons.
    np.testing.assert_allclose(-ours["mean_difference"], theirs[["Mean.Mean", "Haebara", "Stocking.Lord"]], atol=1e-4)
    # Its jackknife is that of Stocking and Lord's link.
    assert ours["linking_error"].iloc[-1] == pytest.approx(theirs["error"], rel=0.01)


def test_links_between_curves_are_sirts(live):
    linked = live.many.analysis.link()
    ours = linked.classical.query(f"items == 'all' and group == {linked.groups[1]!r}").set_index("method")
    means, sds = pd.read_csv(live.folder / "curve-links.csv", index_col=0).to_numpy()
    found = ours.loc[["haebara", "stocking_lord"], ["mean_difference", "scale_factor"]]
    np.testing.assert_allclose(found.T, [-means / sds, 1 / sds], atol=1e-4)


def test_alignment_of_many_groups_is_sirts(live):
    theirs = pd.read_csv(live.folder / "aligned.csv")[1:]
    np.testing.assert_allclose(live.many.estimates["mean_difference"], theirs["alpha0"], atol=1e-3)
    np.testing.assert_allclose(live.many.estimates["variance_ratio"] ** 0.5, theirs["psi0"], atol=1e-3)
