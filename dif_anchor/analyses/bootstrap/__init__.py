"""`bootstrap`: how the clusters and the comparison vary between resamples."""
