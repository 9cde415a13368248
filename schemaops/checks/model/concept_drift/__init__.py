"""Estimate how concept drift, a change in P(label | inputs), affects the model's metrics."""
