"""Running a study in parallel and in constant memory. A killed run loses no data set and counts none twice."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dif_anchor.backend import get_backend
from dif_anchor.backend.registry import require_support
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, as_path, make_folder
from dif_anchor.parallel import Workers
from dif_anchor.progress import muted, working_on
from dif_anchor.simulation.generator import generate
from dif_anchor.simulation.outcomes import OUTCOMES, DataSetOutcomes, replicate
from dif_anchor.simulation.result import StudyResult, summarise
from dif_anchor.simulation.study import Condition, Study
from dif_anchor.text import listing

# Data sets per task: enough to hide the cost of sending and storing, few enough to lose little to a kill.
_BATCH = 10
FILE_NAME = "study.sqlite"
FORMAT_VERSION = 1
_TABLES = """
    CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS replications (
        condition TEXT, number INTEGER, outcomes BLOB, problems TEXT, PRIMARY KEY (condition, number)
    );
"""


def run_study(
    study: Study | None = None,
    out: PathLike | None = None,
    *,
    n_jobs: int = 1,
    scheduler: str | None = None,
    figures: bool = True,
    progress: bool = True,
) -> StudyResult:
    """Simulate and analyse every data set of a study; by default, the paper's.

    Args:
        study: The conditions, thresholds, rule and backend.
        out: A folder for `summary.csv`, `problems.csv` and the figures. Running again resumes or extends it.
        n_jobs: Processes on this machine; -1 for one per core. The result does not depend on it.
        scheduler: The address of a Dask scheduler, whose cluster then does the work.
        figures: Whether to draw the heat maps into `out`.
        progress: Whether to show progress on standard error.
    """
    study, workers = study or Study(), Workers(n_jobs, scheduler)
    backend, folder = get_backend(study.backend), None if out is None else as_path(out)
    require_support(backend, generate(study.design).responses, "2pl")
    size = 1 if backend.capabilities.slow else _BATCH
    with muted(not progress):
        with open_store(study, folder) as store:
            _fill(store, workers, size)
            with working_on("Summarising"):
                result = StudyResult(study, *summarise(study, store.read))
        if folder is not None:
            result.write(folder, figures=figures)
    return result


def _fill(store: "Store", workers: Workers, size: int) -> None:
    """Add the data sets that are lacking, in batches of that size."""
    study = store.study
    total = len(study.conditions) * study.replications
    finished = {condition: _as_bits(store.finished(condition)) for condition in study.conditions}
    done = sum(bits.bit_count() for bits in finished.values())
    if done == total:
        return
    with (
        working_on("data sets", total, done) as advance,
        workers.map(partial(_run_batch, study), _batches(finished, study.replications, size)) as batches,
    ):
        for batch in batches:
            store.add(batch)
            advance(len(batch))


def _as_bits(numbers: set[int]) -> int:
    """A set that takes one bit per replication."""
    return sum(1 << number for number in numbers)


def _batches(finished: dict[Condition, int], replications: int, size: int) -> Iterator[tuple[Condition, list[int]]]:
    for condition, bits in finished.items():
        for first in range(0, replications, size):
            batch = range(first, min(first + size, replications))
            if numbers := [number for number in batch if not bits >> number & 1]:
                yield condition, numbers


def _run_batch(study: Study, task: tuple[Condition, list[int]]) -> list[DataSetOutcomes]:
    condition, numbers = task
    return [replicate(study, condition, number) for number in numbers]


@dataclass(frozen=True)
class Store:
    """Replications beyond the study's number stay in the file, but are neither counted nor read."""

    database: sqlite3.Connection
    study: Study

    def finished(self, condition: Condition) -> set[int]:
        return {number for (number,) in self._select("number", condition)}

    def add(self, replications: Iterable[DataSetOutcomes]) -> None:
        rows = [
            (
                json.dumps(each.condition),
                each.number,
                zlib.compress(each.outcomes.astype("<f8").tobytes()),
                json.dumps(each.problems),
            )
            for each in replications
        ]
        with self.database:
            self.database.executemany("INSERT OR IGNORE INTO replications VALUES (?, ?, ?, ?)", rows)

    def read(self, condition: Condition) -> Iterator[DataSetOutcomes]:
        """In order, so that sums do not depend on which job finished first."""
        shape = len(self.study.slope_thresholds), len(self.study.intercept_thresholds), len(OUTCOMES)
        for number, packed, problems in self._select("number, outcomes, problems", condition):
            outcomes = np.frombuffer(zlib.decompress(packed), dtype="<f8").reshape(shape)
            yield DataSetOutcomes(condition, number, outcomes, tuple(json.loads(problems)))

    def _select(self, columns: str, condition: Condition) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM replications WHERE condition = ? AND number < ? ORDER BY number"
        return self.database.execute(query, (json.dumps(condition), int(self.study.replications)))


@contextmanager
def open_store(study: Study, folder: Path | None) -> Iterator[Store]:
    """The folder's store, refused if other settings made it. Without a folder, a temporary one."""
    settings = _settings(study)
    try:
        with closing(sqlite3.connect("" if folder is None else _claim(folder), timeout=60)) as database:
            database.executescript(_TABLES)
            with database:
                stored = dict(database.execute("SELECT name, value FROM settings"))
                if stored and database.execute("SELECT 1 FROM replications").fetchone():
                    _refuse_other_settings(folder, stored, settings)
                database.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())
            yield Store(database, study)
    except (sqlite3.Error, zlib.error) as error:
        raise DifAnchorError(
            f"Cannot use {FILE_NAME} in {folder}: {error}. If the disk is full, free some space and run again "
            "to resume; if the file is damaged, choose a new folder."
        ) from error


def _claim(folder: Path) -> Path:
    others = [entry.name for entry in make_folder(folder).glob("[!.]*")]
    if others and FILE_NAME not in others:
        raise DifAnchorError(f"{folder} holds other files ({listing(others, 3)}). Choose a new or empty folder.")
    return folder / FILE_NAME


def _settings(study: Study) -> dict[str, str]:
    """All that a data set's outcomes depend on. The number of replications is not among it."""
    backend = get_backend(study.backend)
    settings: dict[str, Any] = asdict(study.design) | vars(study)
    del settings["design"], settings["replications"]
    settings |= {"backend": f"{backend.name} {backend.version}", "format_version": FORMAT_VERSION}
    return {name: json.dumps(_numbers_alike(value)) for name, value in settings.items()}


def _numbers_alike(value: Any) -> Any:
    """So that 1, 1.0 and a NumPy 1 are the same setting."""
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        return [_numbers_alike(entry) for entry in value]
    return int(value) if float(value).is_integer() else float(value)


def _refuse_other_settings(folder: Path | None, stored: Mapping[str, str], settings: Mapping[str, str]) -> None:
    changes = [
        f"{name} was {stored.get(name)}, not {value}" for name, value in settings.items() if stored.get(name) != value
    ]
    if changes:
        raise DifAnchorError(
            f"{folder} holds a study with other settings: {'; '.join(changes)}. "
            "Repeat its settings to resume it, or choose a new folder."
        )
