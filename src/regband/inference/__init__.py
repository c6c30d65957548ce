"""Intervals, contrasts, totals and inversion, all from one interval routine and one predictive distribution."""
