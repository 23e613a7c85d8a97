"""Time and memory of reading, for docs/evidence.md.

    python -m benchmarks.reading [ROWS]    40 items from a file of 1,000 columns, in each format
    python -m benchmarks.reading frames    DataFrames, with the screening that every analysis starts with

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
from dif_anchor import read_responses
from dif_anchor.data.screening import screen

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
    publish("speed-reading", table(("Format", "File, MB", "Seconds", "Added peak memory, MB"), lines))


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


if __name__ == "__main__":
    match arguments():
        case ["--measure", path]:
            measure(path)
        case ["frames"]:
            frames()
        case rows:
            main(*map(int, rows))
