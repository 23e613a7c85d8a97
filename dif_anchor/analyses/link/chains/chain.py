"""The findings of a chain: every link on its own, and all groups and cells together."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace

import numpy as np

from dif_anchor.analyses.link.assumptions import Scale, Stream
from dif_anchor.analyses.link.chains import graph
from dif_anchor.analyses.link.chains.combining import Network
from dif_anchor.analyses.link.chains.pair import Neighbours, drift_variance
from dif_anchor.analyses.link.points import Calibrations, name_order
from dif_anchor.analyses.link.record import CANCELS_OUT, LARGEST_SET, TRUSTED, CellFindings, Chain, ChainLink, Findings
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.connectivity import connected_groups
from dif_anchor.data.responses import MIN_ITEMS
from dif_anchor.method.comparison import adjusted
from dif_anchor.notes import Note
from dif_anchor.progress import tracked
from dif_anchor.text import counted, listing


def find_along_chain(given: Calibrations, trust: Collection[str], testlets: Mapping[str, str], seed: int) -> Findings:
    """Works on groups and items sorted by name, so that neither their order nor the reference changes any draw."""
    by_name = name_order(given.groups)
    calibrations, given_order = given.of_groups(by_name), by_name.argsort()
    items = name_order(given.items)
    items = items[given.present.sum(axis=0)[items] > 1]
    present = calibrations.present[:, items]
    pairs = graph.pairs_to_link(present)
    neighbours = [
        Neighbours.of(calibrations, np.array(pair), items[present[list(pair)].all(axis=0)], seed) for pair in pairs
    ]
    drift = drift_variance(neighbours)
    links, measured, doubts = zip(
        *(each.measure(trust, testlets, drift) for each in tracked(neighbours, "links")), strict=True
    )
    routes = graph.loops_of(pairs, present)
    loops = np.reshape([graph.signs_along(route, pairs) for route in routes], (len(routes), len(pairs)))
    names = tuple(given.items[item] for item in items)
    cells = _cells(links, given.groups, names)
    trusted = tuple(item for item in names if item in trust)
    scale = Scale(np.ones(len(by_name)), given.unit_slopes, _average_log_sd(calibrations, neighbours), seed)
    answers, closures = [], []
    for place, assumption in enumerate((LARGEST_SET, CANCELS_OUT, TRUSTED)[: 2 + bool(trusted)]):
        chosen = [each.get(assumption, each[LARGEST_SET]) for each in measured]
        network = Network(calibrations, neighbours, chosen, loops, np.random.default_rng([seed, Stream.CHAIN, place]))
        combined, closure = network.combined(assumption)
        n_items = _linking_items(links, given.groups, assumption)
        answers.append(scale.answer(assumption, combined.reordered(given_order), n_items))
        closures += [closure] if closure else []
    notes = [*_notes(neighbours, links, testlets, trust), *_unused_notes(present, pairs, calibrations.groups)]
    return Findings(
        groups=given.groups,
        items=names,
        answers=tuple(answers),
        sets=(),
        cells=cells,
        scatter=math.sqrt(np.mean([link.scatter**2 for link in links])),
        p_value=float(np.fmin.reduce(adjusted_p_values(links))),
        trusted=trusted,
        notes=(*notes, *(doubt for own in doubts for doubt in own)),
        chain=Chain(links, tuple(tuple(calibrations.groups[at] for at in route) for route in routes), tuple(closures)),
    )


def adjusted_p_values(links: Sequence[ChainLink]) -> Floats:
    """Benjamini and Hochberg's, over the links that have a test. The least is Simes's test that no link has DIF."""
    return adjusted(np.array([link.p_value for link in links]), "bh")


def _average_log_sd(calibrations: Calibrations, neighbours: Sequence[Neighbours]) -> tuple[float, float]:
    """With unit slopes, over all groups, and its error. A link has that of an average of two."""
    of_two = np.mean([each.points.log_sd[1] ** 2 for each in neighbours])
    average = np.nanmean(calibrations.log_slopes, axis=1).mean()
    return float(average), math.sqrt(2 * of_two / len(calibrations.groups))


def _linking_items(links: Sequence[ChainLink], groups: Sequence[str], assumption: str) -> Indices:
    """For each group, the items of its weakest link on the strongest way to the reference."""
    strengths = np.zeros((len(groups), len(groups)), dtype=np.intp)
    for link in links:
        first, second = map(groups.index, link.groups)
        strengths[first, second] = strengths[second, first] = link.under(assumption).n_items[1]
    reached = np.where(np.arange(len(groups)) == 0, strengths.max(), 0)
    for _ in groups:
        reached = np.maximum(reached, np.minimum(reached[:, None], strengths).max(axis=0))
    return reached


def _cells(links: Sequence[ChainLink], groups: Sequence[str], items: Sequence[str]) -> CellFindings:
    """Each item has a core: the most groups that its links' largest sets join. A cell is set against that core.

    Its values are the means over its links to groups of the core, or over all its links if it has none of those.
    """
    measures = [field.name for field in fields(CellFindings)]
    tables = np.full((len(measures), len(groups), len(items)), np.nan)
    holding: dict[str, list[tuple[ChainLink, int]]] = {}
    for link in links:
        for place, item in enumerate(link.items):
            holding.setdefault(item, []).append((link, place))
    for column, item in enumerate(items):
        core = _core([link.groups for link, place in holding[item] if link.cells.sets[0, place] == 1])
        seen: dict[str, dict[bool, list[list[float]]]] = {}
        for link, place in holding[item]:
            for end, group in enumerate(link.groups):
                values = [getattr(link.cells, measure)[end, place] for measure in measures]
                seen.setdefault(group, {}).setdefault(link.groups[1 - end] in core, []).append(values)
        for group, own in seen.items():
            cell = np.mean(own[max(own)], axis=0)
            cell[0] = 1 if group in core else max(round(cell[0]), 2)
            tables[:, groups.index(group), column] = cell
    found = CellFindings(*tables)
    return replace(found, sets=np.nan_to_num(found.sets).astype(np.intp))


def _core(joined: Sequence[tuple[str, ...]]) -> set[str]:
    """The largest connected part of these pairs of groups; of equals, the first."""
    names = list(dict.fromkeys(group for pair in joined for group in pair))
    if len(joined) < 2:
        return set(names)
    parts = connected_groups(np.array([[name in pair for pair in joined] for name in names]))
    return {names[at] for at in max(parts, key=len)}


def _notes(
    neighbours: Sequence[Neighbours], links: Sequence[ChainLink], testlets: Mapping[str, str], trust: Collection[str]
) -> Iterator[str]:
    if thin := [f"{link.name} ({listing(link.items)})" for link in links if len(link.items) < MIN_ITEMS]:
        yield Note(
            "thin_link",
            f"Fewer than {MIN_ITEMS} items carry the {_links(thin)}, too few to tell which has DIF. All are used. The "
            "intervals allow them as much DIF as can be seen within the chain's links, and no more.",
        )
    wide = [(each, link) for each, link in zip(neighbours, links, strict=True) if not each.is_thin]
    if lumped := [link.name for each, link in wide if each.lies_in_one_testlet(testlets)]:
        yield Note(
            "thin_link",
            f"One testlet holds all items of the {_links(lumped)}. The linking error there counts the items one by "
            "one, and leaves out any DIF of the whole testlet.",
        )
    if trust and (lacking := [link.name for link in links if not set(trust) & set(link.items)]):
        yield Note(
            "trust_doubtful", f"No trusted item is in the {_links(lacking)}. There the largest set stands in for them."
        )


def _unused_notes(present: Flags, pairs: Sequence[graph.Pair], groups: Sequence[str]) -> Iterator[str]:
    sharing = np.argwhere(np.triu(present @ present.T, 1)).tolist()
    if unused := [f"{groups[first]} to {groups[second]}" for first, second in sharing if (first, second) not in pairs]:
        yield Note(
            "links_implied",
            f"Made no link of their own for {counted(len(unused), 'pair')} of groups ({listing(unused, 5)}): the items "
            "that they share already connect them through links with at least as many items.",
        )


def _links(names: Sequence[str]) -> str:
    return f"link{'s' * (len(names) > 1)} {listing(names, 12)}"
