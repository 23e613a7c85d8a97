"""`fit_anchored`: the comparison, item DIF and scores under a chosen anchor."""
