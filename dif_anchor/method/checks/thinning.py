"""A part of a large sample. A misfit that matters in the whole shows plainly in the part, at a fraction of the cost."""

from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import Responses, Sample

_LEAST_PERSONS = 2000
_LEAST_PER_PARAMETER = 12
_LEAST_SHARE = 1 / 8
_CHUNK_ROWS = 4096


def thinned(responses: Responses) -> Responses:
    """The persons that are kept do not depend on the order of the rows, the columns or the groups."""
    least = max(_LEAST_PERSONS, _LEAST_PER_PARAMETER * (len(responses.items) + len(responses.owners)))
    sizes = [max(least, int(len(sample.scores) * _LEAST_SHARE)) for sample in responses.samples]
    if all(len(sample.scores) <= size for sample, size in zip(responses.samples, sizes, strict=True)):
        return responses
    salts = np.empty(len(responses.items))
    salts[np.argsort(responses.items)] = np.random.default_rng(0).integers(2**30, size=len(salts))
    samples = (_part(sample, size, salts) for sample, size in zip(responses.samples, sizes, strict=True))
    return replace(responses, samples=tuple(samples))


def _part(sample: Sample, size: int, salts: Floats) -> Sample:
    """Evenly spaced persons in the order of a hash of their answers. Its terms are whole, so their sum is exact."""
    n_persons = len(sample.scores)
    if n_persons <= size:
        return sample
    chunks = np.split(sample.scores, range(_CHUNK_ROWS, n_persons, _CHUNK_ROWS))
    hashes = np.concatenate([_whole(chunk) @ salts for chunk in chunks]) % (2**31 - 1)
    ties = [own for own in (sample.covariate, sample.weights) if own is not None]
    rows = np.lexsort((*ties, hashes))[((np.arange(size) + 0.5) * n_persons / size).astype(np.intp)]
    part = sample.take(np.sort(rows))
    # Without any answer to an item that few were given, the part would no longer fit the model's layout.
    return part if np.array_equal(part.answered > 0, sample.answered > 0) else sample


def _whole(scores: Scores) -> Floats:
    """Continuous items are standardised, so hundredths tell persons apart."""
    return np.asarray(np.nan_to_num(scores * 100).round() if scores.dtype.kind == "f" else scores, dtype=float)
