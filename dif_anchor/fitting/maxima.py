"""The samples' separate maxima side by side, turned to point the same way. Every tied fit starts from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.fitting.guide import Inverted
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.objective import stacked
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import directions

_MANY_CURVES = 100


def is_large(layout: Layout) -> bool:
    """Whether a sample's matrices cost more than the steps that avoid them."""
    return len(layout.items) >= _MANY_CURVES


@dataclass(frozen=True, eq=False)
class SeparateMaxima:
    """Each is over the curves of the items that its group has seen; with a covariate, over each row's curves in turn.

    They include the layout's prior, if it has one. Where the layout is not separable, they are the samples' parts of
    the configural maximum.
    """

    maxima: Sequence[Maximum[Floats]]
    layout: Layout
    exact: bool = False
    """Whether they have their exact information, and not one that is only fit to guide steps."""
    facing: float = 1.0
    """-1 for their mirror image, in which most slopes are negative."""

    @cached_property
    def value(self) -> float:
        """The configural model's."""
        return sum(each.value for each in self.maxima)

    @cached_property
    def converged(self) -> bool:
        return all(each.converged for each in self.maxima)

    @cached_property
    def _locations(self) -> Floats:
        return stacked([maximum.location for maximum in self.maxima], self.layout).reshape(self.layout.used.shape)

    @cached_property
    def _signs(self) -> Floats:
        """For each curve parameter, the sign that turns the separate maxima to point the same way."""
        signs = np.ones(self.layout.used.shape)
        signs[:, self.layout.slopes] = self.facing * directions(self._locations[:, self.layout.slopes])[:, None]
        for block in self.layout.family.further:
            if block.odd:
                signs[:, self.layout.further[block.name]] = signs[:, :1]
        return signs

    @cached_property
    def curves(self) -> Floats:
        return self._locations * self._signs

    @cached_property
    def precisions(self) -> Floats:
        return np.abs(self.informations.diagonal(0, 1, 2)).reshape(self.curves.shape)

    @cached_property
    def informations(self) -> Floats:
        """Samples x curves x curves, at the separate maxima."""
        # An unconverged group has no information; any matrix will do to place its estimates.
        own = [np.eye(len(each.location)) if each.information is None else each.information for each in self.maxima]
        signs = self._signs.reshape(len(own), 1, -1)
        informations = stacked(own, self.layout)
        if signs.min() < 0:
            informations *= signs
            informations *= signs.mT
        return informations

    @cached_property
    def inverted(self) -> Inverted | None:
        return Inverted.of(self.informations, self.layout)

    def covariance(self) -> Covariance | None:
        """Of the configural fit, unless the layout `binds_curves`. Its intercepts are minus the offsets."""
        layout = self.layout
        if not (self.converged and self.inverted):
            return None
        signs = layout.used.astype(float)
        signs[:, layout.intercepts] *= -1
        blocks = np.zeros((len(signs), layout.width, layout.width))
        of_curves = blocks[:, layout.curves, layout.curves]
        np.multiply(self.inverted.covariances, signs[:, None], out=of_curves)
        of_curves *= signs[..., None]
        return Covariance.apart(blocks)
