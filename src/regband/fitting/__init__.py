"""Blocks to the estimate, and passes over the fitted rows."""
