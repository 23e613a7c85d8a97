"""What a calibration takes: data refused before any estimation, and items removed because they diverge."""

from itertools import compress

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.backend import Fit
from dif_anchor.data.connectivity import is_long_chain
from dif_anchor.data.responses import NO_RESPONSE, Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.fitting.checks import MAX_INTERCEPT, MAX_SLOPE, divergence, vanished
from dif_anchor.model.families import family_of, models_for
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.model.linear import LEAST_ERROR_VARIANCE
from dif_anchor.model.scaling import curves_of
from dif_anchor.model.traits import NORMAL
from dif_anchor.reading.codes import HOW_TO_RECODE
from dif_anchor.text import counted, listing

# Groups times the square of the category boundaries. A fit's memory grows with this, to about 2 GB.
MAX_SIZE = 4_000_000
# A ridge is flat to rounding beyond this share of the limits, so a search along it may stall short of them.
_STALLED = 2 / 3


def require_responses(responses: Responses) -> None:
    if not isinstance(responses, Responses):
        raise DifAnchorError(
            f"Expected Responses, not {type(responses).__name__}. Describe the data first: "
            "responses = read_responses(data, group=...)."
        )


def require_groups(responses: Responses) -> None:
    """One group alone is read for scoring or as a bank."""
    if len(responses.groups) < 2:
        raise DifAnchorError(
            f"A comparison needs two groups, but there is only one group, {responses.groups[0]}. Name the group column "
            "with group= (--group), and at least two in groups= (--groups) if you give that; or name a numeric column "
            "with covariate= (--covariate)."
        )


def require_two_units(responses: Responses) -> None:
    """A resample or the removal of items can leave fewer than were read."""
    if responses.design_df == 0:
        raise DifAnchorError("All these persons are in one sampling unit, but errors need two. Check unit= (--unit).")


def require_room(responses: Responses) -> None:
    groups, boundaries = len(responses.groups), len(responses.owners)
    if groups * boundaries**2 > MAX_SIZE:
        fewer = " Or compare two groups at a time with analyze_pairs (--pairs)." if groups > 2 else ""
        if is_long_chain(responses):
            fewer = (
                " These groups form a chain: link (dif-anchor link) follows it at this size under any model but '3pl', "
                "and an exact fit or analyze takes a stretch of it, chosen with groups= (--groups)."
            )
        raise DifAnchorError(
            f"The model is too large: with {groups} groups, the items can have at most "
            f"{int((MAX_SIZE / groups) ** 0.5):,} category boundaries (one per right/wrong item), and these have "
            f"{boundaries:,}. Choose fewer with items= (--items), or join categories with recode= (--recode).{fewer}"
        )


def require_suitable_items(responses: Responses, model: str) -> None:
    """Refuse items that the model, or a covariate, cannot take."""
    family = family_of(model)
    if responses.continuous and family.answers is not Answers.CONTINUOUS:
        raise DifAnchorError(
            f"The model {model!r} takes items with categories, but these were read as real numbers. Choose model "
            f"{models_for(Answers.CONTINUOUS)} (--model), or leave out continuous= (--continuous)."
        )
    continuous = family.answers is Answers.CONTINUOUS
    if family.trait != NORMAL.name and (responses.covariate is not None or continuous):
        what = f"the model {family.item_model!r}" if continuous else "a covariate"
        instead = "" if continuous else ", or cut the covariate into groups"
        raise DifAnchorError(
            f"The trait {family.trait!r} cannot be used with {what}. Leave out trait= (--trait){instead}."
        )
    if responses.covariate is not None and not family.takes_covariate:
        raise DifAnchorError(
            f"The model {model!r} cannot be used with a covariate. Choose another (--model), or cut the covariate "
            "into groups."
        )
    ordered = [item for item, codes in enumerate(responses.categories) if len(codes) > 2]
    if ordered and family.answers is Answers.BINARY:
        scores = np.concatenate([sample.scores[:, ordered[0]] for sample in responses.samples])
        counts = zip(responses.categories[ordered[0]], np.bincount(scores[scores != NO_RESPONSE]), strict=True)
        codes = listing(f"{code} ({counted(int(count), 'time')})" for code, count in counts)
        others = f" So do {listing(responses.items[item] for item in ordered[1:])}." if ordered[1:] else ""
        raise DifAnchorError(
            f"The model {model!r} takes right/wrong items, but {responses.items[ordered[0]]!r} has more than two "
            f"codes: {codes}.{others} Ordered items need model {models_for(Answers.ORDERED)} (--model); "
            f"other columns are left out with items= (--items). {HOW_TO_RECODE}"
        )


def diverging_cells(fit: Fit, layout: Layout) -> Flags:
    """Groups x items: beyond the limits. If none is and the search found no maximum, then near them."""
    sizes = divergence(fit, layout)
    return sizes > (1 if fit.converged or sizes.max() > 1 else _STALLED)


def worst_item(fit: Fit, layout: Layout, responses: Responses) -> dict[str, str]:
    """The one item to remove next, if any, with the reason."""
    sizes, cells = divergence(fit, layout), diverging_cells(fit, layout)
    if sizes.max() <= 1 and not fit.converged and (degenerate := _degenerate_item(fit, layout, responses)):
        return degenerate
    if not cells.any():
        return {}
    item = _largest(sizes, responses)
    groups = listing(responses.groups[at] for at in np.flatnonzero(cells[:, responses.items.index(item)]))
    beyond = f"slope beyond {MAX_SLOPE:g} or intercept beyond {MAX_INTERCEPT:g}"
    sign = beyond if sizes.max() > 1 else "they are extreme and reach no maximum"
    cause = "as when a score follows from other items' or few persons answered"
    return {item: f"the estimates diverge in {groups} ({sign}), {cause}"}


def _degenerate_item(fit: Fit, layout: Layout, responses: Responses) -> dict[str, str]:
    """One whose error variance, or whose slope along a covariate, kept the search from converging."""
    for name in layout.family.residual_blocks:
        variances = np.nan_to_num(fit.further[name], nan=1.0)
        if variances.min() < LEAST_ERROR_VARIANCE:
            reason = "its error variance runs to 0 or below, as when it is another item again, or a sum of others"
            return {_largest(-variances, responses): reason}
    values = responses.samples[0].covariate
    if responses.covariate is None or values is None or layout.unit_slopes:
        return {}
    # Far from the origin, a slope that is ordinary there can have died out or shot up.
    logs = np.log(np.abs(curves_of(fit, layout)[:, layout.slopes]))
    sizes = np.abs(responses.covariate.shares(values) @ logs)
    name = responses.covariate.name
    reason = (
        f"the slope runs to 0 or beyond {MAX_SLOPE:g} within the range of {name}, as with weak items or extreme values"
    )
    return {_largest(sizes, responses): reason} if sizes.max() > np.log(MAX_SLOPE) else {}


def require_trait(fit: Fit, responses: Responses) -> None:
    if flat := list(compress(responses.groups, vanished(fit.variances))):
        raise DifAnchorError(
            f"The trait's variance is estimated as 0 for {listing(flat)}: there, who scores high on one item does not "
            "tend to score high on the others. List reverse-keyed items in reverse= (--reverse), or check items= "
            "(--items) and groups= (--groups)."
        )


def _largest(sizes: Floats, responses: Responses) -> str:
    # Rounded, so that between twins the name decides and not the last digit.
    of_items = sizes.max(axis=0).round(4)
    return max(responses.items[item] for item in np.flatnonzero(of_items == of_items.max()))
