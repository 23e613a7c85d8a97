"""Expected item scores as functions of the trait."""

from collections.abc import Sequence

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.record import Estimates
from dif_anchor.model.families import item_model
from dif_anchor.model.logistic import Logistic

# Chances are 0 or 1 long before this, and exponentials overflow soon after.
_MAX_LOGIT = 600.0


def expected_scores(estimates: Estimates, model: str, owners: Sequence[int] | Indices, theta: Floats) -> Floats:
    """Groups x items x theta, on the fit's own scale; NaN where a group never saw the item.

    `owners` is `Dataset.owners`. The sum over the items that all groups saw is the test's curve.
    """
    items = item_model(model, np.asarray(owners, dtype=np.intp))
    rows = zip(estimates.slopes, estimates.intercepts, strict=True)
    return np.array([item_curves(items, slopes, intercepts, theta) for slopes, intercepts in rows])


def item_curves(model: Logistic, slopes: Floats, intercepts: Floats, theta: Floats) -> Floats:
    """Items x theta: one group's expected scores."""
    return by_item(model, at_logits(model, np.outer(slopes[model.owners], theta) - intercepts[:, None])[1])


def at_logits(model: Logistic, logits: Floats) -> tuple[Floats, Floats]:
    """`at_nodes` for lines x any shape. In every model, the second array is the chance of reaching each category."""
    log_wrong, reached = model.at_nodes(logits.clip(-_MAX_LOGIT, _MAX_LOGIT).reshape(len(logits), -1))
    return log_wrong.reshape(logits.shape), reached.reshape(logits.shape)


def by_item(model: Logistic, of_lines: Floats) -> Floats:
    """Add up the first axis within items."""
    firsts = np.flatnonzero(model.levels == 1)
    return of_lines if len(firsts) == len(of_lines) else np.add.reduceat(of_lines, firsts)
