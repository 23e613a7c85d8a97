"""Each person's trait on an anchor's common scale: the posterior mean (EAP) and standard deviation."""

from dataclasses import dataclass

import numpy as np

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE, Covariate, Responses, Sample
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.admission import require_responses
from dif_anchor.method.posterior import Population, posteriors
from dif_anchor.method.record import Dataset
from dif_anchor.text import listing

_READ_ALIKE = "Read the responses with the options that you used for the fit"


@dataclass(frozen=True, eq=False)
class PersonScores:
    """An entry per row of the input. A row that is in no sample has group -1; one without answers has NaN."""

    samples: Indices
    n_answered: Indices
    eap: Floats
    error: Floats


def score_persons(anchoring: Anchoring, responses: Responses) -> PersonScores:
    """The responses need not be the fitted ones: groups, items and codes are matched by name."""
    _require_known(anchoring, responses)
    starts = np.cumsum([0, *(len(sample.scores) for sample in responses.samples)])
    size = starts[-1] if responses.index is None else len(responses.index)
    found = PersonScores(np.full(size, -1), np.zeros(size, dtype=np.intp), *np.full((2, size), np.nan))
    data = anchoring.data
    for at, sample in enumerate(responses.samples):
        rows = np.arange(starts[at], starts[at + 1]) if sample.rows is None else sample.rows
        population = Population.of(
            anchoring.fit, anchoring.layout, 0 if data.covariate else data.groups.index(sample.label)
        )
        scores = _as_fitted(data, responses, sample, population.items)
        found.samples[rows] = at
        for chunk in posteriors(population, scores, _shares(sample, responses.covariate, data.covariate)):
            own, scale = rows[chunk.persons], chunk.population
            found.n_answered[own] = np.count_nonzero(chunk.scores != NO_RESPONSE, axis=0)
            found.eap[own], found.error[own] = scale.means + scale.sds * chunk.mean, scale.sds * chunk.sd
    found.eap[found.n_answered == 0] = found.error[found.n_answered == 0] = np.nan
    return found


def _require_known(anchoring: Anchoring, responses: Responses) -> None:
    require_responses(responses)
    data = anchoring.data
    fitted, given = (
        "groups" if own is None else f"the covariate {own.name!r}" for own in (data.covariate, responses.covariate)
    )
    if fitted != given:
        raise DifAnchorError(f"The fit has {fitted}, but these responses have {given}. {_READ_ALIKE}.")
    if not data.covariate and (groups := [label for label in responses.groups if label not in data.groups]):
        raise DifAnchorError(
            f"The fit has no parameters for {listing(map(repr, groups))}; its groups are "
            f"{listing(map(repr, data.groups))}. Choose among them with groups=."
        )
    if items := [item for item in responses.items if item not in data.items]:
        raise DifAnchorError(f"The fit has no parameters for {listing(items)}. Leave those out with items=.")


def _as_fitted(data: Dataset, responses: Responses, sample: Sample, known: Indices) -> Scores:
    """Persons x calibrated items, with each code scored as in the fit."""
    scores = np.full((len(data.calibrated), len(sample.scores)), NO_RESPONSE, dtype=np.int8)
    fitted = dict(zip(data.items, zip(data.categories, data.category_scores, strict=True), strict=True))
    for item, codes, column in zip(responses.items, responses.categories, sample.scores.T, strict=True):
        if item not in data.calibrated or column.max() == NO_RESPONSE:
            continue
        at, score_of = data.calibrated.index(item), dict(zip(*fitted[item], strict=True))
        if at not in known:
            raise DifAnchorError(
                f"{item} has no parameters in {sample.label}, because nobody there answered it in the fitted data. "
                "Leave it out with items=, or fit these responses."
            )
        if strange := [code for code in codes if code not in score_of]:
            raise DifAnchorError(
                f"{item} has the code {listing(strange)} here, but only {listing(score_of, 20)} in the fitted data. "
                f"{_READ_ALIKE}, or translate the code with recode=."
            )
        np.array([*map(score_of.get, codes), NO_RESPONSE], dtype=np.int8).take(column, out=scores[at])
    return scores.T


def _shares(sample: Sample, given: Covariate | None, fitted: Covariate | None) -> Floats | None:
    """Other data has its own default origin and step."""
    if sample.covariate is None or given is None or fitted is None:
        return None
    reach = 2 * (fitted.highest - fitted.lowest)
    if given.lowest < fitted.lowest - reach or given.highest > fitted.highest + reach:
        raise DifAnchorError(
            f"{given.name} runs from about {given.lowest:.6g} to {given.highest:.6g} here, far beyond the fitted "
            f"{fitted.lowest:.6g} to {fitted.highest:.6g}. Check its unit and missing codes, or leave those rows out."
        )
    return fitted.shares((given.origin - fitted.origin + given.step * sample.covariate) / fitted.step)
