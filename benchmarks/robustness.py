"""What becomes of awkward input, and of input at the size limits. The status is 1 if anything broke.

python -m benchmarks.robustness data|mirt|saved|options|writing [--first SEED] [--seeds N]
python -m benchmarks.robustness limits
"""

import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from dif_anchor.simulation.drawing import TrueItem, answer, random_items

MEMORY = 6 * 2**30
# Groups, items, categories and persons per group.
SHAPES = (
    *((2, 1001, 2, 50), (101, 10, 2, 50), (2, 10, 21, 500), (100, 1000, 2, 50), (2, 1000, 20, 300)),
    *((100, 1000, 20, 50), (100, 20, 2, 300), (2, 10, 20, 3000), (2, 1000, 2, 500), (100, 200, 2, 300)),
)


def try_shape(shape):
    groups, n_items, categories, persons = shape
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(groups), persons)
    items = [TrueItem(one.slope, one.intercepts / categories**0.5) for one in random_items(rng, [categories] * n_items)]
    scores = answer(rng, items, rng.normal(size=len(labels))).astype(np.int8)
    start = time.process_time()
    try:
        result = da.analyze(da.read_responses(scores, labels), model="grm", n_slope_clusters=1, n_intercept_clusters=2)
        outcome = f"{len(result.record.data.calibrated)} items analysed"
    except da.DifAnchorError as error:
        outcome = str(error)[:110]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return groups, n_items, categories, f"{time.process_time() - start:.1f} s", f"{peak:.1f} GB", outcome


def limits():
    # A process for each shape, so that each has its own peak.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print(table(("Groups", "Items", "Categories", "Time", "Memory", "Outcome"), pool.map(try_shape, SHAPES)))


def campaign(words):
    """Publish the counts of the test suite's own long run. One that found a fault is only printed."""
    command = [sys.executable, "-m", "tests.robustness.campaign", *words]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)
    if run.returncode:
        sys.exit(run.stdout)
    publish(f"robustness-{words[0]}", run.stdout)


if __name__ == "__main__":
    if arguments() == ["limits"]:
        limits()
    else:
        campaign(arguments())
