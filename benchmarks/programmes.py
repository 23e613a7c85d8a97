"""Whole analyses in the shapes of real testing programmes, beside release 0.1.0 on one core.

python -m benchmarks.programmes [SEED] [CHECKOUT OF 0.1.0]
"""

import os
import pickle
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import duration
from dif_anchor.simulation.drawing import answer, as_frame, in_booklets, in_schools
from dif_anchor.simulation.scenarios import items_of

ROOT = Path(__file__).parents[1]
RELEASE = "6635e05"
# In standard errors for an estimate, and as a share for a standard error.
AGREEMENT = 0.02

# It runs under either version, so it uses only what both offer.
_ANALYZE = """
import pickle, resource, sys, time
import dif_anchor as da
frame, design, options = pickle.load(sys.stdin.buffer)
responses = da.read_responses(frame, **design)
started = time.process_time()
result = da.analyze(responses, **options)
estimates = result.estimates
seconds = time.process_time() - started
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
clusters = {number: tuple(items) for number, items in result.clusters.items()}
pickle.dump((seconds, megabytes, clusters, estimates, result.parameters), sys.stdout.buffer)
"""


@dataclass(frozen=True)
class Programme:
    """`persons` per group. In every focal group, a fifth of the items have DIF of a random size."""

    n_items: int
    persons: int
    n_groups: int = 2
    model: str = "2pl"
    n_categories: int = 2
    items_each: int | None = None
    """If given, everybody answers a random choice of so many."""
    zones: int = 0
    """If given, the items come in booklets, and the persons from weighted schools in so many jackknife zones."""

    def draw(self, seed):
        """The table, and the keywords of `read_responses` and of `analyze`."""
        rng = np.random.default_rng(seed)
        items = items_of(rng, self.model, [self.n_categories] * self.n_items)
        size = self.persons * self.n_groups
        columns = {"group": np.arange(size) // self.persons}
        design = {"group": "group"}
        traits = rng.normal(size=size)
        if self.zones:
            schools = rng.integers(2 * self.zones, size=size)
            traits, columns["weight"] = in_schools(rng, schools)
            columns |= {"zone": schools // 2 + 1, "half": schools % 2}
            design |= {"weights": "weight", "jackknife": ("zone", "half")}
        groups = traits.reshape(self.n_groups, -1)
        scores = np.vstack([answer(rng, items, groups[0]), *(_focal(rng, items, own) for own in groups[1:])])
        if self.zones:
            scores = in_booklets(scores)
        if self.items_each:
            scores[rng.random(scores.shape).argsort(axis=1) >= self.items_each] = np.nan
        return as_frame(scores).join(as_frame(scores[:, :0]).assign(**columns)), design, {"model": self.model}


def _focal(rng, items, traits):
    own = [item.with_dif(rng.normal(0, 0.5), rng.normal(0, 0.25)) if rng.random() < 0.2 else item for item in items]
    return answer(rng, own, rng.normal(0, 0.4) + traits * rng.lognormal(0, 0.1))


PROGRAMMES = {
    "2 × 2,000 persons, 400 items": Programme(400, 2000),
    "2 × 5,000, each with 30 of 300 items": Programme(300, 5000, items_each=30),
    "2 × 2,500, 100 three-category items in booklets, 50 jackknife zones": Programme(
        100, 2500, model="gpcm", n_categories=3, zones=50
    ),
    "2 × 2,000, 60 items of 11 categories": Programme(60, 2000, model="grm", n_categories=11),
    "40 × 1,000, 100 items": Programme(100, 1000, n_groups=40),
}


def analyzed(checkout, job):
    """The processor time, peak memory, clusters, estimates and parameters, from a fresh process on that code."""
    paths = os.pathsep.join([str(checkout), str(checkout / "backends")])
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", _ANALYZE]
    done = subprocess.run(command, input=pickle.dumps(job), env=environment, stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)
