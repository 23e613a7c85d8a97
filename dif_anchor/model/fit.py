"""The estimates of one model, in the one form that every estimator returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Fit:
    """Estimates of logit P = slope * theta - intercept, with theta normal in each group.

    For an ordered item that is the logit of reaching a category: from the one below in "pcm" and "gpcm",
    and from all below in "grm".

    `slopes` is groups x items. `intercepts` is groups x category boundaries, item by item, so for
    binary items it has the same shape. Both are NaN where a group never saw the item.

    `covariance` runs over `parameters`, row by row. Tied parameters are repeated in it; fixed and
    unseen ones have zeros. It is a plain matrix or, to stay small with many groups, a `Covariance`.

    With a covariate there are two rows: the persons at its origin, and those one step above.
    """

    slopes: Floats
    intercepts: Floats
    means: Floats
    variances: Floats
    log_likelihood: float
    converged: bool
    covariance: Floats | Covariance | None = None
    notes: tuple[str, ...] = ()

    @property
    def parameters(self) -> Floats:
        """A row per group: its slopes, its intercepts, its mean, its variance."""
        moments = self.means[:, None], self.variances[:, None]
        return np.concatenate([self.slopes, self.intercepts, *moments], axis=1)

    @cached_property
    def factored_covariance(self) -> Covariance | None:
        """The covariance, in whichever form it came, as a `Covariance`."""
        given = self.covariance
        return Covariance.of(given, len(self.means)) if isinstance(given, np.ndarray) else given
