"""The likelihood of a result's data by the textbook formulas, with none of the package's arithmetic."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit


class Textbook:
    """Parameters are a row per group: slopes, intercepts, mean and variance."""

    def __init__(self, responses, data, model):
        self.model, self.owners, self.n_items = model, np.array(data.owners), len(data.calibrated)
        self.levels = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners)
        self.samples, seen = [], []
        for sample in (each for each in responses.samples if each.label in data.samples):
            columns = map(data.items.index, data.calibrated)
            scores = np.column_stack(
                [np.array([*data.category_scores[at], -1])[sample.scores[:, at]] for at in columns]
            )
            kept = scores.max(axis=1) >= 0
            weights = np.ones(kept.sum()) if sample.weights is None else sample.weights[kept]
            chosen = 1.0 * (scores[kept, :, None] == np.arange(self.levels.max() + 2))
            x = None if sample.covariate is None else sample.covariate[kept]
            self.samples.append((chosen, weights / weights.mean(), x))
            seen += [chosen.any(axis=(0, 2))] * (1 if x is None else 2)
        self.seen = np.array(seen)

    def slots(self, anchor=None, intercepts=True):
        """The number of each free parameter, or -1. Without an anchor, those of the configural model."""
        items, unit_slopes = np.r_[: self.n_items, self.owners], self.model in ("rasch", "pcm")
        free = np.pad(self.seen[:, items], ((0, 0), (0, 2)))
        names = np.arange(free.size).reshape(free.shape)
        if anchor is not None:
            free[1:, -2:] = intercepts, True
            tied = np.flatnonzero(np.isin(items, anchor)[: None if intercepts else self.n_items])
            names[:, tied] = tied
        if unit_slopes:
            free[:, : self.n_items], free[:, -1] = False, True
        return np.where(free, np.searchsorted(np.unique(names[free]), names), -1)

    def evaluate(self, rows, slots):
        """The log-likelihood, and its gradient by the free parameters."""
        rows = np.nan_to_num(rows)
        a, b, mean, sd = rows[:, : self.n_items], rows[:, self.n_items : -2], rows[:, -2:-1], rows[:, -1:] ** 0.5
        slopes, offsets = a * sd, a[:, self.owners] * mean - b
        if self.samples[0][2] is None:
            values, by_slopes, by_offsets = map(
                np.array, zip(*map(self._group, self.samples, slopes, offsets), strict=True)
            )
        else:
            values, by_slopes, by_offsets = _along_covariate(*self.samples[0], slopes, offsets)
        by_items = by_offsets @ (self.owners[:, None] == np.arange(self.n_items))
        moments = (by_items * a).sum(axis=1), (by_slopes * a / (2 * sd)).sum(axis=1)
        gradient = np.column_stack([by_slopes * sd + by_items * mean, -by_offsets, *moments])
        return np.sum(values), np.bincount(slots[slots >= 0], gradient[slots >= 0])

    def climb(self, rows, slots, evaluations=400):
        """The highest point that a general optimiser finds from there, and its log-likelihood."""
        free, variances = slots >= 0, np.unique(slots[slots[:, -1] >= 0, -1])
        start, bounds = np.zeros(slots.max() + 1), np.tile([-50.0, 50.0], (slots.max() + 1, 1))
        start[slots[free]], bounds[variances] = rows[free], (1e-4, np.inf)

        wall = -self.evaluate(rows, slots)[0]

        def falling(values):
            value, gradient = self.evaluate(np.where(free, values[slots], rows), slots)
            # A graded item's boundaries may have crossed.
            return (-value, -gradient) if np.abs(gradient).max() < 1e9 else (1.01 * wall, 0 * values)

        with np.errstate(all="ignore"):
            found = minimize(
                falling, start, jac=True, bounds=bounds, options={"ftol": 1e-12, "maxcor": 40, "maxfun": evaluations}
            )
        return np.where(free, found.x[slots], rows), -found.fun

    def _group(self, sample, slopes, offsets):
        (chosen, weights, _), z = sample, _nodes(slopes[self.owners])
        logits = np.full((self.n_items, chosen.shape[2] - 1, len(z)), -np.inf)
        logits[self.owners, self.levels] = np.outer(slopes[self.owners], z) + offsets[:, None]
        zeros = np.zeros_like(logits[:, :1])
        if self.model == "grm":
            chances = -np.diff(np.hstack([zeros + 1, expit(logits), zeros]), axis=1)
        else:
            log_odds = np.hstack([zeros, logits]).cumsum(axis=1)
            chances = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
        chances, flat = chances.clip(1e-200), chosen.reshape(len(chosen), -1)
        value, posterior = _integrate(flat @ np.log(chances).reshape(-1, len(z)), z, weights)
        counts = (flat.T @ posterior).reshape(chances.shape)
        if self.model == "grm":
            by_logits = np.diff(counts / chances, axis=1) * expit(logits) * expit(-logits)
        else:
            by_logits = -(counts - counts.sum(axis=1, keepdims=True) * chances).cumsum(axis=1)[:, :-1]
        return value, by_logits.sum(axis=1) @ z, by_logits[self.owners, self.levels].sum(axis=1)


def _along_covariate(chosen, weights, x, slopes, offsets):
    shares, signs = np.column_stack([1 - x, x]), chosen[..., 1] - chosen[..., 0]
    own = slopes[0] * (slopes[1] / slopes[0]) ** x[:, None]
    z = _nodes(np.nan_to_num(np.abs(own).max(axis=0)))
    logs = log_expit(signs[..., None] * (own[..., None] * z + (shares @ offsets)[..., None])) * signs[..., None] ** 2
    value, posterior = _integrate(logs.sum(axis=1), z, weights)
    by_logits = -np.expm1(logs) * signs[..., None] * posterior[:, None]
    return value, shares.T @ (by_logits @ z * own) / slopes, shares.T @ by_logits.sum(axis=2)


def _nodes(slopes):
    return np.linspace(-9, 9, 41 + int(20 * min(np.linalg.norm(slopes), 600)))


def _integrate(conditional, z, weights):
    """The log-likelihood, and the weighted posteriors."""
    joint = conditional - z**2 / 2 + np.log((z[1] - z[0]) / np.sqrt(2 * np.pi))
    peak = joint.max(axis=1)
    joint = np.exp(joint - peak[:, None])
    marginal = joint.sum(axis=1)
    return weights @ (np.log(marginal) + peak), joint * (weights / marginal)[:, None]


def rows_of(estimates):
    return np.column_stack([estimates.slopes, estimates.intercepts, estimates.means, estimates.variances])
