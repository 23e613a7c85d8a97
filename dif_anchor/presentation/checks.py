"""The table of the model's checks, and what a summary says in place of a conclusion when one has failed."""

from collections.abc import Sequence

import pandas as pd

from dif_anchor.method.record import ModelCheck
from dif_anchor.presentation.document import Block, Bullets, Chapter, Grid, items_cell, named
from dif_anchor.text import listing

_SUBJECTS = {
    "guessing": "guessing",
    "floor": "a floor effect",
    "skew": "a skewed trait",
    "dimensions": "a second trait",
    "curve": "a missed bend in the trend",
}
_PROBLEMS = {
    "guessing": "weak persons answer hard items correctly more often than the model allows (guessing)",
    "floor": "more persons{where} give the lowest answer to every item than the model allows (a floor effect)",
    "skew": "the trait{where} is skewed, or otherwise far from normal",
    "dimensions": "the items form {count} scales, which measure different traits",
    "curve": "the trait's mean or the items' locations follow a curve, which the model's trend misses",
}
_REMEDIES = {
    "guessing": ("--model 3pl", 'model="3pl"'),
    "floor": ("--trait floor", 'trait="floor"'),
    "skew": ("--trait flexible", 'trait="flexible"'),
    "curve": ("--curved", "curved=True in read_responses"),
}
_COLUMNS = ("failed", "p_value", "finding")


def failures(checks: Sequence[ModelCheck]) -> list[ModelCheck]:
    return [check for check in checks if check.failed]


def checks_table(checks: Sequence[ModelCheck]) -> pd.DataFrame:
    rows = [(check.failed, check.p_value, _finding(check)) for check in checks]
    index = pd.Index([check.name for check in checks], name="check", dtype=object)
    return pd.DataFrame(rows, index=index, columns=list(_COLUMNS)).astype({"failed": bool, "p_value": float})


def _finding(check: ModelCheck) -> str:
    if not check.failed:
        return ""
    scales = "; ".join(", ".join(scale) for scale in check.scales)
    problem = _problem(check)
    return f"{problem[0].upper()}{problem[1:]}{': ' * bool(scales)}{scales}."


def _problem(check: ModelCheck) -> str:
    where = f" in {listing(map(named, check.groups))}" if check.groups else ""
    return _PROBLEMS[check.name].format(where=where, count=len(check.scales))


def misfit_clause(checks: Sequence[ModelCheck]) -> str:
    """What is wrong; empty if no check failed."""
    problems = ", and as ".join(map(_problem, failures(checks)))
    return f"the model does not fit these data, as {problems}" if problems else ""


def misfit_blocks(checks: Sequence[ModelCheck], *, offer_link: bool = True) -> list[Block]:
    """What is wrong and what answers it, to stand in place of a conclusion. Empty if no check failed."""
    if not (failed := failures(checks)):
        return []
    opening = (
        f"No conclusion can be drawn: {misfit_clause(checks)}. That can pass for differential item functioning (DIF) "
        "and distort the comparison, so do not rely on the numbers below."
    )
    along_covariate = any(check.name == "curve" for check in checks)
    return [opening, *(block for check in failed for block in _advice(check, along_covariate, offer_link))]


def _advice(check: ModelCheck, along_covariate: bool, offer_link: bool) -> list[Block]:
    if check.scales:
        rows = [(str(number), items_cell(*scale)) for number, scale in enumerate(check.scales, 1)]
        return [
            Grid(("Scale", "Items"), rows, "rl"),
            "Analyse one scale at a time, with items= and any reverse-keyed items in reverse=:",
            Bullets([f"dif-anchor link FILE ... --items {','.join(check.scales[0])}"]),
        ]
    in_groups = "cut the covariate into groups, and run dif-anchor link FILE ... --group COLUMN (in Python, link)."
    if along_covariate and check.name != "curve":
        return [f"No model here allows for {_SUBJECTS[check.name]} along a covariate. So {in_groups}"]
    option, keyword = _REMEDIES[check.name]
    again = f"the same command with {option} (in Python, {keyword})"
    advice: list[Block] = [f"To allow for that, run {again}."]
    if offer_link:
        choosing = "dif-anchor link FILE ... (in Python, link), which chooses the model, or says why it cannot"
        advice = ["To allow for that, run either of these with the same data options:", Bullets([choosing, again])]
    return [*advice, f"If a curved trend fails too, {in_groups}"] if along_covariate else advice


def passed_sentence(checks: Sequence[ModelCheck]) -> list[str]:
    """One sentence if checks were made and none failed."""
    if not checks or failures(checks):
        return []
    *others, last = (_SUBJECTS[check.name] for check in checks)
    subjects = f"{', '.join(others)} or {last}" if others else last
    return [f"The checks of the model found no sign of {subjects} that would matter here."]


def checks_chapter(checks: Sequence[ModelCheck]) -> Chapter:
    return Chapter("Does the model suit the data?", [*misfit_blocks(checks), *passed_sentence(checks)])
