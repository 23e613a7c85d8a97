"""The tables about persons: scores, their reliability, and plausible values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.analyses.anchored.background import background_of
from dif_anchor.analyses.anchored.cohorts import Cohort, cohorts_of, in_group, n_rows, rows_by_sample
from dif_anchor.analyses.anchored.plausible import plausible_values
from dif_anchor.analyses.anchored.scores import Estimated, chances_of_floor, estimate, reliability
from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, is_whole
from dif_anchor.method.defaults import SCORING_METHODS
from dif_anchor.method.settings import choice
from dif_anchor.model.traits import FLEXIBLE, FLOOR
from dif_anchor.notes import Note
from dif_anchor.progress import tracked, working_on

MAX_PLAUSIBLE_VALUES = 100


@dataclass(frozen=True, eq=False)
class Persons:
    """Responses under a fit, which need not be theirs. Tables of persons have a row per row of the input."""

    anchoring: Anchoring
    responses: Responses

    @classmethod
    def of(cls, anchoring: Anchoring, responses: Responses, group: object) -> Self:
        return cls(anchoring, in_group(anchoring.data, responses, group))

    @working_on("Scoring")
    def scores(self, method: str) -> pd.DataFrame:
        method = choice("scoring method", method, SCORING_METHODS)
        values = [np.column_stack([own.traits, own.errors]) for own in self._estimated(method)]
        if self.anchoring.layout.family.trait != FLOOR.name:
            return self._table([method, f"{method}_se"], values)
        values = [np.column_stack(pair) for pair in zip(values, self._at_floor, strict=True)]
        return self._table([method, f"{method}_se", "at_floor"], values)

    def reliability(self, methods: Sequence[str] = SCORING_METHODS) -> pd.DataFrame:
        columns: dict[str, Any] = {"group": [cohort.label for cohort in self._cohorts]}
        columns["n_persons"] = [len(cohort.rows) for cohort in self._cohorts]
        weights = [cohort.weights for cohort in self._cohorts]
        if self.anchoring.layout.family.trait == FLOOR.name:
            weights = [own * (1 - at_floor) for own, at_floor in zip(weights, self._at_floor, strict=True)]
        for method in methods:
            pairs = zip(self._estimated(method), weights, strict=True)
            columns[method] = [reliability(found, own, method) for found, own in pairs]
        return pd.DataFrame(columns).set_index("group")

    @working_on("Drawing plausible values")
    def plausible_values(self, n: int, condition: Any, seed: int) -> pd.DataFrame:
        if not is_whole(n, 1, MAX_PLAUSIBLE_VALUES):
            raise DifAnchorError(f"Ask for 1 to {MAX_PLAUSIBLE_VALUES} plausible values, not {n!r}.")
        if not is_whole(seed, 0):
            raise DifAnchorError(f"seed must be a whole number from 0, not {seed!r}.")
        n, seed = int(n), int(seed)
        scored = np.concatenate([own.rows for own in self._cohorts])
        background = background_of(condition, self._index, scored, self.responses.n_patterns)
        # A stream for each group of the fit, so that no group's values depend on which others are scored with it.
        streams = (np.random.default_rng([seed, own.group]) for own in self._cohorts)
        cohorts = tracked(self._cohorts, "groups")
        values = [plausible_values(own, background, n, rng) for own, rng in zip(cohorts, streams, strict=True)]
        table = self._table([f"pv{number}" for number in range(1, n + 1)], values)
        table.attrs["notes"] = (*background.notes, *self._shape_notes(conditioned=not background.is_empty))
        return table

    def _shape_notes(self, *, conditioned: bool) -> list[str]:
        trait = self.anchoring.layout.family.trait
        if trait == FLOOR.name:
            sentence = "A plausible value is empty where the draw put the person at the floor."
            further = " The chance of that is conditioned on the same variables." if conditioned else ""
            return [Note("values_under_shape", sentence + further)]
        if trait == FLEXIBLE.name and conditioned:
            sentence = (
                "Given those variables, the trait is taken as normal, with the flexible fit's item parameters. For "
                "percentiles under the fitted shape, draw without condition= (--condition)."
            )
            return [Note("values_under_shape", sentence)]
        return []

    @cached_property
    def _cohorts(self) -> list[Cohort]:
        return cohorts_of(self.anchoring, self.responses)

    @cached_property
    def _at_floor(self) -> list[Floats]:
        return [chances_of_floor(cohort) for cohort in self._cohorts]

    @cached_property
    def _index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(n_rows(self.responses)) if self.responses.index is None else self.responses.index

    @cached_property
    def _known(self) -> dict[str, list[Estimated]]:
        return {}

    def _estimated(self, method: str) -> list[Estimated]:
        if method not in self._known:
            self._known[method] = [estimate(cohort, method) for cohort in self._cohorts]
        return self._known[method]

    def _table(self, names: list[str], values: list[Floats]) -> pd.DataFrame:
        """`values` are each cohort's persons x names. Labels are categories, which take a byte a row."""
        size = len(self._index)
        samples = np.full(size, -1)
        n_answered = np.zeros(size, dtype=np.intp)
        numbers = np.full((len(names), size), np.nan)
        for at, (rows, cohort) in enumerate(zip(rows_by_sample(self.responses), self._cohorts, strict=True)):
            samples[rows] = at
            n_answered[cohort.rows] = cohort.n_answered
            numbers[:, cohort.rows] = values[at].T
        columns = {
            "group": pd.Categorical.from_codes(samples, pd.Index([cohort.label for cohort in self._cohorts])),
            "reference": pd.Categorical.from_codes(0 * samples, pd.Index(self.anchoring.data.groups[:1])),
            "n_answered": n_answered,
            **dict(zip(names, numbers, strict=True)),
        }
        table = pd.DataFrame(columns, index=self._index, copy=False)
        # Pandas refuses to group or sort by a name that is both a column and a level of the index.
        return table.rename_axis([f"input_{name}" if name in columns else name for name in table.index.names])


def with_row_numbers(scores: pd.DataFrame, responses: Responses) -> pd.DataFrame:
    """For a file: rows without labels of their own count from 1 in each source, as in R and in a spreadsheet."""
    names = list(scores.index.names) if any(scores.index.names) else ["row"] * scores.index.nlevels
    if names not in (["row"], ["source", "row"]):
        return scores.rename_axis(names)
    labels = scores.index.set_names(names).to_frame(index=False)
    positions = labels.groupby("source", sort=False).cumcount() if "source" in names else np.arange(len(labels))
    counts_patterns = responses.n_patterns is not None and labels["row"].isin(range(responses.n_patterns)).all()
    if counts_patterns or np.array_equal(labels["row"], positions):
        labels["row"] = labels["row"].astype(int) + 1
    return scores.set_axis(labels.set_index(names).index)
