"""From responses to the record of a review: each focal group's anchor, and all that is measured against it."""

from collections.abc import Iterator, Sequence

import numpy as np

from dif_anchor.analyses.anchored.effects import GRADE_LIMITS
from dif_anchor.analyses.link.configural import Configural
from dif_anchor.analyses.link.finding import find
from dif_anchor.analyses.review.gaps import GroupPair, item_gaps
from dif_anchor.analyses.review.mantel_haenszel import mantel_haenszel
from dif_anchor.analyses.review.record import FocalReview, ItemGaps, ObservedScores, ReviewRecord
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import given
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.anchoring import choose_anchor
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.comparison import LEVEL, adjusted
from dif_anchor.method.posterior import Population, posteriors
from dif_anchor.model.covariance import Covariance
from dif_anchor.notes import Note
from dif_anchor.presentation.document import named
from dif_anchor.progress import tracked
from dif_anchor.text import listing
from dif_anchor.threads import one_blas_thread

# A set that gives a clearly different answer contests the largest from this share of its size.
_RIVAL_SIZE = 2 / 3
_BAND_EDGES = np.array([-1.5, -0.9, -0.3, 0.3, 0.9, 1.5])
"""In the group's own standard deviations."""
_FEWEST_IN_BAND = 10


def review_of(calibration: Calibration, configural: Configural, wanted: Sequence[object], seed: int) -> ReviewRecord:
    """Without a `wanted` anchor, each focal group has the largest set that it shares with the reference."""
    if configural.covariance is None:
        raise DifAnchorError(
            f"A review needs standard errors, and the backend {calibration.backend.name!r} gives none for these data. "
            "Use backend='native' (--backend)."
        )
    data = configural.data
    anchor = choose_anchor(calibration, wanted).items if wanted else ()
    focal, failures = [], []
    with one_blas_thread():
        for group, label in enumerate(tracked(data.groups[1:], "groups"), 1):
            try:
                focal.append(_against_reference(calibration, configural, configural.covariance, group, anchor, seed))
            except DifAnchorError as error:
                failures.append(Note("pair_failed", f"{label} was not reviewed against {data.groups[0]}. {error}"))
        if not focal:
            raise DifAnchorError(failures[0])
        observed = _observed_in(calibration)
    return ReviewRecord(
        model=configural.model,
        provenance=configural.provenance,
        data=data,
        fit=configural.fit,
        anchor=tuple(data.calibrated[item] for item in anchor),
        focal=tuple(focal),
        observed=observed,
        seed=seed,
        notes=(*configural.general_notes, *failures, *_own_notes(calibration, focal)),
        checks=configural.checks,
    )


def _against_reference(
    calibration: Calibration,
    configural: Configural,
    covariance: Covariance,
    group: int,
    anchor: Sequence[int],
    seed: int,
) -> FocalReview:
    df = configural.fit.df_of(group)
    pair = GroupPair.of(calibration, covariance, group, df)
    if not anchor:
        in_anchor, outside, contested = _largest_set(configural, group, pair.items, seed)
        in_anchor, gaps = _purified(pair, in_anchor)
    else:
        in_anchor, outside, contested = np.isin(pair.items, anchor), np.full(len(pair.items), np.nan), False
        if not in_anchor.any():
            raise DifAnchorError("They share no anchor item. Choose another reference with groups= (--groups).")
        gaps = item_gaps(pair, in_anchor)
    by_counts = mantel_haenszel(calibration.responses, group, pair.items, in_anchor, df)
    return FocalReview(group, pair.items, in_anchor, outside, contested, gaps, by_counts)


def _purified(pair: GroupPair, largest: Flags) -> tuple[Flags, ItemGaps]:
    """The set less its members whose shift is clear and large, as long as most of it remains; and the gaps from that.

    A minority that shares a shift can pass for scatter within one set, and would then hide part of its own DIF.
    """
    anchor, limit = largest, GRADE_LIMITS[0] * pair.layout.family.intercept_scale
    while True:
        gaps = item_gaps(pair, anchor)
        shifted = (np.abs(gaps.shifts) >= limit) & (adjusted(gaps.shift_p_values, "bh") <= LEVEL)
        kept = anchor & ~shifted
        if kept.sum() == anchor.sum() or kept.sum() <= largest.sum() / 2:
            return anchor, gaps
        anchor = kept


def _largest_set(configural: Configural, group: int, items: Indices, seed: int) -> tuple[Flags, Floats, bool]:
    """For these items: whether each is in the set, and the chance that it is not; and whether it is contested."""
    findings = find(configural.calibrations.of(np.array([0, group]), items), seed=seed)
    names = [configural.data.calibrated[item] for item in items]
    sets = dict(zip(findings.items, findings.cells.sets[1].tolist(), strict=True))
    inside = dict(zip(findings.items, findings.cells.in_largest[1].tolist(), strict=True))
    in_set = np.array([sets.get(name) == 1 for name in names])
    outside = 1 - np.array([inside.get(name, np.nan) for name in names])
    has_rival = any(own.apart and len(own.items) >= _RIVAL_SIZE * in_set.sum() for own in findings.sets[1:])
    return in_set, outside, bool(has_rival or outside[in_set].mean() > 0.5)


def _observed_in(calibration: Calibration) -> ObservedScores:
    """What each group scored on each item: overall, and in bands of the trait."""
    if calibration.responses.covariate is not None:
        # Nobody stands exactly at the two values that are compared.
        cells = calibration.configural.slopes.shape
        bands = np.full((*cells, len(_BAND_EDGES) + 1), np.nan)
        return ObservedScores(np.full(cells, np.nan), bands, bands)
    by_group = [_observed_in_group(calibration, group) for group in range(len(calibration.responses.samples))]
    return ObservedScores(*map(np.array, zip(*by_group, strict=True)))


def _observed_in_group(calibration: Calibration, group: int) -> tuple[Floats, Floats, Floats]:
    """As for PISA's item fit, a person counts in each band by the posterior chance of being there."""
    sample, layout = calibration.responses.samples[group], calibration.layout
    population = Population.of(calibration.configural, layout, group)
    weights = sample.weights_or_ones
    of_bands = np.zeros((4, layout.n_items, len(_BAND_EDGES) + 1))
    overall = np.zeros((2, layout.n_items))
    for chunk in posteriors(population, sample.scores, None):
        nodes, own = chunk.grid.nodes, weights[chunk.persons, None]
        in_band = 1.0 * (np.searchsorted(_BAND_EDGES, nodes)[:, None] == np.arange(len(_BAND_EDGES) + 1))
        above_floor = chunk.weights * (1 - chunk.at_floor[:, None])
        chances = above_floor @ in_band
        answered = 1.0 * given(chunk.scores)
        scores = np.where(answered, chunk.scores, 0.0)
        traits = above_floor @ (in_band * nodes[:, None])
        sums = answered @ chances, answered @ (own * chances), answered @ (own * traits), scores @ (own * chances)
        of_bands[:, population.items] += sums
        overall[:, population.items] += answered @ own[:, 0], scores @ own[:, 0]
    persons, mass, traits, scores = of_bands
    mass[persons < _FEWEST_IN_BAND] = np.nan
    mean_scores = overall[1] / np.where(overall[0] > 0, overall[0], np.nan)
    return mean_scores, population.means + population.sds * traits / mass, scores / mass


def _own_notes(calibration: Calibration, focal: list[FocalReview]) -> Iterator[str]:
    responses = calibration.responses
    names = np.array(responses.items, dtype=object)
    if unshared := sorted(set(range(len(names))).difference(*(own.items.tolist() for own in focal))):
        yield Note(
            "item_untested",
            f"There is no row for {listing(names[unshared], 20)}: a row needs answers from the reference and from a "
            "focal group.",
        )
    if alone := sorted({item for own in focal for item in own.items[np.isnan(own.gaps.shifts)].tolist()}):
        yield Note("item_untested", f"{listing(names[alone])} cannot be judged, since the anchor holds no other item.")
    falling = np.argwhere(calibration.configural.slopes.T <= 0)
    if cells := [f"{names[item]} in {named(responses.groups[group])}" for item, group in falling]:
        yield Note(
            "key_doubtful",
            f"Scores do not rise with the trait on {listing(cells, 20)}. Check the key; a "
            "reverse-keyed item belongs in reverse= (--reverse).",
        )
    if contested := [named(responses.groups[own.group]) for own in focal if own.contested]:
        yield Note(
            "weak_anchor",
            f"For {listing(contested)}, the data leave open which items form the "
            "largest set. Another set would flag other items: see link(), or name an anchor= (--anchor).",
        )
