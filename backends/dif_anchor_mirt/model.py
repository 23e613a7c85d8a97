"""One set of constraints on one data set, translated to and from `multipleGroup`."""

from collections.abc import Mapping
from dataclasses import astuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Constraints, Fit
from dif_anchor.errors import FitError
from dif_anchor.fitting.ties import parameter_slots
from dif_anchor.model.layout import Layout
from dif_anchor_mirt.grid import MirtGrid
from dif_anchor_mirt.problem import Problem
from dif_anchor_mirt.session import Reply, session

# The fit's `converged` says the first; the second follows from starting at the maximum.
_NO_NEWS = ("EM cycles terminated", "M-step optimizer converged immediately")


class Model:
    """Items that a group never saw stay fixed there: mirt would refuse them, or invent estimates."""

    def __init__(self, problem: Problem, constraints: Constraints) -> None:
        self._problem, self._layout = problem, problem.layout
        self._slots = parameter_slots(constraints, problem.layout)
        self._unseen = np.pad(~problem.layout.used, ((0, 0), (0, 2)))
        self.size = int(self._slots.max()) + 1
        _require_identified(constraints, self._slots, problem.layout)

    def fit_with_defaults(self, *, covariance: bool) -> Fit:
        return self._fit({"errors": covariance})

    def improve(self, start: Fit | None, grid: MirtGrid, tolerance: float, cycles: int, *, newton: bool) -> Fit:
        """Run EM for at most so many cycles, from `start` or else from mirt's own starting values."""
        settings = {"errors": False, "tolerance": tolerance, "cycles": cycles, "newton": newton}
        return self._fit(settings | self._place(start, grid))

    def evaluate(self, fit: Fit, grid: MirtGrid) -> Fit:
        """The same estimates with their covariance. A tolerance of NaN tells mirt not to move them."""
        return self._fit({"errors": True, "tolerance": np.nan, "cycles": 2, "newton": False} | self._place(fit, grid))

    def _place(self, start: Fit | None, grid: MirtGrid) -> dict[str, ArrayLike]:
        if start is None:
            return {"grid": astuple(grid)}
        values = np.nan_to_num(start.parameters) @ self._problem.to_mirt.T
        return {"grid": astuple(grid), "start": np.where(self._unseen, np.nan, values)}

    def _fit(self, settings: Mapping[str, ArrayLike]) -> Fit:
        return self._read(session().fit({**self._problem.data, "slots": self._slots, **settings}))

    def _read(self, reply: Reply) -> Fit:
        numbers, n_items = reply.numbers, self._layout.n_items
        if (estimated := int(numbers["n_parameters"][0])) != self.size:
            raise FitError(f"mirt estimated {estimated} parameters where the model has {self.size}")
        values = numbers["values"].reshape(self._slots.shape)
        if not (np.isfinite(values).all() and values[:, -1].min() > 0):
            raise FitError("mirt returned estimates that are not finite, or a variance of 0")
        values = np.where(self._unseen, np.nan, values @ self._problem.from_mirt.T)
        return Fit(
            slopes=values[:, :n_items],
            intercepts=values[:, n_items:-2],
            means=values[:, -2] + 0.0,
            variances=values[:, -1],
            log_likelihood=float(numbers["log_likelihood"][0]),
            converged=bool(numbers["converged"][0] == 1),
            covariance=self._spread(numbers["covariance"]) if "covariance" in numbers else None,
            notes=tuple(f"mirt warned: {text}." for text in reply.warnings if not text.startswith(_NO_NEWS)),
        )

    def _spread(self, by_slot: Floats) -> Floats:
        """Repeat the rows of tied parameters, give fixed ones zeros, and turn mirt's ds into intercepts."""
        places = self._slots[..., None] == np.arange(self.size)
        moved = (self._problem.from_mirt @ places).reshape(-1, self.size)
        covariance: Floats = moved @ by_slot.reshape(self.size, self.size) @ moved.T
        return covariance


def _require_identified(constraints: Constraints, slots: Indices, layout: Layout) -> None:
    """mirt reports convergence even for a mean or variance that nothing determines."""
    slopes, intercepts = slots[:, : layout.n_items], slots[:, layout.n_items : -2]
    if constraints.free_variances and not layout.unit_slopes and not _link_all_groups(slopes):
        raise FitError("a free variance needs a tied slope of an item that the groups share")
    if constraints.free_means and not _link_all_groups(intercepts):
        raise FitError("a free mean needs a tied intercept of an item that the groups share")


def _link_all_groups(slots: Indices) -> bool:
    """Whether tied parameters lead from the reference to every group, directly or through others."""
    shared = ((slots[:, None] == slots) & (slots >= 0)).any(axis=2)
    return bool(connected_components(shared)[0] == 1)
