"""The one R of this process. Numbers and text go in and come out; no R object leaves this module.

rpy2's low-level interface needs no conversion rules, so it works alike in every thread.
"""

import locale
import threading
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dif_anchor.arrays import Floats
from dif_anchor.errors import FitError
from dif_anchor_mirt.installation import failed_start, require_r_and_rpy2, require_sound_mirt, unavailable
from dif_anchor_mirt.interrupts import forwarding_interrupts, keeping_interrupt_handler

_starting = threading.Lock()


@dataclass(frozen=True, eq=False)
class Reply:
    """R's numeric results, each flattened, and the warnings and messages that came with them."""

    numbers: dict[str, Floats]
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Session:
    version: str
    _fit: Any

    def fit(self, request: Mapping[str, ArrayLike]) -> Reply:
        """Call `fit_model` of bridge.R. Raises `FitError` if R does."""
        from rpy2.rinterface_lib import openrlib

        while True:
            with openrlib.rlock, forwarding_interrupts(openrlib.rlib) as interrupted:
                outcome = self._call(request)
            # Still here after Ctrl-C: the program's own handler chose to go on, so the fit starts again.
            if not interrupted.is_set():
                break
        if isinstance(outcome, str):
            raise FitError(f"mirt stopped with '{outcome}'")
        return outcome

    def _call(self, request: Mapping[str, ArrayLike]) -> Reply | str:
        from rpy2 import rinterface

        vectors = {
            name: rinterface.FloatSexpVector.from_memoryview(np.array(value, dtype=float).ravel().data)
            for name, value in request.items()
        }
        try:
            numbers, said, error = self._fit(**vectors)
        except rinterface.embedded.RRuntimeError as failure:
            return _one_line(str(failure))
        if len(error):
            return _one_line(error[0])
        arrays = {name: np.array(vector.memoryview()) for name, vector in zip(numbers.names, numbers, strict=True)}
        return Reply(arrays, tuple(map(_one_line, said)))


def session() -> Session:
    """Start R and load mirt, once. Raises `BackendUnavailableError`."""
    with _starting:
        return _started()


@cache
def _started() -> Session:
    require_r_and_rpy2()
    try:
        rinterface = _start_r()
    # These failures share no class: a symbol that R lacks is cffi's own error, and a broken Rscript a StopIteration.
    except Exception as error:
        raise failed_start(_one_line(str(error)) or type(error).__name__) from error
    with rinterface.openrlib.rlock, forwarding_interrupts():
        # An environment of its own, which neither sees nor changes the user's R workspace.
        bridge = rinterface.baseenv["new.env"](parent=rinterface.baseenv)
        rinterface.evalr(files("dif_anchor_mirt").joinpath("bridge.R").read_text(encoding="utf-8"), envir=bridge)
        version, trouble = bridge["load_mirt"]()
        if trouble:
            raise unavailable(
                f'The R package mirt is missing or broken ({_one_line(trouble)}): run install.packages("mirt") in R.'
            )
        require_sound_mirt(version.partition(" on R ")[0])
        return Session(version, bridge["guarded_fit"])


def _start_r() -> Any:
    """R's start changes the locale and the handler of Ctrl-C for the whole process; both are put back."""
    from rpy2 import rinterface

    before = locale.setlocale(locale.LC_ALL)
    with keeping_interrupt_handler(), warnings.catch_warnings():
        # rpy2 tells R to install no signal handlers, so a start in another thread does no harm.
        warnings.filterwarnings("ignore", "R is not initialized by the main thread")
        rinterface.initr()
    locale.setlocale(locale.LC_ALL, before)
    return rinterface


def _one_line(text: str) -> str:
    return " ".join(text.split()).rstrip(".")
