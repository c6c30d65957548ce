"""Blocks to the factorisation: coefficients, rank, estimability, and passes over the fitted rows."""
