"""Newton's method, ties, and the joint fit over groups: the numerics that estimators share."""
