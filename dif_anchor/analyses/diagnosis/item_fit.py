"""Whether the model holds within each group, as the method assumes: item fit and local independence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dif_anchor.analyses.diagnosis.dependence import LEAST_ITEMS, dependence_of
from dif_anchor.analyses.diagnosis.fit_indices import FitIndices, fit_indices
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import Backend
from dif_anchor.data.responses import Responses, given
from dif_anchor.errors import DifAnchorError, is_number
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.checks.checking import checks_of
from dif_anchor.method.checks.dimensions import LEAST_PAIR_PERSONS
from dif_anchor.method.checks.evidence import SampleEvidence
from dif_anchor.method.notes import calibration_notes, rising_where_seen
from dif_anchor.method.posterior import Posteriors, posteriors
from dif_anchor.method.record import Dataset, ModelCheck, Provenance
from dif_anchor.method.recording import dataset_of, provenance_of
from dif_anchor.model.linear import Linear
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing
from dif_anchor.threads import one_blas_thread

_FEW_ANSWERS = 200


def curve_sums(chunk: Posteriors, weights: Floats) -> Floats:
    """2 x lines x nodes: the expected takers, and how many more of them reach the category than the model says."""
    model = chunk.population.model
    spread = chunk.weights * weights[:, None]
    answered = given(chunk.scores).astype(float)
    takers = (weights @ chunk.weights)[None].repeat(len(answered), axis=0) if answered.all() else answered @ spread
    takers = takers[model.owners]
    if isinstance(model, Linear):
        observed = np.nan_to_num(chunk.scores) @ spread
    else:
        observed = (chunk.scores[model.owners] >= model.levels[:, None]) @ spread
    if chunk.reached.shape[1] == 1:
        return np.array([takers, observed - takers * chunk.reached[:, 0]])
    return np.array([takers, observed - np.einsum("lp,pn,lpn->ln", answered[model.owners], spread, chunk.reached)])


def rmsd(sums: Floats, chunk: Posteriors) -> Floats:
    """Per item: the root of the squared gap, averaged over its categories and over the group's distribution."""
    model, (takers, excess) = chunk.population.model, sums
    gaps = np.divide(excess, takers, out=np.zeros_like(excess), where=takers > 0)
    if isinstance(model, Linear):
        # Two item SDs are the range of a binary item of medium difficulty, so one threshold serves both.
        gaps /= 2
    # A category's chance is that of reaching it less that of reaching the next; the lowest takes the rest.
    is_first = (model.levels == 1)[:, None]
    following = np.roll(np.where(is_first, 0, gaps), -1, axis=0)
    squares = model.by_item((gaps - following) ** 2 + is_first * gaps**2)
    return np.sqrt(squares @ np.exp(chunk.grid.log_weights) / (np.bincount(model.owners) + 1))


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of items that somebody answered both of. Q3 is NaN if too few did."""

    first: Indices
    second: Indices
    persons: Indices
    q3: Floats
    correlations: Floats
    """Of the residuals at the true trait."""
    dependent: Flags

    @property
    def excess(self) -> Floats:
        """Q3 less its average, which lies below 0 because the trait was estimated from the same answers."""
        known = self.q3[np.isfinite(self.q3)]
        return self.q3 - (known.mean() if len(known) else 0.0)


def residual_sums(chunk: Posteriors, weights: Floats) -> Floats:
    """5 x items x items. Over those who answered both: the sums of 1, w, w x, w x^2 and w x y."""
    own = chunk.population
    answered = given(chunk.scores)
    residuals = chunk.scores - own.model.expected_scores(own.slopes * chunk.mean + own.offsets)
    residuals[~answered] = 0
    weighted = residuals * weights
    squares = weighted * residuals
    sums = np.empty((5, len(answered), len(answered)))
    both = np.ones((len(weights), 1)) if answered.all() else answered.T.astype(float)
    sums[0] = both.T @ both
    sums[1] = both.T * weights @ both
    sums[2] = weighted @ both
    sums[3] = squares @ both
    sums[4] = weighted @ residuals.T
    return sums


def pairs_of(sums: Floats, source: SampleEvidence, threshold: float) -> Pairs:
    first, second = np.triu(sums[0], 1).nonzero()
    persons, total, x, xx, xy = sums[:, first, second]
    y, yy = sums[2:4, second, first]
    spread = np.sqrt(np.abs((xx - x**2 / total) * (yy - y**2 / total)))
    spread[(persons < LEAST_PAIR_PERSONS) | (spread <= 1e-12 * total)] = np.nan
    q3 = (xy - x * y / total) / spread
    items, dependence = source.population.items, dependence_of(source, first, second, threshold)
    return Pairs(
        items[first], items[second], persons.astype(np.intp), q3, dependence.correlations, dependence.dependent
    )


@dataclass(frozen=True, eq=False)
class GroupCheck:
    """Over the calibrated items that the group saw, which `items` and the pairs count by position."""

    label: str
    items: Indices
    answered: Indices
    rmsd: Floats
    pairs: Pairs


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    model: str
    provenance: Provenance
    data: Dataset
    rmsd_threshold: float
    q3_threshold: float
    groups: tuple[GroupCheck, ...]
    fit: tuple[FitIndices, ...]
    """Of the configural, metric and scalar model, and of the strict one if the family has it."""
    checks: Sequence[ModelCheck]
    notes: tuple[str, ...]


def check_model(
    responses: Responses, model: str, backend: str | Backend, rmsd_threshold: float, q3_threshold: float
) -> Diagnostics:
    """Check the configural fit, in which every group has its own parameters."""
    thresholds = _threshold("rmsd", rmsd_threshold), _threshold("q3", q3_threshold)
    calibration = calibrate(responses, model, backend, errors=False)
    used, layout, configural = calibration.responses, calibration.layout, calibration.configural
    with one_blas_thread():
        sources = (SampleEvidence(used, at, layout, configural) for at in range(len(used.samples)))
        groups = tuple(check_group(source, thresholds[1]) for source in sources)
        fit, fit_notes = fit_indices(calibration)
    doubts = [note for group in groups for note in _doubts(group, used.items)]
    # A diagnosis has no clusters, so an item that some groups lack is not left out of anything.
    notes = tuple(dict.fromkeys([*calibration_notes(calibration, rising_where_seen(calibration)), *doubts, *fit_notes]))
    described = provenance_of(calibration), dataset_of(calibration)
    return Diagnostics(model, *described, *thresholds, groups, fit, checks_of(calibration), notes)


def check_group(source: SampleEvidence, threshold: float) -> GroupCheck:
    sample, items = source.sample, source.population.items
    weights = sample.weights_or_ones
    curves = residuals = np.zeros(1)
    for chunk in posteriors(source.population, sample.scores, source.responses.shares(sample)):
        above_floor = weights[chunk.persons] * (1 - chunk.at_floor)
        curves = curves + curve_sums(chunk, above_floor)
        residuals = residuals + residual_sums(chunk, above_floor)
    pairs = pairs_of(residuals, source, threshold)
    return GroupCheck(sample.label, items, sample.answered[items], rmsd(curves, chunk), pairs)


def _threshold(name: str, value: object) -> float:
    if not is_number(value, 0, 1):
        raise DifAnchorError(f"{name}_threshold (--{name}-threshold) must be a number from 0 to 1, not {value!r}.")
    return float(value)


def _doubts(group: GroupCheck, names: tuple[str, ...]) -> list[str]:
    notes: list[str] = []
    if sparse := [names[item] for item in group.items[group.answered < _FEW_ANSWERS]]:
        notes.append(
            Note(
                "few_answers",
                f"Fewer than {_FEW_ANSWERS} persons in {group.label} answered {listing(sparse)}. "
                "With so few, chance alone raises the RMSD.",
            )
        )
    if len(group.items) < LEAST_ITEMS:
        sentence = f"With fewer than {LEAST_ITEMS} items, two that depend on each other cannot be told from the trait."
        notes.append(Note("few_items", sentence))
    if unknown := int(np.isnan(group.pairs.q3).sum()):
        notes.append(
            Note(
                "few_answers",
                f"Q3 is empty for {counted(unknown, 'pair')} of items in {group.label}: fewer than "
                f"{LEAST_PAIR_PERSONS} persons answered both, or their residuals do not vary.",
            )
        )
    return notes
