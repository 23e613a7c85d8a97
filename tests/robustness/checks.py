"""What must hold of every result, however awkward its data. A broken promise is an AssertionError."""

import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL
from dif_anchor.method.calibration import calibrate, tie_items
from tests.robustness.textbook import Textbook, rows_of
from tests.support import partition

LOG_LIKELIHOOD_ERROR = 0.01
# Of each parameter: its gradient, times the change that would alone lower the log-likelihood by about a half.
STEEPEST_ASCENT = 0.02


def examine(case, folder):
    """Run one case, and count what became of it."""
    counts, rng = Counter(), np.random.default_rng([1, case.seed])
    with warnings.catch_warnings(action="error"):
        try:
            responses = case.read()
            result = da.analyze(responses, **case.settings)
        except da.DifAnchorError as error:
            return Counter({f"refused: {_reason(error)}": 1})
        counts["analysed"] = 1
        counts += check_fits(responses, result)
        check_accounts(result)
        turn = case.seed // 5
        for check, period in EXTRAS.items():
            if turn % period == period // 2:
                try:
                    check(case, responses, result, rng, folder)
                    counts[check.__name__] += 1
                except da.DifAnchorError:
                    if check in ALWAYS_POSSIBLE:
                        raise
                    counts[f"{check.__name__}, refused"] += 1
    return counts


def _reason(error):
    causes = ("could not calibrate", "variance is estimated as 0", "usable item", "cannot be tested", "positive slope")
    return next((cause for cause in causes if cause in str(error)), "by read_responses or the settings")


def fits_of(book, record):
    """Each model's name, estimates and free parameters."""
    shared = np.flatnonzero(book.seen.sum(axis=0) > 1)
    slots = book.slots(), book.slots(shared, intercepts=False), book.slots(shared)
    yield from zip(("configural", "the metric model", "the scalar model"), record.models, slots, strict=True)
    for number, anchor in enumerate(record.anchors, 1):
        yield f"cluster {number}", anchor.estimates, book.slots([*map(record.data.calibrated.index, anchor.items)])


def check_fits(responses, result):
    for label in set(responses.groups) - set(result.groups):
        assert any(f"Set aside {label!r}" in note for note in result.notes), f"{label} was dropped without a note"
    counts, book = Counter(), Textbook(responses, result.record.data, result.settings.model)
    for name, fit, slots in fits_of(book, result.record):
        if fit is None:
            assert any(f"The fit of {name} failed" in note for note in result.notes), f"{name} failed without a note"
        else:
            check_maximum(book, name, fit, slots)
        counts["fits failed, with a note" if fit is None else "fits verified"] += 1
    return counts


def check_maximum(book, name, fit, slots):
    rows, free = rows_of(fit), slots >= 0
    value, gradient = book.evaluate(rows, slots)
    assert fit.n_parameters == len(gradient), f"{name} miscounts its parameters"
    assert abs(value - fit.log_likelihood) < LOG_LIKELIHOOD_ERROR, f"{name}: {fit.log_likelihood} is really {value}"
    assert (
        np.ptp([np.bincount(slots[free], rows[free])[slots[free]] / np.bincount(slots[free])[slots[free]] - rows[free]])
        < 1e-6
    )
    of_items, of_moments = fit.item_errors().covariances.diagonal(0, -1, -2), fit.moment_covariances.diagonal(0, -1, -2)
    variances = np.column_stack([of_items[:, book.levels == 0, 0], of_items[..., 1], of_moments[:, :2]])[free]
    assert (variances >= 0).all(), f"{name} lacks a standard error"
    # A parameter's error overstates that change, so this is strict; a weakly linked scale would make it too strict.
    reach = np.minimum(np.sqrt(variances), 1 + np.abs(rows[free]))
    if (ascent := np.abs(gradient[slots[free]] * reach).max()) > STEEPEST_ASCENT:
        gain = book.climb(rows, slots, 40)[1] - value
        assert gain < 1e-3, f"{name} is not at a maximum: ascent {ascent:.3f}, gain {gain:.3f}"


def against_mirt(case):
    """From its own start, mirt must not beat the configural fit or the one anchored on the first two items."""
    from dif_anchor_mirt import MirtBackend

    counts, model = Counter(), case.settings["model"]
    with suppress(da.DifAnchorError):
        ours = calibrate(case.read(), model, "native", errors=False)
        if ours.responses.covariate is None:
            fitter = MirtBackend(tolerance=1e-4, max_cycles=200).prepare(ours.responses, model)
            anchor = tie_items(np.flatnonzero(ours.layout.seen.all(axis=0))[:2].tolist())
            if ours.layout.unit_slopes:
                anchor = replace(anchor, slopes=frozenset(), free_variances=False)
            for ties in (CONFIGURAL, anchor):
                lead = fitter.fit(ties, covariance=False).log_likelihood - ours.fit(ties, errors=False).log_likelihood
                assert lead < LOG_LIKELIHOOD_ERROR, f"mirt is ahead by {lead:.3f} under {ties}"
                counts["mirt level" if lead > -LOG_LIKELIHOOD_ERROR else "mirt behind"] += 1
    return counts


def check_accounts(result):
    """Every item is in one cluster, or a note says why not."""
    clustered = [item for items in result.clusters.values() for item in items]
    for item in result.record.data.items:
        assert clustered.count(item) == 1 or any(item in note for note in result.notes), f"{item} vanished"
    fitted = result.estimates.dropna(subset="log_likelihood").select_dtypes(float)
    assert np.isfinite(fitted.to_numpy()).all(), "an estimate is not finite"


def any_order(case, responses, result, rng, folder):
    other = da.analyze(case.shuffled(rng), **case.settings)
    _same_fits(result, other, "the order")
    assert partition(other) == partition(result), "the clusters depend on the order"


def any_reference(case, responses, result, rng, folder):
    if responses.covariate is None:
        turned = da.read_responses(case.frame, groups=responses.groups[::-1], **case.reading)
        other = da.analyze(turned, **case.settings)
        _same_fits(result, other, "the reference")
        # A Wald test depends a little on the scale, and the rule of the supplement on the reference.
        if "significance" not in case.settings and case.settings["intercept_rule"] != "supplement":
            assert partition(other) == partition(result), "the clusters depend on the reference"


def _same_fits(result, other, cause):
    assert set(other.record.data.calibrated) == set(result.record.data.calibrated), f"removals depend on {cause}"
    ours, theirs = (
        dict(enumerate(each.record.models)) | {frozenset(one.items): one.estimates for one in each.record.anchors}
        for each in (result, other)
    )
    for key in ours.keys() & theirs.keys():
        one, two = (None if fit is None else fit.log_likelihood for fit in (ours[key], theirs[key]))
        assert one == two or (one and two and abs(one - two) < LOG_LIKELIHOOD_ERROR), (
            f"{key} depends on {cause}: {one}, {two}"
        )


def anchored(case, responses, result, rng, folder):
    """Also checks an error: a step along a column of the covariance must change only that parameter's gradient."""
    items = rng.choice(result.record.data.calibrated, rng.integers(1, 4), replace=False).tolist()
    found = da.fit_anchored(responses, items, model=case.settings["model"])
    record, book = found.record, Textbook(responses, found.record.data, case.settings["model"])
    rows, slots = rows_of(record.fit), book.slots([*map(record.data.calibrated.index, items)])
    check_maximum(book, "the anchored fit", record.fit, slots)
    if responses.design_df is None:
        column = np.asarray(record.covariance())[-2].reshape(rows.shape)
        size = 1e-5 / np.abs(column).max()
        low, high = (book.evaluate(rows + sign * size * column, slots)[1] for sign in (-1, 1))
        step = np.zeros(len(low))
        step[slots[slots >= 0]] = column[slots >= 0]
        ratio = step @ (low - high) / (2 * size) / column[-1, -2]
        assert abs(ratio - 1) < 0.01 or column[-1, -2] > 1, f"the mean's variance is off by {ratio:.3f}"
    assert str(found.summary())
    assert found.item_dif is not None
    assert np.isfinite(found.scores(responses).select_dtypes(float).dropna().to_numpy()).all()


def saved(case, responses, result, rng, folder):
    result.save(folder / "result.json")
    loaded = da.load(folder / "result.json")
    assert str(loaded.summary()) == str(result.summary())
    assert loaded.estimates.equals(result.estimates)
    for table in ("items", "parameters", "relative_dif", "invariance", "margins", "cluster_tests"):
        assert getattr(loaded, table).equals(getattr(result, table)), f"{table} changed on loading"


def averaged(case, responses, result, rng, folder):
    assert len(result.average())


def swept(case, responses, result, rng, folder):
    _shows(da.sweep(responses, [0.1, 0.5], [0.2, 0.8], model=case.settings["model"]))


def resampled(case, responses, result, rng, folder):
    _shows(da.bootstrap(responses, 3, progress=False, **case.settings))


def diagnosed(case, responses, result, rng, folder):
    _shows(da.diagnose(responses, model=case.settings["model"]))


def compared(case, responses, result, rng, folder):
    _shows(da.compare_anchors(responses, **case.settings))


def paired(case, responses, result, rng, folder):
    _shows(da.analyze_pairs(responses, **case.settings))


def _shows(found):
    assert str(found.summary())
    assert found.to_json()


def reported(case, responses, result, rng, folder):
    assert result.report(folder / "report.html").stat().st_size


# How often each further check runs: on every so-manyth data set of each model.
EXTRAS = {any_order: 11, any_reference: 12, anchored: 13, saved: 29, averaged: 29, reported: 331}
EXTRAS |= dict.fromkeys((swept, resampled, diagnosed, compared, paired), 59)
# Of data that were analysed, these may never end in a refusal.
ALWAYS_POSSIBLE = (any_order, any_reference, saved, reported)
