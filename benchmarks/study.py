"""Run the studies behind docs/simulation-results.md, print its tables and redraw its figures.

    python -m benchmarks.study WORK_FOLDER [JOBS]

The work folder keeps every finished data set, so the script resumes, and a second run only reports.
"""

import sys
from pathlib import Path

import pandas as pd

from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.presentation.figures.style import save_figure
from dif_anchor.simulation import Design, Study, run_study
from dif_anchor.simulation.totals import PAIR, pooled

DOCS = Path(__file__).parents[1] / "docs" / "simulation"
CLEAR_DIF = {"a": (0.2, 0.5), "b": (0.5, 0.8)}
SLOPES = {"paper's": Design(), "0.6 to 2.2": Design(slope_range=(0.6, 2.2), slope_sd=float("inf"))}
SIZES = (250, 500, 1000, 2500, 10_000)


def show(title, table, outcomes, labels):
    print(f"\n### {title}\n\n| {' | '.join([*labels, *outcomes])} |\n|{'---|' * (len(labels) + len(outcomes))}")
    for row in table.to_dict("records"):
        digits = {name: 2 if name == "length" else 3 for name in outcomes}
        cells = [f"{row[name]:z.{d}f} ({row[name + '_se']:.{d}f})" for name, d in digits.items()]
        print(f"| {' | '.join([*(str(row[label]) for label in labels), *cells])} |")


def at(table, slopes, intercepts):
    return table[(table.slope_threshold == slopes) & (table.intercept_threshold == intercepts)]


def largest(table, outcome, by):
    return table.loc[table[outcome].abs().groupby([table[name] for name in by]).idxmax()]


def findings(result):
    table = result.table
    print(result.summary())
    by_size = pooled(table, ["a", "b", *PAIR])
    show("At the default thresholds", at(by_size, 0.2, 0.4), ["hit_rate", "length", "mean_rmse"], ["a", "b"])
    overall = pooled(table, PAIR)
    diagonal = pd.concat(at(overall, *pair) for pair in [(0.02, 0.05), (0.1, 0.25), (0.2, 0.5), (0.3, 0.75), (0.4, 1)])
    show("By threshold", diagonal, ["hit_rate", "length"], PAIR)
    for name, sign in {"hit_rate": -1, "length": 1}.items():
        grid = overall.pivot(index=PAIR[0], columns=PAIR[1], values=name)
        steps = pd.concat([grid.diff(axis=axis).stack().dropna() for axis in (0, 1)]) * sign
        print(f"{name}: {(steps > 0).sum()} of {len(steps)} steps go as stated; worst step {steps.min():.4f}")
    matched = pd.concat(at(by_size[(by_size.a == a) & (by_size.b == b)], *pair) for a, b, pair in MATCHED)
    show("Thresholds near the true DIF", matched, ["length"], ["a", "b", *PAIR])
    balance = pooled(table, ["b", "d_intercept", *PAIR])
    balance["threshold"] = (balance.intercept_threshold > balance.b).map({True: "above b", False: "at most b"})
    labels = ["d_intercept", "b", "threshold"]
    show("Largest mean bias", largest(balance, "mean_bias", labels), ["mean_bias"], [*labels, *PAIR])
    show("Largest in a single condition", largest(table, "mean_bias", ["d_intercept", "b"]), ["mean_bias"], CELL)
    show("Largest variance bias", largest(table, "log_variance_bias", ["d_slope", "a"]), ["log_variance_bias"], CELL)
    beyond = table.log_variance_bias.abs() - 0.1
    clearly = beyond > 2 * table.log_variance_bias_se
    print(f"Beyond 0.1: {(beyond > 0).mean():.2%} of cells; by 2 SE: {clearly.mean():.2%}")
    signed = pooled(table, ["d_slope", "a", "c", *PAIR])
    show("Variance bias at the defaults", at(signed, 0.2, 0.4), ["log_variance_bias"], ["d_slope", "a", "c"])
    show(
        "By direction",
        at(pooled(table, ["d_slope", "d_intercept", *PAIR]), 0.2, 0.4),
        ["hit_rate", "length"],
        CELL[3:5],
    )
    coarse = table[table.slope_threshold.isin([0.1, 0.2, 0.4]) & table.intercept_threshold.isin([0.2, 0.4, 1.0])]
    coarse.to_csv(DOCS / "summary.csv", index=False, float_format="%.4g")
    for outcome in ("hit_rate", "length", "mean_bias", "log_variance_bias"):
        save_figure(result.plot(outcome, c=-1, d_slope=1, d_intercept=1), DOCS / f"{outcome}.png")
    save_figure(result.plot("mean_bias", c=-1, d_slope=1, d_intercept=-1), DOCS / "mean_bias_balanced.png")


CELL = ["a", "b", "c", "d_slope", "d_intercept", *PAIR]
MATCHED = [(0.05, 0.1, (0.06, 0.1)), (0.2, 0.5, (0.2, 0.5)), (0.5, 0.8, (0.4, 0.8))]


def rules(run):
    tables = []
    for number, (slopes, design) in enumerate(SLOPES.items()):
        for rule in INTERCEPT_RULES:
            grid = {"slope_thresholds": [0.2], "intercept_thresholds": [0.4]}
            study = Study(**CLEAR_DIF, **grid, design=design, replications=50, intercept_rule=rule)
            tables.append(pooled(run(study, f"rule-{number}-{rule}").table, PAIR).assign(slopes=slopes, rule=rule))
    show("The four rules", pd.concat(tables), ["length", "hit_rate", "mean_bias", "mean_rmse"], ["slopes", "rule"])


def sample_sizes(run):
    grid = {
        "slope_thresholds": [0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8],
        "intercept_thresholds": [0.2, 0.3, 0.4, 0.5, 0.6, 0.8],
    }
    rows = []
    for size in SIZES:
        study = Study(**CLEAR_DIF, **grid, design=Design(persons=(size, size)), replications=25)
        table = pooled(run(study, f"size-{size}").table, PAIR).assign(persons=size)
        # Both moments count: each error is taken relative to the least that any pair reaches.
        regret = sum(table[name] / table[name].min() for name in ("mean_rmse", "log_variance_rmse"))
        rows += [table.loc[[regret.idxmin()]], at(table, 0.2, 0.4)]
    outcomes = ["length", "hit_rate", "mean_rmse", "log_variance_rmse"]
    show("The best thresholds, then the defaults", pd.concat(rows), outcomes, ["persons", *PAIR])


def main(folder, jobs=-1):
    def run(study, name):
        result = run_study(study, Path(folder) / name, n_jobs=int(jobs), figures=False)
        print(f"{name}: {result.table.n_failed.sum()} failed analyses", *result.notes, sep="\n  ")
        return result

    DOCS.mkdir(exist_ok=True)
    rules(run)
    sample_sizes(run)
    findings(run(Study(), "paper"))


if __name__ == "__main__":
    main(*sys.argv[1:])
