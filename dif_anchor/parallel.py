"""Many independent tasks, on this machine or a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from dif_anchor.errors import DifAnchorError, is_whole
from dif_anchor.progress import muted
from dif_anchor.threads import one_blas_thread

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Workers:
    """`n_jobs` local processes (-1 for one per core), or else the cluster of a Dask `scheduler`."""

    n_jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not is_whole(self.n_jobs, -1) or self.n_jobs == 0:
            raise DifAnchorError(f"The number of jobs must be at least 1, or -1 for all cores, not {self.n_jobs!r}.")
        object.__setattr__(self, "n_jobs", int(self.n_jobs))

    @contextmanager
    def map(self, function: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[Iterator[Answer]]:
        """Yield the answers as they finish. Tasks are drawn only a few ahead, and cancelled on leaving."""
        # Imported here, because joblib adds to every command's start.
        from joblib import Parallel, cpu_count, delayed, parallel_config

        with ExitStack() as stack:
            if self.scheduler is None:
                jobs = min(self.n_jobs, cpu_count())
                watch = {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
                stack.enter_context(parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1, **watch))
            else:
                stack.enter_context(_connect(self.scheduler))
                stack.enter_context(parallel_config("dask", n_jobs=-1))
            run = Parallel(return_as="generator_unordered", batch_size=1)
            answers = run(delayed(_quietly)(function, task) for task in tasks)
            try:
                yield answers
            finally:
                # joblib warns that it cancels the rest, which after an error or Ctrl-C is the point.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    answers.close()


def _end_with_parent(parent: int) -> None:
    """Run in each worker, which would otherwise outlive a parent that is killed. An orphan gets a new parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _quietly(function: Callable[[Task], Answer], task: Task) -> Answer:
    with one_blas_thread(), muted():
        return function(task)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise DifAnchorError('A scheduler needs Dask. Install it with: pip install "dask[distributed]"') from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise DifAnchorError(
            f"No Dask scheduler answers at {address!r} ({error}). Give its address as tcp://HOST:PORT."
        ) from error
