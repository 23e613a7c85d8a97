"""The trait along a covariate: its mean as a line or a curve, and its SD, each with a band."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Covariate
from dif_anchor.method.comparison import comparison, is_dependable
from dif_anchor.method.record import Analysis, Curve, Dataset, Estimates
from dif_anchor.method.shapes import trend_of
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.palette import FAINT, INK, cluster_style
from dif_anchor.presentation.figures.style import new_figure, styled
from dif_anchor.presentation.shapes import means_along

_MOST_BANDS = 6
_ENDS = ("", "_lower", "_upper")


class Course(NamedTuple):
    """The trait under one anchor or assumption. `comparison` holds the columns of its variance ratio."""

    curve: Curve
    comparison: Mapping[str, float]

    @classmethod
    def of(cls, estimates: Estimates) -> "Course":
        return cls(trend_of(estimates), comparison(estimates, 1))

    def bands(self, covariate: Covariate, values: Floats) -> Floats:
        """(Mean, ratio of SDs) x (estimate, one end, the other end) x values."""
        means = means_along(self.curve, covariate, values)
        steps = (values - covariate.origin) / covariate.step
        ratios = [self.comparison["variance_ratio" + end] ** (steps / 2) for end in _ENDS]
        return np.array([[means["mean" + end] for end in _ENDS], ratios])


def trend_figure(analysis: Analysis) -> Figure:
    fits = {number: anchor.estimates for number, anchor in enumerate(analysis.anchors, 1)}
    courses = {number: Course.of(fit) for number, fit in fits.items() if is_dependable(fit)}
    scalar = analysis.models[2] if analysis.provenance.exact else None
    lines = f"Each numbered line takes one cluster as the anchor{', the dashed one all items' * (scalar is not None)}."
    if len(courses) < len(fits):
        lines += " Clusters whose fit failed, or that are too weak to link, are left out."
    dashed = None if scalar is None else Course.of(scalar)
    return trend_of_courses(analysis.data, analysis.settings.model, "each cluster", lines, courses, dashed=dashed)


@styled()
def trend_of_courses(
    data: Dataset,
    model: str,
    under: str,
    lines: str,
    courses: Mapping[int, Course],
    *,
    labels: Sequence[str] = (),
    dashed: Course | None = None,
) -> Figure:
    """`lines` says what they are. With `labels` they get a legend, and else their numbers, which are clusters'."""
    covariate = data.covariate
    assert covariate is not None
    note = (
        f"{lines} All is relative to {data.groups[0]}. The model makes the mean "
        f"{'a parabola' if covariate.curved else 'linear'} and the SD exponential. Bands are 95% intervals"
        f"{', drawn for the largest clusters' * (len(courses) > _MOST_BANDS)}."
    )
    figure = new_figure(3.3, f"The trait over {covariate.name} under {under}", note)
    means, spreads = marks.panels(figure, 1, 2, width_ratios=(3, 2))
    values = np.union1d(np.linspace(covariate.lowest, covariate.highest, 61), [covariate.origin])
    bands = {number: course.bands(covariate, values) for number, course in courses.items()}
    for panel, axes in enumerate((means, spreads)):
        axes.axhline(panel, color=FAINT, linewidth=0.7)
        drawn = {
            number: axes.plot(values, own[panel, 0], color=cluster_style(number)[0], linewidth=1.4)[0]
            for number, own in bands.items()
        }
        if dashed is not None:
            axes.plot(values, dashed.bands(covariate, values)[panel, 0], color=INK, linestyle="--", linewidth=1)
        axes.margins(0, 0.05)
        for place, number in enumerate(list(bands)[:_MOST_BANDS]):
            colour = cluster_style(number)[0]
            band = axes.fill_between(values, *bands[number][panel, 1:], color=colour, alpha=0.13, linewidth=0)
            if not labels:
                marks.tag(number, band)
                if place == 0:
                    # A small cluster's wide band would flatten all lines, so only the first band sets the range.
                    axes.set_ylim(axes.get_ylim())
        if not labels:
            for number, line in drawn.items():
                marks.tag(number, line)
            marks.name_line_ends(axes, {number: own[panel, 0, -1] for number, own in bands.items()})
        elif axes is means:
            axes.legend(drawn.values(), labels, fontsize=8)
        axes.set_xlabel(marks.short_names([covariate.name], 40)[0])
    means.set(title="Mean", ylabel=f"Difference ({marks.mean_unit(model)})")
    spreads.set(title="Standard deviation", ylabel="Ratio")
    return figure
