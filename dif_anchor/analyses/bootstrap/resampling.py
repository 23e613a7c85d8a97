"""Resampling as the data were sampled, rerunning the method, and the record of what it found."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Backend
from dif_anchor.backend.contract import Forerunner
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError, FitError, is_whole
from dif_anchor.method.admission import require_responses
from dif_anchor.method.analysis import Analyzer
from dif_anchor.method.calibration import Calibration, calibrate
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.comparison import QUANTITIES, comparison
from dif_anchor.method.notes import FEW_DEGREES
from dif_anchor.method.paper import TwoStep, compare_under
from dif_anchor.method.record import Analysis
from dif_anchor.method.relative_dif import FittedDif
from dif_anchor.method.settings import Settings
from dif_anchor.notes import Note
from dif_anchor.parallel import Workers
from dif_anchor.progress import working_on
from dif_anchor.text import counted, listing

_REPLICATES_UNUSED = Note(
    "replicates_unused",
    "The bootstrap resampled the sampling units and did not use the replicate weights. It therefore ignores the "
    "design's strata, which tends to widen its interval. Name them with strata= (--strata).",
)
# Below this, fewer than five resamples lie beyond each end of a 95% interval.
_FEW_RESAMPLES = 200
_MANY_FAILURES = 0.05
MAX_RESAMPLES = 100_000
# Resamples per task: enough to hide the cost of sending the data, few enough to keep the bar moving.
_BATCH = 25


@dataclass(frozen=True, eq=False)
class Scheme:
    """Resamples persons within groups. They keep their weights and covariate."""

    responses: Responses
    description: str
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def draw(self, rng: np.random.Generator) -> Responses:
        samples = self.responses.samples
        drawn = (sample.take(rng.integers(len(sample.scores), size=len(sample.scores))) for sample in samples)
        return replace(self.responses, samples=tuple(drawn))


@dataclass(frozen=True, eq=False)
class _UnitScheme(Scheme):
    """Resamples whole units. Each copy of a unit is a unit of its own in the new sample."""

    strata: tuple[Indices, ...]
    copies: int = 1

    def draw(self, rng: np.random.Generator) -> Responses:
        # One unit fewer than there are makes the variance unbiased (Rao & Wu, 1988).
        drawn = np.concatenate([rng.choice(units, len(units) - 1) for units in self.strata])
        times = self.copies * np.bincount(drawn, minlength=sum(map(len, self.strata)))
        firsts, samples = times.cumsum() - times, []
        for sample in self.responses.samples:
            assert sample.units is not None
            own = times[sample.units]
            if not own.any():
                raise FitError(f"nobody in {sample.label} was drawn")
            rows = np.repeat(np.arange(len(own)), own)
            copy = np.arange(len(rows)) - (own.cumsum() - own)[rows]
            samples.append(replace(sample.take(rows), units=firsts[sample.units[rows]] + copy))
        return replace(self.responses, samples=tuple(samples))


def scheme_for(responses: Responses) -> Scheme:
    """The way to resample this design; refused if the data does not show what was sampled."""
    if responses.replication is not None and responses.replication.from_zones:
        zones = np.arange(2 * responses.replication.degrees_of_freedom).reshape(-1, 2)
        # A person's half is the one replicate that drops them.
        halves = [own.argmin(axis=1) for sample in responses.samples if (own := sample.replicate_weights) is not None]
        description = f"one half of each of the {counted(len(zones), 'jackknife zone')}, counted twice"
        return _UnitScheme(_with_units(responses, halves), description, tuple(zones), copies=2)
    first = responses.samples[0]
    if responses.replication is not None and first.units is None:
        raise DifAnchorError(
            "The bootstrap cannot follow replicate weights alone: they do not say which persons were sampled "
            "together, and resampling persons would overstate the precision. Name the school column with unit= "
            "(--unit), or give jackknife= (--jackknife) in place of replicate_weights=."
        )
    if first.units is not None or first.strata is not None:
        return _stratified(responses)
    return Scheme(responses, "persons within groups" if len(responses.samples) > 1 else "persons")


def _stratified(responses: Responses) -> Scheme:
    """Draws units within strata. Groups that share no unit are strata, so each keeps its number of units."""
    first, units = responses.samples[0], responses.sampling_units
    strata = tuple(np.split(units.strata.argsort(kind="stable"), units.stratum_sizes.cumsum()[:-1]))
    what = "persons" if first.units is None else f"the {counted(len(units.strata), 'sampling unit')}, each kept whole"
    if first.strata is None:
        notes = () if responses.replication is None else (_REPLICATES_UNUSED,)
        return _UnitScheme(_with_units(responses, units.of_persons), what, strata, notes=notes)
    # A stratum of m units gets m - 1, so its weights rise by m / (m - 1) to keep its share of the population.
    factors = (units.stratum_sizes / (units.stratum_sizes - 1))[units.strata]
    pairs = zip(responses.samples, units.of_persons, strict=True)
    samples = tuple(replace(sample, weights=sample.weights_or_ones * factors[own]) for sample, own in pairs)
    return _UnitScheme(
        _with_units(replace(responses, samples=samples), units.of_persons), f"{what}, within strata", strata
    )


def _with_units(responses: Responses, units: Sequence[Indices]) -> Responses:
    pairs = zip(responses.samples, units, strict=True)
    samples = tuple(replace(sample, units=own, replicate_weights=None) for sample, own in pairs)
    return replace(responses, samples=samples, replication=None)


@dataclass(frozen=True, eq=False)
class Rerun:
    """One resample. `labels` numbers each item's cluster by falling size, with 0 for none.

    `differences` is focal groups x `QUANTITIES` under cluster 1. Whatever `failure` kept from being found is None.
    """

    number: int
    labels: Indices | None = None
    differences: Floats | None = None
    failure: str | None = None


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs. A resample's number alone decides its draw, so any worker gives the same."""

    scheme: Scheme
    settings: Settings
    backend: str | Backend
    seed: int
    warm: bool
    """Whether the backend can start from the full sample's fit."""

    def run(self, numbers: Iterable[int]) -> list[Rerun]:
        # Made anew for each batch, since a backend's state need not survive being sent to a worker.
        near = self._calibrate(self.scheme.responses, errors=False) if self.warm else None
        return [self._rerun(number, near) for number in numbers]

    def _calibrate(self, responses: Responses, *, errors: bool, near: Calibration | None = None) -> Calibration:
        return calibrate(responses, self.settings.model, self.backend, errors=errors, near=near)

    def _rerun(self, number: int, near: Calibration | None) -> Rerun:
        rng = np.random.default_rng([self.seed, number])
        try:
            drawn = self.scheme.draw(rng)
            calibration = self._calibrate(drawn, errors=self._needs_errors(drawn), near=near)
            two_step = TwoStep(FittedDif(calibration))
            tied = two_step.first_per_cluster(self.settings, self.settings.tied_among(drawn.items))
            splits = two_step.splits(self.settings, tied)
        except DifAnchorError as error:
            return Rerun(number, failure=str(error))
        if failures := [split.failure for split in splits if split.failure]:
            return Rerun(number, failure=f"with a cluster's slopes tied, {failures[0]}")
        names = calibration.responses.items
        clusters = _by_size([cluster for split in splits for cluster in split.clusters], names, rng)
        numbers = {names[item]: position for position, cluster in enumerate(clusters, 1) for item in cluster}
        labels = np.array([numbers.get(item, 0) for item in drawn.items])
        if not clusters:
            return Rerun(number, labels, failure="no item could be an anchor")
        try:
            return Rerun(number, labels, _differences(calibration, clusters[0], self.settings))
        except FitError as error:
            return Rerun(number, labels, failure=f"under the largest cluster, {error}")

    def _needs_errors(self, responses: Responses) -> bool:
        """Clustering uses a covariance only to test clusters, and whether an ordered item's boundaries shift alike."""
        return self.settings.tests_clusters or len(responses.owners) > len(responses.items)


def _by_size(clusters: list[Cluster], names: tuple[str, ...], rng: np.random.Generator) -> list[Cluster]:
    """Equal sizes come in random order: 'the largest' is then a matter of chance, and the interval should show it."""
    by_name = sorted(clusters, key=lambda cluster: min(names[item] for item in cluster))
    return sorted((by_name[at] for at in rng.permutation(len(by_name))), key=len, reverse=True)


def _differences(calibration: Calibration, anchor: Cluster, settings: Settings) -> Floats:
    outcome = compare_under(replace(calibration, errors=False), anchor, tie_all_slopes=settings.tie_all_slopes)
    if outcome.failure:
        raise FitError(outcome.failure)
    rows = (comparison(outcome.estimates, group) for group in range(1, len(calibration.responses.groups)))
    return np.array([[row[quantity] for quantity in QUANTITIES] for row in rows])


def resampling_notes(
    analysis: Analysis, labels: Indices, failures: Sequence[tuple[int, str]], n_resamples: int
) -> Iterator[str]:
    if failures:
        warning = " The others may not be typical, so the results can look too sure."
        yield Note(
            "resamples_failed",
            f"{len(failures):,} of {n_resamples:,} resamples failed. The interval rests on the other "
            f"{n_resamples - len(failures):,}, and the shares on the {len(labels):,} that gave clusters."
            f"{warning * (len(failures) > _MANY_FAILURES * n_resamples)} {commonest(failures)}",
        )
    if lost := _lost_items(analysis, labels):
        yield Note(
            "resamples_lost_items",
            "In some resamples an item was in no cluster, because it could not be calibrated, had a negative slope "
            f"or had boundaries that shifted unevenly: {listing(lost)}. There it counts as apart from all others.",
        )
    sizes = [len(anchor.items) for anchor in analysis.anchors]
    if sizes and (ties := sizes.count(sizes[0])) > 1:
        yield Note(
            "largest_tied",
            f"Clusters {listing(range(1, ties + 1))} are equally large, so 'the largest' is arbitrary. The estimate is "
            f"that of cluster {analysis.by_size[0]}, which holds the item whose name comes first; in resamples, such "
            "ties are broken at random.",
        )
    doubts = []
    if analysis.settings.tests_clusters:
        doubts.append(
            "A resample adds its own noise to the sample's, so its tests reject far more often than their level. "
            "Under significance=, clusters therefore look less stable than they would in new samples."
        )
    if (df := min(analysis.models[0].comparison_df[1:], default=FEW_DEGREES)) < FEW_DEGREES:
        degrees = counted(round(df), "degree")
        doubts.append(f"The design has only {degrees} of freedom, too few for a dependable bootstrap.")
    if n_resamples < _FEW_RESAMPLES:
        doubts.append(f"With only {n_resamples} resamples, shares and intervals are rough. Use 1,000 for a report.")
    yield from (Note("resamples_doubtful", doubt) for doubt in doubts)


def commonest(failures: Sequence[tuple[int, str]]) -> str:
    reason, count = Counter(reason for _, reason in failures).most_common(1)[0]
    return f"The commonest reason ({counted(count, 'time')}): {reason.rstrip('.')}."


def _lost_items(analysis: Analysis, labels: Indices) -> list[str]:
    """The full sample's clustered items that resamples left out, the most often first."""
    shares = dict(zip(analysis.data.items, (labels == 0).mean(axis=0).tolist(), strict=True))
    lost = sorted((-shares[item], item) for anchor in analysis.anchors for item in anchor.items if shares[item])
    return [f"{item} ({-share:.0%})" if share <= -0.01 else f"{item} (under 1%)" for share, item in lost]


@dataclass(frozen=True, eq=False, repr=False)
class Resampling:
    """The full sample's analysis, and a row for each resample that could be clustered."""

    analysis: Analysis
    n_resamples: int
    seed: int
    scheme: str
    numbers: Indices
    """Each row's resample, counted from 1."""
    labels: Indices
    """Rows x items: the item's cluster, numbered by falling size; 0 for none."""
    differences: Floats
    """Rows x focal groups x `QUANTITIES`, under that resample's cluster 1; NaN if its fit failed."""
    failures: tuple[tuple[int, str], ...]
    """The resamples that gave no clusters or no estimate, each with the reason."""
    notes: tuple[str, ...]


def resample(
    responses: Responses,
    settings: Settings,
    backend: str | Backend,
    n_resamples: int,
    seed: int,
    workers: Workers,
) -> Resampling:
    n_resamples, seed = _whole("n_resamples", n_resamples, 2, MAX_RESAMPLES), _whole("seed", seed, 0, 2**63 - 1)
    require_responses(responses)
    calibration = calibrate(responses, settings.model, backend)
    scheme = scheme_for(calibration.source)
    plan = Plan(scheme, settings, backend, seed, isinstance(calibration.fitter, Forerunner))
    analysis = Analyzer(calibration).analyze(settings)
    _require_estimator(calibration, plan)
    reruns = _run(plan, n_resamples, 1 if calibration.backend.capabilities.slow else _BATCH, workers)
    failures = tuple((rerun.number, rerun.failure) for rerun in reruns if rerun.failure)
    if len(failures) == n_resamples:
        raise DifAnchorError(f"All {n_resamples:,} resamples failed. {commonest(failures)} Try larger groups.")
    kept = [rerun for rerun in reruns if rerun.labels is not None]
    empty = np.full((len(analysis.data.groups) - 1, len(QUANTITIES)), np.nan)
    labels = np.array([rerun.labels for rerun in kept])
    notes = (*analysis.notes, *scheme.notes, *resampling_notes(analysis, labels, failures, n_resamples))
    return Resampling(
        analysis,
        n_resamples,
        seed,
        scheme.description,
        np.array([rerun.number for rerun in kept]),
        labels,
        np.array([empty if rerun.differences is None else rerun.differences for rerun in kept]),
        failures,
        notes,
    )


def _run(plan: Plan, n_resamples: int, size: int, workers: Workers) -> list[Rerun]:
    numbers, reruns = range(1, n_resamples + 1), []
    with (
        working_on("resamples", n_resamples) as advance,
        workers.map(plan.run, (numbers[first : first + size] for first in range(0, n_resamples, size))) as batches,
    ):
        for batch in batches:
            reruns += batch
            advance(len(batch))
    return sorted(reruns, key=lambda rerun: rerun.number)


def _whole(name: str, value: object, least: int, most: int) -> int:
    if not is_whole(value, least, most):
        raise DifAnchorError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def _require_estimator(calibration: Calibration, plan: Plan) -> None:
    """Imported estimates stay the same whatever the data, and would pass for perfectly stable."""
    if calibration.backend.capabilities.exact:
        return
    try:
        drawn = plan.scheme.draw(np.random.default_rng(0))
        other = calibrate(drawn, calibration.model, plan.backend, errors=False)
    except DifAnchorError:
        return
    first, second = calibration.configural.parameters, other.configural.parameters
    # Fits with and without errors may differ by rounding.
    if first.shape == second.shape and np.allclose(first, second, rtol=1e-9, atol=1e-9, equal_nan=True):
        raise DifAnchorError(
            f"The backend {calibration.backend.name!r} gives the same estimates for every resample, as imported "
            "calibrations do. The bootstrap needs one that estimates from the responses, such as 'native'."
        )
