"""Every kind of result is saved whole, and opens as itself."""

import json
import pickle
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import pytest
from msgspec import ValidationError

import dif_anchor as da
from dif_anchor.analyses.loading import RESULTS
from dif_anchor.backend import Covariance
from dif_anchor.method.record import Provenance
from dif_anchor.notes import CODES
from dif_anchor.saved.conversion import plain
from dif_anchor.saved.format import encode
from dif_anchor.saved.schema import KINDS
from dif_anchor.simulation import Design, generate
from tests.saved.pinned import PINNED, listing
from tests.support import Meddling

GROUNDS = "settings provenance data"
# Each call, and the keys that its JSON has had since 0.1.0.
CALLS = {
    "analysis": (da.analyze, f"{GROUNDS} clusters estimates invariance items left_out slope_clusters margins fits"),
    "pairs": (da.analyze_pairs, "settings pairs estimates"),
    "sweep": (lambda data: da.sweep(data, [0.1, 0.3], [0.2, 9]), f"{GROUNDS} pairs estimates"),
    "anchored": (lambda data: da.fit_anchored(data, "item[12]"), f"{GROUNDS} anchor item_dif test_dif parameters"),
    "bootstrap": (lambda data: da.bootstrap(data, 3, progress=False), f"{GROUNDS} seed resampled co_clustering"),
    "rivals": (da.compare_anchors, f"{GROUNDS} anchors estimates clusters cluster_estimates"),
    "linking": (lambda data: da.link(data, "item1"), f"{GROUNDS} sets scatter estimates cells standings contrasts"),
    "review": (da.review, f"{GROUNDS} items checks"),
    "diagnosis": (da.diagnose, f"{GROUNDS} item_fit dependent_pairs q3"),
    "validation": (lambda data: da.validate(data, ["native", Meddling()]), "agree differences gaps runs settings data"),
}


@pytest.fixture(scope="module")
def table():
    frame = generate(Design(set_sizes=(3, 1, 1, 1), persons=(400, 300)), seed=3).frame()
    return frame.assign(constant=1, school=np.arange(len(frame)) % 15).replace({"B": "Türkiye"})


@pytest.fixture(scope="module", params=CALLS)
def made(request, table):
    return CALLS[request.param][0](da.read_responses(table.drop(columns="school"), "group"))


def reopened(result, folder):
    result.save(folder / "saved.json")
    return da.load(folder / "saved.json")


def test_the_schema_is_the_pinned_one():
    assert listing() == PINNED.read_text()


def test_every_kind_has_a_schema_and_a_class():
    assert sorted(KINDS) == sorted(result.kind for result in RESULTS)


def test_a_result_opens_as_itself(made, tmp_path):
    loaded = reopened(made, tmp_path)
    assert type(loaded) is type(made)
    assert loaded.summary() == made.summary()
    for name, table in made._tables().items():
        pd.testing.assert_frame_equal(loaded._tables()[name], table, rtol=1e-10, atol=1e-13)
    assert reopened(loaded, tmp_path).to_json() == loaded.to_json()


def test_the_json_is_strict_and_keeps_its_keys(made):
    text = made.to_json()
    assert text.isascii()
    assert {"notes", *CALLS[made.kind][1].split()} <= set(json.loads(text, parse_constant=pytest.fail))


def test_notes_keep_their_codes(made, tmp_path):
    codes = [note.code for note in made.notes]
    assert "item_removed" in codes
    assert set(codes) <= set(CODES) - {"uncoded"}
    assert [note.code for note in reopened(made, tmp_path).notes] == json.loads(made.to_json())["note_codes"] == codes
    assert [note.code for note in pickle.loads(pickle.dumps(made.notes))] == codes


def test_a_file_of_any_kind_with_a_part_missing_is_refused(made, tmp_path):
    (tmp_path / "saved.json").write_text(made.to_json().replace('"owners"', '"other"'))
    with pytest.raises(da.DifAnchorError, match="damaged"):
        da.load(tmp_path / "saved.json")


def test_every_pair_of_a_sweep_opens_whole(table, tmp_path):
    swept = CALLS["sweep"][0](da.read_responses(table, "group", unit="school"))
    loaded = reopened(swept, tmp_path)
    assert [each.to_json() for each in loaded.values()] == [each.to_json() for each in swept.values()]


def test_a_loaded_anchored_result_scores_persons(table, tmp_path):
    responses = da.read_responses(table, "group", unit="school")
    anchored = da.fit_anchored(responses, "item[12]")
    loaded = reopened(anchored, tmp_path)
    pd.testing.assert_frame_equal(loaded.scores(responses), anchored.scores(responses))
    pd.testing.assert_frame_equal(loaded.item_dif, anchored.item_dif, rtol=1e-8)


def test_a_saved_covariance_shows_no_single_unit():
    """Its factors are the same, up to signs, whichever units gave that covariance."""
    rng = np.random.default_rng(1)
    units = rng.normal(size=(4, 2, 5))
    others = np.tensordot(np.linalg.qr(rng.normal(size=(4, 4))).Q, units, 1)
    first, second = (plain(Covariance.summed(each)) for each in (units, others))
    np.testing.assert_allclose(np.abs(first["left"]), np.abs(second["left"]))
    saved = Covariance(*(np.array(first[field.name]) for field in fields(Covariance)))
    np.testing.assert_allclose(saved, Covariance.summed(units))


def test_a_field_that_the_schema_lacks_cannot_change_the_file(result):
    @dataclass(frozen=True)
    class Extended(Provenance):
        secret: str = ""

    object.__setattr__(result.record, "provenance", Extended(**vars(result.provenance)))
    with pytest.raises(ValidationError, match="unknown field `secret`"):
        next(encode("analysis", result.record, {}))
