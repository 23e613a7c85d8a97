"""The fit that holds an anchor at a bank's values, and the bank that comes of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring, require_anchor
from dif_anchor.arrays import Flags
from dif_anchor.backend import Backend, Constraints, FixedItem
from dif_anchor.data.connectivity import connected_groups
from dif_anchor.data.parameters import BANK, Parameters
from dif_anchor.data.responses import Responses
from dif_anchor.deferred import Once
from dif_anchor.errors import DifAnchorError, FitError
from dif_anchor.method.anchoring import freed_cells, require_usable
from dif_anchor.method.calibration import Calibration, tie_items
from dif_anchor.method.notes import calibration_notes, weakness_notes
from dif_anchor.method.recording import dataset_of, estimates_of, provenance_of
from dif_anchor.method.tabled.bank import (
    bank_over,
    behind_bank,
    calibrated_for,
    estimates_behind_bank,
    with_exact_items,
)
from dif_anchor.method.tabled.table import FittedGroups
from dif_anchor.model.families import family_of
from dif_anchor.notes import Note, coded
from dif_anchor.presentation.tables import parameters_table
from dif_anchor.reading.cells import fold
from dif_anchor.reading.names import find_names
from dif_anchor.text import listing

KEPT, NEW, RECALIBRATED = "kept", "new", "recalibrated"


def analyze_on_bank(
    responses: Responses,
    anchor: Sequence[object],
    free: Iterable[object],
    bank: Parameters,
    model: str | None,
    backend: str | Backend,
) -> Anchoring:
    """An anchor item is fixed where the bank has it, and else tied across the samples."""
    require_anchor(anchor)
    calibration = calibrated_for(bank, responses, model, backend, configural_errors=False)
    data, layout = dataset_of(calibration), calibration.layout
    shared = bank_over(bank, data)
    groups, seen = (BANK, *data.groups), np.vstack([shared.seen, layout.seen])
    named = _named(anchor, calibration, bank)
    tied = seen & named & ~freed_cells(calibration, free, groups)
    tied &= tied.sum(axis=0) > 1
    held = tied.any(axis=0)
    names = tuple(compress(data.calibrated, held))
    require_usable(calibration, names, tied[1:] & (calibration.configural.slopes <= 0))
    _require_bank_scale(tied, groups)
    constraints = _constraints(shared, tied, seen)
    try:
        fit = calibration.fit(constraints, errors=True)
    except FitError as error:
        raise DifAnchorError(f"The fit anchored on {listing(names)} failed: {error}. Try other items.") from error
    notes = (*calibration_notes(calibration, range(layout.n_items)), *coded(fit.notes, "backend"))
    joined = behind_bank(bank, FittedGroups(data, fit, notes), calibration.model)
    fixed_columns = [int(column) for item in np.flatnonzero(tied[0]).tolist() for column in layout.columns_of(item)]
    joined = replace(joined, fit=with_exact_items(joined.fit, fixed_columns))
    estimates = estimates_behind_bank(joined, calibration.model, estimates_of(calibration, fit, constraints))
    remarks = [*joined.notes, *weakness_notes("The anchor", estimates)]
    if idle := listing(compress(data.calibrated, named & ~held)):
        remarks.append(Note("idle_anchor", f"Left {idle} out of the anchor: only one sample has it to share."))
    return Anchoring(
        calibration.model,
        provenance_of(calibration),
        joined.data,
        names,
        estimates,
        Once(joined.fit.factored_covariance),
        calibration.boundary_weights,
        tuple(dict.fromkeys(remarks)),
        tuple((data.calibrated[item], groups[group]) for item, group in np.argwhere((seen & held & ~tied).T)),
        bank=bank,
    )


def _named(anchor: Sequence[object], calibration: Calibration, bank: Parameters) -> Flags:
    """The calibrated items that the anchor names. It may also name items of the bank that nobody was given."""
    source = calibration.source.items
    given = set(map(fold, source))
    known = [*source, *(item for item in bank.items if fold(item) not in given)]
    return np.isin(calibration.responses.items, [known[item] for item in find_names(anchor, known, "anchor item")])


def _require_bank_scale(tied: Flags, groups: Sequence[str]) -> None:
    reached = next(part for part in connected_groups(tied) if 0 in part)
    if lost := [group for at, group in enumerate(groups) if at not in reached]:
        raise DifAnchorError(
            f"No anchor item connects the group {listing(lost)} with the bank. Add items that the bank has and that "
            "were answered there, with as many categories."
        )


def _constraints(bank: Parameters, tied: Flags, seen: Flags) -> Constraints:
    """`tied` and `seen` are the bank and the samples x items."""
    held, intercepts = tied.any(axis=0), bank.intercepts[0]
    fixed = tuple(
        FixedItem(item, float(bank.slopes[0, item]), tuple(intercepts[bank.owners == item].tolist()))
        for item in np.flatnonzero(tied[0]).tolist()
    )
    free = [(item, sample) for sample, item in np.argwhere((seen & held & ~tied)[1:]).tolist()]
    return replace(tie_items(np.flatnonzero(held & ~tied[0]).tolist(), free), fixed=fixed, free_reference=True)


def updated_bank(anchoring: Anchoring) -> pd.DataFrame:
    """The whole bank in its own form, with the values of this fit for the items that it did not hold."""
    bank = anchoring.bank
    if bank is None:
        raise DifAnchorError("This fit has no bank. Give one with bank= (--bank), or take .parameters to start one.")
    form, owners = bank.forms[0], bank.owners
    old = pd.DataFrame(
        {
            "item": np.array(bank.items, dtype=object)[owners],
            "boundary": bank.levels,
            "slope": bank.slopes[0, owners],
            "slope_se": bank.slope_errors[0, owners],
            form: bank.values[0],
            f"{form}_se": bank.errors[0],
            "guessing": bank.guessing[0, owners],
        }
    ).dropna(subset=form)
    new = _calibrated_anew(anchoring, bank).reindex(columns=[*old.columns, "status"]).fillna({"guessing": 0.0})
    table = pd.concat([old[~old["item"].isin(new["item"])].assign(status=KEPT), *([new] if len(new) else [])])
    places = {item: place for place, item in enumerate(dict.fromkeys([*bank.items, *new["item"]]))}
    table = table.sort_values("item", key=lambda items: items.map(places), kind="stable")
    table = table.assign(model=anchoring.model, testlet=table["item"].map(dict(bank.testlets)))
    family = family_of(anchoring.model)
    unused = ["slope_se"] * family.unit_slopes + ["guessing"] * (not family.further) + ["testlet"] * (not bank.testlets)
    return table.drop(columns=unused).reset_index(drop=True)


def _calibrated_anew(anchoring: Anchoring, bank: Parameters) -> pd.DataFrame:
    """Of an item that differs between samples: the tied values, or else those of the sample with the most answers."""
    data, free = anchoring.data, set(anchoring.free)
    spelling = {fold(item): item for item in bank.items}
    sources = []
    for item, is_shared in zip(data.calibrated, anchoring.layout.seen[0], strict=True):
        is_fixed = is_shared and item in anchoring.anchor and (item, BANK) not in free
        has_other_categories = not is_shared and fold(item) in spelling
        if not (is_fixed or has_other_categories):
            answers = {
                group: own[data.items.index(item)] for group, own in zip(data.groups, data.answered, strict=True)
            }
            samples = [group for group in data.groups[1:] if answers[group]]
            sources.append((item, max(samples, key=lambda group: ((item, group) not in free, answers[group]))))
    rows = parameters_table(data, anchoring.model, {"anchored": anchoring.fit})
    rows = rows[pd.MultiIndex.from_frame(rows[["item", "group"]]).isin(sources)]
    return rows.assign(
        status=[RECALIBRATED if fold(item) in spelling else NEW for item in rows["item"]],
        item=[spelling.get(fold(item), item) for item in rows["item"]],
    )
