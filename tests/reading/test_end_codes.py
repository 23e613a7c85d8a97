import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dif_anchor as da
from dif_anchor.reading.end_codes import means_no_answer
from dif_anchor.simulation.drawing import answer, as_frame, random_items
from tests.support import has_note, same_scores

GROUP = np.arange(800) % 2


def scale(seed=0, mean=0.0, n_answers=4, n_items=8):
    """Answers from 1, with three items keyed the other way."""
    rng = np.random.default_rng(seed)
    scores = answer(rng, random_items(rng, [n_answers] * n_items), rng.normal(mean, 1, len(GROUP)))
    scores[:, :3] = n_answers - 1 - scores[:, :3]
    return as_frame(scores + 1), rng.random(scores.shape)


@pytest.mark.parametrize(("n_answers", "code", "share"), [(4, 0, 0.015), (4, 5, 0.03), (2, 0, 0.03), (5, 6, 0.2)])
def test_a_non_answer_beside_the_codes_is_refused_until_it_is_declared_or_kept(n_answers, code, share):
    clean, chance = scale(n_answers=n_answers)
    coded = clean.mask(chance < share, code)
    with pytest.raises(da.DifAnchorError, match=rf"missing=\[{code}\].*--recode {code}={code}"):
        da.read_responses(coded, GROUP)
    gaps = da.read_responses(clean.mask(chance < share), GROUP)
    assert same_scores(da.read_responses(coded, GROUP, missing=code), gaps)
    kept = da.read_responses(coded, GROUP, recode={code: code})
    assert code in kept.categories[0]
    assert has_note(kept, f"Kept the code {code}")


def test_two_non_answers_at_one_end_are_named_together():
    clean, chance = scale()
    with pytest.raises(da.DifAnchorError, match=r"missing=\[6, 5\]"):
        da.read_responses(clean.mask(chance < 0.08, 5).mask(chance < 0.03, 6), GROUP)


def test_those_who_broke_off_do_not_hide_a_non_answer():
    clean, chance = scale(n_items=12)
    broke_off = clean.mask(chance < 0.01, 0)
    broke_off.iloc[:30, 3:] = 0
    one_blank_form = clean.copy()
    one_blank_form.iloc[0] = 0
    for coded in (broke_off, one_blank_form):
        with pytest.raises(da.DifAnchorError, match=r"missing=\[0\]"):
            da.read_responses(coded, GROUP)


@given(st.integers(0, 10**6), st.floats(-3, 3), st.integers(3, 7), st.booleans())
def test_a_sound_scale_passes_however_rare_its_ends(seed, mean, n_answers, extreme_style):
    clean, chance = scale(seed, mean, n_answers)
    if extreme_style:
        ends = np.where(clean > (n_answers + 1) / 2, n_answers, 1)
        clean = clean.mask(np.broadcast_to(chance[:, :1] < 0.1, clean.shape), ends)
    assert da.read_responses(clean, GROUP, items="q*").categories[-1] == tuple(sorted(set(clean["q08"])))


def test_a_label_gives_away_a_single_non_answer(tmp_path):
    clean, _ = scale()
    coded = clean.assign(group=GROUP)
    coded.loc[0, "q05"] = 5
    labels = {"q05": {1: "Never", 4: "Always", 5: "Don't know"}, "q06": {1: "No", 2: "Don't know", 4: "Yes"}}
    pyreadstat.write_sav(coded, tmp_path / "a.sav", variable_value_labels=labels)
    for source, group in ((tmp_path / "a.sav", "group"), ({"x": tmp_path / "a.sav", "y": tmp_path / "a.sav"}, None)):
        with pytest.raises(da.DifAnchorError, match=r"5 \(\"Don't know\"\) in q05.*--missing 5.*--recode 5=5"):
            da.read_responses(source, group, items="q*")
    assert da.read_responses(tmp_path / "a.sav", "group", missing=5).categories[4:6] == ((1, 2, 3, 4),) * 2


def test_a_level_that_is_no_answer_is_refused_and_then_left_out_of_the_order():
    clean, chance = scale()
    levels = ["Refused", "Never", "Seldom", "Often", "Always"]
    coded = clean.mask(chance < 0.002, 0).astype(int).apply(lambda own: pd.Categorical.from_codes(own, levels, True))
    with pytest.raises(da.DifAnchorError, match=r"'Refused'.*--missing refused"):
        da.read_responses(coded, GROUP)
    gaps = da.read_responses(clean.mask(chance < 0.002), GROUP)
    assert same_scores(da.read_responses(coded, GROUP, missing="Refused"), gaps)


def test_which_labels_are_no_answers():
    no_answers = "Don\u2019t know", "8 - DK", "[Refused]", "N/A", "I prefer not to say", "Weiß nicht", "Not applicable"
    answers = "No", "Never", "Not at all", "Does not apply", "Not applicable at all", "Natural", "Incorrect or omitted"
    assert all(map(means_no_answer, no_answers))
    assert not any(map(means_no_answer, answers))
    assert all(map(means_no_answer, ("[VOL] Don't know", "Weet niet", "Não sabe", "No idea", "Declined to answer")))
    assert not any(map(means_no_answer, ("Declined a lot", "No se aplica nunca", "Non sono d'accordo")))


@pytest.mark.parametrize(("label", "top"), [("Not sure", "Very sure"), ("Doesn't apply", "Certainly applies")])
def test_a_doubtful_label_is_an_answer_only_on_its_own_scale(label, top):
    assert not means_no_answer(label, [label, top])
    assert means_no_answer(label, ["Never", "Always", label])
