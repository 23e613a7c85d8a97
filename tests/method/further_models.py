"""Data with a known truth for the 3PL and the linear model."""

import numpy as np

import dif_anchor as da
from dif_anchor.simulation.drawing import (
    TrueContinuousItem,
    TruePartialCreditItem,
    answer_in_groups,
    random_items,
    with_gaps,
)

MEANS = {"A": 0.0, "B": -0.6, "C": 0.3}
ANCHOR = ["q01", "q02", "q05", "q06", "q08"]
BIASED = ["q03", "q04"]
SHIFT = 1.5


def table_of(model, n_groups=2, size=1500, gaps=0.05, seed=0):
    """Eight items, of which `BIASED` are harder in B. Under the 3PL the last has three categories."""
    rng = np.random.default_rng(seed)
    if model == "3pl":
        items = [*random_items(rng, [2] * 7, guessing=0.2), *random_items(rng, [3], TruePartialCreditItem)]
    else:
        items = random_items(rng, [2] * 8, TrueContinuousItem)
    biased = [item.with_dif(SHIFT * (at in (2, 3))) for at, item in enumerate(items)]
    labels = list(MEANS)[:n_groups]
    groups = {label: (biased if label == "B" else items, rng.normal(MEANS[label], 1, size)) for label in labels}
    frame = answer_in_groups(rng, groups)
    frame.iloc[:, 1:8] = with_gaps(rng, frame.iloc[:, 1:8].to_numpy(), gaps)
    school = np.arange(len(frame)) // 10
    return frame.assign(weight=rng.lognormal(0, 0.3, len(frame)), school=school, zone=school // 2 % 25, half=school % 2)


def read(frame, model, **options):
    return da.read_responses(frame, "group", items="q*", continuous=model == "linear", **options)
