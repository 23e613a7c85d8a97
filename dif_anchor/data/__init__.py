"""Validated responses, their sample design, and which groups and items are connected."""
