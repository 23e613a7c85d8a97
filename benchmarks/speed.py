"""Time the package beside its peers in one run, for docs/evidence.md.

    python -m benchmarks.speed [analysis] [fit] [features] [scale] [study]
    python -m benchmarks.speed analysis 101      # only these seeds; R takes a minute or two for each
    python -m benchmarks.speed fit 1 3 4 11      # only these of the SHAPES, counted from 1

Needs PyPI's `mirt` (`pip install mirt`), and R with mirt, TAM and Ckmeans.1d.dp.
Times are processor seconds on one core, unless stated.
"""

import os

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"))
os.environ["DIF_ANCHOR_PROGRESS_AFTER"] = "inf"

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

import dif_anchor as da
from benchmarks import peers
from benchmarks.evidence import arguments, publish, table
from benchmarks.shapes import SHAPES, Shape
from benchmarks.timing import duration, run_command, timed
from dif_anchor.simulation import Study, generate
from dif_anchor.simulation.outcomes import replicate

R_SCRIPT = Path(__file__).parents[1] / "r_reference" / "two_step.R"
R_TIMING = """
paths <- commandArgs(TRUE); source(paths[1]); data <- read.csv(paths[2]); invisible(loadNamespace("mirt"))
time <- system.time(result <- two_step(data[-1], data$group, settings = "mirt_defaults"))
cat(time[["user.self"]] + time[["sys.self"]], length(result$clusters))
"""
SEEDS = (101, 102, 103)


def numbers():
    return [int(word) for word in arguments() if word.isdigit()]


def whole_analysis(frame):
    return da.analyze(da.read_responses(frame, "group")).estimates


def our_fit(frame, shape):
    return da.fit_anchored(shape.read(frame), shape.anchor, model=shape.model).estimates


def analysis(folder):
    def row(seed):
        frame = generate(seed=seed).frame()
        frame.to_csv(folder / "data.csv", index=False)
        estimates, before = whole_analysis(frame), timed(whole_analysis, frame, budget=3)[0]
        command = [peers.RSCRIPT, "-e", R_TIMING.strip().replace("\n", ";"), R_SCRIPT, folder / "data.csv"]
        seconds, clusters = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
        ours, theirs = (before + timed(whole_analysis, frame, budget=3)[0]) / 2, float(seconds)
        return seed, duration(ours), duration(theirs), f"{theirs / ours:,.0f}", f"{len(estimates)}, {clusters}"

    publish(
        "speed-analysis",
        table(("Seed", "dif-anchor", "R mirt", "Times faster", "Clusters in each"), map(row, numbers() or SEEDS)),
    )


def fit(folder):
    def row(shape):
        frame = shape.frame()
        reached = our_fit(frame, shape).loc[0, "log_likelihood"]
        before = timed(our_fit, frame, shape)[0]
        others = [peers.pypi_mirt(frame, shape)]
        # Before and after the fastest peer, since a shared machine's speed drifts.
        ours = (before + timed(our_fit, frame, shape)[0]) / 2
        others += [peers.r_package(name, frame, shape, folder) for name in ("mirt", "TAM")]
        cells = (
            each if isinstance(each, str) else f"{duration(each[0])} ({each[1] - reached:+z,.2f})" for each in others
        )
        fastest = min(each[0] for each in others if not isinstance(each, str))
        return shape, duration(ours), *cells, f"{fastest / ours:.0f}"

    header = "Groups x persons x items", "dif-anchor", "PyPI mirt", "R mirt", "TAM", "Times faster"
    shapes = [SHAPES[number - 1] for number in numbers()] or SHAPES
    publish("speed-fit", table(header, map(row, shapes)))


def features(folder):
    def cells(shape, call, *command):
        frame, path = shape.frame(), folder / "data.csv"
        frame.to_csv(path, index=False)
        seconds = timed(lambda: call(shape.read(frame), shape))[0]
        return duration(seconds), ", ".join(run_command(command[0], path, "--group", "group", *command[1:]))

    anchor, figure, page = "item00[0-5]", folder / "figure.png", folder / "report.html"
    jobs = {
        "Analysis and summary": (lambda data, _: da.analyze(data).summary(), "analyze"),
        "`significance=0.05`": (
            lambda data, _: da.analyze(data, significance=0.05).summary(),
            "analyze",
            "--significance",
            0.05,
        ),
        "Anchor with item effects": (
            lambda data, _: da.fit_anchored(data, anchor).summary(),
            "anchor",
            "--anchor",
            anchor,
        ),
        "Sweep of 16 pairs": (lambda data, _: da.sweep(data).summary(), "sweep"),
        "Rival methods": (lambda data, _: da.compare_anchors(data).summary(), "compare"),
        "Diagnostics": (lambda data, _: da.diagnose(data).summary(), "diagnose"),
        "20 resamples": (
            lambda data, _: da.bootstrap(data, n_resamples=20, progress=False).summary(),
            "bootstrap",
            "--n-resamples",
            20,
            "--jobs",
            1,
        ),
        "Analysis and figure": (lambda data, _: da.analyze(data).plot(figure), "analyze", "--plot", figure),
        "Analysis and report": (
            lambda data, _: da.analyze(data).report(page),
            "analyze",
            "--report",
            page,
            "--without",
            "all",
        ),
    }
    sizes = Shape(1000, 24), Shape(50_000, 60)
    rows = ((name, *(cell for shape in sizes for cell in cells(shape, *job))) for name, job in jobs.items())
    header = "Feature", *(f"{way}, {shape}" for shape in sizes for way in ("Call", "Command"))
    print(table(header, [("`--help`", "", ", ".join(run_command("--help")), "", ""), *rows]))


def scale(folder):
    def row(shape):
        frame = shape.frame()
        alone = timed(our_fit, frame, shape)[0]
        with threadpool_limits(2):
            together = timed(our_fit, frame, shape, clock=time.perf_counter)[0]
        frame.astype("Int8").to_csv(folder / "data.csv", index=False)
        return (
            shape,
            duration(alone),
            duration(together),
            *run_command("analyze", folder / "data.csv", "--group", "group"),
        )

    shapes = [*(Shape(persons, 60) for persons in (500, 5000, 50_000, 500_000)), Shape(500_000, 60, booklets=True)]
    header = "Data", "Anchored fit", "On two cores, by the clock", "Whole analysis from CSV", "Its peak memory"
    print(table(header, map(row, shapes)))


def study(folder):
    def row(replications):
        options = f"simulate --a 0.2 --b 0.5 --c 1 --d-slope 1 --d-intercept 1 --jobs 1 --replications {replications}"
        return replications, *run_command(*options.split(), "--no-figures", "--out", folder / str(replications))

    paper = Study(seed=SEEDS[0])
    ours = timed(lambda: [replicate(paper, condition, 0) for condition in paper.conditions])[0] / len(paper.conditions)
    shape = Shape(1000, 24, paper=True)
    theirs = median(peers.pypi_mirt(shape.frame(seed), shape)[0] for seed in SEEDS)
    share = duration(ours), duration(theirs), f"{ours / theirs:.0%}"
    publish("speed-study", table(("One data set at 400 pairs", "One fit of PyPI mirt", "Share"), [share]))
    print(table(("Replications", "Time", "Peak memory"), map(row, (20, 200, 2000))))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (analysis, fit, features, scale, study)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in [word for word in arguments() if not word.isdigit()] or parts:
            parts[name](Path(scratch))
