"""Item and test curves for a page. Each group's are drawn once, and any anchor only moves them along the trait."""

from collections.abc import Mapping

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.method.record import Dataset
from dif_anchor.model.families import family_of
from dif_anchor.presentation.document import named
from dif_anchor.presentation.figures.palette import FAINT, INK, MUTED
from dif_anchor.report.charts import Axis, Line, Lines, Look, Plot, Rescaling
from dif_anchor.report.page import Aside, Part

REFERENCE, FOCAL, _OTHERS = Look(INK, "reference"), Look("#d55e00", "ring"), Look(FAINT, "thin")
_TRAITS = np.linspace(-5, 5, 41)
_REACH = 3.4
_MOST_LINES = 4000


def rescaling(name: str, data: Dataset, model: str, means: Floats, variance_ratios: Floats) -> Rescaling:
    """From each group's comparison with the reference. With unit slopes a calibration has its own variance already."""
    factors = np.ones(len(means)) if family_of(model).unit_slopes else np.sqrt(variance_ratios)
    groups = data.groups
    return Rescaling(name, dict(zip(groups, means, strict=True)), dict(zip(groups, factors, strict=True)))


def score_axis(top: float, most_steps: int) -> Axis:
    """From 0 to the highest score, with a margin."""
    return Axis("", -0.03 * top, 1.03 * top, most_steps)


def curve_parts(
    data: Dataset, model: str, parameters: Floats, items: Mapping[str, int], rescalings: Mapping[int | None, Rescaling]
) -> list[Part]:
    """`parameters` are the groups' own calibrations, and `items` has each item's cluster."""
    layout, reference = data.layout(model), named(data.groups[0])
    scores = np.array([layout.expected_scores(row, _TRAITS) for row in parameters[: len(data.groups)]])
    unit = "logits" if family_of(model).unit_slopes else "the units of the bank" if data.on_bank else "SDs"
    x = Axis(f"The trait, in {unit}; 0 is the mean {'at' if data.covariate else 'of'} {reference}", -_REACH, _REACH)
    # Many small curves can do with half the points.
    coarse = scores[..., 0].size > _MOST_LINES // 4
    two = len(data.groups) == 2
    looks = [REFERENCE, *[FOCAL if two else _OTHERS] * (len(data.groups) - 1)]
    keys = {f"{reference} (reference)": REFERENCE}
    keys |= {named(data.groups[1]): FOCAL} if two else {"Other groups": Look(MUTED), "The one highlighted": Look.of(2)}

    def plot(title: str, curves: Floats, top: float, cluster: int | None = None) -> Plot:
        stride = 2 if coarse and cluster is not None else 1
        lines = [
            Line(_TRAITS[::stride], curve[::stride], look, group=group)
            for group, look, curve in zip(data.groups, looks, curves, strict=True)
            if np.isfinite(curve).any()
        ]
        y = Axis.over("", curves.ravel()) if data.scales else score_axis(top, 6 if cluster is None else 3)
        return Plot(title, x, y, lines[::-1], cluster)

    score = "answer (in item SDs)" if data.scales else "score"
    tops, shared = np.bincount(data.owners), np.isfinite(scores).all(axis=(0, 2))
    parts: list[Part] = []
    if np.count_nonzero(np.isfinite(scores[..., 0])) > _MOST_LINES:
        parts.append(Aside("There are too many items and groups to draw each item's curves."))
    else:
        note = (
            f"The expected {score} at each level of the trait. Each group's curves come from its own answers, and the "
            "anchor slides and stretches them onto one scale. A gap that remains is DIF, or sampling error."
        )
        plots = [plot(name, scores[:, at], tops[at], items.get(name, 0)) for at, name in enumerate(data.calibrated)]
        parts.append(Lines("Item curves", note, plots, keys, rescalings))
    if shared.any():
        total = plot(f"Expected total {score}", scores[:, shared].sum(axis=1), int(tops[shared].sum()))
        note = f"The sum over the {shared.sum()} items that no group lacks. A gap is what their DIF adds up to."
        parts.append(Lines("Test curves", note, [total], keys, rescalings))
    return parts
