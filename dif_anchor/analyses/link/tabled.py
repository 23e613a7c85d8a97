"""Linking tables of parameters, and linking to a bank."""

from dataclasses import replace

import numpy as np

from dif_anchor.analyses.link.configural import Configural
from dif_anchor.analyses.link.record import ChainLink, Findings, LinkRecord
from dif_anchor.backend import CONFIGURAL, Backend
from dif_anchor.data.parameters import BANK, Parameters
from dif_anchor.data.responses import ALONE, Responses
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.notes import calibration_notes
from dif_anchor.method.record import Provenance
from dif_anchor.method.recording import dataset_of, estimates_in, estimates_of, provenance_of
from dif_anchor.method.tabled.bank import behind_bank, calibrated_for, estimates_behind_bank
from dif_anchor.method.tabled.table import FittedGroups, aligned, as_configural, is_in_order, require_model
from dif_anchor.model.families import family_of
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing
from dif_anchor.version import __version__

NO_BACKEND = "none"


def configural_on_bank(responses: Responses, bank: Parameters, model: str | None, backend: str | Backend) -> Configural:
    calibration = calibrated_for(bank, responses, model, backend, configural_errors=True)
    fit, name = calibration.configural, calibration.model
    chosen = [] if model else [Note("model_chosen", f"Chose the model {name!r}, which takes the bank's parameters.")]
    samples = FittedGroups(dataset_of(calibration), fit, (*chosen, *calibration_notes(calibration)))
    joined = behind_bank(bank, samples, name)
    estimates = estimates_behind_bank(joined, name, estimates_of(calibration, fit, CONFIGURAL))
    covariance = joined.fit.factored_covariance
    return Configural(name, provenance_of(calibration), joined.data, estimates, covariance, joined.notes, bank=bank)


def configural_of_table(table: Parameters, bank: Parameters | None, model: str | None) -> Configural:
    name, notes = _model_of(table, bank, model)
    provenance = Provenance(__version__, NO_BACKEND, "", True, table.digest())
    if bank is None:
        table, unshared = _shared_part(table)
        fitted = as_configural(table, name)
        notes += unshared
    else:
        table = replace(table, groups=(ALONE,)) if table.groups == (BANK,) else table
        fitted = behind_bank(bank, as_configural(table, name), name)
    estimates = estimates_in(fitted.data.layout(name), fitted.fit, 0)
    covariance = fitted.fit.factored_covariance
    return Configural(name, provenance, fitted.data, estimates, covariance, (*fitted.notes, *notes), bank=bank)


def _model_of(table: Parameters, bank: Parameters | None, wanted: str | None) -> tuple[str, list[str]]:
    tables = [table] if bank is None else [table, bank]
    unit_slopes, notes = all(each.unit_slopes for each in tables), list[str]()
    # Of two models, the later one also takes the other's items.
    known = [name for name in ("rasch", "2pl", "pcm", "gpcm", "grm", "3pl") if name in {each.model for each in tables}]
    if wanted is None and all(each.model for each in tables):
        wanted = known[-1]
    elif wanted is None:
        wanted = "pcm" if unit_slopes else "grm" if all(map(is_in_order, tables)) else "gpcm"
        sentence = (
            f"The table does not name the model of its ordered items, so {wanted!r} was chosen. That hardly moves the "
            "link, but matters for the classical ones. model= (--model) sets another."
        )
        notes.append(Note("model_chosen", sentence))
    family = family_of(wanted)
    for each in tables:
        require_model(each, family.name)
    without_slopes = (np.where(table.seen, table.slopes, 1) == 1).all(axis=1)
    if without_slopes.any() and not family.unit_slopes:
        raise DifAnchorError(
            f"The table has no slopes for {listing(np.array(table.groups)[without_slopes])}, but the model "
            f"{family.name!r} needs them. Add a column slope, or link Rasch calibrations of all groups."
        )
    return family.name, notes


def _shared_part(table: Parameters) -> tuple[Parameters, list[str]]:
    """Only items of two or more groups link anything, and the others would cost memory."""
    if len(table.groups) < 2:
        raise DifAnchorError(
            "Linking needs the parameters of two groups, but the table has one. Add a column group, give a table per "
            "group (LABEL=FILE), or use this one as bank= (--bank) for new responses."
        )
    shared = table.seen.sum(axis=0) > 1
    if lost := [group for group, own in zip(table.groups, table.seen, strict=True) if not (own & shared).any()]:
        raise DifAnchorError(f"No item of {listing(lost)} occurs in another group. Name common items alike.")
    items = np.array(table.items, dtype=object)
    owners = np.repeat(np.arange(shared.sum()), np.bincount(table.owners)[shared])
    sentence = f"Left out {counted(int((~shared).sum()), 'item')} that only one group has: {listing(items[~shared])}."
    return aligned(table, items[shared].tolist(), owners), [] if shared.all() else [Note("item_unlinked", sentence)]


def without_unknown_variances(record: LinkRecord, table: Parameters) -> LinkRecord:
    """With slopes of 1, items say nothing of a group's variance. Only the table could."""
    if not family_of(record.model).unit_slopes or np.isfinite(table.variances).all():
        return record
    findings = record.findings
    parts: list[Findings | ChainLink] = [findings, *(findings.chain.links if findings.chain else ())]
    for part in parts:
        for comparison in (*(each.comparisons for each in part.answers), *(each.comparison for each in part.sets)):
            comparison[..., 1:, :] = np.nan
    note = Note("parameters_read", "The table has slopes of 1 and no column variance, so only means are compared.")
    return replace(record, notes=(*record.notes, note))
