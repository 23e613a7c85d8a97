"""The review list: which rows are flagged, how they are graded, and their order."""

from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.analyses.anchored.effects import GRADE_LIMITS, GRADES, graded
from dif_anchor.analyses.review.mantel_haenszel import DELTAS_PER_LOGIT, ets_classes
from dif_anchor.analyses.review.record import FocalReview, ReviewRecord
from dif_anchor.method.comparison import LEVEL, adjusted, critical_value
from dif_anchor.model.family import Answers

NEITHER = "neither"
_KINDS = np.array(["", "difficulty", "shape", "both"], dtype=object)
_COLUMNS = (
    *("item", "group", "reference", "domain", "flagged", "grade", "kind", "favours"),
    *("logit_dif", "logit_dif_se", "logit_dif_lower", "logit_dif_upper", "shape_dif", "slope_dif", "slope_dif_se"),
    *("p_adjusted", "in_anchor", "chance_outside", "signed_effect", "unsigned_effect"),
    *("percent_reference", "percent_focal", "n_reference", "n_focal"),
    *("mh_delta", "mh_delta_se", "mh_p_value", "ets_class"),
)


def is_continuous(record: ReviewRecord) -> bool:
    return record.layout.family.answers is Answers.CONTINUOUS


def grade_limits(record: ReviewRecord) -> list[float]:
    """In the unit of `logit_dif`."""
    return [limit * record.layout.family.intercept_scale for limit in GRADE_LIMITS]


def items_table(record: ReviewRecord) -> pd.DataFrame:
    """Each row has a test of its shift and one of its shape. All are adjusted together, for false discoveries."""
    table = pd.concat([pd.DataFrame(_columns(record, own)) for own in record.focal], ignore_index=True)
    p_values = table[["shift_p", "shape_p"]].to_numpy()
    p_adjusted = adjusted(p_values.ravel(), "bh").reshape(p_values.shape)
    sizes = table[["logit_dif", "shape_dif"]].abs().to_numpy() / record.layout.family.intercept_scale
    counting = (p_adjusted <= LEVEL) & (sizes >= GRADE_LIMITS[0])
    size = np.where(counting, sizes, 0).max(axis=1)
    least_p = np.fmin.reduce(p_adjusted, axis=1)
    flagged = counting.any(axis=1)
    # Crossing curves favour nobody overall, unless the gains clearly outweigh the losses.
    crossing = counting[:, 1] & (table["signed_effect"].abs() < table["unsigned_effect"] / 2)
    easier = np.where(counting[:, 1], table["signed_effect"] > 0, table["logit_dif"] < 0)
    favoured = table["group"].where(easier, table["reference"])
    table = table.assign(
        flagged=flagged,
        grade=graded(size, least_p),
        kind=_KINDS[counting @ [1, 2]],
        favours=favoured.mask(crossing, NEITHER).mask(table["logit_dif"].isna()),
        p_adjusted=least_p,
        rank=np.where(flagged, size, np.abs(table["logit_dif"])),
    )
    table = table.sort_values(["flagged", "rank", "item"], ascending=[False, False, True], ignore_index=True)
    return table[list(_COLUMNS)]


def _columns(record: ReviewRecord, own: FocalReview) -> dict[str, Any]:
    data, gaps, by_counts = record.data, own.gaps, own.mantel_haenszel
    names = [data.calibrated[item] for item in own.items]
    reach = critical_value(record.fit.df_of(own.group)) * gaps.shift_errors
    tops = np.nan if is_continuous(record) else np.bincount(data.owners)[own.items]
    percent = 100 * record.observed.mean_scores[:, own.items] / tops
    answered = np.array(data.answered)[:, [data.items.index(name) for name in names]]
    return {
        "item": names,
        "group": data.groups[own.group],
        "reference": data.groups[0],
        "domain": list(map(dict(data.domains).get, names)),
        "logit_dif": gaps.shifts,
        "logit_dif_se": gaps.shift_errors,
        "logit_dif_lower": gaps.shifts - reach,
        "logit_dif_upper": gaps.shifts + reach,
        "shift_p": gaps.shift_p_values,
        "shape_dif": gaps.shapes,
        "shape_p": gaps.shape_p_values,
        "slope_dif": gaps.log_slope_ratios,
        "slope_dif_se": gaps.log_slope_ratio_errors,
        "in_anchor": own.in_anchor,
        "chance_outside": own.chances_outside,
        "signed_effect": gaps.signed_effects,
        "unsigned_effect": gaps.unsigned_effects,
        "percent_reference": percent[0],
        "percent_focal": percent[own.group],
        "n_reference": answered[0],
        "n_focal": answered[0 if data.covariate else own.group],
        "mh_delta": -DELTAS_PER_LOGIT * by_counts.log_odds_ratios,
        "mh_delta_se": DELTAS_PER_LOGIT * by_counts.errors,
        "mh_p_value": by_counts.p_values,
        "ets_class": ets_classes(by_counts),
    }


def grade_counts(flagged: pd.DataFrame) -> list[str]:
    """Such as '2 large', the worst first."""
    counts = flagged["grade"].value_counts()
    return [f"{counts[grade]} {grade}" for grade in reversed(GRADES) if grade in counts]
