"""A pass over persons who each met lines of their own: through gaps in their answers, or under the graded model."""

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.posterior import Posterior
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.booklets import Booklet, Chunk
from dif_anchor_native.information import assemble, centred, weighted_gram
from dif_anchor_native.tables import Sums, Tables


def sum_with_gaps(booklet: Booklet, tables: Tables, *, information: bool) -> Sums:
    n_lines = len(booklet.lines)
    _, n_nodes, n_points = tables.right.shape
    values, observed, everybody = np.zeros(n_points), np.zeros((n_points, n_lines)), np.zeros((n_nodes, n_points))
    takers = np.zeros((n_lines, n_nodes, n_points))
    total = None
    for chunk, posterior in zip(booklet.chunks, tables.posteriors(booklet), strict=True):
        assert chunk.met is not None
        if information:
            lost = lost_with_gaps(chunk, tables.grid, tables.right[booklet.lines, :, 0], posterior)
            total = lost if total is None else total + lost
        moments = posterior.moments.reshape(len(posterior.moments), n_points, -1)
        share = chunk.counts / moments[0]
        values += np.vecdot(chunk.counts, posterior.log_likelihoods.reshape(n_points, -1))
        observed += (chunk.rights @ (share * moments[1]).T).T
        everybody += posterior.at_nodes(share)
        persons = posterior.joint
        persons *= share.ravel()
        takers += (chunk.met @ persons.reshape(n_nodes * n_points, -1).T).reshape(takers.shape)
    return Sums(values, observed, everybody, takers, total)


def lost_with_gaps(chunk: Chunk, grid: Quadrature, right: Floats, posterior: Posterior) -> Floats:
    """Each person has items of their own, so a pair of items needs the posteriors of those who saw both."""
    assert chunk.answered is not None
    joint, moments = posterior.joint, posterior.moments
    expectation = np.concatenate([right * grid.nodes, right])
    mean = (expectation @ joint).reshape(2, *chunk.answered.shape)
    mean *= chunk.answered
    of_mean = weighted_gram(mean.reshape(len(expectation), -1), chunk.counts, 1 / moments[0])
    square = _pairwise_squares(chunk.answered, joint * (chunk.counts / moments[0]), grid, right)
    moved = (expectation @ centred(chunk, grid, joint, moments)).reshape(mean.shape)
    moved *= chunk.answered
    cross = chunk.rights @ moved.reshape(len(expectation), -1).T
    return assemble(chunk, moments, square - of_mean, cross)


def _pairwise_squares(answered: Floats, posterior: Floats, grid: Quadrature, right: Floats) -> Floats:
    """The posterior mean of the expectation's outer product, summed over persons."""
    n_lines = len(answered)
    everybody = answered @ posterior.T
    by_person, lines_by_person = np.ascontiguousarray(posterior.T), np.ascontiguousarray(answered.T)
    lower = np.zeros((3, n_lines, n_lines))
    # Sum over those who answered, or subtract those who did not: whichever are fewer.
    common = 2 * answered.sum(axis=1) > answered.shape[1]
    fewer = answered != common[:, None]
    weights = right[:, None] * grid.powers
    for line, subtract in enumerate(common.tolist()):
        rows = fewer[line].nonzero()[0]
        both = lines_by_person[rows, : line + 1].T @ by_person.take(rows, axis=0)
        if subtract:
            np.subtract(everybody[: line + 1], both, out=both)
        both *= right[: line + 1]
        lower[:, line, : line + 1] = weights[line] @ both.T
    plain, once, twice = lower + np.tril(lower, -1).transpose(0, 2, 1)
    return np.vstack([np.hstack([twice, once]), np.hstack([once, plain])])
