"""Keeping BLAS to one thread, and giving its other threads whole samples instead.

The matrices here are too small to share out: extra BLAS threads slow a fit down, starve parallel jobs,
and make the last digits depend on the number of cores.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Answer = TypeVar("Answer")

_BUFFER = 256

# The limit belongs to the whole process, so the first thread in sets it and the last one out lifts it.
_lock = threading.Lock()
_allowed: list[int] = []
_users = 0


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _allowed[:] = [library.num_threads for library in _libraries()]
            _set_threads([1] * len(_allowed))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _set_threads(_allowed)


@contextmanager
def numerics() -> Iterator[None]:
    """For a fit. A trial step may overflow; its value is then not finite, and the search rejects it."""
    # Imported here because the command's help must not wait for it.
    import numpy as np

    with one_blas_thread(), np.errstate(all="ignore"):
        # NumPy copies operands whose rows are shorter than its buffer. `errstate` restores the size.
        np.setbufsize(_BUFFER)
        yield


@cache
def keep_working_memory() -> None:
    """glibc hands freed memory back to the system until it has once freed a larger block, such as this untouched one.

    Without it, page faults on the arrays over persons, nodes and items take nearly half of a covariate's fit.
    """
    bytes(24_000_000)


def side_by_side(function: Callable[..., Answer], *arguments: Iterable[Any]) -> Iterable[Answer]:
    """Within `one_blas_thread`, a `map` on as many threads as BLAS was allowed, unless other jobs are under way."""
    threads = min(_allowed, default=1) if _users == 1 else 1
    if threads == 1:
        return map(function, *arguments)
    with ThreadPoolExecutor(threads) as pool:
        # Each in a copy of this context, which holds NumPy's error state.
        futures = [pool.submit(copy_context().run, function, *own) for own in zip(*arguments, strict=False)]
    return [future.result() for future in futures]


def _set_threads(counts: list[int]) -> None:
    if max(_allowed, default=1) > 1:
        for library, count in zip(_libraries(), counts, strict=True):
            library.set_num_threads(count)
