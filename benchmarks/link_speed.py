"""How long `link` takes once the groups are calibrated, and how far another seed moves it.

python -m benchmarks.link_speed speed FILE    # sirt's data.pisa2006Read, saved in any format
python -m benchmarks.link_speed stability
"""

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.link_data import PATTERNS, ManyGroups, TwoGroups
from benchmarks.timing import duration, timed
from dif_anchor.analyses.link.result import calibrated

NONE, SPARSE, _, HEAVY, *_ = PATTERNS


def seconds_of(responses, **options):
    """The work of `result.link()`, without the wait for an analysis."""
    _, configural = calibrated(responses, "2pl", "normal", "native")
    return duration(timed(lambda: configural.link(**options), budget=0.3)[0])


def speed(path):
    rng, rows = np.random.default_rng(0), []
    result = da.analyze(TwoGroups(SPARSE).draw(rng)[0])
    rows.append(("2 groups, 24 items", duration(timed(result.link)[0])))
    rows.append(("The same with `trust=`", duration(timed(result.link, "q01")[0])))
    for n_items in (96, 384):
        rows.append((f"2 groups, {n_items} items", seconds_of(TwoGroups(SPARSE, n_items=n_items).draw(rng)[0])))
    for n_groups in (5, 25, 100):
        rows.append((f"{n_groups} groups, 20 items", seconds_of(ManyGroups(0.3, n_groups=n_groups).draw(rng)[0])))
    rows.append(
        ("PISA 2006: 26 countries, 28 items", seconds_of(da.read_responses(path, "cnt", items="R*", weights="wgt")))
    )
    publish("link-speed", table(("Data", "`result.link()`"), rows))


def stability(n=20):
    columns, rows = ["mean_difference", "mean_difference_lower", "mean_difference_upper"], []
    for row, pattern in enumerate((NONE, SPARSE, HEAVY)):
        moves = []
        for number in range(n):
            result = da.analyze(TwoGroups(pattern).draw(np.random.default_rng([row, number]))[0])
            first, second = (result.link(seed=seed).estimates.loc[0, columns].to_numpy(float) for seed in (0, 1))
            moves.append(np.abs(first - second) / (first[2] - first[1]))
        estimates, ends = np.array(moves)[:, 0], np.array(moves)[:, 1:].max(axis=1)
        rows.append((pattern, f"{estimates.max():.1%}", f"{np.median(ends):.1%}", f"{ends.max():.1%}"))
    header = "Pattern", "Estimate, at most", "An end, typically", "An end, at most"
    print(f"{n} data sets a row.\n\n{table(header, rows)}")


if __name__ == "__main__":
    name, *options = arguments()
    {"speed": speed, "stability": stability}[name](*options)
