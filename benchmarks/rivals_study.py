"""Run the study of other anchor methods. With --publish, its table replaces docs/evidence/rivals.csv.

python -m benchmarks.rivals_study [JOBS]
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import dif_anchor as da
from benchmarks.evidence import FILES, arguments, publishing
from dif_anchor.analyses.rivals.catalogue import METHODS
from dif_anchor.files import replacing
from dif_anchor.parallel import Workers
from dif_anchor.progress import working_on
from dif_anchor.simulation import Design, generate

TABLE = FILES / "rivals.csv"
_BASE = Design(a=0.4, b=0.6, c=-1, set_sizes=(15, 3, 3, 3))
PATTERNS = {
    "none": replace(_BASE, set_sizes=(24, 0, 0, 0)),
    "balanced": replace(_BASE, d_slope=-1, d_intercept=-1),
    "unbalanced": _BASE,
    "majority, mixed": replace(_BASE, set_sizes=(6, 6, 6, 6)),
    "majority, alike": replace(_BASE, set_sizes=(8, 16, 0, 0)),
}
REPLICATIONS = {1000: 200, 5000: 100}
_COLUMNS = ["mean_difference", "mean_difference_lower", "mean_difference_upper", "n_items"]


def replicate(task):
    """A row per method, and two that need the truth: the cluster with most DIF-free items, and those items."""
    pattern, persons, number = task
    design, rng = PATTERNS[pattern], np.random.default_rng([list(PATTERNS).index(pattern), persons, number])
    data = generate(replace(design, persons=(persons, persons)), rng)
    # Names settle ties, so the DIF-free items must not have the first ones.
    responses = replace(data.responses, items=tuple(rng.permutation(data.responses.items).tolist()))
    free = [item for item, kind in zip(responses.items, data.sets, strict=True) if kind == 1]
    result = da.compare_anchors(responses, methods=[method for method in METHODS if method != "link"])
    clusters, members = result.analysis.estimates, list(result.analysis.clusters.values())
    held = np.array([len(set(items) & set(free)) for items in members])
    focus = clusters.iloc[[rng.choice(np.flatnonzero(held == held.max()))]]
    known = da.fit_anchored(responses, free).estimates
    rows = pd.concat(
        [result.estimates, focus.assign(method="focus cluster"), known.assign(method="true anchor")]
    ).set_index("method")[_COLUMNS]
    truth, means = design.mean_difference, clusters.mean_difference[~clusters.weak]
    return pd.DataFrame(
        {
            "error": rows.mean_difference - truth,
            "covered": covers(rows, truth).astype(float).where(rows.mean_difference_lower.notna()),
            "length": rows.n_items,
            "clusters": len(clusters),
            "spread": means.max() - means.min(),
            "some_cluster_covers": covers(clusters[~clusters.weak], truth).any(),
            "some_cluster_pure": (held == clusters.n_items).any(),
        }
    ).assign(pattern=pattern, persons=persons, number=number)


def covers(rows, truth):
    return (rows.mean_difference_lower <= truth) & (truth <= rows.mean_difference_upper)


def summarise(rows):
    groups = rows.groupby(["persons", "pattern", "method"])
    table = groups.error.agg(
        data_sets="size", answered="count", bias="mean", bias_se="sem", rmse=lambda errors: (errors**2).mean() ** 0.5
    )
    return table.join(groups[rows.columns.drop(["error", "number", "pattern", "persons"])].mean())


def main(jobs=1):
    tasks = [(name, size, each) for size, count in REPLICATIONS.items() for name in PATTERNS for each in range(count)]
    rows = []
    with working_on("data sets", len(tasks)) as advance, Workers(jobs).map(replicate, tasks) as answers:
        for answer in answers:
            rows.append(answer)
            advance(1)
    found = summarise(pd.concat(rows).sort_values("number"))
    print(found.to_string(float_format="{:.3f}".format))
    if publishing():
        with replacing(TABLE) as draft:
            found.to_csv(draft, float_format="%.4f")


if __name__ == "__main__":
    main(*map(int, arguments()))
