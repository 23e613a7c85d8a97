"""Item banks and tables: the error and coverage of the mean when a quarter of the items drift one way.

python -m benchmarks.banks [REPLICATIONS]
"""

from dataclasses import replace

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from dif_anchor.simulation.banks import Drift
from dif_anchor.simulation.drawing import answer_in_groups

SEED = 20270105
DRIFT = Drift(n_new=0, shift=0.8, sd=1.0)


def calibrated(rng, items, persons):
    """The items' estimates and errors in a sample of the bank's own population, as a program would list them."""
    frame = answer_in_groups(rng, {group: (items, rng.normal(size=persons)) for group in "AB"})
    listed = da.analyze(da.read_responses(frame, group="group")).parameters.query("fit == 'configural'")
    return listed.query("group == 'A'")[["item", "slope", "slope_se", "intercept", "intercept_se"]]


CASES = {
    "2PL; the bank is exact": (DRIFT, lambda rng, items: DRIFT.bank(items)),
    "Rasch; the bank is exact": (replace(DRIFT, model="rasch"), lambda rng, items: DRIFT.bank(items)),
    "2PL; a bank from 2,000 persons, with its errors": (DRIFT, lambda rng, items: calibrated(rng, items, 2000)),
    "The same without its errors": (
        DRIFT,
        lambda rng, items: calibrated(rng, items, 2000)[["item", "slope", "intercept"]],
    ),
}


def one(drift, make_bank, replication):
    """The estimate and interval under the largest set; the mean with all common items fixed; the share found."""
    rng = np.random.default_rng([SEED, replication])
    items = drift.items(rng)
    responses, bank = da.read_responses(drift.responses(rng, items), group="group"), make_bank(rng, items)
    linked = da.link(responses, bank=bank)
    answer = linked.estimates.iloc[0][[f"mean_difference{ending}" for ending in ("", "_lower", "_upper")]]
    all_items = da.fit_anchored(responses, "*", bank=bank).estimates["mean_difference"].item()
    listed = linked.drifted["item"].str[1:].astype(int) <= drift.n_drifting
    return *answer, all_items, listed.sum() / drift.n_drifting, (~listed).sum() / (drift.n_items - drift.n_drifting)


def main(replications=200):
    rows = []
    for name, (drift, make_bank) in CASES.items():
        found = np.array([one(drift, make_bank, replication) for replication in range(replications)], dtype=float)
        means, lower, upper, all_items = (found[:, :4] - drift.means[0]).T
        errors = (f"{np.sqrt(np.mean(each**2)):.3f}" for each in (all_items, means))
        shares = (f"{np.mean(each):.1%}" for each in ((lower < 0) & (upper > 0), found[:, 4], found[:, 5]))
        rows.append((name, replications, *errors, *shares))
    header = (
        "Bank",
        "Data sets",
        "RMSE, all common items",
        "RMSE, `largest_set`",
        "Covers",
        "Drift found",
        "Others listed",
    )
    publish("banks", table(header, rows))


if __name__ == "__main__":
    main(*map(int, arguments()))
