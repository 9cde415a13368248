"""Find the content of evaluation rows in training: the former are indexed, the latter streamed."""
