"""The item models that users can name."""

import math

import numpy as np

from dif_anchor.errors import DifAnchorError
from dif_anchor.model.family import Answers, Family, ParameterBlock
from dif_anchor.model.guessing import (
    GUESSING,
    Guessing,
    GuessingWithPartialCredit,
    binary_items,
    chances_and_derivatives,
)
from dif_anchor.model.linear import ERROR_VARIANCE, Linear, LinearLikelihood
from dif_anchor.model.logistic import Graded, Logistic, PartialCredit
from dif_anchor.model.traits import trait_of, with_trait
from dif_anchor.text import suggestion

TWO_PARAMETER = Family(
    name="2pl",
    label="2PL",
    title="2PL",
    description="two-parameter logistic model",
    citation="Birnbaum, 1968",
    work="Birnbaum, A. (1968). Some latent trait models and their use in inferring an examinee's ability. "
    "In F. M. Lord & M. R. Novick, *Statistical theories of mental test scores* (pp. 397-479). Addison-Wesley.",
    kernel=Logistic,
)
RASCH = Family(
    name="rasch",
    label="Rasch",
    title="Rasch",
    description="Rasch model",
    citation="Rasch, 1960",
    work="Rasch, G. (1960). *Probabilistic models for some intelligence and attainment tests.* Danish "
    "Institute for Educational Research.",
    kernel=Logistic,
    unit_slopes=True,
)
PARTIAL_CREDIT = Family(
    name="pcm",
    label="PCM",
    title="partial credit",
    description="partial credit model",
    citation="Masters, 1982",
    work="Masters, G. N. (1982). A Rasch model for partial credit scoring. *Psychometrika, 47*(2), 149-174.",
    kernel=PartialCredit,
    binary_kernel=Logistic,
    answers=Answers.ORDERED,
    unit_slopes=True,
)
GENERALIZED_PARTIAL_CREDIT = Family(
    name="gpcm",
    label="GPCM",
    title="generalized partial credit",
    description="generalized partial credit model",
    citation="Muraki, 1992",
    work="Muraki, E. (1992). A generalized partial credit model: Application of an EM algorithm. *Applied "
    "Psychological Measurement, 16*, 159-176.",
    kernel=PartialCredit,
    binary_kernel=Logistic,
    answers=Answers.ORDERED,
)
GRADED = Family(
    name="grm",
    label="GRM",
    title="graded response",
    description="graded response model",
    citation="Samejima, 1969",
    work="Samejima, F. (1969). *Estimation of latent ability using a response pattern of graded scores.* "
    "Psychometric Society.",
    kernel=Graded,
    binary_kernel=Logistic,
    answers=Answers.ORDERED,
)
THREE_PARAMETER = Family(
    name="3pl",
    label="3PL",
    title="3PL",
    description="three-parameter logistic model",
    citation=TWO_PARAMETER.citation,
    work=TWO_PARAMETER.work,
    kernel=GuessingWithPartialCredit,
    binary_kernel=Guessing,
    answers=Answers.ORDERED,
    further=(
        # The prior's median is a chance of 0.2, and it holds 95% between 0.03 and 0.64.
        ParameterBlock(
            GUESSING,
            binary_items,
            typical=math.log(0.2 / 0.8),
            prior_sd=1.0,
            shared=True,
            shown=("guessing", chances_and_derivatives),
        ),
    ),
)
LINEAR = Family(
    name="linear",
    label="linear",
    title="linear factor",
    description="linear factor model",
    citation="Jöreskog, 1971",
    work="Jöreskog, K. G. (1971). Simultaneous factor analysis in several populations. *Psychometrika, 36*(4), "
    "409-426.",
    kernel=Linear,
    answers=Answers.CONTINUOUS,
    further=(ParameterBlock(ERROR_VARIANCE, np.unique, typical=0.5, residual=True),),
    likelihood=LinearLikelihood,
    intercept_unit="item SDs",
    intercept_scale=0.5,
    sandwich=True,
)

FAMILIES = {
    each.name: each
    for each in (TWO_PARAMETER, RASCH, PARTIAL_CREDIT, GENERALIZED_PARTIAL_CREDIT, GRADED, THREE_PARAMETER, LINEAR)
}


def family_of(model: object) -> Family:
    """The family of that name, in any letter case. A name such as "grm+floor" also gives the trait's shape."""
    items, _, trait = str(model).lower().partition("+")
    family = FAMILIES.get(items)
    if family is None:
        raise DifAnchorError(f"There is no model {model!r}. {suggestion(model, sorted(FAMILIES))}")
    return with_trait(family, trait_of(trait)) if trait else family


def model_name(model: object, trait: object = None) -> str:
    """The one name of an item model and a trait's shape. Without `trait`, the shape stays that of `model`."""
    family = family_of(model)
    return family.name if trait is None else with_trait(family_of(family.item_model), trait_of(trait)).name


def models_for(answers: Answers) -> str:
    """The names of the families that are made for these answers, as a phrase such as "'2pl' or 'rasch'"."""
    names = [repr(name) for name, family in FAMILIES.items() if family.answers is answers]
    return " or ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
