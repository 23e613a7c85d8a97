"""One item's curves in the reference and a focal group, with what the groups were seen to score."""

from typing import NamedTuple

import numpy as np

from dif_anchor.analyses.review.gaps import expected_score
from dif_anchor.analyses.review.record import ReviewRecord
from dif_anchor.arrays import Floats


class ItemCurves(NamedTuple):
    """On the reference's scale. Each pair has the reference first, and `top` is the item's highest score."""

    traits: Floats
    scores: tuple[Floats, Floats]
    band_traits: tuple[Floats, Floats]
    band_scores: tuple[Floats, Floats]
    top: int


def curves_of(record: ReviewRecord, item_name: str, group_name: str) -> ItemCurves:
    layout, observed, parameters = record.layout, record.observed, record.fit.parameters
    group, item = record.data.groups.index(group_name), record.data.calibrated.index(item_name)
    own = next(each for each in record.focal if each.group == group)
    at = int(np.searchsorted(own.items, item))
    mean, sd = own.gaps.means[at], own.gaps.sds[at]
    reaches = 2.7 * np.sqrt(record.fit.variances[[0, group]]) * [1, sd]
    traits = np.linspace(min(-reaches[0], mean - reaches[1]), max(reaches[0], mean + reaches[1]), 61)
    of_reference = expected_score(layout, parameters[0], item, traits)
    of_focal = expected_score(layout, parameters[group], item, (traits - mean) / sd)
    return ItemCurves(
        traits,
        (of_reference, of_focal),
        (observed.band_traits[0, item], mean + sd * observed.band_traits[group, item]),
        (observed.band_scores[0, item], observed.band_scores[group, item]),
        len(layout.boundaries(item)),
    )
