"""What an analysis says: whether there is DIF, the clusters, and the comparison under each."""

import math
from collections import Counter
from weakref import WeakKeyDictionary

from dif_anchor.analyses.analyze.noise import NoiseCheck, noise_check
from dif_anchor.analyses.link.configural import Configural
from dif_anchor.analyses.link.record import LinkRecord
from dif_anchor.analyses.link.summary import answer_chapter
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.comparison import LEVEL, invariance_tests, named_models
from dif_anchor.method.record import Analysis, Margin
from dif_anchor.presentation.checks import misfit_blocks, misfit_clause
from dif_anchor.presentation.document import (
    Block,
    Chapter,
    Grid,
    cluster_cell,
    items_cell,
    number,
    p_text,
)
from dif_anchor.presentation.shapes import shape_blocks
from dif_anchor.presentation.wording import comparison_chapter, criteria, introduction
from dif_anchor.text import counted


def noise_sentences(analysis: Analysis) -> str:
    """Empty where there is nothing to check: no cluster, or a number of them that the user chose."""
    if analysis.configural_covariance is None:
        return "Without standard errors, it is unknown how many clusters sampling noise alone would give."
    if (check := noise_check(analysis)) is None:
        return ""
    expected = (
        f"Without any DIF, sampling noise alone would typically give {counted(check.median, 'cluster')} here, "
        f"and at most {check.percentile_95} in 95% of samples."
    )
    if check.found == 1:
        return expected
    if at_ceiling(analysis, check):
        return (
            f"{expected} That is a cluster for every item, so no data could give more, and the number of clusters "
            "says nothing about DIF either way. Wider thresholds or larger samples make this check informative."
        )
    if check.exceeds_noise:
        return f"{expected} The {check.found} found are more than noise explains."
    return (
        f"{expected} The {check.found} found are no more than that, so their number is no evidence of DIF: "
        "some or all of the splits may be chance."
    )


def at_ceiling(analysis: Analysis, check: NoiseCheck) -> bool:
    """Whether noise alone can leave every item on its own, so that no count could exceed it."""
    return check.percentile_95 >= sum(len(anchor.items) for anchor in analysis.anchors)


def analysis_blocks(analysis: Analysis) -> list[Block]:
    return [*introduction(analysis.data, analysis.settings.model, analysis.provenance), *finding_blocks(analysis)]


def finding_blocks(analysis: Analysis) -> list[Block]:
    shape = shape_blocks(analysis.data, analysis.models[0].shape)
    chapters = dif_chapter, cluster_chapter, comparison_chapter
    return [*opening_chapter(analysis), *shape, *(block for chapter in chapters for block in chapter(analysis))]


_links: WeakKeyDictionary[Analysis, LinkRecord | str] = WeakKeyDictionary()


def link_of(analysis: Analysis) -> LinkRecord | str:
    """What `result.link()` gives, computed when first asked for; or else why there is none."""
    if analysis not in _links:
        try:
            _links[analysis] = Configural.of(analysis).link()
        except DifAnchorError as error:
            _links[analysis] = str(error)
    return _links[analysis]


def scalar_p_value(analysis: Analysis) -> float:
    return invariance_tests(analysis)[2]["p_value"]


def opening_chapter(analysis: Analysis) -> Chapter:
    if doubts := misfit_blocks(analysis.checks):
        return Chapter("The answer", doubts)
    if isinstance(linked := link_of(analysis), str):
        return Chapter("The answer", [f"There is none that allows for sampling error. {linked}"])
    chapter = answer_chapter(linked, scalar_p_value(analysis))
    more = (
        "This answer is from link (dif-anchor link), which also lists the sets, and can use items that you trust. "
        "The clusters of Pohl and Schulze follow."
    )
    return Chapter(chapter.title, [*chapter.blocks, more])


def dif_chapter(analysis: Analysis) -> Chapter:
    tests, rows = invariance_tests(analysis), []
    columns = {"Log-likelihood": ("log_likelihood", 2), "AIC": ("aic", 1), "BIC": ("bic", 1), "Chi2": ("chi2", 1)}
    if analysis.data.design:
        statistic = "Rao-Scott chi2" if any("design_effect" in test for test in tests) else "Wald"
        columns = {"Pseudo log-likelihood": ("log_likelihood", 2), statistic: ("chi2", 1)}
    elif any("design_effect" in test for test in tests):
        columns["Scaled chi2"] = columns.pop("Chi2")
    shared = [block.title for block in analysis.settings.family.further if block.shared]
    for n_tied, (name, test) in enumerate(zip(named_models(analysis), tests, strict=True)):
        tied = ", ".join([*shared, *("slopes", "intercepts", "error variances")[:n_tied]]) or "nothing"
        cells = (number(test[key], digits) for key, digits in (*columns.values(), ("df", 0)))
        rows.append((name, tied, *cells, p_text(test["p_value"])))
    if analysis.settings.family.unit_slopes:
        rows[:2] = [("configural", "slopes (all 1)", *rows[0][2:])]
    grid = Grid(("Model", "Equal across groups", *columns, "df", "p"), rows, "llrr" + "r" * len(columns))
    return Chapter("Is there differential item functioning (DIF)?", [dif_verdict(analysis), grid])


def dif_verdict(analysis: Analysis) -> str:
    p_value = scalar_p_value(analysis)
    if math.isnan(p_value):
        return "Unknown: the scalar model could not be tested against the configural one; see the notes."
    if misfit := misfit_clause(analysis.checks):
        return f"Unknown: {misfit}. The tests of invariance hold only under a model that fits."
    if p_value <= LEVEL:
        return "Yes: at the 5% level, the model in which all items work alike for everybody (scalar) is rejected."
    return "None was detected: at the 5% level, the model in which all items work alike (scalar) stands."


def cluster_chapter(analysis: Analysis) -> Chapter:
    count = len(analysis.anchors)
    meaning = (
        "Its items behave alike, though a shift that all of them share cannot be seen."
        if count == 1
        else "Each is a candidate anchor; the data cannot tell which of them, if any, is free of DIF."
    )
    rows: list[tuple[str, str]] = [
        (cluster_cell(position), items_cell(*anchor.items)) for position, anchor in enumerate(analysis.anchors, 1)
    ]
    if analysis.left_out:
        rows.append(("none", ", ".join(item for item, _ in analysis.left_out) + " (see the notes)"))
    blocks: list[Block] = [
        f"The items form {counted(count, 'cluster')} ({criteria(analysis.settings)}). {meaning}",
        Grid(("Cluster", "Items"), rows, "rl"),
        *filter(None, [noise_sentences(analysis)]),
        *margin_sentences(analysis),
        *_domains(analysis),
    ]
    return Chapter("Which items behave alike?", blocks)


def margin_sentences(analysis: Analysis) -> list[str]:
    margins = zip(("slope", "intercept"), analysis.margins, strict=True)
    parts = [f"any {step} threshold {_interval(margin)}" for step, margin in margins if margin is not None]
    return [f"The clusters stay the same with {', or with '.join(parts)}."] if parts else []


def _interval(margin: Margin) -> str:
    """Rounded inwards, to as many digits as leave something between the ends."""
    for digits in range(3, 13):
        lower = math.ceil(margin.lower * 10**digits) / 10**digits
        if math.isinf(margin.upper):
            return f"from {lower:g} upwards"
        if lower < (upper := math.floor(margin.upper * 10**digits) / 10**digits):
            return f"from {lower:.12g} to {upper:.12g}"
    return f"equal to {margin.lower!r}"


def _domains(analysis: Analysis) -> list[Block]:
    """Clusters that follow the content domains point to a second trait rather than to single items."""
    domains, rows = dict(analysis.data.domains), []
    for position, anchor in enumerate(analysis.anchors, 1):
        counts = Counter(domains.get(item, "no domain") for item in anchor.items)
        rows.append(
            (cluster_cell(position), ", ".join(f"{domain} ({count})" for domain, count in counts.most_common()))
        )
    return [Grid(("Cluster", "Content domains (items)"), rows, "rl")] if domains else []
