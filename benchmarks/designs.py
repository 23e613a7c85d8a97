"""Seeded simulations of sample designs and ordered items, for docs/evidence.md.

    python -m benchmarks.designs schools|waves|ordered [DATA SETS]
    python -m benchmarks.designs pisa FILE

FILE is sirt's data.pisa2006Read, saved from R.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import timed
from tests.ordered import draw, draw_items

MEAN, VARIANCE = 0.5, 1.44
SCHOOLS, PUPILS, BETWEEN_SCHOOLS, REPLICATES = 60, 15, 0.3, 32
FORMS = {"Bias": "{:z.3f}", "Length": "{:.1f}", "Seconds": "{:.2f}", "Error under cluster 1": "{:.3f}"}
"""Every other column is a share."""
SCHOOL_DESIGNS = {
    "nothing": {},
    "`weights`": {"weights": "w"},
    "`weights`, `unit`": {"weights": "w", "unit": "school"},
    "`weights`, `jackknife`": {"weights": "w", "jackknife": ("zone", "half")},
    "`weights`, `replicate_weights`": {"weights": "w", "replicate_weights": "r*", "replicate_multiplier": 4 / 32},
}


def answers(rng, model, items, z, focal):
    traits = MEAN + np.sqrt(VARIANCE) * z if focal else z
    scores = pd.DataFrame(draw(rng, model, *items, traits)).add_prefix("item")
    return scores.assign(group="B" if focal else "A")


def schools(rng):
    """Schools are drawn whole. In B the stronger ones are drawn more often, which their weights undo."""
    items, school, parts = draw_items(rng, "2pl", [2] * 10), np.arange(SCHOOLS).repeat(PUPILS), []
    # Fay's balanced half samples, as in PISA.
    factors = 1 + 0.5 * hadamard(REPLICATES)[1 + school // 2] * (2 * (school % 2) - 1)[:, None]
    for focal, tilt in enumerate((0, 0.4)):
        level = rng.normal(tilt, size=SCHOOLS)[school]
        z = np.sqrt(BETWEEN_SCHOOLS) * level + np.sqrt(1 - BETWEEN_SCHOOLS) * rng.normal(size=len(school))
        weights = np.exp(-tilt * level) * rng.uniform(0.5, 1.5, len(school))
        part = answers(rng, "2pl", items, z, focal)
        part = part.assign(w=weights, school=school + focal * SCHOOLS, zone=school // 2, half=school % 2)
        parts.append(part.join(pd.DataFrame(weights[:, None] * factors).add_prefix("r")))
    return pd.concat(parts)


def waves(rng):
    """The same 800 persons twice, with traits that correlate at 0.85."""
    items, traits = draw_items(rng, "2pl", [2] * 20), rng.multivariate_normal([0, 0], [[1, 0.85], [0.85, 1]], 800)
    return pd.concat(answers(rng, "2pl", items, z, later) for later, z in enumerate(traits.T)).reset_index(names="id")


def covers(row, quantity, truth):
    return row[f"{quantity}_lower"] <= truth <= row[f"{quantity}_upper"]


def coverage(make, designs, n_sets):
    """No item has DIF, so all of them are the anchor and the scalar test should reject in 5%."""
    rows = []
    for seed in range(n_sets):
        data = make(np.random.default_rng(seed))
        for name, design in designs.items():
            responses = da.read_responses(data, "group", items="item*", **design)
            result = da.analyze(responses, n_slope_clusters=1, n_intercept_clusters=1)
            row = result.estimates.iloc[0]
            rows.append(
                {
                    "Declared": name,
                    "Bias": row["mean_difference"] - MEAN,
                    "Mean difference covered": covers(row, "mean_difference", MEAN),
                    "Variance ratio covered": covers(row, "variance_ratio", VARIANCE),
                    "Scalar test rejects": result.invariance.loc["scalar", "p_value"] < 0.05,
                }
            )
    return pd.DataFrame(rows).groupby("Declared", sort=False).mean()


def recovery(model, persons, rng):
    """Items 0-6 have no DIF, 7-10 are 0.8 harder, 11-13 steeper if slopes are free, and 14-15 shift unevenly."""
    slopes, intercepts = draw_items(rng, model, [4] * 16)
    shifts = [0] * 7 + [0.8] * 4 + [-0.8 * (model == "pcm")] * 3 + [np.array([-0.5, 0, 0.5])] * 2
    factors = np.exp(0.5 * (model != "pcm") * np.isin(np.arange(16), [11, 12, 13]))
    tests = (slopes, intercepts), (slopes * factors, [own + by for own, by in zip(intercepts, shifts, strict=True)])
    data = pd.concat(answers(rng, model, test, rng.normal(size=persons), focal) for focal, test in enumerate(tests))
    result = da.analyze(da.read_responses(data, "group"), model=model)
    cluster, truth = result.items["cluster"].fillna(0).to_numpy(int), np.repeat([1, 2, 3, 0], [7, 4, 3, 2])
    focus = np.bincount(cluster[:7], cluster[:7] > 0).argmax()
    return {
        "Length": (cluster == focus).sum(),
        "Hit rate": (truth[cluster == focus] == 1).mean(),
        "Uneven left out": (cluster[truth == 0] == 0).mean(),
        "Others left out": (cluster[truth > 0] == 0).mean(),
        "Mean difference covered": covers(result.estimates.iloc[focus - 1], "mean_difference", MEAN),
    }


def ordered(n_sets):
    rows = {
        f"`{model}`, {persons:,}": pd.DataFrame(
            recovery(model, persons, np.random.default_rng(seed)) for seed in range(n_sets)
        ).mean()
        for model in ("pcm", "gpcm", "grm")
        for persons in (1000, 4000)
    }
    return pd.DataFrame(rows).T.rename_axis("Model, persons per group")


def pisa(path):
    """The processor time of the whole analysis of two countries."""
    rows, replicates = {}, {"replicate_weights": "wgt_rw*", "replicate_multiplier": 0.05}
    for name, design in (("weights", {}), ("weights and 80 replicates", replicates)):
        responses = da.read_responses(path, "cnt", groups=["DEU", "AUT"], items="R*", weights="wgt", **design)
        seconds, result = timed(partial(da.analyze, responses, model="gpcm"), budget=3)
        error = result.estimates["mean_difference_se"][0]
        rows[name] = {"Seconds": seconds, "Error under cluster 1": error}
    return pd.DataFrame(rows).T.rename_axis("Declared")


def as_table(found):
    cells = found.apply(lambda column: column.map(FORMS.get(column.name, "{:.1%}").format))
    return table((found.index.name, *found.columns), cells.itertuples())


if __name__ == "__main__":
    parts = {
        "schools": lambda n_sets=600: coverage(schools, SCHOOL_DESIGNS, int(n_sets)),
        "waves": lambda n_sets=1000: coverage(waves, {"nothing": {}, "`unit`": {"unit": "id"}}, int(n_sets)),
        "ordered": lambda n_sets=100: ordered(int(n_sets)),
        "pisa": pisa,
    }
    part, *options = arguments() or [None]
    if part not in parts:
        sys.exit(__doc__)
    publish(f"designs-{part}", as_table(parts[part](*options)))
