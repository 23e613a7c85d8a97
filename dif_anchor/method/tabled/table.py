"""A table of parameters in the form of a calibration, so that whatever takes one takes a table too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Covariance, Fit
from dif_anchor.data.parameters import Parameters
from dif_anchor.data.responses import boundary_levels
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.admission import MAX_SIZE
from dif_anchor.method.record import Dataset
from dif_anchor.method.tabled.errors import implied_covariance
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Answers
from dif_anchor.model.guessing import GUESSING, binary_items, guessing_logits
from dif_anchor.model.layout import Layout
from dif_anchor.model.traits import NORMAL, trait_of
from dif_anchor.notes import Note
from dif_anchor.reading.cells import fold
from dif_anchor.text import listing

# Without errors there is no covariance to hold.
_MORE_ROOM = 5


@dataclass(frozen=True, eq=False)
class FittedGroups:
    """Some groups with their item parameters, wherever those came from."""

    data: Dataset
    fit: Fit
    notes: tuple[str, ...]


def require_normal_trait(trait: str | None) -> None:
    if trait is not None and trait_of(trait) is not NORMAL:
        raise DifAnchorError("Tables and banks are linked under a normal trait. Leave out trait= (--trait).")


def require_model(table: Parameters, model: str) -> None:
    """Refuse a model under which the table's numbers would mean something else."""
    family = family_of(model)
    ordered = len(table.owners) > len(table.items)
    require_normal_trait(family.trait)
    guessed = any(block.name == GUESSING for block in family.further)
    graded = None if table.model is None else family_of(table.model).graded
    clashes = {
        "items with categories": family.answers is Answers.CONTINUOUS,
        "ordered items": ordered and family.answers is Answers.BINARY,
        "slopes other than 1": family.unit_slopes and not table.unit_slopes,
        "chances of guessing": table.guessing.any() and not guessed,
        "graded items": ordered and graded is True and not family.graded,
        "partial credit items": ordered and graded is False and family.graded,
        "boundaries that are out of order": family.graded and not is_in_order(table),
    }
    if clash := next(compress(clashes, clashes.values()), None):
        raise DifAnchorError(
            f"The table has {clash}, which the model {family.name!r} does not take. Check model= (--model)."
        )


def is_in_order(table: Parameters) -> bool:
    """A graded item's intercepts rise."""
    return not (np.diff(table.intercepts, axis=1)[:, table.levels[1:] > 1] <= 0).any()


def aligned(table: Parameters, items: Sequence[str], owners: Indices) -> Parameters:
    """The table over these items, in any letter case. An item that it lacks, or has with other categories, is empty."""
    position_of = {fold(item): at for at, item in enumerate(table.items)}
    position_of |= {item: at for at, item in enumerate(table.items)}
    found = np.array([position_of.get(item, position_of.get(fold(item), -1)) for item in items], dtype=np.intp)
    present = (found >= 0) & (np.bincount(table.owners)[found] == np.bincount(owners))
    levels = boundary_levels(owners) - 1
    lines = (np.searchsorted(table.owners, found[owners]) + levels) * present[owners]

    def of_items(values: Floats) -> Floats:
        return np.where(present, values[:, found], np.nan)

    return replace(
        table,
        items=tuple(items),
        owners=owners,
        slopes=of_items(table.slopes),
        slope_errors=of_items(table.slope_errors),
        values=np.where(present[owners], table.values[:, lines], np.nan),
        errors=np.where(present[owners], table.errors[:, lines], np.nan),
        guessing=np.nan_to_num(of_items(table.guessing)),
    )


def as_fitted(table: Parameters, model: str) -> FittedGroups:
    """On the table's own scales. A group without errors has zeros in the covariance, if there is any."""
    _require_room(table)
    data = _dataset(table)
    layout, n_groups = data.layout(model), len(table.groups)
    covariance, notes = None, []
    if table.has_errors.any():
        covariance, persons = implied_covariance(table, layout)
        notes = list(_error_notes(table, persons))
    guessing = np.where(table.seen, guessing_logits(table.guessing), np.nan)[:, binary_items(table.owners)]
    further = dict.fromkeys(layout.further, guessing)
    moments = np.zeros(n_groups), np.ones(n_groups)
    fit = Fit(table.slopes, table.intercepts, *moments, np.nan, True, covariance, further=further)
    return FittedGroups(data, fit, tuple(notes))


def as_configural(table: Parameters, model: str) -> FittedGroups:
    """Each group on the scale of its own trait: mean 0 and, unless slopes are 1, variance 1."""
    notes = []
    if table.has_errors.any() and not table.has_errors.all():
        lacking = listing(compress(table.groups, ~table.has_errors))
        notes.append(Note("errors_implied", f"The table's errors were not used, since those of {lacking} are lacking."))
        table = replace(table, errors=table.errors * np.nan)
    elif np.isfinite(table.errors).any() and not table.has_errors.any():
        notes.append(Note("errors_implied", "The table's errors were not used, since it has none for its slopes."))
    fitted = as_fitted(table, model)
    layout = fitted.data.layout(model)
    if np.isnan(table.means).any():
        moments = "mean 0" if layout.unit_slopes else "mean 0 and SD 1"
        sentence = f"Took each group to have {moments} on its own scale, as after a calibration of that group alone."
        notes.append(Note("parameters_read", sentence))
    fit = _standardized(fitted.fit, layout, np.nan_to_num(table.means), np.nan_to_num(table.variances, nan=1))
    return FittedGroups(fitted.data, fit, (*table.notes, *notes, *fitted.notes))


def _standardized(fit: Fit, layout: Layout, means: Floats, variances: Floats) -> Fit:
    """The slope becomes slope * SD, and the intercept intercept - slope * mean."""
    sds = np.ones_like(variances) if layout.unit_slopes else np.sqrt(variances)
    covariance = fit.factored_covariance
    if covariance is not None and (means.any() or (sds != 1).any()):
        columns = np.arange(layout.width)
        jacobians = np.tile(np.eye(layout.width), (len(means), 1, 1))
        jacobians[:, columns[layout.slopes], columns[layout.slopes]] = sds[:, None]
        jacobians[:, columns[layout.intercepts], columns[layout.slopes][layout.owners]] = -means[:, None]
        covariance = covariance.transformed(jacobians)
    return replace(
        fit,
        slopes=fit.slopes * sds[:, None],
        intercepts=fit.intercepts - fit.slopes[:, layout.owners] * means[:, None],
        variances=variances / sds**2,
        covariance=covariance,
    )


def _dataset(table: Parameters) -> Dataset:
    categories = tuple(tuple(range(size + 1)) for size in np.bincount(table.owners).tolist())
    return Dataset(
        groups=table.groups,
        samples=table.groups,
        persons=(0,) * len(table.groups),
        items=table.items,
        categories=categories,
        category_scores=categories,
        calibrated=table.items,
        owners=tuple(table.owners.tolist()),
        answered=tuple(map(tuple, table.seen.astype(int).tolist())),
        score_sums=((0,) * len(table.items),) * len(table.groups),
        exclusions=(),
        domains=(),
        design="",
        covariate=None,
        files=table.files,
    )


def _require_room(table: Parameters) -> None:
    room = MAX_SIZE * (1 if table.has_errors.any() else _MORE_ROOM)
    if len(table.groups) * len(table.owners) ** 2 > room:
        without = " Or leave out the standard errors." * bool(table.has_errors.any())
        raise DifAnchorError(
            f"The table is too large: {len(table.groups)} groups can share at most "
            f"{int((room / len(table.groups)) ** 0.5):,} category boundaries, and these share {len(table.owners):,}. "
            f"Choose fewer with groups= (--groups).{without}"
        )


def _error_notes(table: Parameters, persons: Floats) -> Iterator[str]:
    sizes = (f"{float(f'{n:.2g}'):,.0f} in {group}" for group, n in zip(table.groups, persons, strict=True) if n > 0)
    yield Note(
        "errors_implied",
        f"A table has no covariances, so they were taken from the item model. Its errors are those of about this many "
        f"persons: {listing(sizes, 6)}.",
    )
    lacking = (np.isnan(table.errors) & np.isfinite(table.values))[table.has_errors].any(axis=0)
    if lacking.any():
        names = listing(table.items[item] for item in np.unique(table.owners[lacking]))
        yield Note("errors_implied", f"Errors of {names} are lacking, and were taken to be like the other items'.")


def stacked(first: Covariance, second: Covariance) -> Covariance:
    """Of two independent sets of groups."""

    def factor(upper: Floats, lower: Floats) -> Floats:
        upper_padded = np.pad(upper, ((0, 0), (0, 0), (0, lower.shape[2])))
        return np.concatenate([upper_padded, np.pad(lower, ((0, 0), (0, 0), (upper.shape[2], 0)))])

    blocks = np.concatenate([first.blocks, second.blocks])
    return Covariance(blocks, factor(first.left, second.left), factor(first.right, second.right))
