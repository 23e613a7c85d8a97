"""Item families, the layout of their parameters, constraints, covariances and quadrature."""
