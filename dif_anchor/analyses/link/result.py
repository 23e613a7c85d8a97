"""`link` and its result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from dif_anchor.analyses.anchored.result import AnchoredResult, fit_anchored
from dif_anchor.analyses.base import CheckedResult
from dif_anchor.analyses.link import tables
from dif_anchor.analyses.link.chains import tables as chain_tables
from dif_anchor.analyses.link.classical import classical_table
from dif_anchor.analyses.link.configural import Configural
from dif_anchor.analyses.link.drift import drift_table
from dif_anchor.analyses.link.record import LinkRecord
from dif_anchor.analyses.link.summary import linking_blocks
from dif_anchor.analyses.link.tabled import configural_of_table, configural_on_bank, without_unknown_variances
from dif_anchor.backend import CONFIGURAL, Backend
from dif_anchor.data.broken_cells import without_cells
from dif_anchor.data.parameters import Parameters
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, FitError, is_whole
from dif_anchor.files import PathLike
from dif_anchor.method.admission import require_responses
from dif_anchor.method.calibration import Calibration, calibrate
from dif_anchor.method.checks.choice import choose
from dif_anchor.method.notes import calibration_notes
from dif_anchor.method.packing import PackedFitter
from dif_anchor.method.record import AnchorItems, Dataset
from dif_anchor.method.recording import dataset_of, estimates_of, provenance_of
from dif_anchor.method.tabled.bank import bank_of
from dif_anchor.method.tabled.table import require_normal_trait
from dif_anchor.model.families import family_of
from dif_anchor.model.traits import NORMAL
from dif_anchor.notes import Note
from dif_anchor.presentation.document import Block
from dif_anchor.presentation.publication import Drawers, plotted
from dif_anchor.presentation.shapes import curvature_columns, shapes_table, trend_table
from dif_anchor.progress import working_on
from dif_anchor.reading.cells import as_list
from dif_anchor.reading.names import find_names, matches, named
from dif_anchor.text import suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Testlets: TypeAlias = Mapping[str, object] | Iterable[str | Iterable[str]]
_TABLES = ("estimates", "set_estimates", "cells", "standings", "contrasts", "checks", "shapes", "trend")
_CHAIN_TABLES = ("links", "link_items", "loops")
_FOR_PROGRAMMES = ("drifted", "classical")


@dataclass(frozen=True)
class Origin:
    """What an exact fit needs. It stays in the process: a pickled or saved result holds no person's data."""

    responses: Responses
    backend: str | Backend
    chose_trait: bool = False
    """True if the trait's shape was left to the data."""

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


@dataclass(frozen=True, eq=False, repr=False)
class Linking(CheckedResult):
    """The sets of items that behave alike within sampling error, and the groups' comparison under each assumption."""

    kind = "linking"

    record: LinkRecord
    origin: Origin | None = field(default=None, compare=False)

    @property
    def estimates(self) -> pd.DataFrame:
        """A row per assumption and focal group: the comparison with the reference, with errors and 95% intervals."""
        table = tables.estimates_table(self.record.findings)
        return table.join(pd.DataFrame([curvature_columns(curve) for curve in self.record.curves]))

    @property
    def shapes(self) -> pd.DataFrame:
        """A row per group: its share at the floor or its skewness, and the difference. Empty for a normal trait."""
        return shapes_table(self.record.data, self.record.shape)

    @property
    def trend(self) -> pd.DataFrame:
        """With a covariate, a row per assumption and value: the mean there less that at the origin."""
        return trend_table(self.record.data, "assumption", self.record.trends)

    @property
    def sets(self) -> dict[int, tuple[str, ...]]:
        """Set number to items, the largest set first. Empty for more than two groups: see `cells`."""
        sets = enumerate(self.record.findings.sets, 1)
        return {number: AnchorItems(each.items, {"model": self.record.model}) for number, each in sets}

    @property
    def set_estimates(self) -> pd.DataFrame:
        """A row for each of `sets`: the comparison under it."""
        return tables.set_estimates_table(self.record.findings)

    @property
    def scatter(self) -> float:
        """The SD of the DIF that forms no sets, on the scale of the means; 0 if there is none."""
        return self.record.findings.scatter

    @property
    def p_value(self) -> float:
        """Of the test that all items behave alike in all groups."""
        return self.record.findings.p_value

    @property
    def cells(self) -> pd.DataFrame:
        """A row per group and item: its set, its chance of being in the largest set, and its DIF."""
        return tables.cells_table(self.record.findings)

    @property
    def standings(self) -> pd.DataFrame:
        """A row per assumption and group: its mean about the groups' average and its rank, with 95% intervals."""
        return tables.standings_table(self.record.findings)

    @property
    def contrasts(self) -> pd.DataFrame:
        """A row per assumption and ordered pair: the mean of `group` less that of `other`, on the standings' scale."""
        return tables.contrasts_table(self.record.findings)

    @property
    def links(self) -> pd.DataFrame:
        """For a chain, a row per link and assumption: `group` against `reference`, from those two alone."""
        return chain_tables.links_table(self.record.findings.chain)

    @property
    def link_items(self) -> pd.DataFrame:
        """For a chain, a row per link and item: its set in that link, and its DIF against the largest."""
        return chain_tables.link_items_table(self.record.findings.chain)

    @property
    def loops(self) -> pd.DataFrame:
        """For a chain, a row per assumption and loop: by how much its links miss adding up to 0."""
        return chain_tables.loops_table(self.record.findings.chain)

    @property
    def drifted(self) -> pd.DataFrame:
        """With a bank, a row per sample and item outside the largest set: its DIF against the bank, the worst first."""
        return drift_table(self.record)

    @property
    def classical(self) -> pd.DataFrame:
        """The mean/mean, mean/sigma, Haebara and Stocking-Lord links with their linking errors.

        A row per method, choice of `items` (all, or the largest set) and focal group; in a chain, per link.
        """
        return classical_table(self.record)

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups' labels, the reference first."""
        return self.record.findings.groups

    @property
    def model(self) -> str:
        return family_of(self.record.model).item_model

    @property
    def trait(self) -> str:
        return family_of(self.record.model).trait

    def fit(self, responses: Responses | None = None, *, backend: str | Backend | None = None) -> AnchoredResult:
        """The exact partial invariance fit: each item is tied across the groups whose largest set holds it.

        Its intervals take those sets as given. A loaded result needs the `responses` again.
        With a bank, the largest set is held at the bank's values, and the fit's `bank` is the updated one.
        """
        if self.record.data.from_table:
            raise DifAnchorError("An exact fit needs responses, and a table has none. Link the responses instead.")
        if responses is None:
            if self.origin is None:
                raise DifAnchorError("This result holds no responses. Give them again, as in linked.fit(responses).")
            responses = self.origin.responses
        require_responses(responses)
        if responses.covariate and self.record.data.covariate and self.record.data.covariate.curved:
            responses = responses.curved()
        responses = _as_linked(responses, self.record.data)
        findings, uneven = self.record.findings, set(self.record.uneven)
        tied = (findings.cells.sets == 1) & [[(i, g) not in uneven for i in findings.items] for g in findings.groups]
        shared = tied.sum(axis=0) > 1
        fit_under = partial(
            fit_anchored,
            responses,
            [findings.items[item] for item in np.flatnonzero(shared)],
            free=[(findings.items[item], findings.groups[group]) for group, item in np.argwhere(shared & ~tied)],
            bank=self.record.bank,
            backend=backend or (self.origin.backend if self.origin else self.provenance.backend),
        )
        try:
            return fit_under(model=self.record.model)
        except DifAnchorError as error:
            chose_shape = self.origin is not None and self.origin.chose_trait and self.trait != NORMAL.name
            if not (chose_shape and isinstance(error.__cause__, FitError)):
                raise
            sentence = f"Took a normal trait, since the chosen trait {self.trait!r} failed here: {error.__cause__}."
        plain = fit_under(model=self.model)
        return replace(plain, record=replace(plain.record, notes=(Note("model_chosen", sentence), *plain.record.notes)))

    def plot(self, path: PathLike | None = None, kind: str | None = None) -> "Figure":
        """Draw one figure; with a path, also save it as PNG, PDF or SVG.

        Args:
            path: Where to save it.
            kind: For two groups or a covariate, "items" (the default) or "answers"; for more groups, "standings"
                (the default) or "cells". A covariate also has "trend", the default if that is curved. A chain
                also has "links", its default.
        """
        known = self._figures()
        if kind is not None and kind not in known:
            raise DifAnchorError(f"This result has no figure {kind!r}. {suggestion(kind, known)}")
        return plotted(known[kind or next(iter(known))], path, self._inputs)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: table for name in (*_TABLES, *_CHAIN_TABLES, *_FOR_PROGRAMMES) if len(table := getattr(self, name))
        }

    def _figures(self) -> Drawers:
        from dif_anchor.analyses.link.chains.figure import links_figure
        from dif_anchor.analyses.link.figures import FOR_MANY_GROUPS, FOR_TWO_GROUPS, trend_figure

        drawers = FOR_TWO_GROUPS if len(self.groups) == 2 else FOR_MANY_GROUPS
        if self.record.findings.chain:
            drawers = {"links": links_figure} | drawers
        if self.record.data.covariate:
            trend = {"trend": trend_figure}
            drawers = trend | drawers if self.record.data.curved else drawers | trend
        return {name: partial(draw, self.record) for name, draw in drawers.items()}

    def _views(self) -> dict[str, Any]:
        record = self.record
        settings = {"model": self.model, "trait": self.trait, "trust": record.findings.trusted, "seed": record.seed}
        grounds = {"settings": settings, "provenance": record.provenance, "data": record.data}
        return {**grounds, "sets": self.sets, "scatter": self.scatter, "p_value": self.p_value, **self._tables()}

    def _blocks(self) -> list[Block]:
        return linking_blocks(self.record)


def _as_linked(responses: Responses, data: Dataset) -> Responses:
    """Without the cells that the link left out as broken, for which a fit would remove the whole item."""
    samples = data.samples[data.on_bank :]
    if not responses.all_wanted and set(samples) < set(responses.persons):
        # The calibration had set a small group aside.
        responses = responses.of_samples([sample for sample in responses.samples if sample.label in samples])
    responses = replace(responses, all_wanted=True)
    if set(responses.persons) != set(samples) or not set(data.calibrated) <= set(responses.items):
        raise DifAnchorError(
            "These responses have other groups or items than those that were linked. Give the same data."
        )
    if len(samples) < 3:
        return responses
    answered = pd.DataFrame(data.answered, index=list(data.samples), columns=list(data.items))
    empty = answered.reindex(index=list(responses.groups), columns=list(responses.items)).to_numpy() == 0
    return without_cells(responses, empty, "the link did so")


@working_on("Linking")
def link(
    source: Responses | Parameters,
    trust: str | Iterable[str] | None = None,
    *,
    model: str | None = None,
    trait: str | None = None,
    bank: Any = None,
    testlets: Testlets | None = None,
    seed: int = 0,
    backend: str | Backend = "native",
) -> Linking:
    """Put the groups on one scale, with intervals that include the choice of anchor.

    Args:
        source: From `read_responses` or `read_parameters`.
        trust: Items (names or patterns) known to have no DIF. They add the assumption "trusted".
        model: The item model. Default: chosen from the data, and named in the notes.
        trait: The shape of each group's trait: "normal", "floor" or "flexible". Default: chosen likewise.
        bank: From `read_parameters`, or what that takes. One sample or several are put on its scale, under its model.
        testlets: Items that share a passage or task, for the linking error under "cancels_out": a pattern or a list
            of items for each testlet, or a mapping from testlet to items or from item to testlet.
        seed: Decides the draws behind the intervals.
        backend: The estimator, by name or as an instance.
    """
    if bank is not None or isinstance(source, Parameters):
        require_normal_trait(trait)
        bank = None if bank is None else bank_of(bank, model)
    if isinstance(source, Parameters):
        linked = linking_of(configural_of_table(source, bank, model), trust, testlets, seed, None, source.testlets)
        return Linking(without_unknown_variances(linked.record, source))
    require_responses(source)
    if bank is not None:
        configural = configural_on_bank(source, bank, model, backend)
        return linking_of(configural, trust, testlets, seed, Origin(source, backend), bank.testlets)
    _, configural = calibrated(source, model, trait, backend, packed=True)
    return linking_of(configural, trust, testlets, seed, Origin(source, backend, chose_trait=trait is None))


def linking_of(
    configural: Configural,
    trust: object,
    testlets: Testlets | None,
    seed: int,
    origin: Origin | None,
    listed: Iterable[tuple[str, str]] = (),
) -> Linking:
    """`listed` are a table's own pairs of item and testlet, which count unless `testlets` are given."""
    if not is_whole(seed, 0):
        raise DifAnchorError(f"The seed must be a whole number from 0 upwards, not {seed!r}.")
    items = configural.data.items
    own = {item: testlet for item, testlet in listed if item in items}
    testlet_of = own if testlets is None and len(set(own.values())) > 1 else _testlet_of(testlets, items)
    return Linking(configural.link(as_list(trust), testlet_of, int(seed)), origin)


def calibrated(
    responses: Responses, model: str | None, trait: str | None, backend: str | Backend, *, packed: bool = False
) -> tuple[Calibration, Configural]:
    """Each group on its own. What is None is chosen from the data."""
    choice = choose(responses, model, trait, partial(calibrate, backend=backend, by_cell=True, packed=packed))
    calibration = choice.calibration
    fit = calibration.configural
    narrow = calibration.fitter if isinstance(calibration.fitter, PackedFitter) else None
    return calibration, Configural(
        calibration.model,
        provenance_of(calibration),
        dataset_of(calibration),
        estimates_of(calibration, fit, CONFIGURAL),
        narrow.covariance if narrow else fit.factored_covariance,
        (*choice.notes, *calibration_notes(calibration)),
        choice.checks,
        narrow.packing if narrow else None,
    )


def _testlet_of(testlets: Testlets | None, items: Sequence[str]) -> dict[str, str]:
    """Item to testlet, from any of the forms that `link` takes."""
    given: list[tuple[object, object]]
    if isinstance(testlets, Mapping | pd.Series):
        given = list(testlets.items())
        keys_are_items = all(matches(str(key), items) or named(str(key), items) for key, _ in given)
        if keys_are_items and all(map(np.isscalar, dict(given).values())):
            given = [(label, item) for item, label in given]
    else:
        given = list(enumerate(as_list(testlets), 1))
    found: dict[str, str] = {}
    for label, members in given:
        for item in find_names(as_list(members), items, "item of a testlet"):
            if found.setdefault(items[item], str(label)) != str(label):
                raise DifAnchorError(f"{items[item]} lies in two testlets. Give each item at most one.")
    return found
