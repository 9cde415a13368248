"""Compute the metrics of a model, and hold those of whole snapshots to their limits."""
