"""Values that are computed when they are first read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar, overload

Entry = TypeVar("Entry")
Value = TypeVar("Value")


class Once(Generic[Value]):
    """Calling it gives the value. It then lets go of what that is computed from; a pickle or copy never holds that."""

    def __init__(self, held: Callable[[], Value] | Value) -> None:
        self._held = held

    def __call__(self) -> Value:
        held = self._held
        if callable(held):
            held = self._held = held()
        return held

    def __reduce__(self) -> tuple[Any, ...]:
        return Once, (self(),)


class Deferred(Sequence[Entry]):
    """A tuple that is computed `Once`. It is pickled and copied as a plain one."""

    def __init__(self, compute: Callable[[], tuple[Entry, ...]]) -> None:
        self._entries: Once[tuple[Entry, ...]] = Once(compute)

    @overload
    def __getitem__(self, index: int) -> Entry: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...

    def __getitem__(self, index: int | slice) -> Entry | Sequence[Entry]:
        return self._entries()[index]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._entries(),)
