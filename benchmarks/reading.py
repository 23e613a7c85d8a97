"""Time and memory of reading, and how well it tells end codes from answers, for docs/evidence.md.

    python -m benchmarks.reading [ROWS]    40 items from a file of 1,000 columns, in each format
    python -m benchmarks.reading frames    DataFrames, with the screening that every analysis starts with
    python -m benchmarks.reading codes     how often sound scales, and scales with a non-answer, are refused

Times are processor seconds. Each file is read in a new process, on Linux, which includes importing its library.
"""

import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.evidence import arguments, publish, table
from dif_anchor import DifAnchorError, read_responses
from dif_anchor.data.screening import screen
from dif_anchor.simulation.drawing import TrueItem, TruePartialCreditItem, answer, random_items

COLUMNS, ITEMS = 1000, 40


def wide_table(rows):
    rng = np.random.default_rng(1)
    names = [f"M{at}" if at < ITEMS else f"X{at}" for at in range(COLUMNS - 2)]
    frame = pd.DataFrame(rng.integers(0, 3, (rows, len(names))).astype(float), columns=names)
    return pd.concat(
        [pd.DataFrame({"country": np.arange(rows) % 2.0, "weight": rng.uniform(1, 9, rows)}), frame], axis=1
    )


def writers():
    import pyreadstat
    import rdata

    return {
        "csv": lambda frame, path: frame.to_csv(path, index=False, float_format="%g"),
        "xlsx": lambda frame, path: frame.to_excel(path, index=False),
        "parquet": lambda frame, path: frame.to_parquet(path),
        "sav": lambda frame, path: pyreadstat.write_sav(frame, path, row_compress=True),
        "dta": pyreadstat.write_dta,
        "xpt": pyreadstat.write_xport,
        "rds": lambda frame, path: rdata.write_rds(path, frame),
    }


def peak_megabytes():
    # getrusage would report the parent's peak, which a child inherits.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(path):
    memory, start = peak_megabytes(), time.process_time()
    responses = read_responses(path, "country", items="M*", weights="weight")
    seconds = time.process_time() - start
    assert len(responses.items) == ITEMS
    print(f"{seconds:.2f} {peak_megabytes() - memory:.0f}")


def main(rows=5000):
    frame = wide_table(rows)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for ending, write in writers().items():
            path = Path(folder) / f"wide.{ending}"
            write(frame, path)
            command = [sys.executable, "-m", "benchmarks.reading", "--measure", path]
            figures = subprocess.check_output(command, text=True).split()
            lines.append((ending, f"{path.stat().st_size / 2**20:.0f}", *figures))
    print(table(("Format", "File, MB", "Seconds", "Added peak memory, MB"), lines))


def frames():
    lines = []
    for persons, items, groups, missing in ((2000, 24, 2, 0), (110_000, 28, 26, 0.5), (1_000_000, 60, 2, 0.2)):
        rng = np.random.default_rng(1)
        columns = {
            f"M{at}": np.where(rng.random(persons) < missing, np.nan, rng.integers(0, 2, persons))
            for at in range(items)
        }
        frame, times = pd.DataFrame(columns).assign(country=np.arange(persons) % groups), []
        for _ in range(3):
            start = time.process_time()
            screen(read_responses(frame, "country"), {})
            times.append(time.process_time() - start)
        tracemalloc.start()
        screen(read_responses(frame, "country"), {})
        megabytes = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        lines.append((f"{persons:,}", items, groups, f"{missing:.0%}", f"{min(times):.3f}", f"{megabytes:.0f}"))
    print(table(("Persons", "Items", "Groups", "Missing", "Seconds", "Added peak memory, MB"), lines))


def rating_scale(rng, persons):
    """4 to 30 items of 3 to 7 answers from 1, some reversed, often with a rare end, and with habits of answering."""
    n_items, n_answers = rng.integers(4, 31), rng.integers(3, 8)
    kind = (TrueItem, TruePartialCreditItem)[rng.integers(2)]
    traits = rng.normal(rng.uniform(-2.5, 2.5), rng.uniform(0.5, 1.5), persons)
    scores = answer(rng, random_items(rng, [n_answers] * n_items, kind), traits)
    scores = np.where(rng.random(n_items) < rng.choice([0, 0.4]), n_answers - 1 - scores, scores)
    # In a third of the scales, a tenth of the persons choose only the ends.
    extreme = rng.random((persons, 1)) < rng.choice([0, 0, 0.1])
    middle = (n_answers - 1) / 2
    return 1 + np.where(extreme, middle + middle * np.sign(scores - middle), scores).round()


def refuses_an_end(scores):
    try:
        read_responses(scores, np.arange(len(scores)) % 2, items="item*")
    except DifAnchorError as error:
        return "do not lie at that end" in str(error)
    return False


def codes(scales=500):
    lines = []
    for persons in (100, 400, 2000):
        rng, refused = np.random.default_rng(persons), np.zeros(3)
        for _ in range(scales):
            scores = rating_scale(rng, persons)
            gaps = rng.random(scores.shape)
            versions = scores, np.where(gaps < 0.01, 0, scores), np.where(gaps < 0.05, scores.max() + 1, scores)
            refused += list(map(refuses_an_end, versions))
        lines.append((f"{persons:,}", *(f"{share:.1%}" for share in refused / scales)))
    publish("end-codes", table(("Persons", "Sound", "1% coded 0", "5% coded above the top"), lines))


if __name__ == "__main__":
    match arguments():
        case ["--measure", path]:
            measure(path)
        case ["codes"]:
            codes()
        case ["frames"]:
            frames()
        case rows:
            main(*map(int, rows))
