"""How close the adapter, fed exact calibrations, and girth come to the exact fits.

Run: python -m benchmarks.approximation [--replications N]
"""

import argparse
from typing import Any

import pandas as pd

import dif_anchor as da
from benchmarks.evidence import arguments, table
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
    """Whether the clusters are the same, and the largest gaps in standard errors; nothing if the data are refused."""
    try:
        validation = da.validate(responses, ["native", backend])
    except da.DifAnchorError:
        return {}
    exact, approximate = validation.results
    gaps = validation.gaps.set_index("anchor")["gap_in_se"]
    scalar = gaps.index == "all items"
    return {
        "same": exact.clusters == approximate.clusters,
        "clusters": gaps[~scalar].max(),
        "scalar": gaps[scalar].max(),
    }


def cells(outcomes: list[dict[str, Any]]) -> tuple[str, str, str]:
    found = pd.DataFrame(outcomes, columns=["same", "clusters", "scalar"], dtype=float)
    same = f"{found['same'].sum():.0f} of {found['same'].count()}"
    return same, f"{found['clusters'].max():.2f}", f"{found['scalar'].median():.1f}"


def row(persons: int, replications: int) -> tuple[str, ...]:
    data = [generate(Design(persons=(persons, persons)), seed).responses for seed in range(replications)]
    adapter = [compare(each, from_calibrations(exact_calibrations(each))) for each in data]
    girth = [compare(each, "girth") for each in data]
    return f"{persons:,}", *cells(adapter), *cells(girth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=20, help="data sets per sample size")
    replications = parser.parse_args(arguments()).replications
    gaps = "gap", "all items"
    header = "Persons per group", "Adapter: same clusters", *gaps, "girth: same clusters", *gaps
    print(table(header, (row(persons, replications) for persons in PERSONS)))


if __name__ == "__main__":
    main()
