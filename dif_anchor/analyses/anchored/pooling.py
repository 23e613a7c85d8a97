"""`pool`: one answer from the analyses of several plausible values, by Rubin's (1987) rules."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from dif_anchor.errors import DifAnchorError
from dif_anchor.method.comparison import LEVEL

# Student's t is the normal distribution long before this.
_ENDLESS = 1e12


def pool(estimates: Any, errors: Any, *, df: float | None = None) -> pd.DataFrame:
    """Combine an analysis that was run once for each plausible value.

    Args:
        estimates: An entry per plausible value: a number, or several as a Series, a mapping or a row of a table.
        errors: Their standard errors (not variances), in the same form.
        df: The degrees of freedom of one such analysis, if they are few (Barnard & Rubin, 1999).

    Returns:
        A row per quantity: `estimate`, `se`, the 95% interval from `lower` to `upper`, `df`, the `p_value` against 0,
        and the `imputation_share` of the variance, which comes from not knowing each person's trait.
    """
    values, ses = _table("estimates", estimates), _table("errors", errors)
    if set(values.columns) == set(ses.columns):
        ses = ses[values.columns]
    if values.shape != ses.shape or len(values) < 2:
        raise DifAnchorError(
            "pool() needs estimates and errors of the same shape, with a row for each of two or more plausible values, "
            f"but got {values.shape} and {ses.shape}."
        )
    if (ses < 0).any(axis=None) or not (df is None or df > 0):
        raise DifAnchorError("pool() needs standard errors of 0 or more, and a df above 0.")
    n = len(values)
    estimate = values.to_numpy().mean(axis=0)
    between = (1 + 1 / n) * values.to_numpy().var(axis=0, ddof=1)
    total = (ses.to_numpy() ** 2).mean(axis=0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = between / total
        pooled_df = (n - 1) / share**2
        if df is not None and df < _ENDLESS:
            pooled_df = 1 / (1 / pooled_df + (df + 3) / ((df + 1) * df * (1 - share)))
        se = np.sqrt(total)
        finite_df = np.minimum(pooled_df, _ENDLESS)
        reach = stdtrit(finite_df, 1 - LEVEL / 2) * se
        p_value = 2 * stdtr(finite_df, -np.abs(estimate) / se)
    columns = {"estimate": estimate, "se": se, "lower": estimate - reach, "upper": estimate + reach}
    return pd.DataFrame(columns | {"df": pooled_df, "p_value": p_value, "imputation_share": share}, values.columns)


def _table(name: str, given: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(given).astype(float)
    except (TypeError, ValueError) as error:
        raise DifAnchorError(f"pool() needs {name} as numbers, with an entry per plausible value: {error}") from error
