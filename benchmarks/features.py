"""Time each newer feature by the call and by the command, at a usual size and at ten times each of its dimensions.

    python -m benchmarks.features [WORD ...]    # only the features whose names hold one of the words

Times are processor seconds on one core. A whole run takes about four minutes.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", DIF_ANCHOR_PROGRESS_AFTER="inf")

import multiprocessing
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field, replace

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import duration, limit_processor, run_command, timed
from dif_anchor.simulation import misfits
from dif_anchor.simulation.banks import Drift
from dif_anchor.simulation.drawing import TrueContinuousItem, TrueItem, answer_in_groups, random_items
from dif_anchor.simulation.forms import Forms

LIMIT_SECONDS = 8
ANCHOR = "q1[0-4]"
DATA, BANK, FIT = "data.csv", "bank.csv", "fit.json"


@dataclass(frozen=True)
class Size:
    groups: int = 2
    persons: int = 1000
    items: int = 20

    def __str__(self):
        return f"{self.groups} x {self.persons:,} x {self.items}"


SIZES = Size(), Size(persons=10_000), Size(items=200), Size(groups=20)


def groups(rng, size, categories=2, kind=TrueItem, trait=lambda normal: normal, **shared):
    """In every focal group, a fifth of the items outside the anchor are harder."""
    items = random_items(rng, [categories] * size.items, kind, **shared)
    samples = {}
    for group in range(size.groups):
        shifted = (rng.random(size.items) < 0.2) & (np.arange(size.items) // 5 != 2) & (np.arange(size.items) != 9)
        own = [item.with_dif(0.6 * shift * bool(group)) for item, shift in zip(items, shifted, strict=True)]
        samples[f"g{group:02}"] = own, trait(rng.normal(size=size.persons)) + 0.5 * np.sin(2 * group)
    return answer_in_groups(rng, samples)


def guessed(rng, size):
    return groups(rng, size, guessing=0.2)


def continuous(rng, size):
    return groups(rng, size, kind=TrueContinuousItem)


def with_floor(rng, size):
    frame = groups(rng, size, categories=4)
    frame.loc[rng.random(len(frame)) < 0.3, frame.columns != "group"] = 0
    return frame


def skewed(rng, size):
    return groups(rng, size, trait=lambda normal: 2.2 * (np.exp(0.4 * normal) - 1.08))


def curved(rng, size):
    """A covariate has no groups to multiply."""
    return misfits.inverted_u(rng, 2 * size.persons, size.items).frame if size.groups == 2 else None


def chain(rng, size):
    forms = Forms(2 * size.groups, size.items // 2, size.persons, growth=0.1, n_drifting=2)
    return forms.draw(rng).rename(columns={"form": "group"})


def beside_a_bank(rng, size):
    """The bank stands for one group of two."""
    drift = Drift(n_items=size.items, persons=size.persons, means=(0.5,) * (size.groups // 2))
    items = drift.items(rng)
    drift.bank(items).to_csv(BANK, index=False)
    return drift.responses(rng, items)


def already_fitted(rng, size):
    frame = groups(rng, size)
    da.fit_anchored(da.read_responses(frame, "group"), ANCHOR).save(FIT)
    return frame


def save_and_load(responses):
    da.fit_anchored(responses, ANCHOR).save(FIT)
    return da.load(FIT).summary()


@dataclass(frozen=True)
class Feature:
    """`draw` makes the table and any further file. `call` does what the command does, from the table's responses."""

    name: str
    draw: Callable
    call: Callable
    command: str
    reading: dict = field(default_factory=lambda: {"group": "group"})

    def run(self, frame):
        return self.call(da.read_responses(frame, **self.reading))

    @property
    def words(self):
        return [*self.command.split(), *as_options(self.reading)]


def as_options(keywords):
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in keywords.items()]


def linking(name, draw, **keywords):
    command = " ".join(["link", DATA, *as_options(keywords)])
    return Feature(name, draw, lambda responses: da.link(responses, **keywords).summary(), command)


FEATURES = (
    linking("`link`", groups),
    linking("A chain of twice as many forms", chain),
    linking("A bank", beside_a_bank, bank=BANK),
    Feature("`review`", groups, lambda responses: da.review(responses).summary(), f"review {DATA}"),
    linking("3PL", guessed, model="3pl"),
    replace(linking("Linear", continuous, model="linear"), reading={"group": "group", "continuous": True}),
    linking("Floor, 4 categories", with_floor, model="grm", trait="floor"),
    linking("Flexible trait", skewed, trait="flexible"),
    replace(linking("Curved covariate", curved), reading={"covariate": "x", "curved": True}),
    Feature(
        "An anchor and its checks",
        groups,
        lambda responses: da.fit_anchored(responses, ANCHOR).summary(),
        f"anchor {DATA} --anchor {ANCHOR}",
    ),
    Feature("`diagnose`", groups, lambda responses: da.diagnose(responses).summary(), f"diagnose {DATA}"),
    Feature(
        "WLE",
        already_fitted,
        lambda responses: da.load(FIT).scores(responses, "wle"),
        f"score {FIT} {DATA} --method wle --out scores.csv",
    ),
    Feature(
        "10 plausible values",
        already_fitted,
        lambda responses: da.load(FIT).plausible_values(responses),
        f"score {FIT} {DATA} --plausible-values 10 --out scores.csv",
    ),
    Feature("Fit, save and load", groups, save_and_load, f"anchor {DATA} --anchor {ANCHOR} --save saved.json"),
)


def seconds_of_call(feature, frame):
    """In a copy of this process, which the limit can end. None then."""
    seconds = multiprocessing.Value("d", np.nan)

    def measure():
        limit_processor(LIMIT_SECONDS)
        seconds.value = timed(feature.run, frame, budget=0.1)[0]

    child = multiprocessing.get_context("fork").Process(target=measure)
    child.start()
    child.join()
    if child.exitcode > 0:
        raise SystemExit(f"{feature.name} failed.")
    return None if child.exitcode else seconds.value


def cell(feature, size):
    frame = feature.draw(np.random.default_rng(0), size)
    if frame is None:
        return ""
    if size == SIZES[0]:
        # What a first call imports belongs to the command's time.
        feature.run(frame)
    if (seconds := seconds_of_call(feature, frame)) is None:
        return f"over {LIMIT_SECONDS} s"
    frame.convert_dtypes().to_csv(DATA, index=False)
    return f"{duration(seconds)}; {run_command(*feature.words, limit=2 * LIMIT_SECONDS)[0]}"


if __name__ == "__main__":
    words = arguments()
    chosen = [each for each in FEATURES if not words or any(word.lower() in each.name.lower() for word in words)]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        rows = [(feature.name, *(cell(feature, size) for size in SIZES)) for feature in chosen]
    publish("features", table(("Call; command", *SIZES), rows))
