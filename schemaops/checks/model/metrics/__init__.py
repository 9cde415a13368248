"""Compute a model's metrics, and check those of whole snapshots against their limits."""
