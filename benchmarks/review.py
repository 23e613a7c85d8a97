"""How often `review` flags items with and without DIF, beside Mantel-Haenszel and mirt; and how good the scores are.

python -m benchmarks.review [flags [DATA_SETS [FOR_MIRT]] | values [DATA_SETS] | speed]
"""

import json
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import duration
from dif_anchor.analyses.review.mantel_haenszel import ets_classes, mantel_haenszel
from dif_anchor.simulation.drawing import answer_binary, as_frame

N_ITEMS = 24
SHIFT = 0.6
# Likelihood-ratio tests that free one item at a time from the model that ties all, adjusted as ours are.
MIRT_DIF = """
suppressMessages(library(mirt))
data <- read.csv(commandArgs(TRUE))
items <- data[names(data) != "group"]
tied <- c("slopes", "intercepts", "free_means", "free_var")
fit <- multipleGroup(items, 1, data$group, invariance = tied, verbose = FALSE)
cat(jsonlite::toJSON(DIF(fit, c("a1", "d"), scheme = "drop", p.adjust = "BH", verbose = FALSE)$adj_p, digits = NA))
"""


def draw_items(rng, n_items):
    return rng.uniform(0.8, 2.0, n_items), rng.normal(0, 1, n_items)


def draw_groups(seed, persons, n_shifted, difference):
    rng = np.random.default_rng(seed)
    slopes, intercepts = draw_items(rng, N_ITEMS)
    shifts = SHIFT * (np.arange(N_ITEMS) < n_shifted)
    reference = answer_binary(rng, slopes, intercepts, rng.normal(size=persons))
    focal = answer_binary(rng, slopes, intercepts + shifts, rng.normal(difference, 1, persons))
    return as_frame(np.vstack([reference, focal]).astype(int)).assign(group=np.repeat(["A", "B"], persons))


def by_review(frame):
    return da.review(da.read_responses(frame, "group")).items.sort_values("item")["flagged"]


def all_other(frame):
    every = np.arange(N_ITEMS)
    return mantel_haenszel(da.read_responses(frame, "group"), 1, every, every >= 0, None)


def by_mirt(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "data.csv"), index=False)
        printed = subprocess.run(["Rscript", "-e", MIRT_DIF, path], check=True, capture_output=True).stdout
    return np.array(json.loads(printed)) <= 0.05


METHODS = {
    "`review`": by_review,
    "All-other Mantel-Haenszel, class B or C": lambda frame: np.isin(ets_classes(all_other(frame)), ["B", "C"]),
    "All-other Mantel-Haenszel, p < 0.05": lambda frame: all_other(frame).p_values < 0.05,
    "mirt's `DIF`": by_mirt,
}
CONDITIONS = [(1000, 8, -0.5), (1000, 0, -0.5), (1000, 8, 1.0), (250, 8, -0.5), (250, 0, -0.5)]


def flags(n_data_sets=200, for_mirt=3):
    rows = []
    for condition in CONDITIONS:
        persons, n_shifted, difference = condition
        for name, method in METHODS.items():
            count = n_data_sets if method is not by_mirt else for_mirt * (condition == CONDITIONS[0])
            count //= 1 if condition in CONDITIONS[:3] else 4
            if not count or (condition not in CONDITIONS[:2] and method is not by_review):
                continue
            found = np.array([method(draw_groups(seed, *condition)) for seed in range(count)], dtype=bool)
            others = found[:, n_shifted:]
            shares = f"{found[:, :n_shifted].mean():.1%}" if n_shifted else "", f"{others.mean():.1%}"
            rows.append(
                (f"{persons:,}", difference, n_shifted, name, count, *shares, f"{others.any(axis=1).mean():.0%}")
            )
    header = "Per group", "Difference", "Shifted items", "Method", "Data sets", "Shifted flagged", "Others flagged"
    publish("review-flags", table((*header, "Data sets with a false flag"), rows))


def draw_with_background(seed, persons, n_items):
    """The trait has variance 1 in both groups, and rises by 0.5 with x."""
    rng = np.random.default_rng(seed)
    x, focal = rng.normal(size=2 * persons), np.arange(2 * persons) >= persons
    traits = 0.5 * x + 0.3 * focal + rng.normal(0, 0.75**0.5, len(x))
    frame = as_frame(answer_binary(rng, *draw_items(rng, n_items), traits).astype(np.int8))
    return frame.assign(group=np.where(focal, "B", "A"), x=x, region=rng.choice(list("NESW"), len(x)))


def regression(frame, values):
    """The coefficient of x beside the group, and its error, for each column of values."""
    design = np.column_stack([frame["x"], frame["group"] == "B", np.ones(len(frame))])
    coefficients, squares, *_ = np.linalg.lstsq(design, values)
    return coefficients[0], np.sqrt(squares / (len(frame) - 3) * np.linalg.inv(design.T @ design)[0, 0])


def values(n_data_sets=400):
    found = {}
    for seed in range(n_data_sets):
        frame = draw_with_background(seed, 1000, 11)
        responses = da.read_responses(frame, "group", items="q*")
        fit = da.fit_anchored(responses, "q*")
        for method in ("eap", "wle"):
            (estimate,), (se,) = regression(frame, fit.scores(responses, method)[[method]])
            found.setdefault(method.upper(), []).append((estimate, estimate - 1.96 * se, estimate + 1.96 * se))
        for name, condition in (("without a background", None), ("conditioned", frame[["x", "region"]])):
            drawn = fit.plausible_values(responses, 10, condition, seed).filter(like="pv")
            pooled = da.pool(*regression(frame, drawn)).loc[0, ["estimate", "lower", "upper"]]
            found.setdefault(f"Plausible values, {name}", []).append(tuple(pooled))
    rows = []
    for name, runs in found.items():
        estimates, lower, upper = np.transpose(runs)
        rows.append((name, f"{estimates.mean():.3f}", f"{np.mean((lower < 0.5) & (upper > 0.5)):.1%}"))
    publish("review-values", table(("Regression on", "Mean coefficient", f"Covers 0.5, of {n_data_sets}"), rows))


def speed():
    frame = draw_with_background(0, 500_000, 30)
    responses = da.read_responses(frame, "group", items="q*")
    fit = da.fit_anchored(da.read_responses(frame[::100], "group", items="q*"), "q0*")
    jobs = {
        "EAPs": lambda: fit.scores(responses),
        "WLEs": lambda: fit.scores(responses, "wle"),
        "Ten plausible values": lambda: fit.plausible_values(responses, 10, frame[["x", "region"]]),
    }
    rows = []
    for name, job in jobs.items():
        started = time.process_time()
        job()
        seconds = time.process_time() - started
        tracemalloc.start()
        job()
        rows.append((name, duration(seconds), f"{tracemalloc.get_traced_memory()[1] / 2**20:,.0f} MB"))
        tracemalloc.stop()
    publish("review-speed", table(("A million persons, 30 items", "Time", "Peak memory beyond the data"), rows))


if __name__ == "__main__":
    part, *numbers = arguments() or ["flags"]
    {"flags": flags, "values": values, "speed": speed}[part](*map(int, numbers))
