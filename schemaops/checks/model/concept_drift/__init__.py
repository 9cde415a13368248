"""Estimate what concept drift, a change in how labels follow inputs, does to the metrics."""
