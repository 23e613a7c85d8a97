"""mirt behind the backend contract."""

from dataclasses import dataclass

from dif_anchor.backend import Capabilities, Fitter
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, is_number, is_whole
from dif_anchor_mirt.fitters import DefaultFitter, TightFitter
from dif_anchor_mirt.session import session
from dif_anchor_mirt.translation import ITEM_TYPES, Problem

TOLERANCE = 1e-6
MAX_CYCLES = 5000


@dataclass(frozen=True, kw_only=True)
class MirtBackend:
    """Fits every model with `mirt::multipleGroup`. R starts on first use."""

    tolerance: float = TOLERANCE
    """EM stops when no parameter moves further than this in a cycle: mirt's `TOL`."""
    max_cycles: int = MAX_CYCLES
    """The most EM cycles that one model gets."""
    mirt_defaults: bool = False
    """Leave tolerance, cycles, grid, optimiser and starting values to mirt, to repeat an old R run."""

    def __post_init__(self) -> None:
        if not (is_number(self.tolerance) and 0 < self.tolerance < 1):
            raise DifAnchorError(f"tolerance must be a number between 0 and 1, not {self.tolerance!r}.")
        if not is_whole(self.max_cycles, 1):
            raise DifAnchorError(f"max_cycles must be a whole number of at least 1, not {self.max_cycles!r}.")
        if self.mirt_defaults and (self.tolerance, self.max_cycles) != (TOLERANCE, MAX_CYCLES):
            raise DifAnchorError("mirt_defaults=True leaves tolerance and max_cycles to mirt. Give one or the other.")

    @property
    def name(self) -> str:
        return "mirt-defaults" if self.mirt_defaults else "mirt"

    @property
    def version(self) -> str:
        return session().version

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            frozenset(ITEM_TYPES), many_groups=True, weights=True, slow=True, partial_ties=True, fixed_items=True
        )

    def prepare(self, responses: Responses, model: str) -> Fitter:
        problem = Problem(responses, model)
        if self.mirt_defaults:
            return DefaultFitter(problem)
        return TightFitter(problem, float(self.tolerance), int(self.max_cycles))
