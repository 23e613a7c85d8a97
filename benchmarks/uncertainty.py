"""Whether intervals, tests, the noise check and the bootstrap keep their promises, and what the bootstrap costs.

Run: python -m benchmarks.uncertainty {coverage,level,noise,bootstrap,cost} [--replications N] [--jobs N]
"""

import argparse
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import timed
from dif_anchor.analyses.analyze.noise import noise_check
from dif_anchor.parallel import Workers
from dif_anchor.simulation import generate
from dif_anchor.simulation.scenarios import MEAN_DIFFERENCE, SD_RATIO, Scenario

Outcome = dict[str, bool | float]
"""One data set. A flag is reported as a percentage, a number as a mean; what does not apply is absent."""

TRUTH = {
    "mean_difference": MEAN_DIFFERENCE,
    "variance_ratio": SD_RATIO**2,
    "standardized_difference": MEAN_DIFFERENCE / math.sqrt((1 + SD_RATIO**2) / 2),
}
# The 2.5th and 97.5th percentile are then exactly the second smallest and second largest.
RESAMPLES = 79
SCENARIOS = {
    "2PL, 24 items": Scenario(),
    "2PL, 250 per group": Scenario(n_items=12, persons=250),
    "Rasch": Scenario("rasch", 12),
    "GPCM": Scenario("gpcm", 8, 500),
    "GRM": Scenario("grm", 8, 500),
    "Three groups": Scenario(n_items=12, n_groups=3),
    "Schools and weights": Scenario(n_items=12, schools=True),
    "Covariate": Scenario(n_items=8, persons=500, covariate=True),
}
SELECTIONS = {
    "Rasch, DIF 0.8": Scenario("rasch", 12, n_dif=4),
    "2PL, DIF 0.8": Scenario(n_items=12, n_dif=4),
    "2PL, DIF 0.4": Scenario(n_items=12, n_dif=4, intercept_dif=0.4, slope_dif=0.2),
}


def covers(row: pd.Series, quantity: str = "mean_difference") -> bool:
    return bool(row[f"{quantity}_lower"] <= TRUTH[quantity] <= row[f"{quantity}_upper"])


def coverage(scenario: Scenario, rng: np.random.Generator) -> Outcome:
    """Four items without DIF are the anchor, and half of the test has DIF."""
    responses = replace(scenario, n_dif=scenario.n_items // 2).draw(rng)
    row = da.fit_anchored(responses, responses.items[:4], model=scenario.model).estimates.iloc[-1]
    return {quantity.replace("_", " ").capitalize(): covers(row, quantity) for quantity in TRUTH}


def level(scenario: Scenario, rng: np.random.Generator) -> Outcome:
    """Without DIF. Step 2 is judged where step 1 kept all items together."""
    result = da.analyze(scenario.draw(rng), significance=0.05, model=scenario.model)
    split = len(result.slope_clusters) > 1
    first = {} if scenario.model == "rasch" else {"Step 1": split}
    return first | ({} if split else {"Step 2": len(result.clusters) > 1})


def noise(scenario: Scenario, rng: np.random.Generator, **settings: Any) -> Outcome:
    check = noise_check(da.analyze(scenario.draw(rng), model=scenario.model, **settings).record)
    return {"Mean clusters found": check.found, "Above the 95th percentile": check.exceeds_noise}


def bootstrap(scenario: Scenario, rng: np.random.Generator) -> Outcome:
    """Eight of twelve items have no DIF, so theirs is the largest cluster of the population."""
    responses = scenario.draw(rng)
    boot = da.bootstrap(responses, RESAMPLES, int(rng.integers(2**32)), model=scenario.model, progress=False)
    found: Outcome = {}
    for name, row in {"Given": boot.result.estimates.iloc[0], "Bootstrap": boot.estimates.iloc[0]}.items():
        found[f"{name}: mean covered"] = covers(row)
        found[f"{name}: width"] = row["mean_difference_upper"] - row["mean_difference_lower"]
        found[f"{name}: ratio covered"] = covers(row, "variance_ratio")
    return found | ({"Failed resamples": boot.n_failed} if boot.n_failed else {})


STUDIES = {
    "coverage": (1000, {name: partial(coverage, each) for name, each in SCENARIOS.items()}),
    "level": (600, {name: partial(level, each) for name, each in SCENARIOS.items()}),
    "noise": (
        300,
        {name: partial(noise, each) for name, each in SCENARIOS.items()}
        | {
            f"Rule {rule}": partial(noise, Scenario(n_items=12), intercept_rule=rule)
            for rule in ("difficulty", "supplement", "measurement_invariance")
        }
        | {"Significance 0.05": partial(noise, Scenario(n_items=12), significance=0.05)},
    ),
    "bootstrap": (100, {name: partial(bootstrap, each) for name, each in SELECTIONS.items()}),
}


def attempt(study: Callable[[np.random.Generator], Outcome], seed: int, number: int) -> Outcome | None:
    try:
        return study(np.random.default_rng([seed, number]))
    except da.DifAnchorError:
        return None


def with_error(values: list[Any]) -> str:
    """The mean, and its Monte Carlo standard error."""
    mean, error = np.mean(values), np.std(values) / math.sqrt(len(values))
    return f"{mean:.1%} ({100 * error:.1f})" if isinstance(values[0], bool) else f"{mean:.2f} ({error:.2f})"


def rows(name: str, labels: list[str] | None, replications: int | None, workers: Workers) -> Iterator[dict[str, Any]]:
    default, studies = STUDIES[name]
    for label in labels or studies:
        study, seed = studies[label], zlib.crc32(f"{name} {label}".encode())
        # A covariate's fits take five times as long.
        count = replications or (default // 2 if label == "Covariate" else default)
        with workers.map(partial(attempt, study, seed), range(count)) as answers:
            outcomes = list(answers)
        found = [outcome for outcome in outcomes if outcome is not None]
        names = dict.fromkeys(key for outcome in found for key in outcome)
        cells = {key: with_error([outcome[key] for outcome in found if key in outcome]) for key in names}
        refused = f", {count - len(found)} refused" if len(found) < count else ""
        yield {"Scenario": label, "Data sets": f"{count:,}{refused}"} | cells


def cost() -> None:
    """Both on the paper's design, 2 x 1,000 x 24, in processor time."""
    responses = generate(seed=0).responses
    da.analyze(responses)
    one, _ = timed(da.analyze, responses, budget=3)
    resampled, _ = timed(partial(da.bootstrap, responses, 1000, progress=False))
    print(f"1,000 resamples take {resampled:.1f} s, as much as {resampled / one:.0f} analyses.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=[*STUDIES, "cost"])
    parser.add_argument("--replications", type=int, help="data sets per scenario")
    parser.add_argument("--scenario", action="append", help="only this scenario; may be repeated")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments())
    if options.study == "cost":
        cost()
        return
    found = pd.DataFrame(rows(options.study, options.scenario, options.replications, Workers(options.jobs))).fillna("")
    show = partial(publish, "coverage") if options.study == "coverage" else print
    show(table(found.columns, found.to_numpy()))


if __name__ == "__main__":
    main()
