"""No person's value of a covariate reaches anything that a result writes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.data.responses import Covariate
from dif_anchor.simulation import Design, generate

OLD = Path(__file__).with_name("format_1") / "covariate.json"


def quoted(values, text):
    """Those of the values that stand in the text, in full or to six digits."""
    numbers = np.array(re.findall(r"\d+\.?\d*(?:e[+-]\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text)), dtype=float)
    return [value for value in values if np.isclose(numbers, value, rtol=5e-6, atol=0).any()]


def test_no_income_is_written_anywhere(tmp_path):
    frame = generate(Design(set_sizes=(2, 1, 1, 1), persons=(300, 300)), seed=3).frame().drop(columns="group")
    income = np.random.default_rng(1).normal(52_000, 9_000, len(frame)).round(2)
    income[7] = 187_654.32
    responses = da.read_responses(frame.assign(income=income), covariate="income")
    result, anchored = da.analyze(responses, model="rasch"), da.fit_anchored(responses, "item1", model="rasch")
    result.report(tmp_path / "report.html")
    anchored.export(tmp_path)
    texts = [result.to_json(), anchored.to_json(), *(path.read_text() for path in tmp_path.glob("*.[ch]*"))]
    texts.append(str(result.plot(kind="trend").axes[0].lines[-1].get_xdata().tolist()))
    ordered = np.sort(income)
    assert quoted([*ordered[:3], *ordered[-3:], ordered[299], ordered[300]], " ".join(texts)) == []
    assert [note.code for note in result.notes[:2]] == ["covariate_scale", "covariate_outliers"]
    assert result.record.data.covariate.highest < ordered[-2] + 9_000


def test_an_upgraded_result_drops_the_values_that_format_1_held(tmp_path):
    document = json.loads(OLD.read_text())
    extremes = [document["data"]["covariate"][end] for end in ("lowest", "highest")]
    document["notes"].append(
        "age holds 57.3133 (1 time), while the other values run from 22.6828 to 48.7654. Values so far out weigh "
        "heavily on every trend. Declare a code for 'no value' with missing={'age': [57.3132730779]}."
    )
    (tmp_path / "old.json").write_text(json.dumps(document))
    assert quoted([*extremes, 48.7654], json.dumps(document)) == [*extremes, 48.7654]
    loaded = da.load(tmp_path / "old.json")
    assert quoted([*extremes, 48.7654], loaded.to_json() + loaded.summary()) == []
    assert [note.code for note in loaded.notes] == ["covariate_scale", "covariate_outliers"]
    assert loaded.notes[0].startswith("Thresholds and results refer to a step of 9.99854")


def test_an_upgraded_result_does_not_show_roughly_where_an_outlier_lay(tmp_path):
    document, shown = json.loads(OLD.read_text()), set()
    for outlier in (95.5, 131.2):
        document["data"]["covariate"]["highest"] = outlier
        (tmp_path / "old.json").write_text(json.dumps(document))
        shown.add(da.load(tmp_path / "old.json").record.data.covariate.highest)
    assert shown == {60}


@pytest.mark.parametrize(
    ("origin", "step", "labels"),
    [
        (40.153876964, 9.998542276, ("40.15", "50.15")),
        (52_113.4219, 10_461.7788, ("52,100", "62,600")),
        (-1e-17, 1.0000000002, ("0", "1")),
        (2005.31234567, 4.21987654, ("2005.31", "2009.53")),
        (40.125, 10.0, ("40.125", "50.125")),
    ],
)
def test_labels_round_a_computed_scale_and_keep_a_typed_one(origin, step, labels):
    assert Covariate("x", origin, step, 0, 1).rows == tuple(f"x = {label}" for label in labels)
