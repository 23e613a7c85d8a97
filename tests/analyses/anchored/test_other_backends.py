import pandas as pd
import pytest

import dif_anchor as da
from tests.analyses.anchored.cases import ANCHOR, draw_frame, read


def findings(responses, backend):
    result, diagnosis = da.fit_anchored(responses, ANCHOR, backend=backend), da.diagnose(responses, backend=backend)
    effects = result.item_dif[["logit_dif", "logit_dif_se", "signed_effect", "signed_effect_se", "unsigned_effect"]]
    return effects, result.scores(responses), diagnosis.item_fit, diagnosis.q3


# girth's ties are only approximate.
@pytest.mark.parametrize(("backend", "tolerance"), [("girth", 0.03), pytest.param("mirt", 1e-3, marks=pytest.mark.r)])
def test_other_backends_lead_to_the_same_findings(backend, tolerance):
    responses = read(draw_frame("2pl", missing=0))
    for theirs, ours in zip(findings(responses, backend), findings(responses, "native"), strict=True):
        pd.testing.assert_frame_equal(theirs, ours, atol=tolerance, rtol=0)
