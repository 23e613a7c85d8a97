"""The trials of this folder at full length, with a count of their outcomes. The status is 1 if anything broke.

python -m tests.robustness.campaign data|mirt|saved|options|writing [--first SEED] [--seeds N]
"""

import argparse
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import chdir
from functools import partial
from pathlib import Path

import dif_anchor as da
from dif_anchor.simulation import Design, generate
from tests.robustness import fuzzing, writing
from tests.robustness.awkward import make_case
from tests.robustness.checks import against_mirt, examine

HANG_SECONDS = 120


def data(seeds):
    for seed in seeds or range(5000):
        yield f"seed {seed}", partial(examine, make_case(seed), Path())


def mirt(seeds):
    for seed in seeds or range(20):
        yield f"seed {seed}", partial(against_mirt, make_case(seed))


def saved(seeds):
    def use(text, draw):
        return ["loaded and reported" if draw else "loaded"] if fuzzing.use_saved(text, Path(), draw) else ["refused"]

    for seed in seeds or range(400):
        text, change = fuzzing.spoiled(seed)
        yield change, partial(use, text, seed % 4 == 0)


def options(_):
    def call(function):
        with warnings.catch_warnings(action="error"):
            try:
                function()
            except da.DifAnchorError:
                return ["calls refused"]
        return ["calls accepted"]

    for name, function in fuzzing.odd_calls(_small_file()):
        yield name, partial(call, function)
    for words in fuzzing.odd_commands(Path("data.csv").resolve()):
        yield ascii(words), lambda words=words: [f"commands with status {fuzzing.run_command(words)}"]


def disks(_):
    def stop(words, folder, how):
        return [f"{how.name}: {'unchanged' if writing.interrupt(words, folder, how) else 'whole'}"]

    _small_file()
    for number, (name, words) in enumerate(writing.WRITERS.items()):
        yield f"{name}, full", lambda words=words, name=name: writing.fill_disk(words, Path(name)) or ["full disk"]
        yield f"{name}, stopped", partial(stop, words, Path(f"{name}2"), (signal.SIGINT, signal.SIGTERM)[number % 2])


def _small_file():
    frame = generate(Design(set_sizes=(2, 1, 1, 1), persons=(500, 500)), seed=3).frame()
    frame.to_csv("data.csv", index=False)
    return frame


def _hang(*_):
    raise TimeoutError(f"more than {HANG_SECONDS} s of processor time")


def main():
    parts = {"data": data, "mirt": mirt, "saved": saved, "options": options, "writing": disks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=0)
    arguments, counts, slowest = parser.parse_args(), Counter(), (0.0, "")
    signal.signal(signal.SIGPROF, _hang)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, trial in parts[arguments.part](range(arguments.first, arguments.first + arguments.seeds)):
            start = time.process_time()
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
            try:
                counts.update(trial())
            except Exception as error:
                counts["FAULTS"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(name, f"{Path(place.filename).name}:{place.lineno}", ascii(error)[-400:], flush=True)
            slowest = max(slowest, (time.process_time() - start, str(name)))
    signal.setitimer(signal.ITIMER_PROF, 0)
    print("; ".join(f"{name}: {count:,}" for name, count in sorted(counts.items())))
    print(f"{time.process_time():.0f} s in all; the slowest was {slowest[1]}, with {slowest[0]:.1f} s", file=sys.stderr)
    return bool(counts["FAULTS"])


if __name__ == "__main__":
    sys.exit(main())
