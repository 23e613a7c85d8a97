"""Every size that docs/limits.md allows, by the command:  python -m benchmarks.corners [NUMBER or WORD ...]

A number or a word of a corner's name chooses it; without any, all are run.
"""

import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.evidence import FILES, arguments, publish, publishing
from benchmarks.programmes import Programme
from benchmarks.timing import run_command
from dif_anchor.files import replacing
from dif_anchor.simulation import generate
from dif_anchor.simulation.drawing import as_frame, with_gaps
from dif_anchor.simulation.forms import Forms

LIMIT_SECONDS, LIMIT_MEGABYTES = 120, 2000
SEED = 1


def programme(*sizes, **options):
    return lambda: Programme(*sizes, **options).draw(SEED)[0]


def paper():
    return generate(seed=SEED).frame()


def chain():
    forms = Forms(n_forms=100, block=10, persons=500, ring=True, growth=0.005, n_drifting=2)
    return forms.draw(np.random.default_rng(SEED)).rename(columns={"form": "group"})


def parameters(n_groups, n_items, errors=False):
    """As from calibrations of 1,000 persons each. A fifth of the cells have DIF."""
    rng, shape = np.random.default_rng(SEED), (n_groups, n_items)
    slopes = rng.uniform(0.9, 1.8, n_items)
    shifts = rng.normal(0, 0.5, shape) * (rng.random(shape) < 0.2) - slopes * rng.normal(0, 0.4, (n_groups, 1))
    group, item = np.indices(shape).reshape(2, -1)
    columns = {
        "group": [f"G{number}" for number in group],
        "item": [f"q{number}" for number in item],
        "slope": rng.normal(slopes, 0.1, shape).ravel(),
        "intercept": rng.normal(rng.normal(0, 0.4, n_items) + shifts, 0.085).ravel(),
    }
    return pd.DataFrame(columns | ({"slope_se": 0.1, "intercept_se": 0.085} if errors else {}))


def replicated():
    """With the weights of 1,000 resamples of 200 schools."""
    frame, rng = paper(), np.random.default_rng(SEED)
    times = rng.multinomial(200, np.full(200, 1 / 200), 1000).T
    weights = pd.DataFrame(times[rng.integers(200, size=len(frame))]).add_prefix("replicate")
    return frame.assign(weight=1.0).join(weights)


def counted():
    """2,500,000 persons in 20 columns."""
    return programme(18, 50_000)().assign(count=25)


def continuous():
    """Nearly every person has gaps of their own: 2,000 patterns of 50 items."""
    rng = np.random.default_rng(SEED)
    scores = rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 50))
    return as_frame(with_gaps(rng, scores, 0.2)).assign(group=np.arange(4000) // 2000)


def steps(count, size):
    return ",".join(f"{size * number:.4g}" for number in range(1, count + 1))


@dataclass(frozen=True)
class Corner:
    name: str
    draw: Callable[[], pd.DataFrame] | None
    command: str
    options: str = ""
    """Those that the table leaves out."""
    part: int = 1
    """The run is one of so many like parts of the corner, whose time is then worked out."""

    def words(self, folder):
        """The command's arguments, once its data are in the folder."""
        words = [*self.command.split(), *self.options.split()]
        if words[0] == "simulate":
            words += ["--out", folder / "study"]
        if "--save" in words:
            words.insert(words.index("--save") + 1, folder / "saved.json")
        if self.draw is not None:
            frame = self.draw()
            frame.to_csv(folder / "data.csv", index=False, float_format="%.6g")
            words += [folder / "data.csv", *(() if "item" in frame else ("--group", "group"))]
        return words

    def row(self):
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = cost_of(self.words(Path(folder)))
        return self.name, self.command, self.part, seconds * self.part, megabytes


def cost_of(words):
    """Seconds and megabytes. A command that is stopped at the limit has infinity and NaN."""
    before = time_of_children()
    try:
        return [float(cell.split()[0].replace(",", "")) for cell in run_command(*words, limit=LIMIT_SECONDS)]
    except subprocess.CalledProcessError:
        if time_of_children() - before < LIMIT_SECONDS - 1:
            raise
        return np.inf, np.nan


def time_of_children():
    times = os.times()
    return times.children_user + times.children_system


CORNERS = (
    Corner("1,000 items, 2 x 2,000 persons", programme(1000, 2000), "analyze --save"),
    Corner("632 items, 10 x 1,000", programme(632, 1000, 10), "analyze --save"),
    Corner("200 items, 100 x 500", programme(200, 500, 100), "analyze --save"),
    Corner(
        "74 items of 20 categories", programme(74, 2000, model="grm", n_categories=20), "analyze --save", "--model grm"
    ),
    Corner(
        "707 items of 3 categories", programme(707, 2000, model="grm", n_categories=3), "analyze --save", "--model grm"
    ),
    Corner("200 items, 100 x 500, in pairs", programme(200, 500, 100), "analyze --pairs"),
    Corner("A chain of 100 forms, 1,000 items", chain, "link"),
    Corner("A table with errors, 100 groups, 200 items", partial(parameters, 100, 200, errors=True), "link"),
    Corner("A table without, 100 groups, 447 items", partial(parameters, 100, 447), "link"),
    Corner("A table without, 20 groups, 1,000 items", partial(parameters, 20, 1000), "link"),
    Corner(
        "1,000 replicate weights",
        replicated,
        "analyze",
        "--weights weight --replicate-weights replicate* --replicate-multiplier 0.001",
    ),
    Corner("50,000,000 cells by frequencies", counted, "analyze", "--frequencies count"),
    Corner("255 slope clusters of 510 items", programme(510, 2000), "analyze", "--n-slope-clusters 255"),
    Corner(
        "10,000 pairs of thresholds",
        paper,
        "sweep",
        f"--slope-thresholds {steps(100, 0.005)} --intercept-thresholds {steps(100, 0.01)}",
    ),
    Corner("100,000 resamples", paper, "bootstrap", "--resamples 5000", part=20),
    Corner(
        "1,000 conditions, one data set each",
        None,
        "simulate",
        f"--a {steps(5, 0.1)} --b {steps(25, 0.04)} --replications 1 --jobs 1",
    ),
    Corner("M2 of 70 items, 4 x 2,000", programme(70, 2000, 4), "diagnose"),
    Corner("M2 of 40 items, 100 x 500", programme(40, 500, 100), "diagnose"),
    Corner("2,000 patterns of gaps in 50 continuous items", continuous, "diagnose", "--continuous --model linear"),
)


def chosen(wanted):
    for number, corner in enumerate(CORNERS, 1):
        if not wanted or any(word == str(number) if word.isdigit() else word in corner.name for word in wanted):
            yield corner


def report(rows):
    found = pd.DataFrame(rows, columns=["corner", "command", "one_part_in", "seconds", "megabytes"])
    passed = (found.seconds < LIMIT_SECONDS) & (found.megabytes < LIMIT_MEGABYTES)
    within = found[passed]
    beyond = [f"{row.corner} ({row.seconds:,.0f} s, {row.megabytes:,.0f} MB)" for row in found[~passed].itertuples()]
    publish(
        "speed-corners",
        f"{len(within)} of [the {len(found)} corners](evidence/corners.csv) take at most {within.seconds.max():.0f} s "
        f"and {within.megabytes.max():,.0f} MB. Beyond two minutes or 2 GB: {'; '.join(beyond) or 'none'}.",
    )
    if publishing():
        with replacing(FILES / "corners.csv") as draft:
            found.to_csv(draft, index=False, float_format="%.0f")


if __name__ == "__main__":
    rows = []
    for corner in chosen(arguments()):
        rows.append(corner.row())
        print(*rows[-1], sep="; ", flush=True)
    report(rows)
