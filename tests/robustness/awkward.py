"""Seeded data sets that are awkward but plausible. A seed decides everything about one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

import dif_anchor as da
from tests.ordered import draw

MODELS = ("2pl", "rasch", "gpcm", "grm", "pcm")
# Each data set has up to three of these.
TROUBLES = (
    *("tiny groups", "three items", "long test", "extreme items", "steep items", "flat items", "reversed items"),
    *("far apart", "unequal spread", "skewed", "large DIF", "two traits", "near duplicates", "rare categories"),
    *("mostly missing", "booklets", "unseen item", "straight-liners", "wild weights", "few units", "replicates"),
)


@dataclass(frozen=True, eq=False)
class Case:
    seed: int
    troubles: tuple[str, ...]
    frame: pd.DataFrame
    reading: dict
    settings: dict

    def read(self):
        return da.read_responses(self.frame, **self.reading)

    def shuffled(self, rng):
        """The same data with its rows and columns in another order."""
        frame = self.frame.iloc[rng.permutation(len(self.frame)), rng.permutation(self.frame.shape[1])]
        return da.read_responses(frame, **self.reading)


def make_case(seed):
    rng, model = np.random.default_rng(seed), MODELS[seed % len(MODELS)]
    has = tuple(rng.choice(TROUBLES, rng.integers(1, 4), replace=False).tolist())
    covariate = model in ("2pl", "rasch") and rng.random() < 0.12
    n_groups = 2 if covariate else rng.choice([2, 3, 4, 5], p=[0.78, 0.14, 0.04, 0.04])
    n_items = 3 if "three items" in has else rng.integers(12, 20) if "long test" in has else rng.integers(5, 9)
    sizes = rng.choice([30, 30, 50, 200] if "tiny groups" in has else [100, 200, 400], n_groups)
    if "mostly missing" in has:
        n_items, sizes = min(n_items + 3, 14), 2 * sizes[:2]
    if covariate:
        n_items, sizes = min(n_items, 7), np.minimum(sizes, 100)
    slopes, intercepts = _items(rng, model, n_items, has)
    scores = np.vstack([_group(rng, model, slopes, intercepts, at, size, has) for at, size in enumerate(sizes)])
    group = np.repeat(np.arange(len(sizes)), sizes)
    frame = pd.DataFrame(_damaged(rng, scores, group, has), columns=[f"q{at + 1:02}" for at in range(n_items)])
    frame, reading = frame.where(frame >= 0), {"items": "q*"}
    if covariate:
        noise = (rng.normal(size=len(group)), rng.lognormal(size=len(group)), rng.integers(0, 3, len(group)), 0)
        frame["age"], reading["covariate"] = group + noise[rng.integers(4)], "age"
    else:
        frame["group"], reading["group"] = np.array(list("ABCDE"))[group], "group"
    return Case(seed, has, frame, reading | _design(rng, frame, has), _settings(rng, model))


def routed_case(seed):
    """An adaptive or a multistage test without DIF, and the true rows of slopes, intercepts, mean and variance."""
    rng = np.random.default_rng([2, seed])
    model = ("2pl", "2pl", "gpcm", "2pl", "grm")[seed % 5]
    route = ("adaptive", "multistage")[seed % 2]
    n_items, size = (rng.choice([30, 42]), 1000) if model == "2pl" else (21, 700)
    slopes = rng.uniform(0.9, 2, n_items)
    places = np.sort(rng.uniform(-1.3, 1.7, n_items))
    steps = np.array([0.0] if model == "2pl" else [-0.6, 0.6])
    intercepts = (slopes * places)[:, None] + steps
    traits = rng.normal(size=2 * size) + np.repeat([0, 0.5], size)
    scores = draw(rng, model, slopes, list(intercepts), traits).astype(float)
    shares = scores / len(steps)
    asked = _adaptively(rng, shares, slopes, places) if route == "adaptive" else _in_stages(shares)
    turned = rng.random(n_items) < (0, 0.15, 0.45)[seed // 2 % 3]
    scores[:, turned] = len(steps) - scores[:, turned]
    slopes[turned], intercepts[turned] = -slopes[turned], -intercepts[turned, ::-1]
    frame = pd.DataFrame(np.where(asked, scores, np.nan), columns=[f"q{at + 1:02}" for at in range(n_items)])
    frame["group"] = np.repeat(["A", "B"], size)
    truth = np.array([[*slopes, *(intercepts - mean * slopes[:, None]).ravel(), 0, 1] for mean in (0, 0.5)])
    return Case(seed, (route,), frame, {"group": "group"}, {"model": model}), truth


def _adaptively(rng, shares, slopes, places):
    """Each person gets a third of the items: always one of those nearest to their posterior mean so far."""
    nodes, persons = np.linspace(-4, 4, 33), np.arange(len(shares))
    log_posterior, asked = np.tile(-(nodes**2) / 2, (len(shares), 1)), np.zeros(shares.shape, dtype=bool)
    for _ in range(len(slopes) // 3):
        distances = np.abs((softmax(log_posterior, axis=1) @ nodes)[:, None] - places)
        item = np.where(asked, np.inf, distances + rng.normal(0, 0.15, shares.shape)).argmin(axis=1)
        logits = slopes[item, None] * (nodes - places[item, None])
        log_posterior += shares[persons, item, None] * logits - np.logaddexp(0, logits)
        asked[persons, item] = True
    return asked


def _in_stages(shares):
    """A short router sends each person to an easy, a middle or a hard module."""
    items = np.arange(shares.shape[1])
    router = items % 5 == 2
    module = np.digitize(shares[:, router].mean(axis=1), [0.35, 0.65])
    return router | (items * 3 // len(items) == module[:, None])


def _items(rng, model, n_items, has):
    slopes, places, some = rng.uniform(0.7, 2, n_items), rng.normal(0, 0.8, n_items), rng.random((4, n_items)) < 0.25
    for trouble, which, bounds in zip(
        ("steep items", "flat items", "reversed items"), some, ((3, 8), (-0.1, 0.2), (-2, -0.7)), strict=False
    ):
        if trouble in has:
            slopes[which] = rng.uniform(*bounds, which.sum())
    if "extreme items" in has:
        places[some[3]] = rng.choice([-1, 1], some[3].sum()) * rng.uniform(2, 4, some[3].sum())
    most = 2 if model in ("2pl", "rasch") else 7 if "rare categories" in has else 4
    gaps = (0.05, 2.5) if "rare categories" in has else (0.6, 1.4)
    steps = [rng.uniform(*gaps, size - 1).cumsum() for size in rng.integers(2, most + 1, n_items)]
    return slopes, [slope * place + own - own.mean() for slope, place, own in zip(slopes, places, steps, strict=True)]


def _group(rng, model, slopes, intercepts, position, size, has):
    mean = 3 * (position % 2) - 1.5 if "far apart" in has else rng.normal(0, 0.4)
    sd = rng.choice([0.3, 0.5, 1, 2.5]) if "unequal spread" in has else rng.uniform(0.8, 1.25)
    traits = mean + sd * (rng.exponential(size=size) - 1 if "skewed" in has else rng.normal(size=size))
    dif = rng.normal(0, 1.2 if "large DIF" in has else 0.3, (2, len(slopes))) * (rng.random((2, len(slopes))) < 0.4)
    items = slopes * np.exp(dif[0] / 2), [own + shift for own, shift in zip(intercepts, dif[1], strict=True)]
    scores = draw(rng, model, *items, traits)
    if "two traits" in has:
        scores[:, ::2] = draw(rng, model, *items, 0.3 * traits + rng.normal(size=size))[:, ::2]
    return scores


def _damaged(rng, scores, group, has):
    persons, n_items = scores.shape
    if "near duplicates" in has:
        scores[:, 1] = np.where(rng.random(persons) < rng.choice([0.01, 0.05, 0.2]), scores[:, 1], scores[:, 0])
    if "straight-liners" in has:
        scores[rng.random(persons) < 0.3] = 0
    if "mostly missing" in has:
        scores[rng.random(scores.shape) < rng.choice([0.3, 0.5, 0.7, 0.9])] = -1
    if "booklets" in has:
        scores[rng.integers(3, size=(persons, 1)) == np.arange(n_items) % 3] = -1
    if "unseen item" in has:
        scores[group == rng.choice(group), rng.integers(n_items)] = -1
    return scores


def _design(rng, frame, has):
    design, persons = {}, len(frame)
    if "wild weights" in has or "replicates" in has:
        frame["weight"], design["weights"] = rng.lognormal(0, 1.8 if "wild weights" in has else 0.4, persons), "weight"
    if "replicates" in has:
        frame["zone"], frame["half"] = rng.integers(rng.choice([2, 4]), size=persons), rng.integers(2, size=persons)
        design["jackknife"] = "zone", "half"
    elif "few units" in has:
        frame["school"], design["unit"] = rng.integers(rng.choice([2, 6, 40]), size=persons), "school"
    return design


def _settings(rng, model):
    criteria = (
        {"significance": 0.05},
        {"slope_threshold": 1.0, "intercept_threshold": 1.0},
        {"n_slope_clusters": 2, "n_intercept_clusters": 2},
        {"n_slope_clusters": 1, "n_intercept_clusters": 1},
        {},
    )
    rule = rng.choice(["paper", "difficulty", "supplement", "measurement_invariance"], p=[0.7, 0.2, 0.05, 0.05])
    return {"model": model, "intercept_rule": str(rule), **criteria[rng.integers(len(criteria))]}
