"""What the large studies' files mean: their item names, codes, weights and replicates. `presets` applies this."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dif_anchor.reading.cells import Value

FULL_CREDIT = "full credit"
"""Stands for 2 in an item that has partial credit, and otherwise for 1."""


@dataclass(frozen=True)
class Coding:
    """The scores of the items that hold one of the `signs`, or of any item if there are none. None is 'no response'."""

    scores: Mapping[Value, int | None]
    signs: frozenset[Value] = frozenset()
    keyed: bool = False
    """For choice items, whose key decides the codes that are not named."""


@dataclass(frozen=True)
class StudyLayout:
    """One layout of a study's files. Patterns in `tests` are globs, and all others regular expressions."""

    title: str
    item: str
    """The names of the columns that hold scored answers."""
    tests: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The items of each subject."""
    part: str | None = None
    """What follows a derived item's name in those of its parts, which it replaces."""
    excluded: str | None = None
    """In the label of a column that the study itself left out."""
    meanings: tuple[tuple[str, int | str | None], ...] = ()
    """The scores of value labels. The first that fits counts, and a label counts before its code."""
    codings: tuple[Coding, ...] = ()
    """The first that fits an item counts. If there are some and none fits, the item needs a key."""
    missing: frozenset[Value] = frozenset()
    """Codes for 'no value' in every column."""
    weights: str | None = None
    replicates: str | None = None
    """What a replicate weight's name has before its number."""
    multiplier: float | None = None
    """None if it differs between countries."""
    method_columns: tuple[str, str] | None = None
    """The columns that then state the replication method, and Fay's factor."""
    jackknife: tuple[str, str] | None = None
    unit: str | None = None
    """Serves where there are no replicates."""


def _by_first_digit(scores: Mapping[int, int]) -> dict[Value, int | None]:
    return {10 * digit + last: score for digit, score in scores.items() for last in range(10)}


_CREDIT: tuple[tuple[str, int | str | None], ...] = (
    ("not reached|not applicable|not administered|valid skip|^invalid", None),
    ("no credit|incorrect|score 0", 0),
    ("partial|score 1", 1),
    ("score 2", 2),
    ("full credit|correct", FULL_CREDIT),
)
_OMITTED_IS_WRONG = (("omitted|no response", 0), *_CREDIT)

_PISA_GAPS: dict[Value, int | None] = {
    **dict.fromkeys((5, 6, 7, 8, 95, 96, 97, 98)),
    **dict.fromkeys((9, 99, ".m"), 0),
}
_PISA_CODINGS = (
    # Beside two-digit codes, 1 and 2 are 01 and 02: kinds of wrong answer.
    Coding(_by_first_digit({0: 0, 1: 1, 2: 2}) | _PISA_GAPS, signs=frozenset(range(10, 30))),
    Coding({0: 0, 1: 1, 2: 2} | _PISA_GAPS),
)
_PISA_SUBJECTS = {"mathematics": "M", "reading": "R", "science": "S"}

PISA_SINCE_2015 = StudyLayout(
    title="PISA",
    item=r"[CP][MRSF]\w{3,4}Q\d\d(?!VS)[A-Z]?S|[DP][MRSF]\w{3,4}Q\d\d[A-Z]?C",
    tests={subject: (f"[CDP]{letter}*Q*",) for subject, letter in _PISA_SUBJECTS.items()},
    meanings=_OMITTED_IS_WRONG,
    codings=_PISA_CODINGS,
    weights="W_FSTUWT",
    replicates="W_FSTURWT",
    multiplier=0.05,
    unit="CNTSCHID",
)
PISA_UNTIL_2012 = StudyLayout(
    title="PISA",
    item=r"P?[MRS]\w{3}Q\d\d[ABDT]?",
    tests={subject: (f"P{letter}???Q*", f"{letter}???Q*") for subject, letter in _PISA_SUBJECTS.items()},
    meanings=_OMITTED_IS_WRONG,
    codings=_PISA_CODINGS,
    weights="W_FSTUWT",
    replicates="W_FSTR",
    multiplier=0.05,
)

_TIMSS_SHORT_GAPS: dict[Value, int | None] = {6: None, 9: 0}
_TIMSS_LONG_GAPS: dict[Value, int | None] = {96: None, 99: 0}
TIMSS = StudyLayout(
    title="TIMSS",
    item=r"[MS]([EPN]\d{5}|\d{6}|Q\d\d[A-Z]\d\d)[A-Z]{0,2}",
    tests={"mathematics": ("M[EPN0-9][0-9]*",), "science": ("S[EP0-9][0-9]*",)},
    part="[A-Z]{1,2}",
    excluded=r"\(EXCLUDED\)",
    meanings=_OMITTED_IS_WRONG,
    codings=(
        # Where 6 is one of the options, the gaps have two digits.
        Coding(_TIMSS_LONG_GAPS, signs=frozenset(_TIMSS_LONG_GAPS), keyed=True),
        Coding(_TIMSS_SHORT_GAPS, keyed=True),
        Coding(_by_first_digit({1: 1, 2: 2, 7: 0}) | _TIMSS_LONG_GAPS, signs=frozenset(range(10, 80))),
        Coding({0: 0, 1: 1, 2: 2, 7: 0} | _TIMSS_SHORT_GAPS, signs=frozenset({0, 7})),
    ),
    weights="TOTWGT",
    jackknife=("JKZONE", "JKREP"),
    unit="IDSCHOOL",
)

PIAAC = StudyLayout(
    title="PIAAC",
    item=r"[CDE][36]\w{5}S",
    tests={"literacy": ("[CDE]3*S",), "numeracy": ("[CDE]6*S",)},
    meanings=(("no response|not stated|refused|don.t know", None), *_CREDIT),
    codings=(Coding({1: 1, 7: 0} | dict.fromkeys((0, 6, 8, 9, *"nvdr"))),),
    weights="SPFWT0",
    replicates="SPFWT",
    method_columns=("VEMETHOD", "VEFAYFAC"),
)

NEPS = StudyLayout(
    title="NEPS",
    item=r"\w+_c",
    missing=frozenset({*range(-99, -89), *range(-56, -51), *range(-29, -19)}),
    unit="ID_i",
)

STUDIES = {"pisa": (PISA_SINCE_2015, PISA_UNTIL_2012), "timss": (TIMSS,), "piaac": (PIAAC,), "neps": (NEPS,)}
"""A file is taken to have the layout whose item names fit the most of its columns."""
