"""What going through rpy2 costs:  python -m benchmarks.rpy2_overhead [--repeats N] [--set-size N]

Times a whole analysis on the mirt backend, then the very same calls of mirt in a plain Rscript.
Both are CPU times after a warm-up, and leave out the start of R and the loading of mirt.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish
from benchmarks.timing import timed
from dif_anchor.simulation import Design, generate
from dif_anchor_mirt.session import Session

TARGET = 1.10
REPLAY = """
paths <- commandArgs(TRUE)
source(paths[1])
read_request <- function(folder) {
  sapply(dir(folder), function(name) readBin(file.path(folder, name), "double", 1e7), simplify = FALSE)
}
replay <- function(requests) for (request in requests) suppressWarnings(do.call(fit_model, request))
requests <- lapply(dir(paths[2], full.names = TRUE), read_request)
replay(head(requests, 4))
cat(sum(system.time(replay(requests))[c("user.self", "sys.self")]))
"""


def record_requests(responses: da.Responses, folder: Path) -> int:
    """Write what one analysis asks of R, a folder per call and a file per argument."""
    with patch.object(Session, "fit", autospec=True, side_effect=Session.fit) as spy:
        da.analyze(responses, backend="mirt")
    for number, call in enumerate(spy.call_args_list):
        request = folder / f"{number:04}"
        request.mkdir()
        for name, value in call.args[1].items():
            np.asarray(value, dtype=float).tofile(request / name)
    return spy.call_count


def time_in_plain_r(folder: Path) -> float:
    rscript, bridge = Path(os.environ["R_HOME"], "bin", "Rscript"), files("dif_anchor_mirt") / "bridge.R"
    return float(subprocess.check_output([rscript, "-e", REPLAY, str(bridge), folder], text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--set-size", type=int, default=3, help="items in each of the design's four sets")
    options = parser.parse_args(arguments())
    size = options.set_size
    responses = generate(Design(set_sizes=(size, size, size, size)), seed=1).responses
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        calls = record_requests(responses, Path(folder))
        print(f"2 x 1,000 persons, {len(responses.items)} items, {calls} runs of multipleGroup")
        for _ in range(options.repeats):
            embedded, _ = timed(partial(da.analyze, responses, backend="mirt"))
            plain = time_in_plain_r(Path(folder))
            ratios.append(embedded / plain)
            print(f"through rpy2 {embedded:.2f} s, plain R {plain:.2f} s, ratio {ratios[-1]:.3f}", flush=True)
    publish("speed-rpy2", f"The median ratio is {statistics.median(ratios):.2f}; the target is at most {TARGET:.2f}.")


if __name__ == "__main__":
    main()
