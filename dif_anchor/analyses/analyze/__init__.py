"""`analyze`: the paper's clusters, and the comparison under each."""
