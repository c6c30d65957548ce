"""Covariances of the coefficients. Each gives the standard error and reference distribution of any contrast."""
