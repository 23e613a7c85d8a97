import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.method.posterior import expected_scores
from tests import ordered


@pytest.mark.parametrize("model", ["2pl", "rasch", "pcm", "gpcm", "grm"])
def test_curves_follow_the_textbook_and_skip_unseen_items(model):
    rng, sizes = np.random.default_rng(1), [2] * 6 if model in ("2pl", "rasch") else [2, 3, 4, 2, 5, 3]
    items = ordered.draw_items(rng, model, sizes)
    scores = [ordered.draw(rng, model, *items, rng.normal(mean, 1, 500)) for mean in (0, 0.5)]
    scores[1][:, 4] = -1
    record = da.fit_anchored(ordered.as_responses(scores, sizes), ["q01", "q02"], model=model).record
    fit, owners, theta = record.fit, np.array(record.data.owners), np.array([-900, -2, 0.3, 4, 900])
    found = expected_scores(fit, record.layout, theta)
    assert np.isnan(found).any(axis=2).tolist() == [[False] * 6, [False] * 4 + [True, False]]
    for group, item in np.argwhere(np.isfinite(fit.slopes)):
        chances = ordered.chances(model, fit.slopes[group, item], fit.intercepts[group, owners == item], theta)
        assert found[group, item] == pytest.approx(chances @ np.arange(sizes[item]), abs=1e-12)
