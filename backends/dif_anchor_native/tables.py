"""What goes into a pass over a booklet's persons, and what comes out."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dif_anchor.arrays import Floats
from dif_anchor.model.posterior import Posterior, integrate, shared_log_joint
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.booklets import Booklet, Chunk


class Tables(NamedTuple):
    """All lines on one grid, at one or more points."""

    grid: Quadrature
    lines: Floats
    """(Slopes, offsets) x points x lines."""
    log_wrong: Floats
    right: Floats
    """Both are lines x nodes x points."""

    def at(self, point: int) -> "Tables":
        own = slice(point, point + 1)
        return Tables(self.grid, self.lines[:, own], self.log_wrong[..., own].copy(), self.right[..., own].copy())

    def of(self, booklet: Booklet) -> "Tables":
        """Over its lines alone. `right` stays whole, as few need it."""
        if len(booklet.lines) == len(self.log_wrong):
            return self
        lines, log_wrong = self.lines.take(booklet.lines, axis=2), self.log_wrong.take(booklet.lines, axis=0)
        return Tables(self.grid, lines, log_wrong, self.right)

    def posteriors(self, booklet: Booklet) -> Iterator[Posterior]:
        """One for each chunk."""
        return map(self.of(booklet).posterior, booklet.chunks)

    def posterior(self, chunk: Chunk) -> Posterior:
        """With the chunk's patterns at each point in turn."""
        log_joint = partial(shared_log_joint, self.lines, chunk.correct, chunk.answered, self.log_wrong, self.grid)
        posterior = integrate(log_joint(), self.grid, from_peak=False)
        return integrate(log_joint(), self.grid) if posterior.underflows else posterior


class Sums(NamedTuple):
    """Over one ragged booklet's persons, at each point."""

    values: Floats
    observed: Floats
    """Points x lines: right answers times the posterior mean of z."""
    everybody: Floats
    """Nodes x points: the expected persons."""
    takers: Floats
    """Lines x nodes x points: those who met each line."""
    lost: Floats | None
    """If asked for, at a single point: the information that is lost by not knowing z."""
