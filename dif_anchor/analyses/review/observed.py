"""What each group scored on each item: overall, and in bands of the trait."""

import numpy as np

from dif_anchor.analyses.review.record import ObservedScores
from dif_anchor.arrays import Floats
from dif_anchor.data.responses import given
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.posterior import Population, posteriors

_EDGES = np.array([-1.5, -0.9, -0.3, 0.3, 0.9, 1.5])
"""Of the bands, in the group's own standard deviations."""
FEWEST_IN_BAND = 10


def observed_in(calibration: Calibration) -> ObservedScores:
    """Along a covariate, nobody stands exactly at the two values that are compared, so nothing is observed."""
    if calibration.responses.covariate is not None:
        cells = calibration.configural.slopes.shape
        bands = np.full((*cells, len(_EDGES) + 1), np.nan)
        return ObservedScores(np.full(cells, np.nan), bands, bands)
    by_group = [_of_group(calibration, group) for group in range(len(calibration.responses.samples))]
    return ObservedScores(*map(np.array, zip(*by_group, strict=True)))


def _of_group(calibration: Calibration, group: int) -> tuple[Floats, Floats, Floats]:
    """As for PISA's item fit, a person counts in each band by the posterior chance of being there."""
    sample, layout = calibration.responses.samples[group], calibration.layout
    population = Population.of(calibration.configural, layout, group)
    weights = sample.weights_or_ones
    of_bands = np.zeros((4, layout.n_items, len(_EDGES) + 1))
    overall = np.zeros((2, layout.n_items))
    for chunk in posteriors(population, sample.scores, None):
        nodes, own = chunk.grid.nodes, weights[chunk.persons, None]
        in_band = 1.0 * (np.searchsorted(_EDGES, nodes)[:, None] == np.arange(len(_EDGES) + 1))
        above_floor = chunk.weights * (1 - chunk.at_floor[:, None])
        chances = above_floor @ in_band
        answered = 1.0 * given(chunk.scores)
        scores = np.where(answered, chunk.scores, 0.0)
        traits = above_floor @ (in_band * nodes[:, None])
        sums = answered @ chances, answered @ (own * chances), answered @ (own * traits), scores @ (own * chances)
        of_bands[:, population.items] += sums
        overall[:, population.items] += answered @ own[:, 0], scores @ own[:, 0]
    persons, mass, traits, scores = of_bands
    mass[persons < FEWEST_IN_BAND] = np.nan
    mean_scores = overall[1] / np.where(overall[0] > 0, overall[0], np.nan)
    return mean_scores, population.means + population.sds * traits / mass, scores / mass
