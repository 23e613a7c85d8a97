"""The error and coverage of `link`, beside the paper's clusters and the other anchor methods, from whole fits.

python -m benchmarks.link_study [patterns] [sizes] [paper] [no-dif] [groups]

Without a name, all parts run. `groups` needs R with sirt.
"""

from itertools import product

import numpy as np
import pandas as pd

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.link_data import PATTERNS, ManyGroups, TwoGroups
from dif_anchor.analyses.link.summary import depends_on_anchor
from dif_anchor.analyses.rivals.alignment import alignment_of_many
from dif_anchor.method.calibration import calibrate
from dif_anchor.simulation import Design, generate

# The priors were tuned on other seeds.
SEED = 2027
NONE, SPARSE, EIGHT, HEAVY, FOURTEEN, SCATTERED, MAJORITY = PATTERNS
RIVALS = ["largest_cluster", "forward", "purification", "alignment"]
_INTERVAL = ["mean_difference", "mean_difference_lower", "mean_difference_upper"]


def answers(responses, clean, truth, *, trust=False):
    """Each way's error, and whether its interval covers the truth."""
    binary = all(len(codes) == 2 for codes in responses.categories)
    if binary:
        rivals = da.compare_anchors(responses, methods=RIVALS)
        result, rows = rivals.analysis, [rivals.estimates.set_index("method")]
    else:
        result = da.analyze(responses, model="grm")
        rows = [result.estimates[:1].set_axis(["largest_cluster"])]
    usable = [item for item in clean if pd.notna(result.items.cluster[item])]
    trusted = usable[:1] if trust else []
    rows.append(result.link(trusted).estimates.set_index("assumption"))
    for name, anchor in (("true anchor", usable), ("one item", trusted)):
        if anchor:
            rows.append(da.fit_anchored(responses, anchor, model=result.settings.model).estimates.set_axis([name]))
    estimate, lower, upper = pd.concat(rows)[_INTERVAL].astype(float).T.to_numpy()
    covered = np.where(np.isnan(lower), np.nan, (lower <= truth) & (truth <= upper))
    return pd.DataFrame({"error": estimate - truth, "covered": covered}, index=pd.concat(rows).index)


def cells(found, ways, digits=3):
    """RMSE and coverage of each way, over the data sets in which it answered."""
    rows = pd.concat(found)
    shown = []
    for way in ways:
        own = rows[rows.index == way]
        coverage = f", {own.covered.mean():.0%}" if own.covered.notna().any() else ""
        shown.append(f"{np.sqrt((own.error**2).mean()):.{digits}f}{coverage}" if own.error.notna().any() else "")
    return shown


def run(condition, part, row, n, **options):
    draws = (condition.draw(np.random.default_rng([SEED, part, row, number])) for number in range(n))
    return [answers(*draw, condition.difference, **options) for draw in draws]


def patterns(n=80, n_trusting=25):
    ways = ["largest_set", "cancels_out", "true anchor", *RIVALS]
    rows, trusting = [], []
    for row, pattern in enumerate(PATTERNS):
        draws = (TwoGroups(pattern).draw(np.random.default_rng([SEED, 0, row, number])) for number in range(n))
        found = [answers(*draw, 1, trust=number < n_trusting) for number, draw in enumerate(draws)]
        rows.append((pattern, *cells(found, ways)))
        if pattern != SCATTERED:
            trusting.append((pattern, *cells(found, ["one item", "trusted"])))
    header = "Pattern", "`largest_set`", "`cancels_out`", "True anchor", *(f"`{each}`" for each in RIVALS)
    publish("link-patterns", f"{n} data sets a row.\n\n{table(header, rows)}")
    header = "Pattern", "The item alone", "`trusted`"
    publish("link-trusted", f"{n_trusting} data sets a row.\n\n{table(header, trusting)}")


def sizes(n=25):
    designs = {
        "250 per group": {"persons": (250, 250)},
        "5,000 per group": {"persons": (5000, 5000)},
        "8 items": {"n_items": 8},
        "60 items": {"n_items": 60},
        "12 graded items, 400 per group": {"n_items": 12, "n_categories": 5, "persons": (400, 400)},
        "25 weighted schools per group": {"schools": 25},
    }
    ways, rows = ["largest_set", "true anchor", "largest_cluster", "forward"], []
    for row, ((name, design), (short, pattern)) in enumerate(
        product(designs.items(), {"sparse": SPARSE, "heavy": HEAVY}.items())
    ):
        rows.append((name, short, *cells(run(TwoGroups(pattern, **design), 1, row, n), ways)))
    header = "Design", "DIF", "`largest_set`", "True anchor", "`largest_cluster`", "`forward`"
    publish("link-sizes", f"{n} data sets a row.\n\n{table(header, rows)}")


def paper(n=2):
    """Four sets of six, so no set is the largest, and only `trusted` has a true assumption."""
    ways, rows, signs = ["largest_set", "trusted", "one item", "largest_cluster", "forward"], [], (-1, 1)
    for row, (a, b) in enumerate(product((0.05, 0.2, 0.5), (0.1, 0.5, 0.8))):
        found = []
        for column, ((c, d_slope, d_intercept), _) in enumerate(product(product(signs, repeat=3), range(n))):
            rng = np.random.default_rng([SEED, 2, row, column])
            data = generate(Design(a=a, b=b, c=c, d_slope=d_slope, d_intercept=d_intercept), rng)
            names = rng.permutation(data.responses.items)
            frame = data.frame().set_axis(["group", *names], axis=1)
            found.append(answers(da.read_responses(frame, "group"), names[data.sets == 1].tolist(), 1, trust=True))
        rows.append((a, b, *cells(found, ways, 2)))
    header = "a", "b", "`largest_set`", "`trusted`", "That item alone", "`largest_cluster`", "`forward`"
    publish("link-paper", f"A row pools its 8 conditions, with {n} data sets of each.\n\n{table(header, rows)}")


def no_dif(n=120):
    """With groups 0.1 SD apart, where verdicts of significance differ most from anchor to anchor."""
    designs = {
        "1,000 per group": {},
        "12 graded items, 400 per group": {"n_items": 12, "n_categories": 5, "persons": (400, 400)},
        "10,000 against 100": {"persons": (10_000, 100)},
        "25 weighted schools per group": {"schools": 25},
    }
    rows = []
    for row, (name, design) in enumerate(designs.items()):
        condition, found = TwoGroups(NONE, difference=0.1, **design), []
        for number in range(n):
            responses, _ = condition.draw(np.random.default_rng([SEED, 3, row, number]))
            result = da.analyze(responses, model="2pl" if condition.n_categories == 2 else "grm")
            linked = result.link()
            # The summary of analyze goes by the scalar model's test, and that of link by its own.
            said = [depends_on_anchor(linked.record.findings, p) for p in (result.invariance.p_value["scalar"], np.nan)]
            _, lower, upper = linked.estimates.loc[0, _INTERVAL]
            found.append((len(linked.sets) == 1, any(said), lower <= 0.1 <= upper, len(result.clusters)))
        *shares, clusters = np.mean(found, axis=0)
        rows.append((name, *(f"{share:.1%}" for share in shares), f"{clusters:.1f}"))
    header = "Design", "One set", 'Says "depends on the anchor"', "Covers", "The paper's clusters"
    publish("link-no-dif", f"{n} data sets a row.\n\n{table(header, rows)}")


_SIRT = """
function(slopes, intercepts) {
  quiet <- function(call) { invisible(capture.output(value <- suppressWarnings(call))); value }
  padded <- function(numbers) sprintf("n%03d", numbers)
  long <- data.frame(study = padded(row(slopes)), item = padded(col(slopes)), a = c(slopes), b = c(intercepts / slopes))
  haberman <- function(power) {
    fit <- quiet(sirt::linking.haberman.lq(long, pow = power))
    c(fit$transf.personpars$B_theta, fit$transf.personpars$A_theta)
  }
  c(haberman(0.5), haberman(0.1))
}
"""


def rival_means(calibrations):
    """Alignment and the two Haberman links x groups: the means about their average, in SDs of an average group.

    The alignment is that of `compare_anchors`, which the tests hold to sirt's with meth=2. That takes 10 s a data set.
    """
    from rpy2 import robjects

    def matrix(values):
        return robjects.r.matrix(robjects.FloatVector(values.T.ravel()), nrow=len(values))

    found = robjects.r(_SIRT)(matrix(calibrations.slopes), matrix(calibrations.intercepts))
    aligned = alignment_of_many(calibrations.slopes, calibrations.intercepts, unit_slopes=False)
    means, sds = np.reshape([*np.ravel(aligned), *found], (-1, 2, len(calibrations.slopes))).transpose(1, 0, 2)
    return (means - means.mean(axis=1, keepdims=True)) / np.exp(np.log(sds).mean(axis=1, keepdims=True))


def groups(n=12):
    conditions = {
        "None": ManyGroups(),
        "30% of cells": ManyGroups(0.3),
        "50% of cells": ManyGroups(0.5),
        "Every cell by N(0, 0.3)": ManyGroups(0, 0.3),
        "20% of cells, and every cell by N(0, 0.15)": ManyGroups(0.2, 0.15),
        "50% of cells, in only 4 groups": ManyGroups(0.5, n_groups=4),
    }
    rows = []
    for row, (name, condition) in enumerate(conditions.items()):
        found, of_rivals, marked = [], [], []
        for number in range(n * (1 if condition.n_groups > 4 else 2)):
            responses, truth, shifted = condition.draw(np.random.default_rng([SEED, 4, row, number]))
            linked = da.link(responses, model="2pl")
            means = linked.standings.sort_values(["assumption", "group"]).set_index("assumption")
            truths = np.tile(truth, 2)
            covered = (means.mean_lower <= truths) & (truths <= means.mean_upper)
            found.append(pd.DataFrame({"error": means["mean"] - truths, "covered": covered}))
            of_rivals.append(rival_means(calibrate(responses, "2pl", "native", errors=False).configural) - truth)
            marked.append((shifted.ravel(), (linked.cells.set > 1).fillna(False).to_numpy(bool)))
        errors = np.sqrt((np.hstack(of_rivals) ** 2).mean(axis=1))
        shifted, apart = np.hstack(marked)
        hits = f"{apart[shifted].mean():.0%}" if shifted.any() else "none"
        shown = cells(found, ["largest_set", "cancels_out"])
        rows.append(
            (name, *shown, f"{errors[0]:.3f}", f"{errors[1:].min():.3f}", hits, f"{apart[~shifted].mean():.1%}")
        )
    header = "DIF", "`largest_set`", "`cancels_out`", "Alignment", "Haberman", "Shifted cells found", "Others marked"
    publish("link-groups", f"{n} data sets a row, and {2 * n} in the last.\n\n{table(header, rows)}")


PARTS = {"patterns": patterns, "sizes": sizes, "paper": paper, "no-dif": no_dif, "groups": groups}

if __name__ == "__main__":
    for name in arguments() or PARTS:
        PARTS[name]()
