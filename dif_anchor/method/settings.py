"""The user's choices, checked once."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, Unpack, cast, get_args

import numpy as np

from dif_anchor.errors import DifAnchorError, KeywordError, is_number, is_whole
from dif_anchor.method.defaults import INTERCEPT_RULES, INTERCEPT_THRESHOLD, SLOPE_THRESHOLD, SWEEP_INTERCEPT_THRESHOLDS
from dif_anchor.model.families import family_of, model_name
from dif_anchor.model.family import Family
from dif_anchor.reading.cells import as_list
from dif_anchor.reading.names import find_names
from dif_anchor.text import suggestion

MAX_PAIRS = 10_000
# So that 0.3 is the 0.30000000000000004 that numpy.arange made.
THRESHOLD_DIGITS = 12

_Call = TypeVar("_Call", bound=Callable[..., Any])


@dataclass(frozen=True)
class Criterion:
    """When a step stops splitting: at a largest range within a cluster, a number of clusters, or a test's level."""

    threshold: float | None = None
    n_clusters: int | None = None
    significance: float | None = None


@dataclass(frozen=True)
class Settings:
    model: str
    """With the trait's shape, unless it is normal: "grm+floor"."""
    slopes: Criterion
    intercepts: Criterion
    intercept_rule: str
    tied_items: tuple[str, ...]
    tie_all_slopes: bool = False

    @property
    def family(self) -> Family:
        return family_of(self.model)

    @property
    def has_slope_step(self) -> bool:
        return not (self.family.unit_slopes or self.tie_all_slopes)

    @property
    def tests_clusters(self) -> bool:
        return self.slopes.significance is not None or self.intercepts.significance is not None

    @property
    def usual_intercept_thresholds(self) -> tuple[float, ...]:
        """What a sweep tries unless told otherwise."""
        return tuple(each * self.family.intercept_scale for each in SWEEP_INTERCEPT_THRESHOLDS)

    def tied_among(self, items: Sequence[str]) -> tuple[str, ...]:
        """The items that `tied_items` stands for, which may hold patterns or another letter case."""
        return tuple(items[at] for at in find_names(self.tied_items, items, "item to tie"))


class ModelOptions(TypedDict, total=False):
    """The keywords of every call that fits an anchor.

    Attributes:
        model: "2pl" (the default) or "rasch" for binary items; "gpcm", "pcm" or "grm" if any item is ordered;
            "3pl" if binary items can be guessed; "linear" for continuous items.
        trait: The shape of each group's trait: "normal" (the default); "floor", where a share of the persons give
            the lowest answer to everything; or "flexible", which can be skewed.
        tie_all_slopes: Whether every item's slope is tied, and not only the anchor's. There is then no slope step.
    """

    model: str
    trait: str | None
    tie_all_slopes: bool


class RuleOptions(ModelOptions, total=False):
    """The keywords of every call that clusters.

    Attributes:
        intercept_rule: "paper" (the default) or "difficulty"; "supplement" and "measurement_invariance" repeat R.
        tied_items: The items whose intercepts step 2 ties, at most one per slope cluster. Default: in each, the
            item with the median implied mean.
    """

    intercept_rule: str
    tied_items: Iterable[str] | None


class AnalysisOptions(RuleOptions, total=False):
    """The keywords of `analyze`, and of the calls that repeat it.

    Attributes:
        slope_threshold: The widest range of log slope ratios within a cluster. Default: 0.2.
        intercept_threshold: The widest range of intercept DIF within a cluster, in logits. Default: 0.4. Under
            the linear model it is in item SDs, and 0.2.
        n_slope_clusters: A number of slope clusters, in place of their threshold.
        n_intercept_clusters: A number of clusters per slope cluster, in place of their threshold.
        significance: A level. Each step that is given no threshold or number splits until no cluster's test rejects.
    """

    slope_threshold: float | None
    intercept_threshold: float | None
    n_slope_clusters: int | None
    n_intercept_clusters: int | None
    significance: float | None


_LAYERS = (AnalysisOptions, RuleOptions, ModelOptions)
_DEFAULTS: dict[str, Any] = dict.fromkeys(AnalysisOptions.__annotations__) | {
    "model": "2pl",
    "tie_all_slopes": False,
    "intercept_rule": "paper",
}


def spelled_out(call: _Call) -> _Call:
    """For a call that ends in `**options: Unpack[...]`: show those keywords to `help`, and refuse any other.

    The keywords' descriptions are appended to the docstring.
    """
    signature = inspect.signature(call)
    *own, options = signature.parameters.values()
    (declared,) = get_args(options.annotation)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS[name], annotation=kind)
        for name, kind in declared.__annotations__.items()
    ]
    full_signature = signature.replace(parameters=[*own, *keywords])

    @functools.wraps(call)
    def checked(*arguments: Any, **given: Any) -> Any:
        if unknown := [name for name in given if name not in full_signature.parameters]:
            hint = suggestion(unknown[0], full_signature.parameters)
            raise KeywordError(f"{call.__name__}() has no keyword {unknown[0]!r}. {hint}")
        return call(*arguments, **given)

    layers = _LAYERS[_LAYERS.index(declared) :]
    described = "".join((inspect.getdoc(each) or "").partition("Attributes:")[2] for each in layers)
    checked.__doc__ = f"{inspect.getdoc(call)}\n\nKeyword Args:{described}"
    checked.__signature__ = full_signature  # type: ignore[attr-defined]
    return cast(_Call, checked)


def make_settings(**options: Unpack[AnalysisOptions]) -> Settings:
    given = _DEFAULTS | dict(options)
    family = family_of(model_name(given["model"], given["trait"]))
    level, tie_all_slopes = given["significance"], given["tie_all_slopes"]
    if not isinstance(tie_all_slopes, bool | np.bool_):
        raise DifAnchorError(f"tie_all_slopes= must be True or False, not {tie_all_slopes!r}.")
    slopes = _criterion("slope", given["slope_threshold"], given["n_slope_clusters"], level, SLOPE_THRESHOLD)
    default = INTERCEPT_THRESHOLD * family.intercept_scale
    intercepts = _criterion("intercept", given["intercept_threshold"], given["n_intercept_clusters"], level, default)
    if tie_all_slopes:
        if given["slope_threshold"] is not None or slopes.n_clusters not in (None, 1):
            raise DifAnchorError("With all slopes tied there is no slope step. Leave out its threshold or number.")
        slopes = Criterion(n_clusters=1)
    if level is not None and intercepts.significance is None and (slopes.significance is None or family.unit_slopes):
        raise DifAnchorError(
            "significance= serves the steps that have no threshold or number of clusters, and here none is left."
        )
    rule = choice("intercept rule", given["intercept_rule"], INTERCEPT_RULES)
    if intercepts.significance is not None and rule != "measurement_invariance":
        # Step 2 must arrange the items by the values that it tests, which are their implied means.
        rule = "difficulty"
    tied_items = tuple(map(str, as_list(given["tied_items"])))
    return Settings(family.name, slopes, intercepts, rule, tied_items, bool(tie_all_slopes))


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
    if level is not None and value is None and count is None:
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
