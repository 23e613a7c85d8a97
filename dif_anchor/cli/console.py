"""The command's dealings with its surroundings: the two streams, and signals to stop."""

import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from dif_anchor.errors import DifAnchorError
from dif_anchor.presentation.document import printable

# Windows has no SIGHUP.
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def say(text: str, *, err: bool = False, newline: bool = True) -> None:
    """Print to standard output or error. A reader that has gone, as after `| head`, stops no work."""
    stream = sys.stderr if err else sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
        # A letter that the stream's encoding lacks is shown by its number.
        stream.reconfigure(errors="backslashreplace")
    try:
        click.echo(text, err=err, nl=newline)
    except OSError as error:
        # Python would try to write the rest again on leaving.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not err and error.errno != errno.EPIPE:
            raise DifAnchorError(f"Cannot write the output: {error.strerror}. It is incomplete.") from error


def remark(sentence: str) -> None:
    say(printable(sentence), err=True)


def say_notes(notes: Iterable[str]) -> None:
    lines = [f"Note: {printable(note)}" for note in notes]
    # Also without notes, so that progress which a closed stream refused is given up here.
    say("\n".join(["", *lines]), err=True, newline=bool(lines))


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """A signal to stop unwinds the work, which removes drafts and ends workers, and never shows a traceback."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []

    def on_signal(number: int, _: object) -> None:
        # A second signal must not cut the cleaning up short.
        if not received:
            received.append(number)
            _stop(number)

    def on_unraisable(event: "sys.UnraisableHookArgs") -> None:
        if received and isinstance(event.exc_value, SystemExit | KeyboardInterrupt):
            # The signal fell into a finalizer, which cannot pass it on.
            threading.Timer(0.01, signal.raise_signal, [received.pop()]).start()
        elif not received:
            usual_hook(event)

    # What is ignored, as under nohup, stays so.
    heeded = [number for number in _STOPS if signal.getsignal(number) is not signal.SIG_IGN]
    usual_handlers = {number: signal.signal(number, on_signal) for number in heeded}
    usual_hook, sys.unraisablehook = sys.unraisablehook, on_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual_handlers.items():
            signal.signal(number, handler)
        if received:
            # Compiled code may have turned the first exception into an error of its own.
            _stop(received[0])


def _stop(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
