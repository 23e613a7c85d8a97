"""Many groups and a covariate, for docs/evidence.md.

python -m benchmarks.many_groups recovery     # item sets, bias and coverage, by simulation
python -m benchmarks.many_groups growth       # time and memory by the number of groups
python -m benchmarks.many_groups pisa FILE    # sirt's data.pisa2006Read, saved in any format
"""

import tracemalloc

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.shapes import Shape
from benchmarks.timing import duration, run_command, timed
from dif_anchor.simulation.scenarios import THREE_SETS, three_sets_in_groups, three_sets_over_age

DATA_SETS = 200
SETTINGS = {"slope_threshold": 0.45, "intercept_threshold": 0.6, "intercept_rule": "difficulty"}


def with_groups(n_groups, persons):
    def draw(seed):
        frame, means, sds = three_sets_in_groups(n_groups, persons, seed)
        return da.read_responses(frame, "group"), np.array([means[1:], sds[1:] ** 2]), SETTINGS

    return draw


def with_covariate(curved):
    def draw(seed):
        responses = da.read_responses(
            three_sets_over_age(3000, seed, curved=curved), covariate="age", origin=40, step=10
        )
        return responses, np.array([[0.4], [np.exp(0.2)]]), {"slope_threshold": 0.3, "intercept_rule": "difficulty"}

    return draw


def outcomes(responses, truth, settings):
    """Whether the sets were found; then, under the true anchor, the mean's error and both intervals' coverage."""
    found = set(map(frozenset, da.analyze(responses, **settings).clusters.values())) == set(THREE_SETS)
    rows = da.fit_anchored(responses, sorted(THREE_SETS[0])).estimates
    covered = (
        ((rows[f"{name}_lower"] < true) & (true < rows[f"{name}_upper"])).mean()
        for name, true in zip(("mean_difference", "variance_ratio"), truth, strict=True)
    )
    return found, (rows["mean_difference"] - truth[0]).mean(), *covered


def recovery():
    def row(name, draw):
        values = np.array([outcomes(*draw(seed)) for seed in range(DATA_SETS)])
        pairs = zip(values.mean(axis=0), values.std(axis=0, ddof=1) / DATA_SETS**0.5, strict=True)
        return name, *(f"{mean:z.3f} ({error:.3f})" for mean, error in pairs)

    cases = {
        "4 groups of 5,000": with_groups(4, 5000),
        "20 groups of 5,000": with_groups(20, 5000),
        "A covariate, 3,000 persons": with_covariate(curved=False),
        "The same, with curved intercepts": with_covariate(curved=True),
    }
    header = "Data", "All three sets found", "Bias of the mean", "Coverage, mean", "Coverage, variance ratio"
    publish("recovery", table(header, map(row, cases, cases.values())))


def growth():
    def row(n_groups):
        shape = Shape(1000, 24, groups=n_groups)
        responses = shape.read(shape.frame())
        seconds = timed(da.fit_anchored, responses, shape.anchor)[0]
        tracemalloc.start()
        da.fit_anchored(responses, shape.anchor)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return n_groups, duration(seconds), f"{peak / 2**20:.0f} MB", duration(timed(da.analyze, responses)[0])

    print(table(("Groups", "Anchored fit", "Its memory", "Analysis"), map(row, (2, 10, 30, 100))))


def pisa(path):
    def read(**keywords):
        return da.read_responses(path, "cnt", items="R*", weights="wgt", **keywords)

    everybody, options = read(), ("analyze", path, "--group", "cnt", "--items", "R*", "--weights", "wgt")
    two = timed(da.analyze, read(groups=everybody.groups[:2]))[0]
    rows = [("Two countries", duration(two), 1, *run_command(*options, "--groups", ",".join(everybody.groups[:2])))]
    for name, call, flags in (("All, jointly", da.analyze, ()), ("All, in pairs", da.analyze_pairs, ("--pairs",))):
        seconds = timed(call, everybody)[0]
        rows.append((name, duration(seconds), f"{seconds / two:.0f}", *run_command(*options, *flags)))
    publish("speed-pisa", table(("Analysis", "Python call", "Times two countries", "Command", "Its peak memory"), rows))


if __name__ == "__main__":
    name, *options = arguments()
    {part.__name__: part for part in (recovery, growth, pisa)}[name](*options)
