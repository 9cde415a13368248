"""Other tools' schemas, in and out. What cannot be carried over is listed."""
