"""Small tests of every item model, with DIF in the last two items."""

import numpy as np
import pandas as pd

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.recording import estimates_of
from tests import ordered

MODELS = ["2pl", "rasch", "pcm", "gpcm", "grm"]
ANCHOR = ["q1", "q2", "q3"]


def draw_frame(model, seed=1, persons=(500, 400), missing=0.1, shift=0.8):
    """Each further group is abler and more varied, and finds q6 harder and, if slopes are free, q7 steeper."""
    rng, sizes = np.random.default_rng(seed), [2] * 7 if model in ("2pl", "rasch") else [2, 3, 4, 2, 3, 4, 3]
    (slopes, intercepts), frames = ordered.draw_items(rng, model, sizes), []
    for at, (label, size) in enumerate(zip("ABC", persons, strict=False)):
        steeper = slopes * np.exp(np.eye(7)[6] * at * shift / 2 * (model not in ("rasch", "pcm")))
        harder = [own + at * shift * (item == 5) for item, own in enumerate(intercepts)]
        scores = ordered.draw(rng, model, steeper, harder, rng.normal(0.4 * at, 1 + 0.15 * at, size), missing)
        frames.append(as_frame(scores).assign(group=label))
    return pd.concat(frames).sample(frac=1, random_state=seed).reset_index(drop=True)


def as_frame(scores):
    return pd.DataFrame(np.where(scores < 0, np.nan, scores)).rename(columns=lambda item: f"q{item + 1}")


def read(frame, **options):
    return da.read_responses(frame, **{"group": "group", "items": "q*"} | options)


def diagnosed_fit(responses, model):
    """The very parameters that `diagnose` checks. A fit with errors stops at slightly different ones."""
    calibration = calibrate(responses, model, "native", errors=False)
    return estimates_of(calibration, calibration.configural, CONFIGURAL)


def plain_posterior(model, answers, owners, slopes, intercepts, mean, variance):
    """One person's nodes and weights, by the textbook formulas on a very fine and wide grid."""
    z = np.linspace(-16, 16, 1601)
    theta, log_density = mean + np.sqrt(variance) * z, -(z**2) / 2
    for item in np.flatnonzero(answers >= 0):
        chances = ordered.chances(model, slopes[item], intercepts[np.equal(owners, item)], theta)
        log_density = log_density + np.log(chances[:, int(answers[item])] + 1e-300)
    weights = np.exp(log_density - log_density.max())
    return theta, weights / weights.sum()


def plain_score(*arguments):
    theta, weights = plain_posterior(*arguments)
    return weights @ theta, np.sqrt(weights @ (theta - weights @ theta) ** 2)
