"""The native estimator behind the backend contract."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import CONFIGURAL, Capabilities, Constraints, Fit, Fitter
from dif_anchor.data.responses import Responses, Sample
from dif_anchor.fitting.joint import LinkedFitter, Mapper
from dif_anchor.fitting.newton import Maximum
from dif_anchor.model.families import FAMILIES
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of
from dif_anchor.threads import one_blas_thread, side_by_side
from dif_anchor.version import __version__
from dif_anchor_native.design import SurveyErrors
from dif_anchor_native.separate import Calibrated, calibrate_sample

# A smaller sample is done before a second thread has paid for itself.
_CELLS_FOR_THREADS = 200_000


@dataclass(frozen=True)
class NativeBackend:
    name: str = "native"
    version: str = __version__

    @property
    def capabilities(self) -> Capabilities:
        """Any family that gives its mathematics is fitted by the one engine."""
        return Capabilities(
            frozenset(FAMILIES),
            many_groups=True,
            covariate=True,
            weights=True,
            design_errors=True,
            partial_ties=True,
            fixed_items=True,
        )

    def prepare(self, responses: Responses, model: str) -> Fitter:
        return _NativeFitter(responses, model, {})


class _NativeFitter:
    def __init__(self, responses: Responses, model: str, earlier: Mapping[str, Calibrated]) -> None:
        self._responses = responses
        self._layout = Layout.of(responses, model)
        self._starts: dict[Constraints, Fit] = {}
        large = sum(sample.scores.size for sample in responses.samples) > _CELLS_FOR_THREADS * len(responses.samples)
        self._map: Mapper = side_by_side if large else map

        def calibrate(position: int, sample: Sample) -> Calibrated:
            return calibrate_sample(responses, position, self._layout, earlier.get(sample.label))

        with _numerics():
            self._build_on(list(self._map(calibrate, range(len(responses.samples)), responses.samples)))

    def _build_on(self, samples: list[Calibrated]) -> None:
        self._samples = samples
        self._likelihoods = [each.search.likelihood for each in samples]
        self._linked = self._link([each.rough for each in samples])
        simple = self._responses.design_df is None
        self._survey = None if simple else SurveyErrors(self._responses, self._likelihoods, self._linked)

    def prepare_near(self, responses: Responses) -> Fitter:
        return _NativeFitter(responses, self._layout.family.name, {each.sample.label: each for each in self._samples})

    def search_from(self, start: Fit, constraints: Constraints) -> None:
        layout = self._layout
        if constraints != CONFIGURAL or not layout.separable:
            self._starts[constraints] = start
            return
        curves = curves_of(start, layout).reshape(layout.by_sample.shape)
        with _numerics():
            parts = zip(self._samples, curves, layout.by_sample, strict=True)
            self._build_on([sample.searched_from(own[used]) for sample, own, used in parts])

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        with _numerics():
            linked = self._linked
            if covariance and constraints == CONFIGURAL:
                linked = self._link(list(self._map(attrgetter("exact"), self._samples)))
            if self._survey is None or not covariance:
                return linked.fit(constraints, covariance=covariance)
            ties, maximum = linked.solve(constraints, information=True)
            return self._survey.report(ties, maximum) if maximum.converged else linked.report(ties, maximum, None)

    def design_effects(self, constraints: Constraints) -> tuple[float, float]:
        assert self._survey is not None
        with _numerics():
            return self._survey.design_effects(constraints)

    def _link(self, maxima: list[Maximum[Floats]]) -> LinkedFitter:
        return LinkedFitter(self._likelihoods, maxima, self._layout, self._map, self._starts)


@contextmanager
def _numerics() -> Iterator[None]:
    # A trial step may overflow; its value is then not finite, and the search rejects it.
    with one_blas_thread(), np.errstate(all="ignore"):
        yield
