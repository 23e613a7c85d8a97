"""Seeded simulations of sample designs and ordered items, for docs/evidence.md.

python -m benchmarks.designs schools|waves|tests|ordered|even [DATA SETS]
"""

import sys
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from dif_anchor.simulation.drawing import TrueItem, TruePartialCreditItem, answer_in_groups, in_schools, random_items

MEAN, VARIANCE = 0.5, 1.44
SCHOOLS, PUPILS, BETWEEN_SCHOOLS, REPLICATES = 60, 15, 0.3, 32
FORMS = {"Bias": "{:z.3f}", "Length": "{:.1f}"}
"""Every other column is a share."""
SCHOOL_DESIGNS = {
    "nothing": {},
    "`weights`": {"weights": "w"},
    "`weights`, `unit`": {"weights": "w", "unit": "school"},
    "`weights`, `jackknife`": {"weights": "w", "jackknife": ("zone", "half")},
    "`weights`, `replicate_weights`": {"weights": "w", "replicate_weights": "r*", "replicate_multiplier": 4 / 32},
}
KINDS = {"pcm": TruePartialCreditItem, "gpcm": TruePartialCreditItem, "grm": TrueItem}


def answers(rng, items, z, focal):
    traits = MEAN + np.sqrt(VARIANCE) * z if focal else z
    return answer_in_groups(rng, {"B" if focal else "A": (items, traits)})


def with_design(frame, school, weights, focal, n_replicates=REPLICATES):
    """Neighbouring schools form a zone. The replicates are Fay's balanced half samples, as in PISA."""
    factors = 1 + 0.5 * hadamard(n_replicates)[1 + school // 2] * (2 * (school % 2) - 1)[:, None]
    frame = frame.assign(w=weights, school=school + focal * len(school), zone=school // 2, half=school % 2)
    return frame.join(pd.DataFrame(weights[:, None] * factors).add_prefix("r"))


def schools(rng):
    """Schools are drawn whole. In B the stronger ones are drawn more often, which their weights undo."""
    items, school, parts = random_items(rng, [2] * 10), np.arange(SCHOOLS).repeat(PUPILS), []
    for focal, tilt in enumerate((0, 0.4)):
        level = rng.normal(tilt, size=SCHOOLS)[school]
        z = np.sqrt(BETWEEN_SCHOOLS) * level + np.sqrt(1 - BETWEEN_SCHOOLS) * rng.normal(size=len(school))
        weights = np.exp(-tilt * level) * rng.uniform(0.5, 1.5, len(school))
        parts.append(with_design(answers(rng, items, z, focal), school, weights, focal))
    return pd.concat(parts)


def waves(rng):
    """The same 800 persons twice, with traits that correlate at 0.85."""
    items, traits = random_items(rng, [2] * 20), rng.multivariate_normal([0, 0], [[1, 0.85], [0.85, 1]], 800)
    return pd.concat(answers(rng, items, z, later) for later, z in enumerate(traits.T)).reset_index(names="id")


@dataclass(frozen=True)
class Survey:
    """Two groups with lognormal weights. With one pupil per school, persons are drawn one by one."""

    log_sd: float
    declared: dict
    schools: tuple = (1000, 1000)
    pupils: int = 1
    n_items: int = 20

    def analyze(self, rng, shift):
        """A quarter of the items are `shift` logits harder in B."""
        items, parts = random_items(rng, [2] * self.n_items), []
        for focal, n_schools in enumerate(self.schools):
            school = np.arange(n_schools).repeat(self.pupils)
            z, weights = in_schools(rng, school, 0.2, self.log_sd)
            own = [item.with_dif(shift * focal * (at % 4 == 0)) for at, item in enumerate(items)]
            frame = answers(rng, own, z, focal)
            parts.append(
                frame.assign(w=weights) if self.pupils == 1 else with_design(frame, school, weights, focal, 64)
            )
        responses = da.read_responses(pd.concat(parts), "group", items="q*", weights="w", **self.declared)
        return da.analyze(responses, n_slope_clusters=1, n_intercept_clusters=1)


UNITS = {"unit": ["group", "school"]}
FAY = {"replicate_weights": "r*", "replicate_multiplier": 4 / 64}
SURVEYS = {
    "Persons, log SD 0.7": Survey(0.7, {}),
    "Persons, log SD 1.0": Survey(1.0, {}),
    "Persons, log SD 1.4": Survey(1.4, {}),
    "60 schools each, log SD 0.7": Survey(0.7, UNITS, (60, 60), 20),
    "60 schools each, log SD 1.4": Survey(1.4, UNITS, (60, 60), 20),
    "80 schools against 5, equal weights": Survey(0, UNITS, (80, 5), 25, 8),
    "50 jackknife zones, 30 items, log SD 0.7": Survey(0.7, {"jackknife": ("zone", "half")}, (100, 100), 6, 30),
    "64 Fay replicates, log SD 1.0": Survey(1.0, FAY, (120, 120), 6, 12),
}


def level_and_power(survey, n_sets):
    """The best power is that of the pseudo likelihood ratio against its own simulated 95th percentile."""
    plain, with_dif = (
        [survey.analyze(np.random.default_rng([seed, shift > 0]), shift) for seed in range(count)]
        for shift, count in ((0, n_sets), (0.6, n_sets // 3))
    )

    def rejected(results, model):
        return np.mean([result.invariance.loc[model, "p_value"] < 0.05 for result in results])

    def ratios(results):
        return np.array([result.invariance["log_likelihood"] @ [2, 0, -2] for result in results])

    return {
        "Metric test rejects": rejected(plain, "metric"),
        "Scalar test rejects": rejected(plain, "scalar"),
        "Power": rejected(with_dif, "scalar"),
        "Power at the exact level": np.mean(ratios(with_dif) > np.quantile(ratios(plain), 0.95)),
        "Mean difference covered": np.mean([covers(each.estimates.iloc[0], "mean_difference", MEAN) for each in plain]),
    }


def global_tests(n_sets):
    rows = {name: level_and_power(survey, n_sets) for name, survey in SURVEYS.items()}
    return pd.DataFrame(rows).T.rename_axis("Design")


def covers(row, quantity, truth):
    return row[f"{quantity}_lower"] <= truth <= row[f"{quantity}_upper"]


def coverage(make, designs, n_sets):
    """No item has DIF, so all of them are the anchor and the scalar test should reject in 5%."""
    rows = []
    for seed in range(n_sets):
        data = make(np.random.default_rng(seed))
        for name, design in designs.items():
            responses = da.read_responses(data, "group", items="q*", **design)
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
    items = random_items(rng, [4] * 16, KINDS[model], unit_slopes=model == "pcm")
    focal_items = [
        *items[:7],
        *(item.with_dif(0.8) for item in items[7:11]),
        *(item.with_dif(-0.8) if model == "pcm" else item.with_dif(log_slope=0.5) for item in items[11:14]),
        *(replace(item, intercepts=item.intercepts + np.array([-0.5, 0, 0.5])) for item in items[14:]),
    ]
    tests = enumerate((items, focal_items))
    data = pd.concat(answers(rng, test, rng.normal(size=persons), focal) for focal, test in tests)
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


def even_shifts(n_sets):
    """No DIF, on a symptom scale: the highest of five categories are rare."""
    rows = {}
    for model, persons in product(KINDS, (300, 1000)):
        lost = []
        for seed in range(n_sets):
            rng = np.random.default_rng(seed)
            drawn = random_items(rng, [5] * 20, KINDS[model], unit_slopes=model == "pcm")
            items = [item.with_dif(1.5, 0 if model == "pcm" else 0.4) for item in drawn]
            data = pd.concat(answers(rng, items, rng.normal(size=persons), focal) for focal in (0, 1))
            result = da.analyze(
                da.read_responses(data, "group"), model=model, n_slope_clusters=1, n_intercept_clusters=1
            )
            lost.append(result.items["cluster"].isna().to_numpy())
        rows[f"`{model}`, {persons:,}"] = {"Any item left out": np.any(lost, axis=1).mean(), "Items": np.mean(lost)}
    return pd.DataFrame(rows).T.rename_axis("Model, persons per group")


def as_table(found):
    cells = found.apply(lambda column: column.map(FORMS.get(column.name, "{:.1%}").format))
    return table((found.index.name, *found.columns), cells.itertuples())


if __name__ == "__main__":
    parts = {
        "schools": lambda n_sets=600: coverage(schools, SCHOOL_DESIGNS, int(n_sets)),
        "waves": lambda n_sets=1000: coverage(waves, {"nothing": {}, "`unit`": {"unit": "id"}}, int(n_sets)),
        "tests": lambda n_sets=300: global_tests(int(n_sets)),
        "even": lambda n_sets=100: even_shifts(int(n_sets)),
        "ordered": lambda n_sets=100: ordered(int(n_sets)),
    }
    part, *options = arguments() or [None]
    if part not in parts:
        sys.exit(__doc__)
    publish(f"designs-{part}", as_table(parts[part](*options)))
