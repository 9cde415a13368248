"""Read the labels, predictions and scores of a snapshot, and encode them as numbers."""
