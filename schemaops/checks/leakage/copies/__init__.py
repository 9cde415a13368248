"""Find evaluation content that is duplicated in training, by indexing it and scanning training."""
