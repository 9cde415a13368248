"""Compare the metrics of some rows with the rest: by slice, and by version of the model."""
