"""Linking groups that share items only with their neighbours: pair by pair, and then along the graph of the pairs."""
