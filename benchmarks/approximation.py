"""How close the adapter, fed exact calibrations, and girth come to the exact fits.

Run: python -m benchmarks.approximation [--replications N]
"""

import argparse
from collections.abc import Iterator
from typing import Any

import pandas as pd

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, Backend, GroupEstimates, from_calibrations, get_backend
from dif_anchor.simulation import Design, generate

PERSONS = (250, 1000, 4000, 16_000)


def exact_calibrations(responses: da.Responses) -> dict[str, GroupEstimates]:
    """Each group's part of the native configural fit."""
    fit = get_backend("native").prepare(responses, "2pl").fit(CONFIGURAL, covariance=True)
    blocks = fit.factored_covariance.within
    return {
        label: GroupEstimates(fit.slopes[at], fit.intercepts[at], blocks[at, :-2, :-2], items=responses.items)
        for at, label in enumerate(responses.groups)
    }


def compare(responses: da.Responses, backend: str | Backend) -> dict[str, Any]:
    """One data set: whether the clusters are the same, and the largest gaps in standard errors."""
    try:
        validation = da.validate(responses, ["native", backend])
    except da.DifAnchorError:
        return {"refused": True}
    exact, approximate = validation.results
    gaps = validation.gaps.set_index("anchor")["gap_in_se"]
    scalar = gaps.index == "all items"
    return {
        "refused": False,
        "same": exact.clusters == approximate.clusters,
        "clusters": gaps[~scalar].max(),
        "scalar": gaps[scalar].max(),
        "chi2": approximate.invariance.loc["scalar", "chi2"] / exact.invariance.loc["scalar", "chi2"],
    }


def rows(replications: int) -> Iterator[dict[str, Any]]:
    for persons in PERSONS:
        data = [generate(Design(persons=(persons, persons)), seed).responses for seed in range(replications)]
        outcomes = {
            "adapter": [compare(each, from_calibrations(exact_calibrations(each))) for each in data],
            "girth": [compare(each, "girth") for each in data],
        }
        for name, found in outcomes.items():
            table = pd.DataFrame(found, columns=["refused", "same", "clusters", "scalar", "chi2"], dtype=float)
            yield {
                "backend": name,
                "persons": persons,
                "refused": int(table["refused"].sum()),
                "same clusters": f"{table['same'].sum():.0f} of {table['same'].count()}",
                "clusters: median gap": table["clusters"].median(),
                "clusters: largest gap": table["clusters"].max(),
                "all items: median gap": table["scalar"].median(),
                "scalar chi2: median ratio": table["chi2"].median(),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=20, help="data sets per sample size")
    table = pd.DataFrame(rows(parser.parse_args().replications)).sort_values(["backend", "persons"])
    print(table.to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
