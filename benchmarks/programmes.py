"""Whole analyses in the shapes of real testing programmes, beside release 0.1.0 on one core.

python -m benchmarks.programmes [SEED] [CHECKOUT OF 0.1.0]

The second five are the first five at other sizes, and take the next seed.
"""

import os
import pickle
import subprocess
import sys
import tarfile
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import duration
from dif_anchor.method.comparison import MODEL_NAMES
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
small, (frame, design, options) = pickle.load(sys.stdin.buffer)
# A first, small analysis takes the imports.
da.analyze(da.read_responses(small, group="group")).estimates
responses = da.read_responses(frame, **design)
started = time.process_time()
result = da.analyze(responses, **options)
estimates = result.estimates
seconds = time.process_time() - started
parameters = result.parameters
in_all = time.process_time() - started
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
sets = [{name: tuple(items) for name, items in each.items()} for each in (result.slope_clusters, result.clusters)]
pickle.dump((seconds, in_all, megabytes, *sets, estimates, parameters), sys.stdout.buffer)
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
        # However many categories there are, they lie where persons are.
        items = [replace(item, intercepts=item.intercepts * min(1, 5 / self.n_categories)) for item in items]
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
        return as_frame(scores).join(pd.DataFrame(columns)), design, {"model": self.model}


def _focal(rng, items, traits):
    own = [item.with_dif(rng.normal(0, 0.5), rng.normal(0, 0.25)) if rng.random() < 0.2 else item for item in items]
    return answer(rng, own, rng.normal(0, 0.4) + traits * rng.lognormal(0, 0.1))


PROGRAMMES = {
    "2 x 2,000 persons, 400 items": Programme(400, 2000),
    "2 x 5,000, each with 30 of 300 items": Programme(300, 5000, items_each=30),
    "2 x 2,500, 100 three-category items in booklets, 50 jackknife zones": Programme(
        100, 2500, model="gpcm", n_categories=3, zones=50
    ),
    "2 x 2,000, 60 items of 11 categories": Programme(60, 2000, model="grm", n_categories=11),
    "40 x 1,000, 100 items": Programme(100, 1000, n_groups=40),
    "2 x 3,000, 330 items": Programme(330, 3000),
    "2 x 4,000, each with 40 of 340 items": Programme(340, 4000, items_each=40),
    "2 x 2,000, 84 three-category items in booklets, 60 jackknife zones": Programme(
        84, 2000, model="gpcm", n_categories=3, zones=60
    ),
    "2 x 3,000, 50 items of 9 categories": Programme(50, 3000, model="grm", n_categories=9),
    "50 x 600, 80 items": Programme(80, 600, n_groups=50),
}


class Run(NamedTuple):
    seconds: float
    """Until the clusters and the comparison under each are there."""
    in_all: float
    """With the errors of all item parameters under every cluster."""
    megabytes: float
    slope_clusters: dict
    clusters: dict
    estimates: pd.DataFrame
    parameters: pd.DataFrame


def analyzed(checkout, job):
    """In a fresh process on that code."""
    paths = os.pathsep.join([str(checkout), str(checkout / "backends")])
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", _ANALYZE]
    jobs = pickle.dumps((Programme(8, 300).draw(0)[0], job))
    done = subprocess.run(command, input=jobs, env=environment, stdout=subprocess.PIPE, check=True)
    return Run(*pickle.loads(done.stdout))


def disagreement(old, new):
    """The numbers of clusters that both have, and the largest gap under those: in standard errors, or as their share.

    Exits unless they agree. Only the rule for ordered items that shift unevenly has changed, and may alter clusters.
    """
    same_items = set(chain(*old.clusters.values())) == set(chain(*new.clusters.values()))
    if old.slope_clusters != new.slope_clusters or (same_items and old.clusters != new.clusters):
        sys.exit("The clusters differ.")
    numbers = {items: number for number, items in new.clusters.items()}
    pairs = [(number, numbers[items]) for number, items in old.clusters.items() if items in numbers]
    gaps = [_gap(old.parameters, new.parameters, "fit", name, name) for name in MODEL_NAMES]
    for first, second in pairs:
        gaps.append(_gap(old.estimates, new.estimates, "cluster", first, second))
        gaps.append(_gap(old.parameters, new.parameters, "fit", f"cluster {first}", f"cluster {second}"))
    if not np.max(gaps) < AGREEMENT:
        sys.exit(f"The answers differ by {np.max(gaps):.3f}.")
    return len(pairs), max(gaps)


def _gap(old, new, column, first, second):
    old, new = old[old[column] == first], new[new[column] == second]
    names = [name for name in ("mean_difference", "variance_ratio", "slope", "intercept") if name in old]
    (before, after), (errors, new_errors) = (
        [each[[name + suffix for name in names]].to_numpy() for each in (old, new)] for suffix in ("", "_se")
    )
    return (np.maximum(abs(after - before), abs(new_errors - errors)) / errors).max()


def compared(name, checkout, seed):
    job = PROGRAMMES[name].draw(seed)
    old, new = analyzed(checkout, job), analyzed(ROOT, job)
    n_common, gap = disagreement(old, new)
    times = duration(old.seconds), duration(new.seconds), f"{old.seconds / new.seconds:.1f}"
    in_all = duration(new.in_all), f"{old.in_all / new.in_all:.1f}"
    return name, *times, *in_all, f"{n_common} of {len(new.clusters)}", f"{gap:.4f}"


def main(seed=1, checkout=None):
    with TemporaryDirectory() as folder:
        if checkout is None:
            archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
            with tarfile.open(fileobj=BytesIO(archive)) as files:
                files.extractall(folder, filter="data")
        rows = [
            compared(name, Path(checkout or folder).resolve(), int(seed) + at // 5)
            for at, name in enumerate(PROGRAMMES)
        ]
    header = "Data", "0.1.0", "Now", "Ratio", "With all item errors", "Ratio", "Same clusters", "Largest gap"
    publish("speed-programmes", table(header, rows))


if __name__ == "__main__":
    main(*arguments())
