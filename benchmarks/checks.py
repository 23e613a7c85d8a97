"""The checks of the model, for docs/evidence.md.

    python -m benchmarks.checks misfits [DATA_SETS]  the checks, the right model and `link` where the model is wrong
    python -m benchmarks.checks alarms [DATA_SETS]   how often a check fails where the model is right
    python -m benchmarks.checks cost                 what the checks add to an analysis

Times are processor seconds.
"""

from functools import partial

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import duration, timed
from dif_anchor.backend import CONFIGURAL
from dif_anchor.method.calibration import calibrate, tie_items
from dif_anchor.method.checks.checking import checks_of
from dif_anchor.method.comparison import LEVEL, comparison, global_tests
from dif_anchor.method.recording import estimates_of
from dif_anchor.simulation import generate, misfits
from dif_anchor.simulation.drawing import in_booklets, with_gaps
from dif_anchor.simulation.scenarios import Scenario

# Each has its data, the check that should fail, the plain model and the right one.
MISFITS = {
    "Guessing, 2 x 2,000 x 30": (partial(misfits.guessing, persons=2000, n_items=30), "guessing", "2pl", "3pl"),
    "Floor, 2 x 1,000 x 12 ratings": (partial(misfits.floor, persons=1000, n_items=12), "floor", "grm", "grm+floor"),
    "Exponential, 2 x 2,000 x 20": (partial(misfits.skew, persons=2000, n_items=20), "skew", "2pl", "2pl+flexible"),
    "Exponential, 2 x 1,000 x 12 ratings": (
        partial(misfits.skew, persons=1000, n_items=12, n_categories=5),
        "skew",
        "grm",
        "grm+flexible",
    ),
    "Inverted U, 2,000 x 12": (partial(misfits.inverted_u, persons=2000, n_items=12), "curve", "2pl", "2pl"),
    "Slope DIF, 2,000 x 12": (partial(misfits.slope_dif, persons=2000, n_items=12), "curve", "2pl", "2pl"),
}


def percentages(rows):
    return ["" if np.isnan(share) else f"{share:.0%}" for share in np.mean(np.array(rows, dtype=float), axis=0)]


def covers(row, truth):
    return row["mean_difference_lower"] <= truth <= row["mean_difference_upper"]


def failed_checks(responses, model):
    return [check.name for check in checks_of(calibrate(responses, model, "native", errors=False)) if check.failed]


def under(calibration, truth, has_dif):
    """Whether the scalar model is rejected, and whether the interval under the items without DIF holds the truth."""
    n_items = calibration.layout.n_items
    ties = tie_items(range(n_items * 2 // 3 if has_dif else n_items))
    tied = estimates_of(calibration, calibration.fit(ties, errors=True), ties)
    test = global_tests([estimates_of(calibration, calibration.configural, CONFIGURAL), tied], 1)[1]
    return np.nan if has_dif else test["p_value"] <= LEVEL, covers(comparison(tied, 1), truth)


def misfit_outcomes(draw, check, plain, right, seed):
    data = draw(np.random.default_rng([11, seed]))
    responses, has_dif = data.read(), draw.func is misfits.slope_dif
    wrong = calibrate(responses, plain, "native", configural_errors=False)
    fitting = calibrate(
        data.read(curved=True) if check == "curve" else responses, right, "native", configural_errors=False
    )
    linked = da.link(responses)
    failed = [each.name for each in checks_of(wrong) if each.failed]
    return (
        *under(wrong, data.difference, has_dif),
        check in failed,
        bool(set(failed) - {check}),
        *under(fitting, data.difference, has_dif),
        covers(linked.estimates.iloc[0], data.difference),
    )


def misfit_study(data_sets=100):
    lines = []
    for name, case in MISFITS.items():
        lines.append((name, *percentages([misfit_outcomes(*case, seed) for seed in range(data_sets)])))
        print(*lines[-1], flush=True)
    header = "Data", "Plain model rejects", "Covers", "Its check fails", "Another fails", "Right model rejects"
    publish("misfits", table((*header, "Covers", "`link` covers"), lines) + f"\n\n{data_sets} data sets per row.")


def with_missing(data, rng, hide):
    items = list(data.frame.filter(like="q"))
    data.frame[items] = hide(rng, data.frame[items].to_numpy())
    return data.read()


SOUND = {
    "2PL, 2 x 250 x 24": ("2pl", lambda rng: misfits.sound(rng, 250, 24).read()),
    "2PL, 2 x 1,000 x 24, DIF in 8": ("2pl", lambda rng: misfits.sound(rng, 1000, 24, n_dif=8).read()),
    "2PL, 2 x 5,000 x 8": ("2pl", lambda rng: misfits.sound(rng, 5000, 8).read()),
    "2PL, 2 x 1,000 x 28, booklets": (
        "2pl",
        lambda rng: with_missing(misfits.sound(rng, 1000, 28), rng, lambda _, scores: in_booklets(scores)),
    ),
    "Graded, 2 x 400 x 20": ("grm", lambda rng: misfits.sound(rng, 400, 20, 5).read()),
    "Graded, 2 x 1,000 x 6, 20% missing": (
        "grm",
        lambda rng: with_missing(misfits.sound(rng, 1000, 6, 5), rng, partial(with_gaps, share=0.2)),
    ),
    "2PL, 10 x 500 x 16": ("2pl", Scenario("2pl", n_items=16, persons=500, n_groups=10).draw),
    "2PL, 2 x 1,000 x 16, schools": ("2pl", Scenario("2pl", n_items=16, persons=1000, schools=True).draw),
    "2PL, 1,500 x 12, covariate": ("2pl", lambda rng: misfits.straight(rng, 1500, 12).read()),
}


def alarms(data_sets=200):
    lines = []
    for name, (model, draw) in SOUND.items():
        found = [bool(failed_checks(draw(np.random.default_rng([12, seed])), model)) for seed in range(data_sets)]
        lines.append((name, f"{np.mean(found):.1%}"))
    publish("false-alarms", table(("Data", "Any check fails"), lines))


def cost():
    rng = np.random.default_rng(13)
    shapes = {
        "The paper's, 2 x 1,000 x 24": ("2pl", da.read_responses(generate(seed=1).frame(), "group")),
        "2 x 10,000 x 60": ("2pl", misfits.sound(rng, 10_000, 60, n_dif=15).read()),
        "2 x 1,000 x 20 ratings": ("grm", misfits.sound(rng, 1000, 20, 5, n_dif=5).read()),
        "20 x 1,000 x 20": ("2pl", Scenario("2pl", n_items=20, persons=1000, n_groups=20, n_dif=5).draw(rng)),
        "2,000 x 12, covariate": ("2pl", misfits.straight(rng, 2000, 12).read()),
        "Guessing, 2 x 2,000 x 30": ("2pl", misfits.guessing(rng, 2000, 30).read()),
    }
    lines = []
    for name, (model, responses) in shapes.items():
        analysis, _ = timed(lambda: da.analyze(responses, model=model))  # noqa: B023
        calibration = calibrate(responses, model, "native")
        checking, _ = timed(lambda: list(checks_of(calibration)))  # noqa: B023
        lines.append((name, duration(analysis), duration(checking), f"{checking / analysis:.0%}"))
    print(table(("Data", "`analyze`", "The checks", "Share"), lines))


if __name__ == "__main__":
    part, *options = arguments()
    {"misfits": misfit_study, "alarms": alarms, "cost": cost}[part](*map(int, options))
