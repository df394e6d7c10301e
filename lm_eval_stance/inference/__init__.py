"""Runs a scheme against any model that can generate and score."""
