from types import SimpleNamespace

import pytest

import dif_anchor as da
from dif_anchor.simulation import Design, generate
from tests.report.pages import ODD_NAMES


@pytest.fixture(scope="package")
def full(tmp_path_factory):
    """A report with every section, on data whose names would do harm if they were taken for anything but text."""
    frame = generate(Design(set_sizes=(3, 2, 2, 2), persons=(3000, 3000)), seed=3).frame()
    frame = frame.rename(columns=dict(zip(frame.columns.drop("group"), ODD_NAMES, strict=False)))
    responses = da.read_responses(frame.replace({"A": "$<i>", "B": "=B$_"}), "group")
    result = da.analyze(responses)
    further = {
        "sweep": da.sweep(responses, [0.2, 0.4], [0.4]),
        "bootstrap": da.bootstrap(responses, 10, seed=77, progress=False),
        "diagnosis": da.diagnose(responses),
        "rivals": da.compare_anchors(responses, methods=["alignment", "gini"]),
        "anchored": [da.fit_anchored(responses, result.clusters[number]) for number in (1, 2)],
    }
    path = result.report(tmp_path_factory.mktemp("report") / "report.html", **further)
    return SimpleNamespace(responses=responses, result=result, further=further, path=path)
