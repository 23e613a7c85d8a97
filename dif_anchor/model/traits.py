"""The shapes that a group's trait can have. A shape changes only the weights of the group's nodes.

floor: a share of the persons give the lowest answer to everything, and the others' trait is normal.
flexible: the log weights of z are a polynomial of degree four (Xu & von Davier, 2008), with mean 0 and variance 1.
    Beyond one SD they go on as parabolas: a quartic's own tails fall so fast that a skewed group's mean and variance
    would be understated.

Along a covariate the trait is normal, and it is the trend of its mean that can have a shape: straight or curved.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import expit, softmax

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.errors import DifAnchorError
from dif_anchor.model.family import Family, ParameterBlock
from dif_anchor.model.likelihood import NO_ITEM
from dif_anchor.model.quadrature import Quadrature
from dif_anchor.text import suggestion

FLOOR_LOGIT = "floor_logit"
SKEWNESS = "skewness"
TAILS = "tails"
"""Near a normal trait these are the skewness and half the excess kurtosis, but they weigh the far tails less."""

BENDS = "bends"
"""Per item, the coefficient of x^2 in its offsets. In an anchor it is the slope times `CURVATURE`."""
CURVATURE = "curvature"
"""The coefficient of x^2 in the trait's mean. Like that mean, it acts only through the anchor's curves."""

_NODES = np.linspace(-6, 6, 121)
_MIDDLE = 1.0
_MOST_STEPS = 100
_SOLVED = 1e-20
_LOWEST_LOG_WEIGHT = -600.0


def _of_the_group(owners: Indices) -> Indices:
    return np.array([NO_ITEM])


@dataclass(frozen=True)
class Trait:
    name: str
    """What users type."""
    phrase: str
    """What follows a model's name in a sentence."""
    blocks: tuple[ParameterBlock, ...] = ()


NORMAL = Trait("normal", "")
# The priors are weak. They keep a share of 0, and tails that a short test cannot see, from running away.
FLOOR = Trait("floor", "with a floor", (ParameterBlock(FLOOR_LOGIT, _of_the_group, typical=-2.0, prior_sd=4.0),))
FLEXIBLE = Trait(
    "flexible",
    "with a flexible trait",
    (
        ParameterBlock(SKEWNESS, _of_the_group, prior_sd=1.5, odd=True),
        ParameterBlock(TAILS, _of_the_group, prior_sd=1.0),
    ),
)
TRAITS = {each.name: each for each in (NORMAL, FLOOR, FLEXIBLE)}
CURVED_BLOCKS = (
    ParameterBlock(BENDS, np.unique, shared=True),
    ParameterBlock(CURVATURE, _of_the_group, shared=True, odd=True),
)
ODD_BLOCKS = frozenset(block.name for block in (*FLEXIBLE.blocks, *CURVED_BLOCKS) if block.odd)


def trait_of(name: object) -> Trait:
    trait = TRAITS.get(str(name).lower())
    if trait is None:
        raise DifAnchorError(f"There is no trait {name!r}. {suggestion(name, sorted(TRAITS))}")
    return trait


def with_trait(family: Family, trait: Trait) -> Family:
    """The same items with a trait of that shape, whose parameters come last."""
    if trait is NORMAL:
        return family
    return replace(
        family,
        name=f"{family.name}+{trait.name}",
        label=f"{family.label} {trait.phrase}",
        further=(*family.further, *trait.blocks),
    )


def all_lowest(scores: Scores) -> Flags:
    """Who gave the lowest answer to every item that they answered, and so may be at the floor."""
    lowest: Flags = ((scores == 0) | (scores == NO_RESPONSE)).all(axis=1)
    return lowest


def chance_of_floor(floor_logit: float, log_chances: Floats) -> Floats:
    """For persons who are `all_lowest`, from their answers' log chance above the floor: p / (p + (1 - p) L)."""
    return np.asarray(expit(floor_logit - log_chances), dtype=float)


@dataclass(frozen=True, eq=False)
class Flexible:
    """A flexible trait on its nodes. Derivatives are of the log weights, by `SKEWNESS` and `TAILS`."""

    grid: Quadrature
    gradients: Floats
    """2 x nodes."""
    hessians: Floats
    """2 x 2 x nodes."""


def _flexible_terms() -> Floats:
    """z, z^2 - 1, and z^3 and z^4 continued as parabolas beyond `_MIDDLE`, as terms x nodes.

    The last two are made orthogonal to the first two under a normal trait, and scaled so that near one their means
    are the skewness and half the excess kurtosis.
    """
    inner = _NODES.clip(-_MIDDLE, _MIDDLE)
    beyond = _NODES - inner
    cube = inner**3 + 3 * inner**2 * beyond + 3 * inner * beyond**2
    fourth = inner**4 + 4 * inner**3 * beyond + 6 * inner**2 * beyond**2
    hermite = hermevander(_NODES, 4).T
    of_cube, of_fourth = np.array([cube, fourth]) * softmax(-(_NODES**2) / 2) @ hermite.T / [1, 1, 2, 6, 24]
    odd = (cube - of_cube[:3] @ hermite[:3]) / of_cube[3]
    even = (fourth - of_fourth[:3] @ hermite[:3]) / (2 * of_fourth[4])
    return np.array([hermite[1], hermite[2], odd, even])


_TERMS = _flexible_terms()


def flexible_in(further: Mapping[str, Floats]) -> Flexible | None:
    """From one group's further blocks; None if its trait is not flexible."""
    return flexible(further[SKEWNESS].item(), further[TAILS].item()) if SKEWNESS in further else None


@lru_cache(maxsize=256)
def flexible(skewness: float, tails: float) -> Flexible | None:
    """The weights under which `_TERMS` have the means (0, 0, skewness, tails); None if there are none.

    With T the terms less those means m, and C their covariance, the log weights have the gradient g = C^-1 T by m, and
    the Hessian -C^-1 - E[g g' g_k] T_k.
    """
    terms = _TERMS - np.array([0, 0, skewness, tails])[:, None]
    coefficients = _with_means_of_zero(terms)
    if coefficients is None:
        return None
    log_weights = coefficients @ terms - _log_total(coefficients, terms)
    weights = np.exp(log_weights)
    precision = np.linalg.inv(terms * weights @ terms.T)
    by_means = precision @ terms
    gradients = by_means[2:]
    hessians = -precision[2:, 2:, None] - gradients[:, None] * gradients * weights @ by_means.T @ terms
    grid = Quadrature(_NODES, log_weights.clip(min=_LOWEST_LOG_WEIGHT), _NODES ** np.arange(3.0)[:, None])
    return Flexible(grid, gradients, hessians)


def _with_means_of_zero(terms: Floats) -> Floats | None:
    """The c for which the weights exp(c' terms) give every term a mean of 0. It minimises their total, by Newton."""
    coefficients = np.array([0, -0.5, 0, 0])
    log_total = _log_total(coefficients, terms)
    for _ in range(_MOST_STEPS):
        weights = np.exp(coefficients @ terms - log_total)
        means = terms @ weights
        try:
            step = np.linalg.solve(terms * weights @ terms.T - np.outer(means, means), -means)
        except np.linalg.LinAlgError:
            return None
        decrement = -float(step @ means)
        if not decrement > _SOLVED:
            return coefficients + step if abs(decrement) <= _SOLVED else None
        while (lower := _log_total(coefficients + step, terms)) > log_total + 1e-12:
            step /= 2
        coefficients, log_total = coefficients + step, lower
    return None


def _log_total(coefficients: Floats, terms: Floats) -> float:
    logs = coefficients @ terms
    peak = logs.max()
    return float(peak + np.log(np.exp(logs - peak).sum()))
