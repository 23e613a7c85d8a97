"""Chains of forms: the last form's error and coverage, the test of loops, and the time of a long chain.

python -m benchmarks.chains [recovery|loops|speed] [REPLICATIONS]
"""

import tempfile
from pathlib import Path

import numpy as np

import dif_anchor as da
from benchmarks.evidence import arguments, publish, table
from benchmarks.timing import run_command
from dif_anchor.simulation.forms import Forms

SEED = 20270104
CHAINS = {
    "3 of each link's 12 items harder by 0.4 to 1.2": Forms(n_drifting=3),
    "No drift; each item in three forms": Forms(block=6, blocks_per_form=3, spreading=0.05),
}
RINGS = {
    "No drift": Forms(n_forms=3, ring=True),
    "3 of each link's 12 items harder by 0.4 to 1.2": Forms(n_forms=3, ring=True, n_drifting=3),
    "Every item harder by 0.15 in its second form": Forms(n_forms=3, ring=True, n_drifting=12, drift=(0.15, 0.15)),
}


def linked(forms, replications):
    for replication in range(replications):
        frame = forms.draw(np.random.default_rng([SEED, replication]))
        yield da.link(da.read_responses(frame, group="form"), model="2pl", trait="normal")


def recovery(replications):
    rows = []
    for name, forms in CHAINS.items():
        columns = [f"mean_difference{ending}" for ending in ("", "_se", "_lower", "_upper")]
        found = [each.estimates.groupby("assumption")[columns].last() for each in linked(forms, replications)]
        truth, cells = forms.means[-1], []
        for assumption in ("largest_set", "cancels_out"):
            means, errors, lower, upper = np.transpose([each.loc[assumption] for each in found])
            covered = np.mean((lower <= truth) & (truth <= upper))
            cells += [f"{np.sqrt(np.mean((means - truth) ** 2)):.3f}", f"{errors.mean():.3f}", f"{covered:.0%}"]
        rows.append([name, *cells])
    header = [
        "Drift",
        "Largest set: RMSE",
        "Stated error",
        "Covers",
        "All common items: RMSE",
        "Stated error",
        "Covers",
    ]
    publish("chains-recovery", table(header, rows))


def loops(replications):
    rows = []
    for name, forms in RINGS.items():
        chances = np.array([each.loops["p_value"] for each in linked(forms, replications)])
        rows.append([name, *(f"{share:.1%}" for share in (chances <= 0.05).mean(axis=0))])
    publish("chains-loops", table(["Drift", "Rejects under the largest sets", "Under all common items"], rows))


def speed(_):
    forms = Forms(n_forms=30, block=20, ring=True, growth=0.02, n_drifting=5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forms.csv")
        forms.draw(np.random.default_rng(SEED)).to_csv(path, index=False, float_format="%.0f")
        rows = [["30 forms of 1,000 persons, 600 items", *run_command("link", path, "--group", "form")]]
    publish("chains-speed", table(["`dif-anchor link`, with summary and checks", "Processor time", "Memory"], rows))


if __name__ == "__main__":
    part, replications = [*arguments(), 100][:2]
    {"recovery": recovery, "loops": loops, "speed": speed}[part](int(replications))
