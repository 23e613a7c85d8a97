"""A separate calibration, as another program would deliver it."""

import numpy as np

from dif_anchor.backend import GroupEstimates
from dif_anchor.fitting.newton import maximize
from dif_anchor_native import GroupLikelihood


def exact(group):
    signs = np.repeat([1, -1], len(group.items))
    peak = maximize(GroupLikelihood(group.scores), signs.clip(0).astype(float))
    slopes, intercepts = (peak.location * signs).reshape(2, -1)
    return GroupEstimates(slopes, intercepts, np.linalg.inv(peak.information) * np.outer(signs, signs), peak.value)
