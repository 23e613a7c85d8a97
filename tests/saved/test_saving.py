import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.files import replacing

TABLES = "estimates", "items", "parameters", "relative_dif", "invariance"


def test_a_saved_result_opens_whole(frame, tmp_path):
    frame.loc[frame["group"] == "B", "item01"] = np.nan
    result = da.analyze(da.read_responses(frame.assign(constant=1), "group"), n_intercept_clusters=2)
    result.save(tmp_path / "result.json")
    loaded = da.load(tmp_path / "result.json")
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(result, name), check_exact=True)
    assert (loaded.settings, loaded.clusters, loaded.summary()) == (result.settings, result.clusters, result.summary())
    assert loaded.to_json() == result.to_json()
    assert len(loaded.plot().axes) == 3


def assert_holds(newer, older):
    """Equal, but for keys that only the newer has."""
    if isinstance(older, dict):
        for key, entry in older.items():
            assert_holds(newer[key], entry)
    else:
        assert newer == older


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("format_1").iterdir()), ids=lambda path: path.stem)
def test_format_version_1_opens_with_the_tables_that_it_stored(path):
    stored, reopened = json.loads(path.read_text()), json.loads(da.load(path).to_json())
    for name in ("estimates", "items", "invariance"):
        expected = pd.DataFrame(stored[name])
        pd.testing.assert_frame_equal(pd.DataFrame(reopened[name])[expected.columns], expected)
    for name in ("clusters", "fits", "configural_covariance", "provenance", "margins", "slope_clusters"):
        assert_holds(reopened[name], stored[name])
    if stored["data"]["covariate"] is None:
        assert_holds(reopened, {name: stored[name] for name in ("notes", "data", "settings", "left_out")})


def test_the_saved_form_is_strict_json_without_paths_or_persons(csv_file, frame):
    text = da.analyze(da.read_responses(csv_file, "group")).to_json()
    json.loads(text, parse_constant=pytest.fail)
    assert csv_file.parent.name not in text
    assert len(da.analyze(da.read_responses(pd.concat([frame] * 20), "group")).to_json()) < 1.1 * len(text)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "[1]", "not a saved result"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 99'), "Upgrade"),
        (lambda text: text.replace('"means": [', '"means": [1, '), "damaged"),
        (lambda text: text.replace('"fits"', '"other"'), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, spoil, message):
    (tmp_path / "result.json").write_text(spoil(result.to_json()))
    with pytest.raises(da.DifAnchorError, match=message):
        da.load(tmp_path / "result.json")


def test_no_output_goes_over_the_input_even_through_a_link(csv_file):
    before, result = csv_file.read_bytes(), da.analyze(da.read_responses(csv_file, "group"))
    link = csv_file.with_name("link.png")
    link.symlink_to(csv_file)
    for write, path in ((result.save, csv_file), (result.plot, link)):
        with pytest.raises(da.DifAnchorError, match="holds the responses"):
            write(path)
    assert csv_file.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def write_half(path):
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    (tmp_path / "out").write_text("old")
    with pytest.raises(da.DifAnchorError, match="No space left"):
        write_half(tmp_path / "out")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}
