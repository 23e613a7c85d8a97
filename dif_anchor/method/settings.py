"""The user's choices, checked once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from dif_anchor.bounds import is_number, is_whole
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.defaults import INTERCEPT_RULES, INTERCEPT_THRESHOLD, SLOPE_THRESHOLD
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Family
from dif_anchor.reading.cells import as_list
from dif_anchor.reading.names import find_names
from dif_anchor.text import suggestion

MAX_PAIRS = 10_000
# So that 0.3 is the 0.30000000000000004 that numpy.arange made.
THRESHOLD_DIGITS = 12


@dataclass(frozen=True)
class Criterion:
    """When a step stops splitting: at a largest range within a cluster, a number of clusters, or a test's level."""

    threshold: float | None = None
    n_clusters: int | None = None
    significance: float | None = None


@dataclass(frozen=True)
class Settings:
    model: str
    slopes: Criterion
    intercepts: Criterion
    intercept_rule: str
    tied_items: tuple[str, ...]

    @property
    def family(self) -> Family:
        return family_of(self.model)

    def tied_among(self, items: Sequence[str]) -> tuple[str, ...]:
        """The items that `tied_items` stands for, which may hold patterns or another letter case."""
        return tuple(items[at] for at in find_names(self.tied_items, items, "item to tie"))


def make_settings(
    *,
    slope_threshold: float | None = None,
    intercept_threshold: float | None = None,
    n_slope_clusters: int | None = None,
    n_intercept_clusters: int | None = None,
    significance: float | None = None,
    model: str = "2pl",
    intercept_rule: str = "paper",
    tied_items: Any = None,
) -> Settings:
    return Settings(
        family_of(model).name,
        _criterion("slope", slope_threshold, n_slope_clusters, significance, SLOPE_THRESHOLD),
        _criterion("intercept", intercept_threshold, n_intercept_clusters, significance, INTERCEPT_THRESHOLD),
        choice("intercept rule", intercept_rule, INTERCEPT_RULES),
        tuple(map(str, as_list(tied_items))),
    )


def choice(kind: str, name: object, choices: Collection[str]) -> str:
    if str(name).lower() not in choices:
        raise DifAnchorError(f"There is no {kind} {name!r}. {suggestion(name, sorted(choices))}")
    return str(name).lower()


def threshold_grid(slopes: Any, intercepts: Any) -> tuple[list[float], list[float]]:
    """The distinct thresholds of both steps."""
    of_slopes, of_intercepts = (
        list(dict.fromkeys(round(_threshold(step, value), THRESHOLD_DIGITS) for value in as_list(values)))
        for step, values in (("slope", slopes), ("intercept", intercepts))
    )
    if not 0 < len(of_slopes) * len(of_intercepts) <= MAX_PAIRS:
        raise DifAnchorError(
            f"Give from 1 to {MAX_PAIRS:,} pairs of thresholds, not {len(of_slopes):,} x {len(of_intercepts):,}."
        )
    return of_slopes, of_intercepts


def _threshold(step: str, value: Any) -> float:
    if not is_number(value, 0):
        raise DifAnchorError(f"The {step} threshold must be a finite number of at least 0, not {value!r}.")
    return float(value)


def _criterion(step: str, value: Any, count: Any, level: Any, default: float) -> Criterion:
    if level is not None:
        if value is not None or count is not None:
            raise DifAnchorError(f"significance= serves both steps. Leave out {step}_threshold and n_{step}_clusters.")
        if not (is_number(level) and 0 < level < 1):
            raise DifAnchorError(f"significance= must be a level between 0 and 1, such as 0.05, not {level!r}.")
        return Criterion(significance=float(level))
    if count is None:
        return Criterion(threshold=default if value is None else _threshold(step, value))
    if value is not None:
        raise DifAnchorError(f"Give {step}_threshold or n_{step}_clusters, not both.")
    if not is_whole(count, 1):
        raise DifAnchorError(f"n_{step}_clusters must be a whole number of at least 1, not {count!r}.")
    return Criterion(n_clusters=int(count))
