"""Long work: many independent tasks, on this machine or a Dask cluster, and its progress on standard error."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from dif_anchor.errors import DifAnchorError, is_whole
from dif_anchor.threads import one_blas_thread

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.5
_LOG_SECONDS = 30
_muted = ContextVar("muted", default=False)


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
        # Imported here, because a single fit shows progress too and need not wait for joblib.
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


@contextmanager
def muted() -> Iterator[None]:
    """No spinner for single fits, as within a job that has a bar of its own."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def working_on(task: str) -> Iterator[None]:
    """A spinner with the time taken so far, shown only where somebody is watching."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if _muted.get() or not (console.is_terminal or console.is_jupyter):
        yield
        return
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as progress:
        progress.add_task(task)
        yield


@contextmanager
def counting(things: str, total: int, done: int, *, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to the count: a bar with the time left, or in a log a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    if not show:
        yield lambda _: None
    elif console.is_terminal or console.is_jupyter:
        columns = BarColumn(), MofNCompleteColumn(), f"{things}, time left", TimeRemainingColumn()
        with Progress(*columns, console=console) as progress:
            task = progress.add_task(things, total=total, completed=done)
            yield lambda more: progress.advance(task, more)
    else:
        yield _logger(things, total, done)


def _logger(things: str, total: int, done_before: int) -> Callable[[int], None]:
    started = time.monotonic()
    logged = -float("inf")
    done = done_before

    def advance(more: int) -> None:
        nonlocal logged, done
        done = done + more
        now = time.monotonic()
        if now - logged >= _LOG_SECONDS or done == total:
            left = timedelta(seconds=round((now - started) * (total - done) / (done - done_before)))
            # That nobody reads the log any more is no reason to stop.
            with suppress(OSError):
                print(f"{done:,} of {total:,} {things}, time left {left}", file=sys.stderr, flush=True)
            logged = now

    return advance
