"""`study=`, on made-up files with each study's names and codes."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.linalg import hadamard

import dif_anchor as da
from dif_anchor.simulation.drawing import answer, random_items
from tests.support import has_note

ROW = np.arange(640)
GROUP, WEIGHT, ZONE, HALF = ROW % 2, 1.5 + ROW % 3, ROW // 4 % 16, ROW // 2 % 2


def scored(*n_categories):
    """With -1 for 'no response'."""
    rng = np.random.default_rng(2)
    scores = answer(rng, random_items(rng, n_categories), rng.normal(0.5 * GROUP)).astype(int)
    return np.where(rng.random(scores.shape) < 0.05, -1, scores)


def coded(scores, **spellings):
    """Each item's spellings list a code for each score, then one for 'no response'. The rows take turns."""
    columns = zip(spellings.items(), scores.T, strict=True)
    return pd.DataFrame(
        {name: np.array(own, dtype=object)[ROW // 2 % len(own), column] for (name, own), column in columns}
    )


def fay(name, factor):
    signs = hadamard(16)[ZONE] * (2 * HALF[:, None] - 1)
    return {f"{name}{at + 1}": WEIGHT * (1 + (1 - factor) * signs[:, at]) for at in range(16)}


def assert_scores(read, scores):
    for group, sample in enumerate(read.samples):
        np.testing.assert_array_equal(sample.scores, scores[group == GROUP])


def pisa_replicates(name):
    return {f"{name}{at + 1}": own for at, own in enumerate([*fay(name, 0.5).values()] * 5)}


def test_pisa_since_2015():
    scores = scored(2, 2, 3, 3)
    data = coded(
        scores,
        CM033Q01S=[[0, 1, 6], [9, 1, 7]],
        CMA101Q01S=[[0, 1, 8]],
        DM155Q02C=[[0, 1, 2, 6]],
        DM462Q01C=[[1, 11, 21, 96], [2, 12, 22, 97], [99, 13, 21, 98]],
    )
    others = {"CM033Q01T": ROW, "CM033Q01VS": ROW % 2, "PM033Q01S": np.nan, "CNT": GROUP, "W_FSTUWT": WEIGHT}
    data = data.assign(**others, **pisa_replicates("W_FSTURWT"))
    read = da.read_responses(data, "CNT", study="PISA")
    assert_scores(read, scores)
    assert (read.replication.multiplier, read.samples[0].replicate_weights.shape[1]) == (0.05, 80)
    assert has_note(read, "Set for PISA", "W_FSTUWT", "W_FSTURWT1 to W_FSTURWT80", "0.05")
    with pytest.raises(da.DifAnchorError, match=r"mathematics is .* reading is"):
        da.read_responses(data.assign(CR055Q01S=1), "CNT", study="pisa")


def test_pisa_2012_and_options_that_overrule_it():
    scores = scored(2, 2, 3)
    data = coded(scores, PM033Q01=[[0, 1, 7], [9, 1, 8]], PM034Q01T=[[0, 1, 7]], PM155Q02D=[[0, 1, 2, 8]])
    data = data.assign(CNT=GROUP, W_FSTUWT=WEIGHT, school=ZONE, **pisa_replicates("W_FSTR"))
    assert_scores(da.read_responses(data, "CNT", study="pisa"), scores)
    own = da.read_responses(data, "CNT", study="pisa", missing=9, recode={8: 0}, unit="school")
    scores[(data["PM033Q01"] == 9), 0] = -1
    scores[data.iloc[:, :3] == 8] = 0
    assert own.replication is None
    assert (
        own.digest()
        == da.read_responses(
            pd.DataFrame(scores, columns=own.items), GROUP, missing=-1, weights=WEIGHT, unit=ZONE
        ).digest()
    )


def test_a_questionnaire_is_not_scored_like_the_test():
    data = coded(scored(4, 4, 4), **{f"ST118Q0{at}NA": [[1, 2, 3, 4, 9]] for at in (1, 2, 3)})
    with pytest.raises(da.DifAnchorError, match="--missing 9"):
        da.read_responses(data, GROUP, items="ST*", study="pisa")
    assert has_note(da.read_responses(data, GROUP, items="ST*", study="pisa", missing=9), "simple random sample")


def test_timss(tmp_path):
    scores = scored(2, 2, 3, 2, 2)
    data = coded(
        scores,
        ME72188=[[1, 3, 6], [9, 3, 6], [4, 3, 6]],
        ME72403=[[5, 6, 96], [99, 6, 96]],
        ME62215=[[79, 10, 20, 96], [70, 11, 20, 96], [99, 10, 20, 96]],
        ME82112=[[0, 1, 6], [7, 1, 6], [9, 1, 6]],
        ME72106A=[[79, 10, 96]],
    )
    others = {"ME62215A": 10, "ME82NUM": HALF, "ITSEX": GROUP, "TOTWGT": WEIGHT, "JKZONE": ZONE, "JKREP": HALF}
    data = data.assign(**others).astype(float)
    labels = {
        "ME72188": {1: "A", 2: "B", 3: "C*", 4: "D", 6: "Not reached", 9: "Omitted or invalid"},
        "ME72403": {5: "E", 6: "F*", 96: "Not reached", 99: "Omitted or invalid"},
        "ME62215": {10: "Partially correct response", 20: "Correct response", 79: "Incorrect response"},
    }
    declared = {"ME72188": [6, 9], "ME72403": [96, 99], "ME62215": [96, 99]}
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=declared)
    read = da.read_responses(tmp_path / "a.sav", "ITSEX", study="timss", items="ME*")
    assert_scores(read, scores)
    assert read.replication.degrees_of_freedom == 16
    assert has_note(read, "ME62215A", "derived")
    assert_scores(da.read_responses(data, "ITSEX", study="timss", key={"ME72188": 3, "ME72403": 6}), scores)
    with pytest.raises(da.DifAnchorError, match=r"ME72188.*key="):
        da.read_responses(data, "ITSEX", study="timss")
    assert da.read_responses(tmp_path / "a.sav", "ITSEX", items="ME7*", recode={"1?": 1, "7?": 0, 96: None}).categories[
        0
    ] == (0, 1)


@pytest.fixture
def piaac():
    words = ["Incorrect response", "Correct response", "No response"]
    data = coded(scored(2, 2, 2), C301C05S=[[7, 1, 0]], D302C02S=[["7", "1", "N"]], E321001S=[words])
    return data.assign(C301C05T=ROW, GENDER_R=GROUP, SPFWT0=WEIGHT)


@pytest.mark.parametrize(("method", "multiplier"), [("FAY", 1 / (16 * 0.7**2)), ("JK1", 15 / 16), ("JK2", 1)])
def test_piaac_takes_the_multiplier_from_the_file_or_from_the_replicates(piaac, method, multiplier):
    jackknives = {
        "JK1": {f"SPFWT{at + 1}": WEIGHT * (at != ZONE) * 16 / 15 for at in range(16)},
        "JK2": {f"SPFWT{at + 1}": WEIGHT * np.where(at == ZONE, 2 * HALF, 1) for at in range(16)},
    }
    data = piaac.assign(**jackknives.get(method, fay("SPFWT", 0.3)), SPFWT17=0)
    for source in (data, data.assign(VEMETHOD=method, VEFAYFAC=0.3)):
        read = da.read_responses(source, "GENDER_R", study="piaac")
        assert_scores(read, scored(2, 2, 2))
        assert read.replication.multiplier == pytest.approx(multiplier)
    with pytest.raises(da.DifAnchorError, match="differ in VEMETHOD"):
        da.read_responses(data.assign(VEMETHOD=np.where(GROUP, "JK1", "JK2")), "GENDER_R", study="piaac")


@pytest.mark.parametrize(("multiplier", "effect"), [(1, "2.8 times too wide"), (1 / 80, "3.2 times too narrow")])
def test_a_multiplier_that_does_not_fit_the_replicates_is_refused(piaac, multiplier, effect):
    with pytest.raises(da.DifAnchorError, match=f"about 0.128, so intervals would be {effect}"):
        da.read_responses(piaac.assign(**fay("SPFWT", 0.3)), "GENDER_R", study="piaac", replicate_multiplier=multiplier)


def test_neps_codes_reach_groups_and_schools():
    scores = scored(2, 2, 3, 2, 2)
    spellings = {
        f"mag5d0{at}1_c": [[*range(size), -97], [*range(size), -56]] for at, size in enumerate((2, 2, 3, 2, 2))
    }
    data = coded(scores, **spellings).assign(mag5_sc1=ROW / 7, sex=GROUP, ID_i=np.where(ROW < 100, -54, 1000 + ZONE))
    read = da.read_responses(pd.concat([data, data[:200].assign(sex=-90)]), "sex", study="neps", items="mag5*")
    assert_scores(read, scores)
    assert read.design_df == 100 + 16 - 1
    assert has_note(read, "sampling unit of 100 persons")


def test_missing_codes_reach_the_unit_column_where_they_are_no_ordinary_unit(frame):
    def degrees_of_freedom(code, missing):
        schools = np.where(frame.index < 50, code, frame.index % 40)
        return da.read_responses(frame.assign(school=schools), "group", unit="school", missing=missing).design_df

    assert degrees_of_freedom(-54, [-54]) == degrees_of_freedom(999, [999]) == 50 + 40 - 1
    assert degrees_of_freedom(40, {"school": 40}) == 50 + 40 - 1
    assert degrees_of_freedom(9, [9]) == 40 - 1
    with pytest.raises(da.DifAnchorError, match="--missing 'school=-54'"):
        degrees_of_freedom(-54, None)
