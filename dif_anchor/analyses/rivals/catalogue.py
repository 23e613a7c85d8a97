"""The methods and what each assumes. Imports nothing, so that the command's help can show them at once."""

ASSUMPTIONS = {
    "all_items": "no item has DIF",
    "equal_mean": "DIF cancels out",
    "all_other": "the other items have no DIF",
    "purification": "DIF is rare or cancels out",
    "single_anchor": "most items have no DIF",
    "forward": "most items have no DIF",
    "gini": "DIF sits in few items",
    "alignment": "DIF sits in few items",
    "regularization": "DIF sits in few items",
    "largest_cluster": "the largest cluster has no DIF",
    "link": "the largest set has no DIF",
}
METHODS = tuple(ASSUMPTIONS)
LINKS = ("equal_mean", "alignment", "link")
"""These place the groups on one scale without choosing an anchor."""
FOR_MANY_GROUPS = ("all_items", "alignment", "largest_cluster", "link")
RANKINGS = ("mtt", "mpt")
