"""Every call under a sample of models, traits, layouts and designs either works whole, or is refused by name."""

import pickle
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.simulation import drawing

PERSONS = 300
GAP = 0.4
KINDS = {
    "pcm": drawing.TruePartialCreditItem,
    "gpcm": drawing.TruePartialCreditItem,
    "linear": drawing.TrueContinuousItem,
}
ANCHOR = ["q01", "q02", "q03", "q05", "q06"]
CALLS = {
    "analyze": da.analyze,
    "pairs": da.analyze_pairs,
    "sweep": lambda data, **options: da.sweep(data, [0.3], [0.4], **options),
    "bootstrap": lambda data, **options: da.bootstrap(data, 2, progress=False, **options),
    "anchored": lambda data, **options: da.fit_anchored(data, ANCHOR, **options),
    "link": da.link,
    "exact fit": lambda data, **options: da.link(data, **options).fit(),
    "review": da.review,
    "diagnose": da.diagnose,
    "rivals": da.compare_anchors,
}


class Study(NamedTuple):
    model: str
    trait: str
    layout: str
    sampling: str

    def draw(self):
        """Each step from group to group, or over the whole covariate, adds `GAP` to the mean and DIF to q04."""
        rng = np.random.default_rng(0)
        sizes = [3 if self.model in ("pcm", "gpcm", "grm") else 2] * (10 if self.layout == "chain" else 6)
        kind, unit_slopes = KINDS.get(self.model, drawing.TrueItem), self.model in ("rasch", "pcm")
        items = drawing.random_items(rng, sizes, kind, unit_slopes=unit_slopes, guessing=0.2 * (self.model == "3pl"))
        groups = np.repeat(np.arange(3 if self.layout in ("many", "chain") else 2), PERSONS)
        steps = rng.random(len(groups)) if self.layout == "covariate" else groups
        traits = rng.normal(GAP * steps)
        if self.trait == "floor":
            traits[rng.random(len(traits)) < 0.25] = -30
        items[3] = items[3].with_dif(0.8 * steps)
        scores = drawing.with_gaps(rng, drawing.answer(rng, items, traits), 0.15 * (self.sampling == "gaps"))
        if self.layout == "chain":
            places = np.arange(len(items)) - 2 * groups[:, None]
            scores[(places < 0) | (places > 5)] = np.nan
        rows = np.arange(len(groups))
        return drawing.as_frame(scores).assign(
            x=steps,
            weight=rng.lognormal(0, 0.3, len(rows)),
            school=rows // 10,
            zone=rows % 12,
            half=rng.integers(0, 2, len(rows)),
            count=rng.integers(1, 3, len(rows)),
        )

    def read(self, frame):
        design = {
            "gaps": {},
            "units": {"weights": "weight", "unit": "school"},
            "jackknife": {"weights": "weight", "jackknife": ("zone", "half")},
            "frequencies": {"frequencies": "count"},
        }[self.sampling]
        compared = {"covariate": "x", "origin": 0, "step": 1} if self.layout == "covariate" else {"group": "x"}
        return da.read_responses(frame, items="q*", continuous=self.model == "linear", **compared, **design)

    def refusal(self, call):
        """What the message must name; None if the call must work."""
        if call in ("pairs", "rivals") and self.layout == "covariate":
            return "covariate"
        if call == "rivals" and (self.model in ("3pl", "linear") or self.trait != "normal"):
            return f"model '{self.model}"
        return "at least 3 items" if call == "rivals" and self.layout == "chain" else None


STUDIES = [
    Study("2pl", "flexible", "many", "gaps"),
    Study("rasch", "normal", "covariate", "frequencies"),
    Study("pcm", "normal", "chain", "units"),
    Study("gpcm", "normal", "covariate", "gaps"),
    Study("grm", "floor", "two", "jackknife"),
    Study("3pl", "normal", "two", "units"),
    Study("linear", "normal", "chain", "frequencies"),
    Study("linear", "normal", "covariate", "jackknife"),
]


@pytest.fixture(scope="module", params=STUDIES, ids="-".join)
def case(request):
    study = request.param
    frame = study.draw()
    return study, frame, study.read(frame), {"model": study.model, "trait": study.trait}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_works_whole_or_is_refused_by_name(case, call, tmp_path):
    study, _, responses, options = case
    if complaint := study.refusal(call):
        with pytest.raises(da.DifAnchorError, match=complaint):
            CALLS[call](responses, **options)
        return
    result = CALLS[call](responses, **options)
    summary, tables = result.summary(), result._tables()
    assert not re.search(r"\b(nan|inf)\b", summary + result._repr_html_())
    result.save(tmp_path / "result.json")
    for copy in (da.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert copy.summary() == summary
        for name, table in copy._tables().items():
            pd.testing.assert_frame_equal(table, tables[name], rtol=1e-7, atol=1e-10, obj=name)


def test_the_truth_reaches_the_estimates_and_the_persons(case):
    study, frame, responses, options = case
    fit = da.fit_anchored(responses, ANCHOR, **options)
    first = fit.estimates.iloc[0]
    assert abs(first["mean_difference"] - GAP) < 3 * first["mean_difference_se"] < 1.5
    eap, wle = (fit.scores(responses, method) for method in ("eap", "wle"))
    assert eap["eap"].corr(wle["wle"]) > 0.85
    assert (wle["wle_se"] > 0).all()
    values = fit.plausible_values(responses, 5, frame[["half"]]).filter(like="pv")
    assert values.index.equals(eap.index)
    assert values.isna().any(axis=None) == (study.trait == "floor")
    in_reference = (frame["x"] < 0.25)[values.index].to_numpy()
    assert values[in_reference].mean(axis=None) == pytest.approx(0, abs=0.25)


@pytest.mark.parametrize(
    ("study", "complaint"),
    [
        (Study("linear", "floor", "two", "gaps"), "'floor' cannot be used with the model 'linear'"),
        (Study("3pl", "normal", "covariate", "gaps"), "'3pl' cannot be used with a covariate"),
        (Study("grm", "flexible", "covariate", "gaps"), "'flexible' cannot be used with a covariate"),
    ],
)
def test_what_does_not_go_together_is_refused_by_every_call(study, complaint):
    responses = study.read(study.draw())
    for call in CALLS.keys() - {"pairs", "rivals"}:
        with pytest.raises(da.DifAnchorError, match=complaint):
            CALLS[call](responses, model=study.model, trait=study.trait)


@pytest.mark.parametrize(("model", "kind"), [("3pl", {"guessing": 0.2}), ("linear", {"kind": KINDS["linear"]})])
def test_the_diagnosis_finds_a_dependent_pair_under_the_further_models(model, kind):
    rng, size = np.random.default_rng(1), 4000
    traits = np.repeat(rng.normal(size=(size, 1)), 10, axis=1)
    traits[:, :2] += rng.normal(0, 1.5, (size, 1))
    frame = drawing.as_frame(drawing.answer(rng, drawing.random_items(rng, [2] * 10, **kind), traits))
    found = da.diagnose(da.read_responses(frame, np.arange(size) % 2, continuous=model == "linear"), model=model)
    assert set(found.dependent_pairs[["item", "other_item"]].itertuples(index=False)) == {("q01", "q02")}
    assert not found.item_fit["misfit"].any()
