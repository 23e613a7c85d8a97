"""The native estimator behind the backend contract."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from dif_anchor.backend import CONFIGURAL, Capabilities, Constraints, Fit, Fitter
from dif_anchor.data.responses import Responses
from dif_anchor.fitting.joint import LinkedFitter
from dif_anchor.fitting.maxima import SeparateMaxima
from dif_anchor.fitting.objective import Mapper
from dif_anchor.fitting.search import TiedSearch
from dif_anchor.model.families import FAMILIES
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of
from dif_anchor.model.traits import TRAITS
from dif_anchor.threads import keep_working_memory, numerics, side_by_side
from dif_anchor.version import __version__
from dif_anchor_native.design.errors import SurveyErrors
from dif_anchor_native.separate import CELLS_FOR_THREADS, Apart, calibrate_apart
from dif_anchor_native.together import Together, calibrate_together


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
            curved=True,
            weights=True,
            design_errors=True,
            partial_ties=True,
            fixed_items=True,
            traits=frozenset(TRAITS),
        )

    def prepare(self, responses: Responses, model: str) -> Fitter:
        return self.prepare_packed(responses, Layout.of(responses, model))

    def prepare_packed(self, responses: Responses, layout: Layout) -> Fitter:
        keep_working_memory()
        return _NativeFitter(responses, layout, None)


class _NativeFitter:
    def __init__(self, responses: Responses, layout: Layout, earlier: Apart | Together | None) -> None:
        self._responses = responses
        self._layout = layout
        self._starts: dict[Constraints, Fit] = {}
        large = sum(sample.scores.size for sample in responses.samples) > CELLS_FOR_THREADS * len(responses.samples)
        self._map: Mapper = side_by_side if large else map
        with numerics():
            if layout.separable:
                self._build_on(calibrate_apart(responses, layout, self._map, cast(Apart | None, earlier)))
            else:
                self._build_on(calibrate_together(responses, layout, self._map, cast(Together | None, earlier)))

    def _build_on(self, configural: Apart | Together, *, exact: bool = False) -> None:
        self._configural = configural
        exact = exact or configural.exact
        likelihoods = configural.likelihoods
        separate = SeparateMaxima(configural.maxima(exact=exact), self._layout, exact)
        roughly = [likelihood.roughly for likelihood in likelihoods]
        self._search = TiedSearch(likelihoods, separate, self._map, self._starts, roughly)
        plain = self._responses.design_df is None and not self._layout.family.sandwich
        self._survey = None if plain else SurveyErrors(self._responses, likelihoods, self._search)

    def prepare_near(self, responses: Responses) -> Fitter:
        return _NativeFitter(responses, Layout.of(responses, self._layout.family.name), self._configural)

    def search_from(self, start: Fit, constraints: Constraints) -> None:
        layout = self._layout
        if constraints != CONFIGURAL:
            self._starts[constraints] = start
            return
        curves = curves_of(start, layout).reshape(layout.by_sample.shape)
        starts = [own[used] for own, used in zip(curves, layout.by_sample, strict=True)]
        with numerics():
            self._build_on(self._configural.searched_from(starts), exact=self._search.separate.exact)

    def expect(self, many: Sequence[Constraints], *, covariance: bool) -> None:
        with numerics():
            self._search_for(covariance).expect(many, information=covariance)

    def _search_for(self, covariance: bool) -> TiedSearch:
        if covariance and not self._search.separate.exact:
            # The exact information guides every fit with errors, so an anchor gives one result in every call.
            self._build_on(self._configural, exact=True)
        return self._search

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        with numerics():
            search = self._search_for(covariance)
            if self._survey is None or not covariance:
                return LinkedFitter(search).fit(constraints, covariance=covariance)
            return self._survey.fit(constraints)

    def design_effects(self, constraints: Constraints) -> tuple[float, float]:
        with numerics():
            self._search_for(True)
            assert self._survey is not None
            return self._survey.design_effects(constraints)
