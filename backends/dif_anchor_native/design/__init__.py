"""Errors under a sample design: the sandwich, and refits under replicate weights."""
