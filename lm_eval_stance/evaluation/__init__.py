"""A predictor on a dataset: sweeps, result files and the leak check."""
