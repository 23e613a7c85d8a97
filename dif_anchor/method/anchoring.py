"""The items of one anchor, and the fit under it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from dif_anchor.arrays import Flags
from dif_anchor.backend import CONFIGURAL, Constraints, Fit
from dif_anchor.data.connectivity import connected_groups, parts_in_words
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.calibration import Calibration, shared_items, tie_items
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.notes import item_notes
from dif_anchor.method.rescaling import rescaled
from dif_anchor.model.layout import Layout
from dif_anchor.reading.names import find_names
from dif_anchor.text import listing

Cells = tuple[tuple[int, int], ...]
"""Pairs of an item and a group."""


def anchor_constraints(
    calibration: Calibration, anchor: Cluster, free: Cells = (), *, tie_all_slopes: bool = False
) -> Constraints:
    """Tie the anchor's intercepts, and its slopes or all. Free the focal means and variances."""
    constraints = tie_items(anchor, free)
    return replace(constraints, slopes=frozenset(shared_items(calibration.layout))) if tie_all_slopes else constraints


def anchored_fit(calibration: Calibration, anchor: Cluster, free: Cells = (), *, tie_all_slopes: bool = False) -> Fit:
    """The fit under `anchor_constraints`. Raises `FitError`."""
    if _only_rescales(calibration.layout, anchor) and not (free or tie_all_slopes):
        return rescaled(calibration.fit(CONFIGURAL, errors=True), calibration.layout, anchor[0])
    return calibration.fit(anchor_constraints(calibration, anchor, free, tie_all_slopes=tie_all_slopes), errors=True)


def expect_anchors(calibration: Calibration, anchors: Iterable[Cluster], *, tie_all_slopes: bool = False) -> None:
    """Before their `anchored_fit`s."""
    fitted = (anchor for anchor in anchors if tie_all_slopes or not _only_rescales(calibration.layout, anchor))
    constraints = (anchor_constraints(calibration, anchor, tie_all_slopes=tie_all_slopes) for anchor in fitted)
    calibration.expect(constraints, errors=True)


def _only_rescales(layout: Layout, anchor: Cluster) -> bool:
    """One binary item with a free slope restricts nothing."""
    return len(anchor) == 1 and len(layout.boundaries(anchor[0])) == 1 and not (layout.unit_slopes or layout.curved)


@dataclass(frozen=True)
class ChosenAnchor:
    """A user's anchor, by positions."""

    items: Cluster
    free: Cells
    idle: Cluster
    """Named, but left with fewer than two groups to tie."""


def choose_anchor(calibration: Calibration, wanted: Sequence[object], free: Iterable[object] = ()) -> ChosenAnchor:
    """Each item is tied across the groups that saw it, less those of `free`. Refused unless that links all groups."""
    responses, layout = calibration.responses, calibration.layout
    source = calibration.source.items
    names = [source[item] for item in sorted(find_names(wanted, source, "anchor item"))]
    named = np.array([item in names for item in responses.items])
    tied = layout.seen & named & ~freed_cells(calibration, free, responses.groups)
    linking = tied.sum(axis=0) > 1
    require_usable(calibration, names, tied & linking & (calibration.configural.slopes <= 0))
    parts = connected_groups(tied)
    if len(parts) > 1:
        raise DifAnchorError(
            f"The anchor does not link all groups: its items leave {len(parts)} parts "
            f"({parts_in_words(parts, responses.groups)}). Add items that groups of different parts answered, and do "
            "not free them there."
        )
    groups, items = np.nonzero(layout.seen & linking & ~tied)
    return ChosenAnchor(
        items=tuple(np.flatnonzero(linking).tolist()),
        free=tuple(sorted(zip(items.tolist(), groups.tolist(), strict=True))),
        idle=tuple(np.flatnonzero(named & ~linking).tolist()),
    )


def require_usable(calibration: Calibration, names: Sequence[str], falling: Flags) -> None:
    """`falling` is groups x items: where an item would be tied although its slope is not positive."""
    responses = calibration.responses
    for item in np.flatnonzero(falling.any(axis=0) & ~calibration.layout.seen.all(axis=0)):
        where = listing(compress(responses.groups, falling[:, item]))
        raise DifAnchorError(
            f"{responses.items[item]} cannot be an anchor item, as its slope is not positive in {where}. Leave "
            "it out, untie it there with free= (--free), or list it in reverse= (--reverse) if it is reverse-keyed."
        )
    usable = set(compress(responses.items, ~falling.any(axis=0)))
    for name in names:
        if name not in usable:
            raise DifAnchorError(f"{name} cannot be an anchor item; choose without it. {item_notes(calibration)[name]}")


def freed_cells(calibration: Calibration, free: Iterable[object], labels: Sequence[str]) -> Flags:
    """The groups with these labels x items, from pairs of names or patterns."""
    responses, source = calibration.responses, calibration.source.items
    freed = np.zeros((len(labels), len(responses.items)), dtype=bool)
    for pair in free:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise DifAnchorError(f"free= takes pairs of an item and a group, such as [('q3', 'Japan')], not {pair!r}.")
        if responses.covariate is not None:
            raise DifAnchorError("free= needs groups. With a covariate, leave the item out of the anchor.")
        names = [source[item] for item in find_names(pair[:1], source, "item to free")]
        groups = list(find_names(pair[1:], labels, "group"))
        freed[groups] |= np.isin(responses.items, names)
    return freed


def anchor_positions(calibration: Calibration, wanted: Sequence[object], role: str) -> Cluster:
    """The positions of items that the user wants tied; refused if one of them cannot be."""
    if not wanted:
        return ()
    source, unfit = calibration.source.items, item_notes(calibration)
    names = [source[item] for item in sorted(find_names(wanted, source, role))]
    for name in names:
        if name in unfit:
            raise DifAnchorError(f"{name} cannot be an {role}; choose without it. {unfit[name]}")
    return tuple(map(calibration.responses.items.index, names))
