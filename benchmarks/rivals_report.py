"""Print the tables of docs/rivals.md from docs/rivals/study.csv, and redraw the page's figures.

python -m benchmarks.rivals_report
"""

from pathlib import Path

import pandas as pd

import dif_anchor as da
from benchmarks import timing
from dif_anchor.analyses.rivals.catalogue import METHODS
from dif_anchor.presentation.document import number
from dif_anchor.presentation.figures import marks
from dif_anchor.presentation.figures.style import MUTED, PALE, cluster_style, new_figure, save_figure, styled
from dif_anchor.simulation import Design, generate

DOCS = Path(__file__).parents[1] / "docs" / "rivals"
PATTERNS = ["none", "balanced", "unbalanced", "majority, mixed", "majority, alike"]
ROWS = [*METHODS, "focus cluster", "true anchor"]
OF_CLUSTERS = {
    "Clusters, on average": ("clusters", "{:.1f}"),
    "Highest minus lowest estimate": ("spread", "{:.2f}"),
    "Some cluster has only DIF-free items": ("some_cluster_pure", "{:.0%}"),
    "Some cluster's interval covers the truth": ("some_cluster_covers", "{:.0%}"),
}


def show(title, rows):
    timing.table(title, ("", *PATTERNS), ((name, *cells) for name, cells in rows.items()))


def accuracy(row):
    gaps = "" if row.answered == row.data_sets else f", {1 - row.answered / row.data_sets:.0%} empty"
    return f"{number(row.bias)} ({number(row.rmse)}){gaps}"


def print_tables(table, persons):
    by_method = {name: [table.loc[persons, pattern, name] for pattern in PATTERNS] for name in ROWS}
    show(f"Bias (RMSE), {persons:,} per group", {name: map(accuracy, rows) for name, rows in by_method.items()})
    coverage = {name: [f"{row.covered:.0%}" for row in rows] for name, rows in by_method.items() if name != "alignment"}
    show("Coverage", coverage)
    rows = by_method["focus cluster"]
    show("Clusters", {name: [form.format(row[key]) for row in rows] for name, (key, form) in OF_CLUSTERS.items()})


@styled()
def error_figure(table):
    note = "The true difference, B minus the reference group A, is 1 SD. The last two rows need the truth to be known."
    figure = new_figure(3.6, "Error (RMSE) of the mean difference, by pattern of DIF", note)
    panels, keys = marks.panels(figure, 1, len(PATTERNS), sharex=True), []
    for style, persons in enumerate(table.index.unique("persons"), 1):
        colour, marker = cluster_style(style)
        keys.append(marks.key(f"{persons:,} per group", colour, marker))
        for axes, pattern in zip(panels, PATTERNS, strict=True):
            axes.plot(table.rmse[persons, pattern][ROWS], range(len(ROWS)), marker, color=colour)
    for axes, pattern in zip(panels, PATTERNS, strict=True):
        marks.without_rows(axes)
        axes.set(title=pattern, xlim=(0, None), ylim=(len(ROWS) - 0.4, -0.6))
        axes.hlines(range(len(ROWS)), 0, 1, color=PALE, zorder=0, transform=axes.get_yaxis_transform())
        axes.set_xticks([0, 0.2, 0.4, 0.6], ["0", ".2", ".4", ".6"])
        axes.axhline(len(METHODS) - 0.5, color=MUTED, linewidth=0.7)
        axes.grid(axis="x")
    marks.name_rows(panels[0], ROWS)
    panels[0].legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.08), fontsize=8)
    return figure


def main():
    table = pd.read_csv(DOCS / "study.csv", index_col=["persons", "pattern", "method"]).sort_index()
    for persons in table.index.unique("persons"):
        print_tables(table, persons)
    print(f"\nLargest Monte Carlo error of a bias: {table.bias_se.max():.3f}")
    save_figure(error_figure(table), DOCS / "errors.png")
    example = generate(Design(set_sizes=(4, 6, 3, 3), persons=(10_000, 10_000)), seed=1)
    da.compare_anchors(example.responses).plot(DOCS / "forest.png")


if __name__ == "__main__":
    main()
