"""The recipes of docs/data.md, on made-up files that are laid out like each study's."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from tests.ordered import draw, draw_items

PAGE = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^\*\*(\w+)\.\*\*.*?^dif-anchor (.*?)$", PAGE[PAGE.index("## Recipes") :], re.M | re.S))
ROW = np.arange(800)
GROUP, WEIGHT = ROW // 400, 1.0 + ROW % 3


def scored(n_categories):
    rng = np.random.default_rng(2)
    items = draw_items(rng, "gpcm", n_categories)
    return draw(rng, "gpcm", *items, rng.normal(0.5 * GROUP), missing=0.05)


def coded(scores, names, *spellings):
    """Each spelling lists a code for each score, then one for 'no response'. The rows take turns."""
    cells = np.array(spellings, dtype=float)[ROW[:, None] % len(spellings), scores]
    return pd.DataFrame(cells, columns=[names.format(at + 1) for at in range(scores.shape[1])])


def replicates(name):
    return {f"{name}{at + 1}": WEIGHT * (0.5 + ROW // 2**at % 2) for at in range(4)}


def pisa():
    scores = scored([2, 2, 2, 3, 3, 2])
    data = coded(scores, "PM{}", [0, 1, 2, 7], [9, 1, 2, 8]).assign(CNT=np.array(["DEU", "AUT"])[GROUP], TIME=ROW)
    pyreadstat.write_sav(data.assign(W_FSTUWT=WEIGHT, **replicates("W_FSTR")), "pisa.sav")
    return scores, WEIGHT


def timss():
    scores = scored([2, 2, 2, 3, 3, 2])
    choices = [
        coded(scores[:, [at]], f"M0{at + 1}", *([wrong, right, 6] for wrong in {1, 2, 3, 4} - {right}))
        for at, right in enumerate((2, 4, 1))
    ]
    constructed = coded(scores[:, 3:], "M0{}C", [70, 10, 20, 96], [79, 11, 20, 99])
    data = pd.concat([*choices, constructed], axis=1).assign(TOTWGT=WEIGHT, JKZONE=ROW // 2 % 5, JKREP=ROW % 2)
    declared = {name: [96, 99] if name in constructed else [6, 9] for name in data.filter(like="M0")}
    for group, name in enumerate(("aus.sav", "twn.sav")):
        pyreadstat.write_sav(data[group == GROUP], name, missing_ranges=declared)
    return scores, WEIGHT


def neps():
    scores = scored([2, 2, 2, 3, 3, 2])
    data = coded(scores, "mag{}_c", [0, 1, 2, -97], [0, 1, 2, -94]).assign(sex=GROUP + 1, ID_i=ROW // 20)
    labels = {"sex": {1: "boy", 2: "girl", -54: "missing by design"}}
    pyreadstat.write_dta(pd.concat([data, data[:9].assign(sex=-54)]), "neps.dta", variable_value_labels=labels)
    return scores, None


def piaac():
    scores = scored([2] * 6)
    data = coded(scores, "C30{}S", [7, 1, 0]).assign(GENDER_R=GROUP + 1, SPFWT0=WEIGHT, **replicates("SPFWT"))
    data.to_csv("piaac.csv", index=False)
    return scores, WEIGHT


def promis():
    scores = scored([5] * 4)
    coded(scores, "EDANX{}", [1, 2, 3, 4, 5, np.nan]).assign(gender=GROUP).to_excel("promis.xlsx", index=False)
    return scores, None


@pytest.mark.parametrize("write", [pisa, timss, neps, piaac, promis])
def test_a_recipe_gives_the_result_of_the_clean_scores(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, weights = write()
    done = CliRunner().invoke(main, [*shlex.split(RECIPES[write.__name__.upper()]), "--json"])
    assert done.exit_code == 0, done.output
    Path("result.json").write_text(done.stdout, encoding="utf-8")
    result = da.load("result.json")
    clean = da.analyze(da.read_responses(scores, GROUP, missing=-1, weights=weights), model=result.settings.model)
    # The clusters may differ, since the test of uneven shifts depends on the design's errors.
    np.testing.assert_allclose(result.invariance["log_likelihood"], clean.invariance["log_likelihood"], atol=1e-4)
    np.testing.assert_array_equal(result.audit["mean_score"], clean.audit["mean_score"])
