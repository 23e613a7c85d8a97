"""What linking found, as plain data that needs no backend and holds nothing about any person."""

from collections.abc import Sequence
from dataclasses import dataclass

from dif_anchor.arrays import Floats, Indices
from dif_anchor.data.parameters import Parameters
from dif_anchor.method.record import Curve, Dataset, ModelCheck, Provenance, TraitShape

LARGEST_SET, CANCELS_OUT, TRUSTED = "largest_set", "cancels_out", "trusted"
LABELS = {LARGEST_SET: "Largest set", CANCELS_OUT: "DIF cancels out", TRUSTED: "Trusted items"}
LARGEST_IN_WORDS = "largest set of items that behave alike"


@dataclass(frozen=True, eq=False)
class Answer:
    """The groups under one assumption. A last axis of four holds the estimate, its error, and its interval's ends."""

    assumption: str
    n_items: Indices
    """How many items link each group."""
    comparisons: Floats
    """Groups x `QUANTITIES` x 4, against the reference."""
    means: Floats
    """Groups x 4, about the groups' average."""
    ranks: Floats
    """Groups x 3: the rank from the top, and its interval's ends."""
    contrasts: Floats
    """Groups x groups x 4: the row's mean less the column's."""


@dataclass(frozen=True, eq=False)
class ItemSet:
    items: tuple[str, ...]
    comparison: Floats
    """`QUANTITIES` x 4."""
    apart: bool
    """Whether its mean difference lies further from the largest set's than sampling error explains."""


@dataclass(frozen=True, eq=False)
class CellFindings:
    """Groups x items, and NaN in an empty cell. With two groups, each is set against the other."""

    sets: Indices
    """Numbered from 1 by falling size within the group; 0 in an empty cell."""
    in_largest: Floats
    slope_dif: Floats
    slope_dif_se: Floats
    logit_dif: Floats
    logit_dif_se: Floats


@dataclass(frozen=True, eq=False)
class ChainLink:
    """Two groups of a chain, in the order of their names, on their shared items. The rest is as in `Findings`."""

    groups: tuple[str, ...]
    items: tuple[str, ...]
    answers: tuple[Answer, ...]
    sets: tuple[ItemSet, ...]
    cells: CellFindings
    scatter: float
    p_value: float

    @property
    def name(self) -> str:
        return " to ".join(self.groups)

    def under(self, assumption: str) -> Answer:
        """In a link without any trusted item, the largest set stands in for them."""
        return next((answer for answer in self.answers if answer.assumption == assumption), self.answers[0])


@dataclass(frozen=True, eq=False)
class Closure:
    """Whether a chain's links add up to 0 around its loops, under one assumption."""

    assumption: str
    mean_gaps: Floats
    log_sd_gaps: Floats
    """Both are loops x 4."""
    p_values: Floats
    p_value: float
    """Of all loops together; NaN if there are none."""
    further_sd: float
    """The error that was added to the mean of each link on a loop, since the loops do not close."""


@dataclass(frozen=True, eq=False)
class Chain:
    links: tuple[ChainLink, ...]
    loops: tuple[tuple[str, ...], ...]
    """The groups around each loop."""
    closures: tuple[Closure, ...]
    """One for each assumption; none without loops."""


@dataclass(frozen=True, eq=False)
class Findings:
    groups: tuple[str, ...]
    """The reference first."""
    items: tuple[str, ...]
    """Sorted by name."""
    answers: tuple[Answer, ...]
    sets: tuple[ItemSet, ...]
    """Empty with more than two groups, where each has sets of its own."""
    cells: CellFindings
    scatter: float
    p_value: float
    """Of the test that all items behave alike; NaN if their errors are unknown."""
    trusted: tuple[str, ...]
    notes: tuple[str, ...]
    chain: Chain | None = None
    """None if all groups were linked at once."""

    def under(self, assumption: str) -> Answer:
        return next(answer for answer in self.answers if answer.assumption == assumption)


@dataclass(frozen=True, eq=False, repr=False)
class LinkRecord:
    model: str
    provenance: Provenance
    data: Dataset
    findings: Findings
    uneven: tuple[tuple[str, str], ...]
    """Pairs of an ordered item and a group in which its boundaries shift by clearly different amounts."""
    testlets: tuple[tuple[str, str], ...]
    """Pairs of item and testlet."""
    seed: int
    parameters: Floats
    """Each group's own calibration, as `Fit.parameters`."""
    notes: tuple[str, ...]
    checks: Sequence[ModelCheck] = ()
    shape: TraitShape | None = None
    curves: tuple[Curve, ...] = ()
    """Under a curved trend, one for each of the findings' answers."""
    bank: Parameters | None = None

    @property
    def trends(self) -> dict[str, Curve]:
        """By assumption, the mean along a covariate, curved or straight."""
        answers = self.findings.answers
        curves = self.curves or [
            Curve.straight(each.comparisons[1, 0, 0], each.comparisons[1, 0, 1], None) for each in answers
        ]
        return {answer.assumption: curve for answer, curve in zip(answers, curves, strict=True)}
