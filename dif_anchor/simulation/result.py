"""A finished study: its means and Monte Carlo errors, its summary, its figures and its files."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.files import make_folder, replacing
from dif_anchor.method.defaults import INTERCEPT_THRESHOLD, SLOPE_THRESHOLD
from dif_anchor.method.settings import choice
from dif_anchor.notes import Note
from dif_anchor.presentation.document import Block, Grid, Heading, Summarised, number
from dif_anchor.progress import tracked, working_on
from dif_anchor.simulation.outcomes import OUTCOMES, DataSetOutcomes
from dif_anchor.simulation.study import Condition, Study
from dif_anchor.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = (*OUTCOMES, "mean_rmse")
_HEADER = "a", "b", "Thresholds", "Length", "Hit rate", "Mean bias", "Log variance bias", "RMSE of mean"
PAIR = ["slope_threshold", "intercept_threshold"]
_SQUARED = ("mean_rmse", "log_variance_rmse")


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Summarised):
    study: Study
    _table: pd.DataFrame
    _problems: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """A row per condition and threshold pair, as in `summary.csv`."""
        return self._table.copy()

    @property
    def problems(self) -> pd.DataFrame:
        """Every failed fit and unusable item: a row per condition and cause, with the number of data sets."""
        return self._problems.copy()

    @property
    def notes(self) -> tuple[str, ...]:
        counts = self._problems.groupby("problem")["data_sets"].sum().sort_values(ascending=False).head(10)
        notes = [
            Note("study_problem", f"In {counted(int(count), 'data set')}: {problem}")
            for problem, count in counts.items()
        ]
        if rest := self._problems["problem"].nunique() - len(counts):
            notes.append(Note("study_problem", f"The table of problems lists {rest:,} more."))
        return tuple(notes)

    def plot(
        self,
        outcome: str = "hit_rate",
        *,
        c: float | None = None,
        d_slope: float | None = None,
        d_intercept: float | None = None,
    ) -> "Figure":
        """The heat maps of one outcome, for one direction of DIF; by default the study's highest levels."""
        from dif_anchor.simulation.heat_maps import heat_map

        directions = []
        for name, level in {"c": c, "d_slope": d_slope, "d_intercept": d_intercept}.items():
            levels = getattr(self.study, name)
            if level is not None and level not in levels:
                raise DifAnchorError(f"The study has no {name} = {level!r}. Choose from {levels}.")
            directions.append(levels[-1] if level is None else level)
        return heat_map(self._table, choice("outcome", outcome, OUTCOMES), *directions)

    @working_on("Writing")
    def write(self, folder: Path, *, figures: bool = True) -> None:
        """Write `summary.csv`, `problems.csv` and the heat maps."""
        for name, table in {"summary.csv": self._table, "problems.csv": self._problems}.items():
            with replacing(make_folder(folder) / name) as draft:
                table.to_csv(draft, index=False, float_format="%.10g")
        if figures:
            from dif_anchor.presentation.figures.style import laid_out, save_figure

            maps = list(product(OUTCOMES, self.study.c, self.study.d_slope, self.study.d_intercept))
            for outcome, c, slope, intercept in tracked(maps, "figures"):
                name = f"{outcome}_c{c:+g}_slope{slope:+g}_intercept{intercept:+g}.png"
                figure = laid_out(partial(self.plot, outcome, c=c, d_slope=slope, d_intercept=intercept))
                save_figure(figure, make_folder(folder / "figures") / name)

    def _blocks(self) -> list[Block]:
        study, design = self.study, self.study.design
        table = pooled(self._table, ["a", "b", *PAIR])
        distance = (table.slope_threshold - SLOPE_THRESHOLD).abs()
        distance += (table.intercept_threshold - INTERCEPT_THRESHOLD).abs()
        failed, analyses = int(self._table.n_failed.sum()), len(self._table) * study.replications
        size = f"{counted(len(study.conditions), 'condition')}, {counted(study.replications, 'data set')} each"
        fitted = table.dropna(subset="mean_rmse")
        return [
            Heading(f"Simulation study: {size}"),
            f"{design.persons[0]:,} and {design.persons[1]:,} persons, {sum(design.set_sizes)} items, intercept rule "
            f"'{study.intercept_rule}'. A fit failed in {failed:,} of {analyses:,} analyses (data sets times threshold "
            f"pairs){', which are left out of the means' if failed else ''}.",
            "The focus cluster holds the most items without DIF, and its hit rate is their share of it. a and b are "
            "sizes of DIF in log slope and intercept; directions are averaged. Monte Carlo errors are in brackets.",
            Heading("At the thresholds nearest to the defaults"),
            _grid(table.loc[distance.groupby([table.a, table.b]).idxmin()]),
            Heading("At the thresholds with the least error (RMSE) in the mean difference"),
            _grid(fitted.loc[fitted.groupby(["a", "b"])["mean_rmse"].idxmin()]),
        ]


def _grid(table: pd.DataFrame) -> Grid:
    rows = []
    for row in table.to_dict("records"):
        cells = [_with_error(row[name], row[f"{name}_se"], 1 if name == "length" else 3) for name in _SHOWN]
        rows.append((f"{row['a']:g}", f"{row['b']:g}", f"{row[PAIR[0]]:g}, {row[PAIR[1]]:g}", *cells))
    return Grid(_HEADER, rows, "r" * len(_HEADER))


def _with_error(value: float, error: float, digits: int) -> str:
    return number(value, digits) + (f" [{number(error, digits)}]" if number(error) else "")


def summarise(
    study: Study, read: Callable[[Condition], Iterable[DataSetOutcomes]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per condition and threshold pair; and a row per condition and problem, with its count."""
    tables, problems = [], []
    for condition in tracked(study.conditions, "conditions"):
        seen = Counter[str]()
        tables.append(_condition_table(study, condition, read(condition), seen))
        problems += [(*condition, count, problem) for problem, count in seen.most_common()]
    columns = [*Condition._fields, "data_sets", "problem"]
    return pd.concat(tables, ignore_index=True), pd.DataFrame(problems, columns=columns)


def _condition_table(
    study: Study, condition: Condition, replications: Iterable[DataSetOutcomes], problems: Counter[str]
) -> pd.DataFrame:
    pairs = list(product(study.slope_thresholds, study.intercept_thresholds))
    count = np.zeros((len(pairs), 1))
    mean, squares = np.zeros((2, len(pairs), len(OUTCOMES) + len(_SQUARED)))
    for replication in replications:
        problems.update(replication.problems)
        outcomes = replication.outcomes.reshape(len(pairs), -1)
        values = np.hstack([outcomes, outcomes[:, 2:] ** 2])
        fitted = np.isfinite(outcomes[:, :1])
        # Welford's update.
        count += fitted
        distance = np.where(fitted, values - mean, 0.0)
        mean += distance / np.maximum(count, 1)
        squares += distance**2 * (1 - 1 / np.maximum(count, 1))
    error = np.sqrt(squares / np.where(count > 1, count * (count - 1), np.nan))
    mean[count[:, 0] == 0] = np.nan
    # An RMSE is the root of a mean square, so by the delta method se(RMSE) = se(mean square) / (2 RMSE).
    mean[:, len(OUTCOMES) :] **= 0.5
    error[:, len(OUTCOMES) :] /= 2 * mean[:, len(OUTCOMES) :]
    columns = condition._asdict() | dict(zip(PAIR, zip(*pairs, strict=True), strict=True))
    for position, name in enumerate((*OUTCOMES, *_SQUARED)):
        columns |= {name: mean[:, position], f"{name}_se": error[:, position]}
    analysed = count[:, 0].astype(int)
    return pd.DataFrame(columns | {"n_analysed": analysed, "n_failed": study.replications - analysed})


def pooled(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Average rows of a study's table over independent conditions, with the Monte Carlo error of that."""
    squares = {name: table[name] ** 2 for name in _SQUARED}
    errors = {f"{name}_se": table[f"{name}_se"] ** 2 for name in OUTCOMES}
    errors |= {f"{name}_se": (2 * table[name] * table[f"{name}_se"]) ** 2 for name in _SQUARED}
    groups = table.assign(**squares, **errors).groupby(by)
    means = groups[[*OUTCOMES, *_SQUARED, *errors]].mean()
    for name in _SQUARED:
        means[name] **= 0.5
    for name in (*OUTCOMES, *_SQUARED):
        se = (means[f"{name}_se"] / groups[name].count()) ** 0.5
        means[f"{name}_se"] = se / (2 * means[name]) if name in _SQUARED else se
    return means.reset_index()
