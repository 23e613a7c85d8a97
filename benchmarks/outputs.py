"""What the report and the folder cost by the command, imports included:  python -m benchmarks.outputs"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.evidence import publish, table
from benchmarks.timing import run_command
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.drawing import answer_in_groups, random_items

OUTPUTS = {"--report": "report.html", "--out": "out"}


def many_groups(n_groups=100, n_items=30, persons=500):
    """In each group a fifth of the items, drawn anew, have DIF."""
    rng = np.random.default_rng(1)
    items, groups = random_items(rng, [2] * n_items), {}
    for group in range(n_groups):
        shifts = rng.normal(0, 0.6, n_items) * (rng.random(n_items) < 0.2)
        own = [item.with_dif(shift, 0) for item, shift in zip(items, shifts, strict=True)]
        groups[f"G{group:03}"] = own, rng.normal(rng.normal(0, 0.3), 1, persons)
    return answer_in_groups(rng, groups)


def megabytes(path):
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file()) / 1e6


def rows(scratch):
    designs = {"The paper's design": generate(Design(), seed=1).frame(), "100 groups, 30 items": many_groups()}
    for design, frame in designs.items():
        frame.to_csv(data := scratch / "data.csv", index=False)
        for command in ("analyze", "link"):
            for option, name in OUTPUTS.items():
                target = Path(tempfile.mkdtemp(dir=scratch), name)
                cost = run_command(command, data, "--group", "group", option, target)
                yield design, f"`{command} {option}`", *cost, f"{megabytes(target):.1f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        publish("speed-outputs", table(("Data", "Command", "Time", "Memory", "Written"), rows(Path(scratch))))
