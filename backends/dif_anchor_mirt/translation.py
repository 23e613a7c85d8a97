"""One data set, item model and set of constraints, translated to and from `multipleGroup`."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dif_anchor.arrays import Floats
from dif_anchor.backend import Constraints, Fit
from dif_anchor.data.responses import Responses, given
from dif_anchor.errors import FitError
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import fit_from_rows
from dif_anchor.model.slots import fixed_values, parameter_slots, unconnected_parts
from dif_anchor_mirt.grid import MirtGrid
from dif_anchor_mirt.session import Reply, session

# In the order of `itemtypes` in bridge.R. mirt's "Rasch" makes an ordered item a partial credit one.
_BINARY, _UNIT_SLOPE, _ADJACENT, _GRADED, _GUESSED = 1, 2, 3, 4, 5
ITEM_TYPES = {
    "2pl": (_BINARY, _BINARY),
    "rasch": (_UNIT_SLOPE, _UNIT_SLOPE),
    "pcm": (_UNIT_SLOPE, _UNIT_SLOPE),
    "gpcm": (_BINARY, _ADJACENT),
    "grm": (_BINARY, _GRADED),
    "3pl": (_GUESSED, _ADJACENT),
}
"""For each model that the backend fits, mirt's type of a binary and of an ordered item."""

# The fit's `converged` says the first; the second follows from starting at the maximum.
_NO_NEWS = ("EM cycles terminated", "M-step optimizer converged immediately")


@dataclass(frozen=True, eq=False)
class Problem:
    responses: Responses
    model: str

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.responses, self.model)

    @property
    def simple_sample(self) -> bool:
        """mirt takes weights for frequencies and persons for independent, so only then are its errors right."""
        return self.responses.design_df is None

    @cached_property
    def data(self) -> dict[str, ArrayLike]:
        """The arguments of `fit_model` in bridge.R that no constraint changes."""
        samples = self.responses.samples
        scores = np.concatenate([sample.scores for sample in samples])
        weights = [weight for sample in samples if (weight := sample.weights) is not None]
        binary, ordered = ITEM_TYPES[self.model]
        return {
            "scores": np.where(given(scores), scores, np.nan),
            "sizes": [len(sample.scores) for sample in samples],
            "types": np.where(np.bincount(self.layout.owners) > 1, ordered, binary),
            **({"weights": np.concatenate(weights)} if weights else {}),
            **self._priors(),
        }

    def _priors(self) -> dict[str, ArrayLike]:
        """mirt adds up the priors of tied parameters, so only the first group that has one gets it."""
        layout = self.layout
        if layout.prior is None:
            return {}
        centres, precisions = layout.prior
        columns = np.flatnonzero(precisions.any(axis=0))
        places = precisions[:, columns].argmax(axis=0), columns
        means, sds = np.full((2, len(precisions), layout.width), np.nan)
        means[places] = centres[columns]
        sds[places] = precisions[:, columns].sum(axis=0) ** -0.5
        return {"prior_means": means, "prior_sds": sds}

    @cached_property
    def to_mirt(self) -> Floats:
        """The matrix that turns a row of `Fit.parameters` into mirt's a1s, ds, logits of g, mean and variance.

        A graded item's d is minus an intercept. A partial credit item's is minus their sum up to its category.
        """
        layout = self.layout
        summed = layout.family.items(layout.owners).as_d()
        matrix = np.eye(layout.width)
        matrix[layout.intercepts, layout.intercepts] = -(np.eye(len(layout.owners)) if summed is None else summed)
        return matrix

    @cached_property
    def from_mirt(self) -> Floats:
        return np.asarray(np.linalg.inv(self.to_mirt), dtype=float)


class Model:
    """Items that a group never saw stay fixed there: mirt would refuse them, or invent estimates."""

    def __init__(self, problem: Problem, constraints: Constraints) -> None:
        layout = problem.layout
        self._problem = problem
        self._slots = parameter_slots(constraints, layout)
        self._fixed = fixed_values(constraints, layout)
        self._unseen = np.zeros(self._slots.shape, dtype=bool)
        self._unseen[:, layout.curves] = ~layout.used
        self.size = int(self._slots.max()) + 1
        # mirt reports convergence even for a mean or variance that nothing determines.
        if unconnected_parts(constraints, layout):
            raise FitError(
                "a free mean needs a tied intercept, and a free variance needs a tied slope, that groups share"
            )

    def fit_with_defaults(self, *, covariance: bool) -> Fit:
        return self._fit({"errors": covariance, "start": self._in_mirt(self._fixed)})

    def improve(self, start: Fit | None, grid: MirtGrid, tolerance: float, cycles: int, *, newton: bool) -> Fit:
        """Run EM for at most so many cycles, from `start` or else from mirt's own starting values."""
        settings = {"errors": False, "tolerance": tolerance, "cycles": cycles, "newton": newton}
        return self._fit(settings | self._place(start, grid))

    def evaluate(self, fit: Fit, grid: MirtGrid) -> Fit:
        """The same estimates with their covariance. A tolerance of NaN tells mirt not to move them."""
        return self._fit({"errors": True, "tolerance": np.nan, "cycles": 2, "newton": False} | self._place(fit, grid))

    def _place(self, start: Fit | None, grid: MirtGrid) -> dict[str, ArrayLike]:
        rows = self._fixed if start is None else np.where(np.isnan(self._fixed), start.parameters, self._fixed)
        return {"grid": astuple(grid), "start": self._in_mirt(rows)}

    def _in_mirt(self, rows: Floats) -> Floats:
        """NaN leaves a parameter at mirt's own starting value."""
        return np.where(np.isnan(rows), np.nan, np.nan_to_num(rows) @ self._problem.to_mirt.T)

    def _fit(self, settings: Mapping[str, ArrayLike]) -> Fit:
        return self._read(session().fit({**self._problem.data, "slots": self._slots, **settings}))

    def _read(self, reply: Reply) -> Fit:
        numbers, layout = reply.numbers, self._problem.layout
        if (estimated := int(numbers["n_parameters"][0])) != self.size:
            raise FitError(f"mirt estimated {estimated} parameters where the model has {self.size}")
        values = numbers["values"].reshape(self._slots.shape)
        # mirt gives back a fixed g of 0 as such, and its logit is infinite.
        known = np.append(layout.known, [np.nan, np.nan])
        values = np.where(np.isnan(known), values, known)
        if not (np.isfinite(values).all() and values[:, layout.variance].min() > 0):
            raise FitError("mirt returned estimates that are not finite, or a variance of 0")
        # Adding 0 turns a mean of -0.0 into 0.0.
        rows = np.where(self._unseen, np.nan, values @ self._problem.from_mirt.T) + 0.0
        return replace(
            fit_from_rows(rows, layout, float(numbers["log_likelihood"][0]), bool(numbers["converged"][0] == 1)),
            covariance=self._covariance(numbers["covariance"]) if "covariance" in numbers else None,
            notes=tuple(f"mirt warned: {text}." for text in reply.warnings if not text.startswith(_NO_NEWS)),
        )

    def _covariance(self, by_slot: Floats) -> Floats:
        """Repeat the rows of tied parameters, give fixed ones zeros, and turn mirt's ds into intercepts."""
        places = self._slots[..., None] == np.arange(self.size)
        moved = (self._problem.from_mirt @ places).reshape(-1, self.size)
        covariance: Floats = moved @ by_slot.reshape(self.size, self.size) @ moved.T
        return covariance
