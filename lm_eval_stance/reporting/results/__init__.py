"""Reads runs from result files, samples and submissions."""
