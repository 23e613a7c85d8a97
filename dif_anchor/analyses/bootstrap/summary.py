"""What the resamples say, as numbers, tables and words."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np
import pandas as pd
from scipy.special import ndtr

from dif_anchor.analyses.bootstrap.resampling import Resampling
from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.comparison import LEVEL, QUANTITIES, comparison, critical_value, is_weak
from dif_anchor.method.record import Anchor
from dif_anchor.presentation.checks import misfit_blocks
from dif_anchor.presentation.document import (
    Block,
    Grid,
    Heading,
    cluster_cell,
    items_cell,
    number,
)
from dif_anchor.presentation.tables import cluster_numbers, frame_of
from dif_anchor.presentation.wording import WEAK, comparison_cells, direction, introduction
from dif_anchor.text import counted, listing

STABLE = 0.75


@dataclass(frozen=True)
class Stability:
    """One cluster of the full sample, over the resamples."""

    stability: float
    """Its mean Jaccard similarity to the most similar cluster of a resample (Hennig, 2007)."""
    together: float
    """The mean share in which two of its items share a cluster; NaN for a single item."""
    recovered: float
    """The share that have exactly this cluster."""
    largest: float
    """The share whose largest cluster is most like this one."""


def co_clustering(labels: Indices) -> Floats:
    """Items x items: the share of resamples in which both are in one cluster; 1 on the diagonal."""
    shares = np.array([((labels == own[:, None]) & (own[:, None] > 0)).mean(axis=0) for own in labels.T])
    np.fill_diagonal(shares, 1.0)
    return shares


def cluster_positions(resampling: Resampling) -> list[list[int]]:
    """The items of each cluster of the full sample, as columns of `labels`."""
    columns = {item: position for position, item in enumerate(resampling.analysis.data.items)}
    return [[columns[item] for item in anchor.items] for anchor in resampling.analysis.anchors]


def stabilities(labels: Indices, clusters: list[list[int]]) -> list[Stability]:
    if not clusters:
        return []
    n_labels = int(labels.max()) + 2
    sizes = _counts(labels, n_labels)
    best, to_largest, together = [], [], []
    for items in clusters:
        shared = _counts(labels[:, items], n_labels)
        pairs = len(items) * (len(items) - 1)
        similarity = shared / (len(items) + sizes - shared)
        best.append(similarity.max(axis=1))
        to_largest.append(similarity[:, 0])
        together.append(float((shared * (shared - 1)).sum(axis=1).mean() / pairs) if pairs else np.nan)
    # Clusters that are equally like a resample's largest share its vote.
    nearest = (np.array(to_largest) == np.max(to_largest, axis=0)) & (np.array(to_largest) > 0)
    votes = (nearest / np.maximum(nearest.sum(axis=0), 1)).mean(axis=1)
    return [
        Stability(float(own.mean()), pairs_together, float((own == 1).mean()), float(vote))
        for own, pairs_together, vote in zip(best, together, votes, strict=True)
    ]


def _counts(labels: Indices, n_labels: int) -> Indices:
    """Resamples x clusters: how many of the items each holds."""
    cells = labels + n_labels * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), minlength=n_labels * len(labels)).reshape(len(labels), -1)[:, 1:]


def selection_comparison(resampling: Resampling, group: int) -> dict[str, float]:
    """One focal group under 'the largest cluster': the full sample's estimates, with the resamples' spread."""
    analysis = resampling.analysis
    row = comparison(analysis.largest.estimates, group)
    draws = resampling.differences[:, group - 1]
    df = analysis.models[0].df_of(group)
    draws = draws[~np.isnan(draws[:, 0])]
    # With few units a variance is itself uncertain, so the percentiles move out as far as t lies beyond z.
    tail = LEVEL / 2 if df is None else float(ndtr(-critical_value(df)))
    found: dict[str, float] = {}
    for quantity, values in zip(QUANTITIES, draws.T, strict=True):
        lower, upper = np.quantile(values, [tail, 1 - tail], method="weibull").tolist()
        error = float(values.std(ddof=1)) if len(values) > 1 else np.nan
        found |= {quantity: row[quantity], f"{quantity}_se": error}
        found |= {f"{quantity}_lower": lower, f"{quantity}_upper": upper}
    return found


def co_clustering_table(resampling: Resampling) -> pd.DataFrame:
    items = resampling.analysis.data.items
    return pd.DataFrame(co_clustering(resampling.labels), pd.Index(items, name="item"), pd.Index(items))


def stability_table(resampling: Resampling) -> pd.DataFrame:
    clusters = cluster_positions(resampling)
    found = zip(clusters, stabilities(resampling.labels, clusters), strict=True)
    return pd.DataFrame(
        [{"n_items": len(items)} | asdict(own) for items, own in found],
        pd.RangeIndex(1, len(clusters) + 1, name="cluster"),
        ["n_items", *(field.name for field in fields(Stability))],
    )


def item_shares_table(resampling: Resampling) -> pd.DataFrame:
    items = resampling.analysis.data.items
    numbers = cluster_numbers(resampling.analysis)
    columns = {
        "cluster": pd.array([numbers.get(item) for item in items], dtype="Int64"),
        "in_largest": (resampling.labels == 1).mean(axis=0),
        "left_out": (resampling.labels == 0).mean(axis=0),
    }
    return pd.DataFrame(columns, pd.Index(items, name="item"))


def selection_table(resampling: Resampling) -> pd.DataFrame:
    reference, *focal = resampling.analysis.data.groups
    used = {"n_resamples": resampling.n_resamples - len(resampling.failures)}
    return frame_of(
        [
            {"group": label, "reference": reference} | selection_comparison(resampling, group) | used
            for group, label in enumerate(focal, 1)
        ]
    )


def resamples_table(resampling: Resampling) -> pd.DataFrame:
    (reference, *focal), labels = resampling.analysis.data.groups, resampling.labels
    columns = {
        "resample": np.repeat(resampling.numbers, len(focal)),
        "group": focal * len(labels),
        "reference": reference,
        "n_clusters": np.repeat(labels.max(axis=1), len(focal)),
        "n_items": np.repeat((labels == 1).sum(axis=1), len(focal)),
    }
    differences = resampling.differences.reshape(-1, len(QUANTITIES)).T
    return pd.DataFrame(columns | dict(zip(QUANTITIES, differences, strict=True)))


def bootstrap_blocks(resampling: Resampling) -> list[Block]:
    analysis = resampling.analysis
    return [
        *introduction(analysis.data, analysis.settings.model, analysis.provenance),
        *misfit_blocks(analysis.checks),
        *stability_blocks(resampling),
        *selection_blocks(resampling),
    ]


def stability_blocks(resampling: Resampling) -> list[Block]:
    anchors = resampling.analysis.anchors
    found = stabilities(resampling.labels, cluster_positions(resampling))
    low, high = np.quantile(resampling.labels.max(axis=1), [0.025, 0.975], method="inverted_cdf")
    rows = [
        (
            cluster_cell(position),
            number(own.stability),
            *map(_percent, (own.together, own.recovered, own.largest)),
            items_cell(*anchor.items),
        )
        for position, (anchor, own) in enumerate(zip(anchors, found, strict=True), 1)
    ]
    return [
        Heading("How stable are the clusters?"),
        f"The analysis was repeated on {resampling.n_resamples:,} resamples of {resampling.scheme} "
        f"(seed {resampling.seed}; {len(resampling.failures):,} failed). The full sample has "
        f"{counted(len(anchors), 'cluster')}, and 95% of the resamples have "
        f"{low if low == high else f'{low} to {high}'}. {_verdict(anchors, found)}",
        Grid(("Cluster", "Stability", "Together", "Recovered", "Largest", "Items"), rows, "rrrrrl"),
        "Stability: the mean overlap (Jaccard, 0 to 1) with the most similar cluster of a resample. Together: how "
        "often two of its items share a cluster. Recovered: how often exactly this cluster appears. Largest: how often "
        "it is the one most like a resample's largest. A stable cluster can still have DIF that all its items share.",
    ]


def _verdict(anchors: Sequence[Anchor], found: Sequence[Stability]) -> str:
    """Single items are passed over: one that never joins any other is perfectly stable, and no finding."""
    pairs = enumerate(zip(anchors, found, strict=True), 1)
    stable = [position for position, (anchor, own) in pairs if len(anchor.items) > 1 and own.stability >= STABLE]
    which = f"{listing(stable, 12)} {'is' if len(stable) == 1 else 'are'}" if stable else "none is"
    return f"Of the clusters with several items, {which} stable (a stability of at least {STABLE})."


def selection_blocks(resampling: Resampling) -> list[Block]:
    analysis = resampling.analysis
    rows = []
    if not analysis.anchors:
        return []
    largest = analysis.largest.estimates
    focal = analysis.data.groups[1:]
    for group, label in enumerate(focal, 1):
        rows.append(
            (
                f"{label}*" if is_weak(largest) else label,
                "taken as given",
                *comparison_cells(comparison(largest, group)),
            )
        )
        rows.append(("", "chosen anew", *comparison_cells(selection_comparison(resampling, group))))
    return [
        Heading("How sure is the difference under the largest cluster?"),
        f"The first interval takes cluster {analysis.by_size[0]} as given. The second chooses the largest cluster anew "
        "in every resample, and so includes the chance of choosing other items. "
        "Both assume that the largest cluster is the right anchor.",
        Grid(("Group", "Anchor", "Mean difference", "Variance ratio", "Standardized difference"), rows, "llrrr"),
        direction(analysis.data, analysis.settings.model),
        *([WEAK] if is_weak(largest) else []),
    ]


def _percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.0%}"
