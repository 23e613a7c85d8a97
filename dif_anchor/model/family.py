"""What an item model must say of itself, so that nothing else needs to know its name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from dif_anchor.arrays import Indices
from dif_anchor.model.logistic import Logistic


class Answers(Enum):
    """The widest kind of response that a family takes."""

    BINARY = auto()
    ORDERED = auto()
    CONTINUOUS = auto()


@dataclass(frozen=True)
class Family:
    """An item model."""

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
    kernel: Callable[[Indices], Logistic]
    answers: Answers = Answers.BINARY
    unit_slopes: bool = False
    """If true, all slopes are 1, every group's variance is free, and there is no slope step."""

    @property
    def unit(self) -> str:
        """Of a mean difference."""
        return "logits" if self.unit_slopes else "reference SDs"
