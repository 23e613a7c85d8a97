"""What an analysis found, as plain data that needs no backend and holds nothing about any person."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import Covariance
from dif_anchor.data.parameters import BANK
from dif_anchor.data.responses import Covariate
from dif_anchor.deferred import Once
from dif_anchor.method.settings import ModelOptions, Settings
from dif_anchor.model.fit import parameter_rows
from dif_anchor.model.layout import Layout, family_along, fixed_blocks
from dif_anchor.progress import tracked


@dataclass(frozen=True)
class Provenance:
    package_version: str
    backend: str
    backend_version: str
    exact: bool
    data_sha256: str


@dataclass(frozen=True)
class Dataset:
    """The data as read, the reference group first."""

    groups: tuple[str, ...]
    samples: tuple[str, ...]
    """The groups again, or with a covariate the one sample."""
    persons: tuple[int, ...]
    items: tuple[str, ...]
    categories: tuple[tuple[int, ...], ...]
    category_scores: tuple[tuple[int, ...], ...]
    """The score of each of those codes in the fits; merged categories share one."""
    calibrated: tuple[str, ...]
    """The items in the fits: all but the removed ones."""
    owners: tuple[int, ...]
    """The calibrated item of each category boundary."""
    answered: tuple[tuple[int, ...], ...]
    score_sums: tuple[tuple[float, ...], ...]
    """Both are samples x items, unweighted."""
    exclusions: tuple[tuple[str, int], ...]
    domains: tuple[tuple[str, str], ...]
    design: str
    """The sample design in words; empty for a simple random sample."""
    covariate: Covariate | None
    files: tuple[Path, ...] = field(default=(), compare=False)
    """Kept only so that no output overwrites them; never saved."""
    guessing: tuple[tuple[str, float], ...] = ()
    """Pairs of an item and the chance of guessing that the user fixed."""
    scales: tuple[tuple[str, float, float], ...] = ()
    """Under the linear model: each item, and the pooled mean and SD by which it was standardized."""
    group_column: str = ""
    """Empty if the groups came from no column, or if that is unknown."""

    @property
    def curved(self) -> bool:
        return self.covariate is not None and self.covariate.curved

    @property
    def from_table(self) -> bool:
        """Whether only item parameters were given. A group without persons has `answered` 1 for each of its items."""
        return not any(self.persons)

    @property
    def on_bank(self) -> bool:
        """Whether the reference is an item bank."""
        return self.groups[0] == BANK and not self.persons[0]

    def layout(self, model: str) -> Layout:
        """Where each parameter stands in the fits of these data, and in their covariances."""
        position_of = {item: position for position, item in enumerate(self.items)}
        seen = np.array(self.answered)[:, [position_of[item] for item in self.calibrated]] > 0
        if self.covariate is not None:
            seen = seen.repeat(len(self.groups), axis=0)
        fixed = fixed_blocks(self.calibrated, self.guessing)
        return Layout(
            family_along(model, self.covariate), seen, np.array(self.owners), self.covariate is not None, fixed
        )


@dataclass(frozen=True)
class DesignEffects:
    """A likelihood ratio over `mean` and its constraints' number is F(`df`, `denominator_df`)."""

    mean: float
    df: float
    denominator_df: float


@dataclass(frozen=True, eq=False)
class TraitShape:
    """Each group's value of the further block that tells most about its trait's shape: `floor_logit` or `skewness`."""

    block: str
    values: Floats
    variances: Floats
    with_reference: Floats
    """The covariance with the reference's value."""
    df: tuple[float, ...]
    comparison_df: tuple[float, ...]
    """As `Estimates.group_df` and `Estimates.comparison_df`."""


@dataclass(frozen=True, eq=False)
class Curve:
    """The trait's mean x steps along a covariate is slope * x + curvature * x^2. `coefficients` holds those two."""

    coefficients: Floats
    covariance: Floats
    df: float | None

    @classmethod
    def straight(cls, slope: float, se: float, df: float | None) -> Self:
        return cls(np.array([slope, 0.0]), np.diag([se**2, 0.0]), df)


@dataclass(frozen=True, eq=False)
class ItemErrors:
    """The errors of one fit's item parameters."""

    covariances: Floats
    """Groups x boundaries x 2 x 2, for slope and intercept."""
    d: Floats
    """The standard errors of mirt's form of the intercepts."""
    further: Mapping[str, Floats]
    """Those of each further block."""

    def __post_init__(self) -> None:
        _freeze([self.covariances, self.d, *self.further.values()])


@dataclass(frozen=True, eq=False)
class Estimates:
    """One fitted model, over the calibrated items.

    `moment_covariances` is groups x 3 x 3, for mean, variance and the reference's variance. `d` is mirt's form of the
    intercepts. Errors are NaN where the backend gave none. In a long test, those of the items wait until they are read.
    """

    slopes: Floats
    intercepts: Floats
    means: Floats
    variances: Floats
    item_errors: Once[ItemErrors]
    moment_covariances: Floats
    d: Floats
    log_likelihood: float
    n_parameters: int
    design_df: int | None
    wald: float = math.nan
    """Only in results of release 0.1.0: a global model's test under a sample design."""
    design_effects: DesignEffects | None = None
    """For a global model under a sample design, what corrects its test against the configural one."""
    group_df: tuple[float, ...] = ()
    """Under a sample design, the effective degrees of freedom of each group's own estimates."""
    comparison_df: tuple[float, ...] = ()
    """And those of each group's comparison with the reference."""
    further: Mapping[str, Floats] = field(default_factory=dict)
    """The family's further blocks, by name, as groups x entries."""
    log_prior: float = 0.0
    """The estimates maximize `log_likelihood` plus this. It is at most 0, and 0 for a model without a prior."""
    shape: TraitShape | None = None
    """Unless the trait is normal."""
    curve: Curve | None = None
    """Under a curved trend."""

    @property
    def parameters(self) -> Floats:
        """As `Fit.parameters`."""
        return parameter_rows(self.slopes, self.intercepts, self.further, self.means, self.variances)

    def __post_init__(self) -> None:
        _freeze([*vars(self).values(), *self.further.values()])

    def df_of(self, group: int) -> float | None:
        """The degrees of freedom of a group's comparison with the reference; None for a simple random sample."""
        return self.comparison_df[group] if self.comparison_df else self.design_df


@dataclass(frozen=True)
class WaldTest:
    chi2: float
    df: int
    p_value: float


@dataclass(frozen=True)
class ModelCheck:
    """What one check of the model found."""

    name: str
    """One of "guessing", "floor", "skew", "dimensions" and "curve"."""
    failed: bool
    p_value: float = math.nan
    """Of its test. A check passes however small that is, if the misfit does not matter."""
    groups: tuple[str, ...] = ()
    """Where a floor or skew shows."""
    scales: tuple[tuple[str, ...], ...] = ()
    """The items of each trait, if there are several."""


@dataclass(frozen=True)
class Margin:
    """The thresholds from `lower` up to, but not including, `upper` give a step the same clusters."""

    lower: float
    upper: float


class AnchorItems(tuple[str, ...]):
    """A result's cluster or set. It remembers the model that it was found under, which `fit_anchored` then fits."""

    options: ModelOptions

    def __new__(cls, items: Iterable[str], options: ModelOptions | None = None) -> Self:
        anchor = super().__new__(cls, items)
        anchor.options = options or {}
        return anchor


@dataclass(frozen=True, eq=False)
class Anchor:
    """A set of items and the fit that ties them; None if that fit failed."""

    items: tuple[str, ...]
    estimates: Estimates | None
    test: WaldTest | None = None
    """Under the significance criterion, the test of equal implied means."""


@dataclass(frozen=True, eq=False)
class SlopeCluster:
    """Relative DIF is items x focal groups, and NaN for an item that step 2 did not compare with another."""

    items: tuple[str, ...]
    slope_dif: Floats
    intercept_dif: Floats
    tied_item: str | None
    failed: bool
    """Whether the fit of step 2 failed."""
    test: WaldTest | None
    """Under the significance criterion, the test of equal log slope ratios."""


@dataclass(frozen=True, eq=False, repr=False)
class CellwiseFit:
    """A configural fit in which an item is left out of only the groups where it is broken."""

    data: Dataset
    fit: Estimates
    covariance: Covariance | None
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    settings: Settings
    provenance: Provenance
    data: Dataset
    models: tuple[Estimates, Estimates | None, Estimates | None]
    """The configural, metric and scalar model; None for a fit that failed."""
    configural_covariance: Covariance | None
    steps: tuple[SlopeCluster, ...]
    anchors: tuple[Anchor, ...]
    """The final clusters, in the order of their numbers."""
    margins: tuple[Margin | None, Margin | None]
    """Of the slope and the intercept threshold; None where the step has none."""
    left_out: tuple[tuple[str, str], ...]
    """The items in no cluster, each with a sentence that says why."""
    notes: tuple[str, ...]
    strict: Estimates | None = None
    """The scalar model with equal error variances too, if the family has those and the fit succeeded."""
    checks: Sequence[ModelCheck] = ()
    cellwise: Sequence[CellwiseFit] = ()
    """What `link` works on, if it can use an item that the clusters had to do without; else empty."""

    @property
    def by_size(self) -> list[int]:
        """The clusters' numbers, the largest first. Of equals, names decide, so that column order does not."""
        keys = [(-len(anchor.items), min(map(_natural, anchor.items))) for anchor in self.anchors]
        return sorted(range(1, len(keys) + 1), key=lambda number: keys[number - 1])

    @property
    def largest(self) -> Anchor:
        """The first of `by_size`; without any cluster, an empty anchor."""
        return self.anchors[self.by_size[0] - 1] if self.anchors else Anchor((), None)


def compute_item_errors(fits: Iterable[Estimates | None]) -> None:
    """Ahead of reading them, so that the wait shows its progress."""
    for fit in tracked([fit for fit in fits if fit], "fits' item errors"):
        fit.item_errors()


def _freeze(values: Iterable[object]) -> None:
    for value in values:
        if isinstance(value, np.ndarray):
            value.setflags(write=False)


def _natural(name: str) -> tuple[str, str]:
    """Sorts item2 before item10, as a file's columns usually run."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
