"""Time all ten anchor methods, with the clusters, against the clusters alone.

python -m benchmarks.rivals_speed
"""

import dif_anchor as da
from benchmarks.evidence import table
from benchmarks.timing import timed
from dif_anchor.simulation import Design, generate

CASES = [("2pl", 1000, 12), ("2pl", 1000, 24), ("2pl", 20_000, 24), ("2pl", 2000, 100), ("rasch", 1000, 24)]
DATA_SETS = 5


def seconds(call, responses, model):
    return timed(lambda: call(responses, model=model).estimates, budget=0.2)[0]


def rows():
    seconds(da.compare_anchors, generate().responses, "2pl")  # Pays for the imports.
    for model, persons, n_items in CASES:
        design = Design(persons=(persons, persons), set_sizes=(n_items // 4,) * 4)
        sets = [generate(design, seed).responses for seed in range(DATA_SETS)]
        ratio = max(seconds(da.compare_anchors, each, model) / seconds(da.analyze, each, model) for each in sets)
        yield model, f"{persons:,}", n_items, f"{ratio:.1f}"


if __name__ == "__main__":
    print(table(("Model", "Persons per group", "Items", "Ratio"), rows()))
