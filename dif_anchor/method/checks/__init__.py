"""Checks of the item model and of the trait's distribution, from the configural estimates and the responses."""
