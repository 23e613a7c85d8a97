"""What an item model must say of itself, so that nothing else needs to know its name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.logistic import Graded, Logistic


class Answers(Enum):
    """The widest kind of response that a family takes."""

    BINARY = auto()
    ORDERED = auto()
    CONTINUOUS = auto()


@dataclass(frozen=True)
class ParameterBlock:
    """Parameters beyond slopes and intercepts, such as guessing, error variances or the shape of the trait.

    They must not change with the trait's scale. Where a value is impossible, the likelihood must be minus infinity.
    """

    name: str
    items: Callable[[Indices], Indices]
    """From each boundary's item, each entry's item; `NO_ITEM` for an entry that describes the group."""
    typical: float = 0.0
    """Where the search starts, and the centre of a prior."""
    prior_sd: float | None = None
    shared: bool = False
    """If true, all groups have the same values, even in the configural model."""
    shown: tuple[str, Callable[[Floats], tuple[Floats, Floats]]] | None = None
    """If tables show another quantity: its name, and the function that gives it and its derivative."""
    residual: bool = False
    """If true, these are error variances: a strict model ties them, and one below 0 is reported."""
    odd: bool = False
    """If true, it changes its sign when the trait is turned round."""

    @property
    def title(self) -> str:
        """What a table for readers calls it."""
        return (self.name if self.shown is None else self.shown[0]).replace("_", " ")


@dataclass(frozen=True)
class Family:
    """An item model: a slope per item, an intercept per category boundary, and any `further` blocks."""

    name: str
    """What users type."""
    label: str
    """Its abbreviation, such as "GPCM"."""
    title: str
    """What precedes "model" in a heading."""
    description: str
    """Its name in a methods section."""
    citation: str
    """Author and year, as in running text."""
    work: str
    """The entry in a list of references."""
    kernel: type[Logistic]
    """Its chances, derivatives, expected scores and starting values."""
    answers: Answers = Answers.BINARY
    unit_slopes: bool = False
    """If true, all slopes are 1, every group's variance is free, and there is no slope step."""
    binary_kernel: type[Logistic] | None = None
    """A quicker kernel that gives the same on a test of binary items alone."""
    further: tuple[ParameterBlock, ...] = ()
    likelihood: Callable[[Scores, Indices, Floats | None], Likelihood] | None = None
    """From one group's scores, each boundary's item and the weights. Needed unless the items reduce to lines."""
    intercept_unit: str = "logits"
    intercept_scale: float = 1.0
    """What takes the place of one logit in default thresholds and in the grades of DIF."""
    sandwich: bool = False
    """If true, errors and tests do not rely on the answers' distribution, even in a simple random sample."""

    @property
    def item_model(self) -> str:
        """The name is this, and for a trait that is not normal "+" and `trait`."""
        return self.name.partition("+")[0]

    @property
    def trait(self) -> str:
        return self.name.partition("+")[2] or "normal"

    def items(self, owners: Indices, further: Mapping[str, Floats] | None = None) -> Logistic:
        """The kernel on one test. `owners` gives each boundary's item."""
        binary = len(owners) == owners[-1] + 1
        kernel = self.binary_kernel if binary and self.binary_kernel else self.kernel
        return kernel(owners, further or {})

    @property
    def graded(self) -> bool:
        """Whether an ordered item's boundaries part a category from all below it, rather than from its neighbour."""
        return issubclass(self.kernel, Graded)

    @property
    def takes_covariate(self) -> bool:
        """Of further blocks, only error variances are known to change along one."""
        return all(block.residual for block in self.further)

    @property
    def residual_blocks(self) -> frozenset[str]:
        """What the strict model ties beyond the scalar one. Without any, there is no strict model."""
        return frozenset(block.name for block in self.further if block.residual)

    @property
    def unit(self) -> str:
        """Of a mean difference."""
        return "logits" if self.unit_slopes else "reference SDs"
