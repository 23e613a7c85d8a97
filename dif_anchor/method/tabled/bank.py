"""An item bank: a group without persons, whose scale is the result's. It stands first, as the reference."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from dif_anchor.backend import Backend, Covariance, Fit
from dif_anchor.data.parameters import BANK, Parameters
from dif_anchor.data.responses import Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.admission import require_responses
from dif_anchor.method.calibration import Calibration, calibrate
from dif_anchor.method.record import Dataset, Estimates
from dif_anchor.method.recording import estimates_in
from dif_anchor.method.tabled.table import FittedGroups, aligned, as_fitted, require_model, stacked
from dif_anchor.model.families import family_of
from dif_anchor.model.scaling import fit_from_rows
from dif_anchor.notes import Note, prefixed
from dif_anchor.reading.cells import fold
from dif_anchor.reading.parameters.read import MODELS, WHICH_ORDERED_MODEL, read_parameters
from dif_anchor.text import counted, listing

_WITH_ORDERED_ITEMS = {"rasch": "pcm", "2pl": "gpcm"}


def bank_of(source: Any, model: str | None) -> Parameters:
    """From `Parameters`, or from whatever `read_parameters` takes."""
    named = family_of(model).item_model if model else None
    bank = (
        source if isinstance(source, Parameters) else read_parameters(source, model=named if named in MODELS else None)
    )
    if len(bank.groups) > 1:
        raise DifAnchorError(
            f"A bank has one set of parameters, but this table has those of {listing(bank.groups)}. Choose one, as in "
            f"bank=read_parameters(source, groups=[{bank.groups[0]!r}]), or keep only its rows."
        )
    return replace(bank, groups=(BANK,))


def calibrated_for(
    bank: Parameters, responses: Responses, model: str | None, backend: str | Backend, *, configural_errors: bool
) -> Calibration:
    """Each sample on its own, by default under the bank's model, and with the bank's chances of guessing."""
    require_responses(responses)
    if responses.covariate is not None:
        raise DifAnchorError("A bank takes one sample or groups, not a covariate. Leave out covariate= (--covariate).")
    model = family_of(model or _model_of(bank, responses)).name
    require_model(bank, model)
    if family_of(model).further:
        shared = aligned(bank, responses.items, np.arange(len(responses.items)))
        binary = shared.seen[0] & [len(codes) == 2 for codes in responses.categories]
        known = dict(compress(zip(shared.items, shared.guessing[0].tolist(), strict=True), binary))
        responses = replace(responses, guessing=tuple((dict(responses.guessing) | known).items()))
    return calibrate(responses, model, backend, configural_errors=configural_errors, alone=True)


def _model_of(bank: Parameters, responses: Responses) -> str:
    if bank.model is None:
        raise DifAnchorError(WHICH_ORDERED_MODEL)
    if responses.guessing:
        return "3pl"
    ordered = any(len(codes) > 2 for codes in responses.categories)
    return _WITH_ORDERED_ITEMS.get(bank.model, bank.model) if ordered else bank.model


def bank_over(bank: Parameters, data: Dataset) -> Parameters:
    """The bank over the calibrated items. Refused if it has none of them."""
    if BANK in data.groups:
        raise DifAnchorError(f"A group is called {BANK!r}, as the bank is in all results. Rename the group.")
    shared = aligned(bank, data.calibrated, np.array(data.owners))
    if not shared.seen.any():
        raise DifAnchorError(
            f"No item has the same name and number of categories in the bank ({listing(bank.items, 4)}) and in the "
            f"data ({listing(data.calibrated, 4)}). Name them alike, and score them as the bank's were."
        )
    return shared


def behind_bank(bank: Parameters, samples: FittedGroups, model: str) -> FittedGroups:
    """The samples, with the bank as a further, first group. A bank without errors is taken to be exact."""
    data = samples.data
    shared = bank_over(bank, data)
    first = as_fitted(shared, model)
    has_item = dict(zip(data.calibrated, first.data.answered[0], strict=True))
    joined = replace(
        data,
        groups=(BANK, *data.groups),
        samples=(BANK, *data.samples),
        persons=(0, *data.persons),
        answered=(tuple(has_item.get(item, 0) for item in data.items), *data.answered),
        score_sums=((0,) * len(data.items), *data.score_sums),
        files=(*data.files, *bank.files),
    )
    layout, covariance = joined.layout(model), samples.fit.factored_covariance
    if covariance is not None:
        exact = Covariance.apart(np.zeros((1, layout.width, layout.width)))
        covariance = stacked(first.fit.factored_covariance or exact, covariance)
    rows = np.concatenate([first.fit.parameters, samples.fit.parameters])
    fit = replace(fit_from_rows(rows, layout, samples.fit.log_likelihood, True), covariance=covariance)
    of_bank = [prefixed("Bank: ", note) for note in bank.notes]
    return FittedGroups(joined, fit, (*samples.notes, *of_bank, *first.notes, *_item_notes(bank, shared)))


def estimates_behind_bank(joined: FittedGroups, model: str, own: Estimates) -> Estimates:
    """`own` are the samples' estimates alone, which know their design."""
    degrees = (float(own.design_df), *own.group_df) if own.design_df else ()
    estimates = estimates_in(joined.data.layout(model), joined.fit, own.n_parameters)
    return replace(estimates, design_df=own.design_df, group_df=degrees, comparison_df=degrees, log_prior=own.log_prior)


def with_exact_items(fit: Fit, columns: list[int]) -> Fit:
    """Without the bank's errors in these columns, or any that its items share."""
    covariance = fit.factored_covariance
    if covariance is None:
        return fit
    blocks, left, right = covariance.blocks.copy(), covariance.left.copy(), covariance.right.copy()
    blocks[0, columns] = blocks[0, :, columns] = left[0] = right[0] = 0
    return replace(fit, covariance=Covariance(blocks, left, right))


def _item_notes(bank: Parameters, shared: Parameters) -> Iterator[str]:
    known = set(map(fold, bank.items))
    lacking = list(compress(shared.items, ~shared.seen[0]))
    if new := [item for item in lacking if fold(item) not in known]:
        yield Note("bank_items", f"The bank lacks {counted(len(new), 'item')} of the data: {listing(new, 20)}.")
    if unlike := [item for item in lacking if fold(item) in known]:
        yield Note(
            "bank_items",
            f"The bank's values of {listing(unlike, 20)} were not used, since the data have another number of "
            "categories there.",
        )
