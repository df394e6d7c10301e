"""Adapters: their files, their training records, and those that a model is running."""
