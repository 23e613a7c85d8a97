"""The table of other anchor methods on docs/evidence.md, from what benchmarks/rivals_study.py stored.

python -m benchmarks.rivals_report
"""

import pandas as pd

from benchmarks.evidence import publish, table
from benchmarks.rivals_study import PATTERNS, TABLE
from dif_anchor.analyses.rivals.catalogue import METHODS

PERSONS = 1000


def cell(row):
    coverage = "" if pd.isna(row.covered) else f", {row.covered:.0%}"
    gaps = "" if row.answered == row.data_sets else f", {1 - row.answered / row.data_sets:.0%} empty"
    return f"{row.rmse:.2f}{coverage}{gaps}"


def main():
    found = pd.read_csv(TABLE, index_col=["persons", "pattern", "method"]).sort_index()
    # link has a study of its own.
    methods = [*(method for method in METHODS if method != "link"), "focus cluster", "true anchor"]
    rows = [(method, *(cell(found.loc[PERSONS, pattern, method]) for pattern in PATTERNS)) for method in methods]
    publish("rivals", table(("Method", *PATTERNS), rows))


if __name__ == "__main__":
    main()
