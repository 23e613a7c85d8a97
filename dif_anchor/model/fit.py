"""The estimates of one model, in the one form that every estimator returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.model.covariance import Covariance, PendingCovariance


@dataclass(frozen=True, eq=False)
class Fit:
    """Estimates of logit P = slope * theta - intercept, with theta normal in each group.

    For an ordered item that is the logit of reaching a category: from the one below in "pcm" and "gpcm",
    and from all below in "grm".

    `slopes` is groups x items. `intercepts` is groups x category boundaries, item by item, so for
    binary items it has the same shape. Both are NaN where a group never saw the item.

    `covariance` runs over `parameters`, row by row. Tied parameters are repeated in it; fixed and
    unseen ones have zeros. It is a plain matrix or, to stay small with many groups, a `Covariance`.
    Where it is costly, a `PendingCovariance` puts off all but the part for the means and variances.

    With a covariate there is a row for the persons at its origin, and one for those a step on.
    """

    slopes: Floats
    intercepts: Floats
    means: Floats
    variances: Floats
    log_likelihood: float
    converged: bool
    covariance: Floats | Covariance | PendingCovariance | None = None
    notes: tuple[str, ...] = ()
    further: Mapping[str, Floats] = field(default_factory=dict)
    """For a model with further blocks, each by name and in the family's order, as groups x entries."""

    @property
    def parameters(self) -> Floats:
        """A row per group: its slopes, its intercepts, any further blocks, its mean, its variance."""
        return parameter_rows(self.slopes, self.intercepts, self.further, self.means, self.variances)

    @cached_property
    def factored_covariance(self) -> Covariance | None:
        """The covariance, in whichever form it came, as a `Covariance`."""
        given = self.covariance
        if isinstance(given, PendingCovariance):
            return given.whole()
        return Covariance.of(given, len(self.means)) if isinstance(given, np.ndarray) else given

    def covariances(self, first: Indices, second: Indices) -> Floats:
        """Groups x these pairs of columns of `parameters`; NaN without a covariance."""
        if isinstance(self.covariance, PendingCovariance) and self.covariance.entries:
            return self.covariance.entries(first, second)
        if self.factored_covariance is None:
            return np.full((len(self.means), len(first)), np.nan)
        return self.factored_covariance.entries(first, second)

    @property
    def moment_covariance(self) -> Covariance | None:
        """Of each group's mean and variance."""
        return self.covariance_of_last(2)

    def covariance_of_last(self, n_columns: int) -> Covariance | None:
        """Of so many columns at the end of `parameters`."""
        given = self.covariance
        columns = slice(-n_columns, None)
        if isinstance(given, PendingCovariance) and given.moments.blocks.shape[1] >= n_columns:
            return given.moments.restricted(columns)
        return None if self.factored_covariance is None else self.factored_covariance.restricted(columns)


def parameter_rows(
    slopes: Floats, intercepts: Floats, further: Mapping[str, Floats], means: Floats, variances: Floats
) -> Floats:
    """The blocks side by side, in the order of a `Layout`."""
    return np.concatenate([slopes, intercepts, *further.values(), means[:, None], variances[:, None]], axis=1)
