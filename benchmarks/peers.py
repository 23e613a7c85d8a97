"""The other programs' anchored fits. Each gives processor seconds and its own log-likelihood, or why it has none."""

import subprocess
from pathlib import Path

from mirt.multigroup import fit_multigroup

from benchmarks.timing import RSCRIPT, timed

PATIENCE = 30
_LARGEST_FOR_R = 2_000_000


def pypi_fit(frame, shape):
    scores = frame[shape.names].fillna(-1).to_numpy(dtype=int)
    free = list(range(len(shape.anchor), shape.items))
    intercepts = {"2pl": "difficulty", "grm": "thresholds", "gpcm": "steps"}[shape.model]
    return fit_multigroup(
        scores,
        frame["group"].to_numpy(),
        model=shape.model.upper(),
        invariance="scalar",
        free_items={"discrimination": free, intercepts: free},
    ).log_likelihood


def pypi_mirt(frame, shape):
    return "no weights" if shape.weighted else timed(pypi_fit, frame, shape, budget=2)


def r_package(package, frame, shape, folder):
    if package == "TAM" and shape.model == "grm":
        return "no graded model"
    if frame.size > _LARGEST_FOR_R:
        return "not run"
    frame.to_csv(folder / "peer.csv", index=False)
    command = [RSCRIPT, Path(__file__).with_suffix(".R"), package, folder / "peer.csv", shape.model, len(shape.anchor)]
    try:
        printed = subprocess.run(list(map(str, command)), check=True, capture_output=True, timeout=PATIENCE).stdout
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE} s"
    return tuple(map(float, printed.split()[-2:]))
