"""The progress of long work, on standard error: a live display where somebody watches, and else a line now and then.

Work only notes what it is doing. A thread looks at that a few times a second, so quick work costs and shows nothing.
"""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from dif_anchor.errors import DifAnchorError

if TYPE_CHECKING:
    from rich.live import Live

Entry = TypeVar("Entry")

DELAY_VARIABLE = "DIF_ANCHOR_PROGRESS_AFTER"
_DELAY_SECONDS = 2.0
_LOOK_SECONDS = 0.25
_LOG_SECONDS = 15.0


@dataclass(eq=False)
class _Step:
    """With a `total`, the name is that of the things counted."""

    name: str
    total: int | None
    done_before: int
    done_since: int = 0
    started: float = field(default_factory=time.monotonic)

    def advance(self, more: int) -> None:
        self.done_since += more

    def __str__(self) -> str:
        if self.total is None:
            return self.name
        done = self.done_before + self.done_since
        count = f"{done:,} of {self.total:,} {self.name}"
        if not self.done_since:
            return count
        return f"{count}, time left {_clock((time.monotonic() - self.started) * (self.total - done) / self.done_since)}"


class _Job:
    """An outermost step and those under way within it."""

    def __init__(self, delay: float) -> None:
        self.steps: list[_Step] = []
        self.started = _waiting_since.get() or time.monotonic()
        self.due = self.started + delay
        self.shown = False
        self._live: Live | None = None

    def show(self) -> None:
        line = f"[{_clock(time.monotonic() - self.started)}] {': '.join(map(str, self.steps))}"
        # That nobody reads any more is no reason to stop.
        with suppress(OSError, ValueError):
            if not self.shown:
                self.shown, self._live = True, _live_display()
            if self._live is not None:
                self._live.update(line, refresh=True)
            elif sys.stderr is not None:
                self.due = time.monotonic() + _LOG_SECONDS
                print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._live is not None:
            with suppress(OSError, ValueError):
                self._live.stop()


_job: ContextVar[_Job | None] = ContextVar("job", default=None)
_muted = ContextVar("muted", default=False)
_waiting_since: ContextVar[float | None] = ContextVar("waiting_since", default=None)
_lock = threading.RLock()
_jobs: list[_Job] = []
_watcher: threading.Thread | None = None


@contextmanager
def working_on(name: str, total: int | None = None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Note a step of the work, and yield a function that adds to its count. It also serves as a decorator."""
    step, outer = _Step(name, total, done), _job.get()
    if _muted.get():
        yield step.advance
        return
    job = outer or _Job(_delay())
    try:
        with _lock:
            job.steps.append(step)
            if outer is None:
                _job.set(job)
                _watch(job)
            if job.due <= time.monotonic():
                job.show()
        yield step.advance
        if job.shown and outer is None and total is not None:
            # A log ends with the full count.
            with _lock:
                job.show()
    finally:
        with _lock:
            if outer is None:
                _job.set(None)
                _jobs[:] = [other for other in _jobs if other is not job]
                job.close()
            job.steps = [other for other in job.steps if other is not step]


def tracked(entries: Collection[Entry], things: str) -> Iterator[Entry]:
    """For a loop within `working_on`: the entries, each counted when the next is asked for."""
    if _job.get() is None:
        yield from entries
        return
    with working_on(things, len(entries)) as advance:
        for entry in entries:
            yield entry
            advance(1)


@contextmanager
def muted(mute: bool = True) -> Iterator[None]:
    """No progress is shown, as in a worker, whose tasks somebody else counts."""
    token = _muted.set(mute or _muted.get())
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def as_one_wait() -> Iterator[None]:
    """At a terminal, the delay and the clock run from now for all jobs, or several short ones would pass in silence."""
    watched = sys.stderr is not None and sys.stderr.isatty()
    token = _waiting_since.set(time.monotonic() if watched else None)
    try:
        yield
    finally:
        _waiting_since.reset(token)


def _delay() -> float:
    given = os.environ.get(DELAY_VARIABLE) or _DELAY_SECONDS
    try:
        return float(given)
    except ValueError:
        raise DifAnchorError(f"{DELAY_VARIABLE} must be a number of seconds, or inf, not {given!r}.") from None


def _watch(job: _Job) -> None:
    global _watcher
    if job.due == math.inf:
        return
    _jobs.append(job)
    if _watcher is None:
        _watcher = threading.Thread(target=_show_while_busy, daemon=True)
        _watcher.start()


def _show_while_busy() -> None:
    global _watcher
    while True:
        time.sleep(_LOOK_SECONDS)
        with _lock:
            if not _jobs:
                _watcher = None
                return
            for job in _jobs:
                if job.due <= time.monotonic():
                    job.show()


def _forget_the_parent() -> None:
    """A forked process has no watcher, and must not wait for the lock that its parent's held."""
    global _lock, _watcher
    _lock, _watcher = threading.RLock(), None
    _jobs.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parent)


def _live_display() -> "Live | None":
    """None for a log."""
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, markup=False, highlight=False)
    # A notebook could redraw a line only with ipywidgets.
    if not console.is_interactive or console.is_jupyter:
        return None
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
    live.start()
    return live


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
