"""Notes: sentences on what was dropped, merged, recoded or doubtful, each with a code that a program can act on."""

from collections.abc import Iterable
from typing import Self

CODES = {
    # Files and tables
    "rows_above_header": "Rows above the header were skipped.",
    "header_rows": "Several rows were read as the header.",
    "reshaped": "Response strings, waves or counted patterns were laid out as a row per person and a column per item.",
    "study": "What a study's preset has set.",
    "sheet_chosen": "One of several sheets or data frames was read.",
    "merged_cells": "The value of a merged cell was read for every row that it spans.",
    "columns_unused": "Columns were not taken as items.",
    "rows_dropped": "Rows or persons were left out.",
    "ids_repeated": "Identifiers that occur in several groups were read as different persons.",
    # Groups
    "labels_merged": "Labels that differ only in spelling were read as one.",
    "label_missing": "A group label was read as 'no group'.",
    "groups_named": "Groups were named by their value labels, or formed from booklets.",
    "reference_group": "Which group is the reference, where that may surprise.",
    "group_dropped": "A group was left out.",
    "small_group": "A group has too few persons for dependable results.",
    # Answers
    "codes_missing": "Codes were read as 'no response'.",
    "codes_recoded": "Codes were translated into others.",
    "codes_scored": "Codes were numbered from 0.",
    "code_unused": "An option names a code that no item holds.",
    "codes_doubtful": "An item's codes may not be answers.",
    "key_applied": "Items were scored by a key.",
    "key_doubtful": "A key may be wrong.",
    "items_reversed": "Scores were reversed on request.",
    "categories_merged": "An item's categories were merged.",
    # A covariate
    "covariate_scale": "The origin and step that results refer to.",
    "covariate_missing": "A code was read as 'no value' of the covariate.",
    "covariate_code_kept": "A code for 'no response' was kept as a value of the covariate.",
    "covariate_outliers": "Some values of the covariate lie far from the rest.",
    "covariate_extrapolated": "The step reaches beyond the covariate's values.",
    # The sample design
    "strata_joined": "Strata with a single sampling unit were joined with others.",
    "few_units": "A comparison has few degrees of freedom.",
    "uneven_weights": "Uneven weights leave a small effective sample.",
    "units_shared": "Sampling units occur in several groups.",
    "units_missing": "Persons without a sampling unit each count as their own.",
    "replicates_built": "Replicates were built from jackknife zones.",
    "replicates_dependent": "The replicates give fewer degrees of freedom than their number.",
    "replicates_unused": "The replicate weights were not used.",
    # Items and fits
    "item_removed": "An item was removed from all fits.",
    "items_standardized": "Under the linear model, the items were standardized.",
    "negative_variance": "An item's error variance is estimated below 0.",
    "curve_held": "Under the 3PL, an item's slope or intercept was kept from running away.",
    "trait_direction": "Which items the trait rises with, where some run the other way.",
    "floor_keying": "Items were reversed, so that their lowest score is the answer at the trait's floor.",
    "direction_doubtful": "The sign of every difference rests on which items are reverse-keyed.",
    "item_unclustered": "An item is in no cluster.",
    "few_shared_items": "Two groups that the comparison rests on share few items.",
    "thin_link": "Few items or persons carry a link of a chain, or connect a group's booklets.",
    "fit_failed": "A model could not be fitted.",
    "approximate": "The results are approximate.",
    "no_errors": "There are no standard errors.",
    "backend": "A remark of the backend.",
    # Clusters and anchors
    "intercept_rule": "The intercept rule serves only to repeat results from R.",
    "option_unused": "An option had no effect.",
    "clusters_small": "Few items behave alike in all groups at once.",
    "clusters_alike": "Clusters that step 1 separated might serve as one anchor.",
    "largest_tied": "Several clusters are the largest.",
    "idle_anchor": "An item of a chosen anchor ties nothing, because fewer than two groups have it to share.",
    "weak_anchor": "An anchor is too weak to link the groups.",
    "item_untested": "An item's DIF could not be tested.",
    # Linking
    "model_chosen": "Which item model was chosen from the data, and why.",
    "item_unlinked": "An item was left out of the link, in some groups or in all.",
    "uneven_shifts": "An ordered item's category boundaries shift by different amounts.",
    "links_implied": "Some pairs of groups in a chain share items, but needed no link of their own.",
    "trust_doubtful": "The trusted items disagree, or a group has none of them.",
    "parameters_read": "How a table of item parameters was understood.",
    "errors_implied": "What was assumed where a table's standard errors say too little.",
    "bank_items": "Which items the bank lacks, or has otherwise than the responses.",
    # Scores
    "conditioned": "The background variables that plausible values are conditioned on.",
    "values_under_shape": "What plausible values mean under a floor or a flexible trait.",
    "background_gaps": "Gaps in background variables were taken as a category.",
    # Further analyses
    "pair_failed": "A group could not be compared with the reference.",
    "resamples_failed": "Some resamples gave no result.",
    "resamples_lost_items": "In some resamples an item was in no cluster.",
    "resamples_doubtful": "The resamples may not give dependable intervals.",
    "method_failed": "An anchor method gave no answer.",
    "method_doubtful": "An anchor method's answer is doubtful.",
    "few_answers": "Too few persons answered for a check of model fit.",
    "fit_indices": "Fit indices are lacking, or rest on an assumption about missing responses.",
    "few_items": "There are too few items to check local independence.",
    "study_problem": "Something went wrong in data sets of a simulation study.",
    # Saved results
    "uncoded": "The note was saved before notes had codes, or comes from elsewhere without one.",
}
"""Every code and its meaning. Sentences may change between releases; a released code keeps its name and meaning."""


class Note(str):
    """A sentence whose `code` is one of `CODES`."""

    code: str

    def __new__(cls, code: str, sentence: str) -> Self:
        note = super().__new__(cls, sentence)
        note.code = code
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


def code_of(note: str) -> str:
    return note.code if isinstance(note, Note) else "uncoded"


def prefixed(prefix: str, note: str) -> Note:
    """The note with words before it, and its code kept."""
    return Note(code_of(note), prefix + note)


def coded(notes: Iterable[str], default: str = "uncoded") -> tuple[Note, ...]:
    """The notes without repeats. Plain sentences, such as a backend's, get the code `default`."""
    return tuple(dict.fromkeys(note if isinstance(note, Note) else Note(default, note) for note in notes))
