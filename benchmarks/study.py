"""Run the paper's study and two variants of it, for docs/evidence.md.

    python -m benchmarks.study WORK_FOLDER [JOBS]

The work folder keeps every finished data set, so the script resumes, and a second run only reports.
"""

from pathlib import Path

import pandas as pd

from benchmarks.evidence import FILES, arguments, publish, publishing, table
from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.presentation.figures.style import save_figure
from dif_anchor.simulation import Design, Study, run_study
from dif_anchor.simulation.result import PAIR, pooled

CLEAR_DIF = {"a": (0.2, 0.5), "b": (0.5, 0.8)}
SLOPES = {"The paper's": Design(), "0.6 to 2.2": Design(slope_range=(0.6, 2.2), slope_sd=float("inf"))}
SIZES = (250, 500, 1000, 2500, 10_000)
HEADINGS = {
    "slopes": "Slopes",
    "rule": "Rule",
    "persons": "Persons per group",
    "slope_threshold": "Slope threshold",
    "intercept_threshold": "Intercept threshold",
    "length": "Length",
    "hit_rate": "Hit rate",
    "mean_rmse": "RMSE of the mean",
    "log_variance_rmse": "RMSE of the log variance ratio",
}


def with_error(row, outcome):
    digits = 2 if outcome == "length" else 3
    return f"{row[outcome]:z.{digits}f} ({row[outcome + '_se']:.{digits}f})"


def as_table(found, labels, outcomes):
    rows = [
        (*(row[label] for label in labels), *(with_error(row, outcome) for outcome in outcomes))
        for row in found.to_dict("records")
    ]
    return table([HEADINGS[name] for name in (*labels, *outcomes)], rows)


def at(found, slopes, intercepts):
    return found[(found.slope_threshold == slopes) & (found.intercept_threshold == intercepts)]


def worst(found, outcome):
    return with_error(found.loc[found[outcome].abs().idxmax()], outcome)


def steps_that_go(found, outcome, sign):
    grid = pooled(found, PAIR).pivot(index=PAIR[0], columns=PAIR[1], values=outcome)
    steps = pd.concat([grid.diff(axis=axis).stack().dropna() for axis in (0, 1)])
    return f"In {(sign * steps > 0).sum()} of {len(steps)} steps"


def findings(found):
    """Each of the paper's findings, beside the figures that bear on it."""
    by_size = at(pooled(found, ["a", "b", *PAIR]), 0.2, 0.4).sort_values(["a", "b"])
    least, most = (with_error(by_size.iloc[end], "hit_rate") for end in (0, -1))
    over_slope_dif = pooled(found, ["b", "d_intercept", *PAIR])
    above = over_slope_dif.intercept_threshold > over_slope_dif.b
    narrow, wide = worst(over_slope_dif[~above], "mean_bias"), worst(over_slope_dif[above], "mean_bias")
    balanced, unbalanced = (worst(found[found.d_intercept == sign], "mean_bias") for sign in (-1, 1))
    return {
        "The hit rate rises with the size of DIF": f"From {least} to {most}, at the default thresholds",
        "The hit rate falls as a threshold rises": steps_that_go(found, "hit_rate", -1),
        "The cluster grows as a threshold rises": steps_that_go(found, "length", 1),
        "The mean is biased only with a threshold above b": f"At most {narrow} up to b, and {wide} above it",
        "... and only under unbalanced intercept DIF": (
            f"Balanced DIF gives {balanced}, beside the worst unbalanced condition's {unbalanced}"
        ),
        "The log variance ratio's bias is at most 0.1": f"At most {worst(found, 'log_variance_bias')}",
    }


def whole_study(run):
    result = run(Study(), "paper")
    found = result.table
    publish("paper-findings", table(("The paper finds", "Here"), findings(found).items()))
    if publishing():
        coarse = found[found.slope_threshold.isin([0.1, 0.2, 0.4]) & found.intercept_threshold.isin([0.2, 0.4, 1.0])]
        coarse.to_csv(FILES / "paper.csv", index=False, float_format="%.4g")
        save_figure(result.plot("hit_rate", c=-1, d_slope=1, d_intercept=1), FILES / "hit_rate.png")
        save_figure(result.plot("mean_bias", c=-1, d_slope=1, d_intercept=-1), FILES / "mean_bias_balanced.png")


def rules(run):
    tables = []
    for number, (slopes, design) in enumerate(SLOPES.items()):
        for rule in INTERCEPT_RULES:
            grid = {"slope_thresholds": [0.2], "intercept_thresholds": [0.4]}
            study = Study(**CLEAR_DIF, **grid, design=design, replications=50, intercept_rule=rule)
            tables.append(
                pooled(run(study, f"rule-{number}-{rule}").table, PAIR).assign(slopes=slopes, rule=f"`{rule}`")
            )
    print(as_table(pd.concat(tables), ["slopes", "rule"], ["length", "hit_rate", "mean_rmse"]))


def sample_sizes(run):
    grid = {
        "slope_thresholds": [0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8],
        "intercept_thresholds": [0.2, 0.3, 0.4, 0.5, 0.6, 0.8],
    }
    outcomes = ["mean_rmse", "log_variance_rmse"]
    rows = []
    for size in SIZES:
        study = Study(**CLEAR_DIF, **grid, design=Design(persons=(size, size)), replications=25)
        found = pooled(run(study, f"size-{size}").table, PAIR).assign(persons=f"{size:,}")
        # Both moments count: each error is taken relative to the least that any pair reaches.
        regret = sum(found[name] / found[name].min() for name in outcomes)
        rows += [found.loc[[regret.idxmin()]], at(found, 0.2, 0.4)]
    print(as_table(pd.concat(rows).drop_duplicates(), ["persons", *PAIR], outcomes))


def main(folder, jobs=-1):
    def run(study, name):
        result = run_study(study, Path(folder) / name, n_jobs=int(jobs), figures=False)
        print(f"{name}: {result.table.n_failed.sum()} failed analyses", *result.notes, sep="\n  ")
        return result

    rules(run)
    sample_sizes(run)
    whole_study(run)


if __name__ == "__main__":
    main(*arguments())
