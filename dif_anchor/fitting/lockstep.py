"""Several searches that advance together, so that one evaluation answers them all.

On a short test, calls cost more than their arithmetic. No search sees another, so each ends as it would alone.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from dif_anchor.arrays import Floats

Key = TypeVar("Key", bound=Hashable)
Owner = TypeVar("Owner")
End = TypeVar("End")

Search: TypeAlias = Generator[tuple[Floats, int], Any, End]
"""Yields a location and the kind of evaluation that it wants there, and is sent that."""


@dataclass(eq=False)
class Lockstep(Generic[Key, Owner, End]):
    most: int
    """How many searches may be under way at a time."""
    _expected: dict[Key, None] = field(default_factory=dict)
    _running: dict[Key, tuple[Owner, Search[End]]] = field(default_factory=dict)
    _queries: dict[Key, tuple[Floats, int]] = field(default_factory=dict)
    _ends: dict[Key, End] = field(default_factory=dict)

    def expect(self, keys: Iterable[Key]) -> None:
        self._expected |= dict.fromkeys(key for key in keys if key not in self._running and key not in self._ends)

    def end_of(
        self,
        key: Key,
        begin: Callable[[Sequence[Key]], Iterable[tuple[Owner, Search[End]]]],
        evaluate: Callable[[Sequence[Owner], Sequence[Floats], int], Iterable[object]],
    ) -> End:
        """Run until this search ends. Expected ones come along, and those that are not done by then wait.

        The lowest kind of query is answered first, so that searches meet again at the costlier ones.
        """
        if key not in self._ends:
            joining = self._joining(key)
            for each, begun in zip(joining, begin(joining) if joining else (), strict=True):
                self._running[each] = begun
                self._advance(each, None)
        while key not in self._ends:
            kind = min(wanted for _, wanted in self._queries.values())
            asking = {each: location for each, (location, wanted) in self._queries.items() if wanted == kind}
            points = list(evaluate([self._running[each][0] for each in asking], list(asking.values()), kind))
            for each in reversed(asking):
                # Popped, since with many groups two informations at a time would be too much to hold.
                self._advance(each, points.pop())
        return self._ends.pop(key)

    def _joining(self, key: Key) -> list[Key]:
        self._expected.pop(key, None)
        joining = [] if key in self._running else [key]
        joining += list(self._expected)[: max(self.most - len(self._running) - len(joining), 0)]
        for each in joining:
            self._expected.pop(each, None)
        return joining

    def _advance(self, key: Key, point: object) -> None:
        try:
            self._queries[key] = self._running[key][1].send(point)
        except StopIteration as end:
            self._ends[key] = end.value
            self._queries.pop(key, None)
            del self._running[key]
