"""Running the rival methods on one calibration, beside its clusters."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dif_anchor.analyses.analyze.summary import link_of
from dif_anchor.analyses.link.record import LARGEST_SET
from dif_anchor.analyses.rivals import selection
from dif_anchor.analyses.rivals.alignment import SMALLEST_SD, alignment, alignment_of_many
from dif_anchor.analyses.rivals.catalogue import FOR_MANY_GROUPS, LINKS, METHODS
from dif_anchor.analyses.rivals.regularization import regularization
from dif_anchor.analyses.rivals.selection import ItemTests, NoAnswerError, Separate, link, pairwise_tests
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.admission import require_responses
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.notes import item_notes, unfit_for_anchoring, weakness_notes
from dif_anchor.method.paper import compare_under
from dif_anchor.method.record import Analysis, Anchor, Estimates
from dif_anchor.method.settings import Settings, choice
from dif_anchor.model.covariance import SparseMap
from dif_anchor.model.families import family_of
from dif_anchor.model.family import Answers
from dif_anchor.notes import Note
from dif_anchor.progress import tracked
from dif_anchor.reading.cells import as_list
from dif_anchor.text import counted, listing
from dif_anchor.threads import one_blas_thread

MIN_ITEMS = 3


@dataclass(frozen=True, eq=False)
class Rival:
    """One method's answer. For a link, `anchor` holds the items it rests on, and only its moments mean anything."""

    method: str
    anchor: Anchor
    cluster: int | None = None
    """The cluster that holds the most items of the anchor."""
    n_in_cluster: int = 0
    comparison: Floats | None = None
    """Of the method "link", whose intervals follow from no fit: focal groups x `QUANTITIES` x 4."""


@dataclass(frozen=True, eq=False, repr=False)
class Rivalry:
    analysis: Analysis
    rivals: tuple[Rival, ...]
    forward_ranking: str
    notes: tuple[str, ...]


def placed(method: str, anchor: Anchor, analysis: Analysis) -> Rival:
    items = set(anchor.items)
    shared = {number: len(items.intersection(analysis.anchors[number - 1].items)) for number in analysis.by_size}
    if not any(shared.values()):
        return Rival(method, anchor)
    home = max(shared, key=shared.__getitem__)
    return Rival(method, anchor, home, shared[home])


def chosen_methods(methods: Any, groups: Sequence[str]) -> tuple[str, ...]:
    possible = FOR_MANY_GROUPS if len(groups) > 2 else METHODS
    if methods is None:
        return possible
    names = tuple(dict.fromkeys(choice("anchor method", name, METHODS) for name in as_list(methods)))
    if not names:
        raise DifAnchorError(f"methods= (--methods) is empty. Leave it out, or choose from {listing(possible, 11)}.")
    if others := [name for name in names if name not in possible]:
        raise DifAnchorError(
            f"{listing(others, 10)} can compare only two groups, and the data has {len(groups)} groups "
            f"({listing(groups)}). Choose two with groups= (--groups), or methods from {listing(possible)}."
        )
    return names


def require_scope(responses: Responses, model: str) -> None:
    require_responses(responses)
    if responses.covariate is not None:
        raise DifAnchorError(
            f"The rival anchor methods compare groups, and do not cover a covariate such as "
            f"{responses.covariate.name!r}. Use analyze, or read the data with group= (--group)."
        )
    family = family_of(model)
    if family.further or family.answers is Answers.CONTINUOUS:
        raise DifAnchorError(
            f"The rival anchor methods do not cover the model {model!r}. Choose '2pl' or 'rasch', or for ordered items "
            "'grm', 'gpcm' or 'pcm' (--model), with a normal trait."
        )


@dataclass(frozen=True, eq=False)
class RivalGrounds:
    """The configural fit, in the forms that the rival methods take."""

    calibration: Calibration

    @cached_property
    def items(self) -> Indices:
        """The positions of the items that can be anchors, in the order of their names."""
        names = self.calibration.responses.items
        usable = set(range(len(names))) - set(unfit_for_anchoring(self.calibration))
        if len(usable) < MIN_ITEMS:
            reasons = " ".join(list(item_notes(self.calibration).values())[:3])
            raise DifAnchorError(
                f"The rival anchor methods need at least {MIN_ITEMS} items that can be anchors, and the data has "
                f"{counted(len(usable), 'such item')}. {reasons}"
            )
        return np.array(sorted(usable, key=names.__getitem__))

    @cached_property
    def separate(self) -> Separate:
        calibration = self.calibration
        return Separate(
            (np.nan_to_num(calibration.configural.parameters) @ self._reduction[:-1].T).reshape(4, -1),
            None if self._covariance is None else self._covariance[:-2, :-2],
            sum(calibration.responses.persons.values()),
            calibration.layout.unit_slopes,
            calibration.responses.effective_df(),
        )

    def positions(self, chosen: Flags) -> Cluster:
        return tuple(sorted(self.items[chosen].tolist()))

    def linked(self, unlinked: Estimates, means: Floats, sds: Floats, gradient: Floats | None = None) -> Estimates:
        """The configural estimates with a link's moments. `gradient` is as in `SetLinks`; without it, no errors."""
        unit_slopes = self.calibration.layout.unit_slopes
        of_moments = np.full_like(unlinked.moment_covariances, np.nan)
        if gradient is not None and (covariance := self._covariance) is not None:
            # Rows are the mean, the variance and the reference's variance. Only Rasch fits estimate the last two.
            jacobian = np.zeros((3, len(covariance)))
            jacobian[:2, :-2] = gradient.reshape(2, -1) * [[1], [2 * sds[0] ** 2]]
            jacobian[1, -1] = jacobian[2, -2] = 1
            of_moments = np.array([unlinked.moment_covariances[0], jacobian @ covariance @ jacobian.T])
        return replace(
            unlinked,
            means=np.append(0.0, means),
            variances=unlinked.variances if unit_slopes else np.append(1.0, sds**2),
            moment_covariances=of_moments,
            log_likelihood=math.nan,
        )

    @cached_property
    def _reduction(self) -> Floats:
        """From a group's parameters to its part of `Separate.parameters`, and then its variance."""
        layout = self.calibration.layout
        of_items = np.zeros((2, layout.n_items, layout.width))
        of_items[0, :, layout.slopes] = np.eye(layout.n_items)
        of_items[1, :, layout.intercepts] = self.averaging
        return np.vstack([*of_items[:, self.items], np.arange(layout.width) == layout.variance])

    @cached_property
    def averaging(self) -> Floats:
        """Items x boundaries. An ordered item stands in with its weighted mean intercept."""
        owners = self.calibration.layout.owners
        return np.asarray((owners == np.arange(owners[-1] + 1)[:, None]) * self.calibration.boundary_weights, float)

    @cached_property
    def _covariance(self) -> Floats | None:
        """Over `Separate.parameters`, and then both variances."""
        if (covariance := self.calibration.configural.factored_covariance) is None:
            return None
        places = np.arange(2 * len(self._reduction)).reshape(2, -1)
        order = np.append(places[:, :-1], places[:, -1])
        return np.asarray(covariance.transformed(SparseMap.of(self._reduction)))[np.ix_(order, order)]


def run_rivals(calibration: Calibration, settings: Settings, methods: Sequence[str], forward_ranking: str) -> Rivalry:
    contest = _Contest(calibration, settings, forward_ranking)
    with one_blas_thread():
        rivals = tuple(map(contest.answer, tracked(methods, "methods")))
    return Rivalry(contest.analysis, rivals, forward_ranking, contest.notes())


class _Contest:
    def __init__(self, calibration: Calibration, settings: Settings, forward_ranking: str) -> None:
        self._calibration = calibration
        self._grounds = RivalGrounds(calibration)
        self._items = self._grounds.items
        self.analysis = Analyzer(calibration).analyze(settings)
        self._remarks: list[str] = []
        self._unanswered: dict[str, list[str]] = {}
        self._methods: dict[str, Callable[[], Anchor]] = {
            "all_items": self._all_items,
            "equal_mean": self._equal_mean,
            "all_other": lambda: self._fitted(selection.all_other(self._separate)),
            "purification": lambda: self._fitted(selection.purification(self._separate)),
            "single_anchor": lambda: self._fitted(selection.single_anchor(self._pairs)),
            "forward": lambda: self._fitted(selection.forward(self._separate, self._pairs, forward_ranking)),
            "gini": self._gini,
            "alignment": self._alignment,
            "regularization": lambda: self._fitted(regularization(self._separate)),
            "largest_cluster": self._largest_cluster,
        }

    def answer(self, method: str) -> Rival:
        try:
            if method == "link":
                return self._link()
            anchor = self._methods[method]()
        except NoAnswerError as reason:
            self._unanswered.setdefault(str(reason), []).append(method)
            return Rival(method, Anchor((), None))
        self._remarks += weakness_notes(f"The answer of {method}", anchor.estimates)
        return Rival(method, anchor) if method in LINKS else placed(method, anchor, self.analysis)

    def notes(self) -> tuple[str, ...]:
        gaps = (
            Note("method_failed", f"No answer from {listing(methods, 10)}: {reason}.")
            for reason, methods in self._unanswered.items()
        )
        return tuple(dict.fromkeys([*self.analysis.notes, *gaps, *self._remarks]))

    @property
    def _separate(self) -> Separate:
        return self._grounds.separate

    @cached_property
    def _pairs(self) -> ItemTests:
        return pairwise_tests(self._separate)

    def _names(self, positions: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._calibration.responses.items[item] for item in positions)

    def _fitted(self, chosen: Flags) -> Anchor:
        if not (items := self._grounds.positions(chosen)):
            raise NoAnswerError("no item passed the DIF tests throughout, so the anchor is empty")
        outcome = compare_under(self._calibration, items, tie_all_slopes=self.analysis.settings.tie_all_slopes)
        self._remarks += outcome.notes(f"the anchor {listing(self._names(items))}")
        return Anchor(self._names(items), outcome.estimates)

    def _all_items(self) -> Anchor:
        """The scalar model. Unlike any other anchor, it holds items with a negative slope too."""
        shared = np.flatnonzero(self._calibration.responses.seen.all(axis=0)).tolist()
        return Anchor(self._names(shared), self.analysis.models[2])

    def _equal_mean(self) -> Anchor:
        links = link(self._separate, np.ones((1, self._separate.n_items), dtype=bool))
        estimates = self._grounds.linked(self.analysis.models[0], links.means, links.sds, links.gradients[0])
        return Anchor(self._names(sorted(self._items)), estimates)

    def _alignment(self) -> Anchor:
        fit, unit_slopes = self._calibration.configural, self._calibration.layout.unit_slopes
        if len(fit.slopes) == 2:
            means, sds = np.array(alignment(self._separate))[:, None]
            items = sorted(self._items)
        else:
            usable = fit.slopes > 0
            parameters = np.where(
                usable, [fit.slopes, np.nan_to_num(fit.intercepts) @ self._grounds.averaging.T], np.nan
            )
            means, sds = np.array(alignment_of_many(parameters[0], parameters[1], unit_slopes))[:, 1:]
            items = np.flatnonzero(usable.sum(axis=0) > 1).tolist()
        if sds.min() <= SMALLEST_SD * (1 + 1e-9):
            self._remarks.append(
                Note(
                    "method_doubtful",
                    f"The answer of alignment is doubtful: its SD ended at the bound, {SMALLEST_SD:g}.",
                )
            )
        return Anchor(self._names(items), self._grounds.linked(self.analysis.models[0], means, sds))

    def _link(self) -> Rival:
        if isinstance(linked := link_of(self.analysis), str):
            raise NoAnswerError(linked.rstrip("."))
        comparison = linked.findings.under(LARGEST_SET).comparisons[1:]
        moments = self._grounds.linked(self.analysis.models[0], comparison[:, 0, 0], np.sqrt(comparison[:, 1, 0]))
        items = linked.findings.sets[0].items if linked.findings.sets else linked.findings.items
        return Rival("link", Anchor(items, moments), comparison=comparison)

    def _gini(self) -> Anchor:
        pairs = None
        with suppress(NoAnswerError):
            pairs = self._pairs
        return self._fitted(selection.gini(self._separate, pairs))

    def _largest_cluster(self) -> Anchor:
        clusters = self.analysis.anchors
        if not clusters:
            raise NoAnswerError("there is no cluster")
        chosen = self.analysis.by_size[0]
        if (equals := sum(len(each.items) == len(clusters[0].items) for each in clusters)) > 1:
            self._remarks.append(
                Note(
                    "largest_tied",
                    f"Clusters {listing(range(1, equals + 1))} are equally large. largest_cluster takes cluster "
                    f"{chosen}, only because it holds the item whose name comes first.",
                )
            )
        return clusters[chosen - 1]
