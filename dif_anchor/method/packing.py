"""A configural fit whose size grows with each group's own items, and not with all items of a long chain of forms.

Items that no group saw together can take turns in one column, a *slot*. Where groups share nothing in that model, any
backend can fit the narrow table, under any sample design. Where they share an item's guessing, it takes a `Packer`.
"""

from dataclasses import dataclass, replace

import numpy as np

from dif_anchor.arrays import Indices
from dif_anchor.backend import CONFIGURAL, Backend, Constraints, Covariance, Fit, Fitter
from dif_anchor.backend.contract import Packer
from dif_anchor.data.responses import NO_RESPONSE, Responses
from dif_anchor.fitting.checks import check_maximum, check_shape
from dif_anchor.method.admission import require_room
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import NO_ITEM
from dif_anchor.model.scaling import directions, fit_from_rows, oriented


@dataclass(frozen=True, eq=False)
class Packing:
    """Where things stand in a packed covariance. A place holds what belongs to the item that the group saw."""

    slots: Indices
    """Of the items."""
    columns: Indices
    """Of the columns of the layout."""

    @classmethod
    def plain(cls, layout: Layout) -> "Packing":
        """Everything in its own place."""
        return cls(np.arange(layout.n_items), np.arange(layout.width))


class PackedFitter:
    """Fits only the configural model. Its fit has no covariance: `covariance` is the packed one."""

    def __init__(self, backend: Backend, responses: Responses, layout: Layout, slots: Indices) -> None:
        packed = _packed(responses, slots)
        require_room(packed)
        self._layout = layout
        self._narrow = Layout.of(packed, layout.family.name)
        if layout.separable:
            self._fitter = backend.prepare(packed, layout.family.name)
        else:
            assert isinstance(backend, Packer)
            self._narrow = replace(self._narrow, turns=_turns(layout, slots)[:, self._narrow.items])
            self._fitter = backend.prepare_packed(packed, self._narrow)
        self.packing = Packing(slots, _columns(layout, self._narrow, slots))

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        assert constraints == CONFIGURAL
        fit = self._fitter.fit(CONFIGURAL, covariance=covariance)
        check_shape(fit, self._narrow)
        # Which way a group's scale points shows only in the items that it really shares.
        signs = directions(self._unpacked(fit).slopes)
        self._packed_fit = oriented(fit, CONFIGURAL, replace(fit, slopes=fit.slopes * signs[:, None]))
        return self._unpacked(self._packed_fit)

    def check(self, covariance: bool) -> None:
        """Raises `FitError` if the latest fit is no maximum."""
        check_maximum(self._packed_fit, self._narrow, covariance)

    @property
    def covariance(self) -> Covariance | None:
        covariance = self._packed_fit.factored_covariance
        return covariance if covariance is None or self._narrow.separable else covariance.with_one_factor()

    def _unpacked(self, fit: Fit) -> Fit:
        rows = fit.parameters[:, self.packing.columns]
        rows[:, self._layout.curves][~self._layout.used] = np.nan
        return replace(fit_from_rows(rows, self._layout, fit.log_likelihood, fit.converged), notes=fit.notes)


def narrowest_fitter(backend: Backend, responses: Responses, layout: Layout) -> Fitter:
    """A `PackedFitter` if the model allows one and it saves half of the columns."""
    if (layout.separable or isinstance(backend, Packer)) and not layout.seen.all():
        slots = _slots(responses.items, layout)
        if 2 * (slots.max() + 1) <= layout.n_items:
            return PackedFitter(backend, responses, layout, slots)
    require_room(responses)
    return backend.prepare(responses, layout.family.name)


def _slots(names: tuple[str, ...], layout: Layout) -> Indices:
    """Each item takes the first slot of its kind that is empty in all its groups."""
    # Items of a kind have the same number of categories, and the same fixed values or none.
    features = np.nan_to_num([np.bincount(layout.owners), *layout.fixed.values()], nan=np.inf)
    kinds = 1 + np.unique(features, axis=1, return_inverse=True)[1]
    slots, held = np.zeros((2, layout.n_items), dtype=np.intp)
    taken = np.zeros((layout.n_items, len(layout.seen)), dtype=bool)
    for item in np.lexsort((np.array(names), layout.seen.argmax(axis=0))):
        groups = layout.seen[:, item]
        has_room = (held == kinds[item]) & ~taken[:, groups].any(axis=1)
        slots[item] = slot = (has_room | (held == 0)).argmax()
        held[slot] = kinds[item]
        taken[slot] |= groups
    return slots


def _turns(layout: Layout, slots: Indices) -> Indices:
    """Groups x slots: the first group that has the same item there. Nobody shares an empty slot."""
    turns = np.arange(len(layout.seen))[:, None].repeat(slots.max() + 1, axis=1)
    groups, items = layout.seen.nonzero()
    turns[groups, slots[items]] = layout.seen.argmax(axis=0)[items]
    # The added last column answers for `NO_ITEM`.
    return np.pad(turns, ((0, 0), (0, 1)))


def _packed(responses: Responses, slots: Indices) -> Responses:
    firsts, samples = np.unique(slots, return_index=True)[1].tolist(), []
    gap = np.nan if responses.continuous else NO_RESPONSE
    for sample, seen in zip(responses.samples, responses.seen, strict=True):
        scores = np.full_like(sample.scores, gap, shape=(len(sample.scores), len(firsts)))
        scores[:, slots[seen]] = sample.scores[:, seen]
        samples.append(replace(sample, scores=scores))
    items = tuple(responses.items[item] for item in firsts)
    categories = tuple(responses.categories[item] for item in firsts)
    return replace(responses, items=items, categories=categories, samples=tuple(samples))


def _columns(layout: Layout, narrow: Layout, slots: Indices) -> Indices:
    """Within each block, an item's k-th entry is its slot's k-th."""
    blocks = [(each.slopes, each.intercepts, *each.further.values()) for each in (layout, narrow)]
    columns = []
    for block, packed in zip(*blocks, strict=True):
        items = layout.items[block]
        firsts = np.searchsorted(narrow.items[packed], np.where(items == NO_ITEM, NO_ITEM, slots[items]))
        columns.append(packed.start + firsts + np.arange(len(items)) - np.searchsorted(items, items))
    return np.concatenate([*columns, [narrow.mean, narrow.variance]])
