"""`diagnose`: whether the item model holds in each group."""
