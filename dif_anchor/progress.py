"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta

_muted = ContextVar("muted", default=False)
_LOG_SECONDS = 30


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
