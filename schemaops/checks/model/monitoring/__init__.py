"""Follow the metrics, bias and calibration of a serving snapshot over time."""
