"""The words that summaries share: the data and settings, and the group comparison under anchors."""

import math
from collections.abc import Mapping, Sequence

from dif_anchor.data.responses import ALONE
from dif_anchor.method.comparison import QUANTITIES, comparison, is_dependable, is_weak
from dif_anchor.method.record import Analysis, Anchor, Dataset, Estimates, Provenance
from dif_anchor.method.settings import Criterion, Settings
from dif_anchor.model.families import family_of
from dif_anchor.model.traits import FLOOR
from dif_anchor.presentation.document import (
    Block,
    Chapter,
    ClusterCell,
    Grid,
    cluster_cell,
    named,
    number,
    with_interval,
)
from dif_anchor.text import counted, listing

WEAK = "* Too weak to link the groups: the mean difference has a standard error above 1."
WITHOUT_WEAK = " The range over all clusters leaves out those that are too weak to link the groups."
OVERVIEW = "Clusters", "Largest (items)", "Its mean difference", "Over all clusters"
_HEADER = "Items", "Mean difference", "Variance ratio", "Standardized difference"
_MOST_ROWS = 30
_END_ITEMS = 5


def introduction(data: Dataset, model: str, provenance: Provenance) -> Chapter:
    sizes = [f"{label} ({counted(size, 'person')})" for label, size in zip(data.samples, data.persons, strict=True)]
    if data.from_table:
        sizes = [named(label) for label in data.samples]
    if data.on_bank:
        samples = listing(sizes[1:], len(sizes)).replace(
            f"{ALONE} (", "The sample (", int(data.samples[1:] == (ALONE,))
        )
        title, who = f"{samples} on the scale of the bank", list[str]()
    elif data.from_table and len(sizes) == 2:
        title, who = f"{named(data.groups[1], 'Group')} against the reference group {sizes[0]}", []
    elif data.covariate:
        title, who = f"The trend over {data.covariate.name} ({counted(data.persons[0], 'person')})", []
    elif len(sizes) > 2:
        title = f"Comparison of {len(sizes)} groups"
        who = [f"They are {listing(sizes, len(sizes))}. The reference is {named(data.groups[0])}."]
    else:
        focal = f"{named(data.groups[1], 'Group')} ({counted(data.persons[1], 'person')})"
        title, who = f"{focal} against the reference group {sizes[0]}", []
    name = family_of(model).label + " with a curved trend" * data.curved
    design = f" Sample design: {data.design}." if data.design else ""
    lost = [item for item in data.items if item not in data.calibrated]
    removed = f" (after removing {listing(lost)})" if lost else ""
    approximate = "" if provenance.exact else ", approximate"
    origin = (
        "from a table of parameters"
        if data.from_table
        else f"backend {provenance.backend} {provenance.backend_version}"
    )
    blocks: list[Block] = [
        *who,
        f"{counted(len(data.calibrated), 'item')}: {_first_and_last(data.calibrated)}{removed}. "
        f"Model {name}, {origin}{approximate}.{design}",
    ]
    return Chapter(title, blocks)


def _first_and_last(items: Sequence[str]) -> str:
    """A column that was taken for an item by mistake mostly stands at one of the ends."""
    shown = items if len(items) <= 3 * _END_ITEMS else (*items[:_END_ITEMS], "...", *items[-_END_ITEMS:])
    return ", ".join(shown)


def criteria(settings: Settings) -> str:
    """How the clusters were formed, as a phrase."""
    rule = f"intercept rule '{settings.intercept_rule}'"
    if settings.slopes.significance is not None and settings.slopes == settings.intercepts:
        return f"split until no cluster's Wald test rejects at the {settings.slopes.significance:g} level, {rule}"
    if settings.has_slope_step:
        slopes = _criterion("slope", settings.slopes)
    else:
        slopes = "all slopes tied" if settings.tie_all_slopes else "no slope step"
    return f"{slopes}, {_criterion('intercept', settings.intercepts)}, {rule}"


def thresholds(settings: Settings) -> str:
    intercepts = f"intercept {settings.intercepts.threshold:g}"
    return f"slope {settings.slopes.threshold:g}, {intercepts}" if settings.has_slope_step else intercepts


def _criterion(step: str, criterion: Criterion) -> str:
    if criterion.significance is not None:
        return f"{step}s split until no Wald test rejects at the {criterion.significance:g} level"
    if criterion.n_clusters is None:
        return f"{step} threshold {criterion.threshold:g}"
    return f"{counted(criterion.n_clusters, f'{step} cluster')} asked for"


def comparison_grid(anchors: Mapping[str, Anchor], data: Dataset) -> list[Block]:
    """A row per anchor, and with several focal groups per group and anchor."""
    if len(data.groups) == 2:
        grid = Grid(("Anchor", *_HEADER), [comparison_row(*pair) for pair in anchors.items()], "lrrrr")
    else:
        focal = enumerate(data.groups[1:], 1)
        rows = [(label, *comparison_row(*pair, group)) for group, label in focal for pair in anchors.items()]
        grid = Grid(("Group", "Anchor", *_HEADER), rows, "llrrrr")
    return [grid, WEAK] if any(is_weak(anchor.estimates) for anchor in anchors.values()) else [grid]


def named_anchors(analysis: Analysis) -> dict[str, Anchor]:
    """The clusters, and then all items as the anchor."""
    configural, _, scalar = analysis.models
    slopes = zip(analysis.data.calibrated, configural.slopes.sum(axis=0), strict=True)
    anchors: dict[str, Anchor] = {
        cluster_cell(position, "cluster "): anchor for position, anchor in enumerate(analysis.anchors, 1)
    }
    # An approximation holds near true ties. Tying all items is far from that, by many standard errors.
    if analysis.provenance.exact:
        anchors["all items"] = Anchor(tuple(item for item, slope in slopes if not math.isnan(slope)), scalar)
    return anchors


def comparison_chapter(analysis: Analysis) -> Chapter:
    data, anchors = analysis.data, named_anchors(analysis)
    if len(data.groups) == 2 or len(anchors) * (len(data.groups) - 1) <= _MOST_ROWS:
        table = comparison_grid(anchors, data)
    else:
        table = _ranges(analysis)
    subject = "What is the trend" if data.covariate else "How do the groups compare"
    blocks: list[Block] = [
        *table,
        direction(data, analysis.settings.model)
        + " They take the anchor as given, although it was chosen from the same data.",
    ]
    return Chapter(f"{subject} under each cluster?", blocks)


def _ranges(analysis: Analysis) -> list[Block]:
    """A row for each group, where a row per cluster would be too many."""
    groups = analysis.data.groups
    rows = [(groups[group], *overview(analysis, group)) for group in range(1, len(groups))]
    if not has_largest(analysis):
        return [Grid(("Group", "Mean difference over all clusters"), [(row[0], row[-1]) for row in rows], "lr")]
    grid = Grid(("Group", *OVERVIEW), rows, "lrrrr")
    return [grid, WEAK] if any(row[3].endswith("*") for row in rows) else [grid]


def has_largest(analysis: Analysis) -> bool:
    """Whether one cluster is larger than all others. If not, only its items' names make one the largest."""
    return [len(anchor.items) for anchor in analysis.anchors].count(len(analysis.largest.items)) == 1


def overview(analysis: Analysis, group: int) -> tuple[str, ...]:
    """The cells under `OVERVIEW`. The last leaves out clusters that are too weak to link the groups."""
    largest = analysis.largest
    difference = _estimate_cell(comparison(largest.estimates, group), "mean_difference", is_weak(largest.estimates))
    if len(analysis.data.groups) > 2 and not has_largest(analysis):
        difference = "-"
    means = [float(fit.means[group]) for fit in dependable(analysis)]
    spread = f"{number(min(means))} to {number(max(means))}" if means else "-"
    return str(len(analysis.anchors)), str(len(largest.items)), difference, spread


def dependable(analysis: Analysis) -> Sequence[Estimates]:
    return [each.estimates for each in analysis.anchors if is_dependable(each.estimates)]


def direction(data: Dataset, model: str) -> str:
    if data.on_bank:
        return (
            "The bank counts as mean 0 and variance 1, so a mean difference is the mean on the bank's scale, and a "
            "variance ratio the variance. Brackets hold 95% intervals."
        )
    reference, focal = named(data.groups[0]), named(data.groups[1]) if len(data.groups) == 2 else "each group"
    unit = (
        "logits"
        if family_of(model).unit_slopes
        else f"standard deviations {'at' if data.covariate else 'of'} {reference}"
    )
    if family_of(model).trait == FLOOR.name:
        unit += ", among the persons above the floor"
    if data.covariate and data.curved:
        return (
            f"The mean follows a curve, so a mean difference is its slope at {reference} alone: per step of "
            f"{data.covariate.shown(data.covariate.step)}, in {unit}. Variance ratios are {focal} over {reference}. "
            "Brackets hold 95% intervals."
        )
    step = f", which is a step of {data.covariate.shown(data.covariate.step)}" if data.covariate else ""
    return (
        f"Mean differences are {focal} minus {reference}{step}, in {unit}; variance ratios are "
        f"{focal} over {reference}. Brackets hold 95% intervals."
    )


def comparison_row(name: str, anchor: Anchor, group: int = 1) -> tuple[str, ...]:
    cells = comparison_cells(comparison(anchor.estimates, group))
    if is_weak(anchor.estimates):
        name = cluster_cell(name.number, name.before, "*") if isinstance(name, ClusterCell) else f"{name}*"
    return name, str(len(anchor.items)), *cells


def comparison_cells(row: Mapping[str, float]) -> list[str]:
    return [_estimate_cell(row, quantity) for quantity in QUANTITIES]


def _estimate_cell(row: Mapping[str, float], quantity: str, weak: bool = False) -> str:
    return "failed" if math.isnan(row[quantity]) else with_interval(row, quantity, 5, weak=weak)


def p_in_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
