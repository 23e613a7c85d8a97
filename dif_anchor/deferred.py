"""A tuple that is computed when it is first read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

Entry = TypeVar("Entry")


class Deferred(Sequence[Entry]):
    """It lets go of what it is computed from once it has been read, and is pickled and copied as a plain tuple."""

    def __init__(self, compute: Callable[[], tuple[Entry, ...]]) -> None:
        self._held: Callable[[], tuple[Entry, ...]] | tuple[Entry, ...] = compute

    @property
    def _entries(self) -> tuple[Entry, ...]:
        held = self._held
        if callable(held):
            held = self._held = held()
        return held

    @overload
    def __getitem__(self, index: int) -> Entry: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...

    def __getitem__(self, index: int | slice) -> Entry | Sequence[Entry]:
        return self._entries[index]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._entries,)
