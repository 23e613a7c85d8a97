"""Item DIF, scores and model checks.

    python -m benchmarks.diagnostics cost [PERSONS]      time and memory beyond the fit, for 60 items
    python -m benchmarks.diagnostics effects [DATA_SETS] level of the item tests, coverage of the intervals
    python -m benchmarks.diagnostics checks [DATA_SETS]  false alarms and hits of `diagnose`

Times are processor seconds. Memory is the peak of what a step allocates.
"""

import tracemalloc

import numpy as np
from scipy.special import expit
from scipy.stats import norm

import dif_anchor as da
from benchmarks.evidence import arguments, table
from benchmarks.timing import timed
from dif_anchor.analyses.diagnosis.item_fit import check_group
from dif_anchor.data.responses import Responses, Sample
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.checks.evidence import SampleEvidence
from dif_anchor.simulation.drawing import answer_binary

FOCAL_MEAN = 0.5


def draw_items(rng, n_items):
    return rng.uniform(0.8, 1.8, n_items), rng.normal(0, 0.8, n_items)


def draw_scores(rng, slopes, intercepts, traits):
    """Item by item, so that a million persons take little memory."""
    columns = [answer_binary(rng, *item, traits)[:, 0] for item in zip(slopes, intercepts.T, strict=True)]
    return np.array(columns, dtype=np.int8).T


def as_responses(samples):
    n_items = samples[0].scores.shape[1]
    return Responses(tuple(f"q{at:02}" for at in range(n_items)), tuple(samples), ((0, 1),) * n_items)


def shares(rows):
    return [f"{share:.1%}" for share in np.mean(rows, axis=0)]


def measured(step):
    seconds, _ = timed(step)
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 1e6:.0f} MB"


def cost(persons=1_000_000):
    rng = np.random.default_rng(1)
    items = draw_items(rng, 60)
    lines = []
    for name, missing in (("Complete", 0), ("20% missing", 0.2)):
        samples = []
        for label, mean in (("A", 0), ("B", FOCAL_MEAN)):
            scores = draw_scores(rng, *items, rng.normal(mean, 1, persons // 2))
            for column in scores.T:
                column[rng.random(len(column)) < missing] = -1
            samples.append(Sample(label, scores))
        lines.append((name, *_costs(samples)))
    print(table(("Responses", "`.item_dif`", "`.scores`", "`diagnose`"), lines))


def _costs(samples):
    # The steps cost the same whatever the parameters came from, so a tenth of the persons serves for the fit.
    few = as_responses([sample.take(np.arange(len(sample.scores) // 10)) for sample in samples])
    record, responses = da.fit_anchored(few, "q0*").record, as_responses(samples)
    fit = calibrate(few, "2pl", "native", errors=False).configural
    sources = [SampleEvidence(responses, at, record.layout, fit) for at in (0, 1)]
    yield measured(lambda: da.AnchoredResult(record).item_dif)
    yield measured(lambda: da.AnchoredResult(record).scores(responses))
    yield measured(lambda: [check_group(source, 0.2) for source in sources])


def effects(data_sets=1000):
    """Twenty items: five in the anchor, twelve more without DIF, and three that are 0.5 logits harder."""
    lines = []
    for name, schools in (("Simple random sample", None), ("2 x 25 schools, weights", 25)):
        rows = [_effect_outcomes(np.random.default_rng([2, seed]), schools) for seed in range(data_sets)]
        lines.append((name, *shares(rows)))
    header = (
        "Design",
        "Per item, unadjusted",
        "Any, after Holm",
        "`logit_dif`",
        "`signed_effect`",
        "Total's `signed_effect`",
    )
    print(table(header, lines))


def _effect_outcomes(rng, schools, persons=1000):
    (slopes, intercepts), shifts, samples = draw_items(rng, 20), np.repeat([0, 0.5], [17, 3]), []
    for at, label in enumerate("AB"):
        traits, design = rng.normal(size=persons), ()
        if schools:
            units = np.arange(persons) % schools
            traits = 0.3**0.5 * rng.normal(size=schools)[units] + 0.7**0.5 * traits
            weights = rng.uniform(0.5, 2, schools)[units]
            design = weights / weights.mean(), units + at * schools
        scores = draw_scores(rng, slopes, intercepts + at * shifts, traits + at * FOCAL_MEAN)
        samples.append(Sample(label, scores, *design))
    result = da.fit_anchored(as_responses(samples), "q0[0-4]")
    table, total = result.item_dif, result.test_dif.iloc[0]
    logits = np.outer(norm.ppf((np.arange(2000) + 0.5) / 2000, FOCAL_MEAN), slopes) - intercepts
    truth = (expit(logits - shifts) - expit(logits)).mean(axis=0)
    reach = (total["signed_effect_upper"] - total["signed_effect"]) / total["signed_effect_se"]
    return (
        (table["p_value"][:12] <= 0.05).mean(),
        table["significant"][:12].any(),
        (abs(table["logit_dif"] - shifts[5:]) <= reach * table["logit_dif_se"]).mean(),
        (abs(table["signed_effect"] - truth[5:]) <= reach * table["signed_effect_se"]).mean(),
        total["signed_effect_lower"] <= truth.sum() <= total["signed_effect_upper"],
    )


def checks(data_sets=200):
    """In group A the model holds. In B, 40% of the persons repeat their answer to one item in the next."""
    lines = []
    sizes = (100, 30), (250, 30), (1000, 30), (1000, 12), (1000, 6), (250, 6)
    for persons, n_items, model in (*((*size, "2pl") for size in sizes), (1000, 6, "rasch")):
        rows = []
        for seed in range(data_sets):
            rng = np.random.default_rng([3, seed])
            items = draw_items(rng, n_items)
            sound, flawed = (draw_scores(rng, *items, rng.normal(size=persons)) for _ in "AB")
            flawed[: persons * 2 // 5, 1] = flawed[: persons * 2 // 5, 0]
            found = da.diagnose(as_responses([Sample("A", sound), Sample("B", flawed)]), model=model)
            fit, pairs = found.item_fit, found.dependent_pairs
            hit = (pairs["group"] == "B") & (pairs["item"] == "q00") & (pairs["other_item"] == "q01")
            others = (pairs["group"] == "B") & ~hit
            rows.append(
                (fit["misfit"][fit["group"] == "A"].any(), (pairs["group"] == "A").any(), hit.any(), others.any())
            )
        lines.append((f"{persons:,}", n_items, f"`{model}`", *shares(rows)))
    header = "Persons per group", "Items", "Model", "False misfit", "False pair", "True pair found", "Another found"
    print(table(header, lines))


if __name__ == "__main__":
    part, *options = arguments()
    {"cost": cost, "effects": effects, "checks": checks}[part](*map(int, options))
