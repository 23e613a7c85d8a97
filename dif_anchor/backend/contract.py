"""What the core asks of an estimator, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from dif_anchor.data.responses import Responses
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout


@dataclass(frozen=True)
class Capabilities:
    """What a backend can do. The core refuses everything else by name."""

    models: frozenset[str] = frozenset({"2pl"})
    missing_responses: bool = True
    many_groups: bool = False
    covariate: bool = False
    weights: bool = False
    covariance: bool = True
    design_errors: bool = False
    """True if covariances follow the weights, units and replicates. If not, such data gets no errors."""
    exact: bool = True
    """False if fits only approximate the maximum likelihood; results then say so."""
    slow: bool = False
    """True if a fit takes long enough to deserve a progress display."""
    partial_ties: bool = False
    """True if it obeys `Constraints.apart`, which ties an item across some of the groups."""
    fixed_items: bool = False
    """True if it obeys `Constraints.fixed` and `Constraints.free_reference`."""
    traits: frozenset[str] = frozenset({"normal"})
    """The trait's shapes. For any other than "normal", `prepare` gets a model such as "grm+floor"."""
    curved: bool = False
    """True if it fits `Covariate.curved`, and returns the further blocks of `Layout.of`."""


class Fitter(Protocol):
    """Fits models to one data set, and may remember earlier fits as starting values."""

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        """Return the last estimates even if they did not converge; raise `FitError` if there are none."""
        ...


@runtime_checkable
class Forerunner(Protocol):
    """A `Fitter` that can hand its work on. No backend has to be one."""

    def prepare_near(self, responses: Responses) -> Fitter:
        """Like `Backend.prepare` with the same model, for a resample or for other groups with the same reference."""
        ...


@runtime_checkable
class Foresighted(Protocol):
    """A `Fitter` that is faster if it knows what is coming. No backend has to be one."""

    def expect(self, many: Sequence[Constraints], *, covariance: bool) -> None:
        """These fits will probably be asked for soon. That must not change them."""
        ...


@runtime_checkable
class Resumable(Protocol):
    """A `Fitter` that can leave a lower peak of the likelihood. No backend has to be one."""

    def search_from(self, start: Fit, constraints: Constraints) -> None:
        """From now on, reach the fit under these constraints from `start`, which obeys them."""
        ...


@runtime_checkable
class SurveyFitter(Protocol):
    """A `Fitter` whose global tests can be corrected for a sample design. Without this they have no p-value there."""

    def design_effects(self, constraints: Constraints) -> tuple[float, float]:
        """The sum of Rao and Scott's design effects of these constraints, and the sum of their squares."""
        ...


@runtime_checkable
class Backend(Protocol):
    """An estimator. Register a function that returns one under the entry point `dif_anchor.backends`."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...

    @property
    def capabilities(self) -> Capabilities: ...

    def prepare(self, responses: Responses, model: str) -> Fitter: ...


@runtime_checkable
class Packer(Protocol):
    """A `Backend` that lets items take turns in a column even if groups share their guessing. None has to be one."""

    def prepare_packed(self, responses: Responses, layout: Layout) -> Fitter:
        """Like `Backend.prepare`, for the configural model alone. `layout.turns` tells the items apart."""
        ...
