"""Check the files that training and serving leave: dates, weights, metrics files and logs."""
