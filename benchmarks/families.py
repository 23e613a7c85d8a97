"""The 3PL and the linear model, for docs/evidence.md: speed beside R, and how often tests and intervals err.

    python -m benchmarks.families [speed] [errors]

The speed needs R with mirt, TAM and lavaan. Times are processor seconds on one core.
"""

import os

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import math
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import RSCRIPT, duration, timed
from dif_anchor.simulation.drawing import TrueContinuousItem, answer_in_groups, random_items, with_gaps

PEERS = {"3pl": ("mirt", "TAM"), "linear": ("lavaan",)}
REPLICATIONS = 200
ONE_CLUSTER = {"n_slope_clusters": 1, "n_intercept_clusters": 1}


@dataclass(frozen=True)
class Case:
    """Two groups of `persons` each, the second `gap` SDs lower, without DIF."""

    model: str
    persons: int
    items: int
    gap: float = 1.0
    guessing: float = 0.2
    missing: float = 0.0
    skewed: bool = False
    """Whether continuous answers get a heavy-tailed, skewed error as well."""

    def __str__(self):
        extras = {
            f"c = {self.guessing:g}": self.model == "3pl",
            f"{self.missing:.0%} missing": self.missing,
            "skewed errors": self.skewed,
        }
        return ", ".join([f"{self.model}, 2 x {self.persons:,} x {self.items}", *filter(extras.get, extras)])

    def frame(self, seed):
        rng = np.random.default_rng(seed)
        kind = {"guessing": self.guessing} if self.model == "3pl" else {"kind": TrueContinuousItem}
        items = random_items(rng, [2] * self.items, **kind)
        means = {"A": 0, "B": -self.gap}
        frame = answer_in_groups(
            rng, {name: (items, rng.normal(mean, 1, self.persons)) for name, mean in means.items()}
        )
        scores = frame.iloc[:, :-1].to_numpy()
        if self.skewed:
            scores = scores + rng.exponential(1.5, scores.shape)
        frame.iloc[:, :-1] = with_gaps(rng, scores, self.missing)
        return frame

    def read(self, frame):
        return da.read_responses(frame, "group", continuous=self.model == "linear")


TIMED = (
    Case("3pl", 1000, 24),
    Case("3pl", 4000, 30),
    Case("linear", 250, 8),
    Case("linear", 1000, 24),
    Case("linear", 500, 12, missing=0.1),
    Case("linear", 50_000, 24),
)
SIMULATED = (
    Case("3pl", 250, 20),
    Case("3pl", 1000, 20),
    Case("3pl", 1000, 20, gap=1.5),
    Case("3pl", 1000, 20, guessing=0),
    Case("linear", 100, 8, gap=0.5),
    Case("linear", 500, 8, gap=0.5, missing=0.2),
    Case("linear", 500, 8, gap=0.5, skewed=True),
)


def our_fit(case, frame):
    return da.fit_anchored(case.read(frame), frame.columns[: case.items // 4], model=case.model).estimates.iloc[0]


def speed():
    def row(case, path):
        frame = case.frame(101)
        frame.to_csv(path, index=False)
        reached, before = our_fit(case, frame)["log_likelihood"], timed(our_fit, case, frame)[0]
        fastest, theirs = math.inf, []
        for name in PEERS[case.model]:
            # Only the fastest peer counts, so a later one is stopped once it has lost.
            command = [RSCRIPT, Path(__file__).with_suffix(".R"), name, path, str(case.items // 4), str(fastest)]
            printed = subprocess.run(command, check=True, capture_output=True).stdout
            seconds, value = map(float, printed.split()[-2:])
            outcome = "slower" if math.isnan(value) else f"{duration(seconds)} ({value - reached:+z.2f})"
            theirs.append(f"{name} {outcome}")
            fastest = min(fastest, seconds)
        # Before and after the peers, since a shared machine's speed drifts.
        ours = (before + timed(our_fit, case, frame)[0]) / 2
        return case, duration(ours), "; ".join(theirs), f"{fastest / ours:,.0f}"

    with tempfile.TemporaryDirectory() as folder:
        rows = [row(case, Path(folder, "data.csv")) for case in TIMED]
    publish("families-speed", table(("Data", "dif-anchor", "Peers", "Times faster"), rows))


def errors():
    def outcomes(case, seed):
        result = da.analyze(case.read(case.frame(seed)), model=case.model, **ONE_CLUSTER)
        found = result.estimates.iloc[0]
        rejected = result.invariance["p_value"].reindex(["metric", "scalar", "strict"])
        covered = found["mean_difference_lower"] < -case.gap < found["mean_difference_upper"]
        troubled = any(note.code in ("item_removed", "fit_failed") for note in result.notes)
        return *(rejected <= 0.05).where(rejected.notna()), covered, troubled, found["mean_difference"] + case.gap

    def row(case):
        *shares, bias = np.array([outcomes(case, seed) for seed in range(REPLICATIONS)], dtype=float).mean(axis=0)
        return case, f"{case.gap:g}", *("" if np.isnan(own) else f"{own:.1%}" for own in shares), f"{bias:+z.2f}"

    header = "Data", "Gap", "Metric rejected", "Scalar", "Strict", "Covered", "Lost an item or a fit", "Bias"
    publish("families-errors", table(header, map(row, SIMULATED)))


if __name__ == "__main__":
    for part in arguments() or ("speed", "errors"):
        {"speed": speed, "errors": errors}[part]()
