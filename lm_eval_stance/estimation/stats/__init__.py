"""The estimators, and how far coders agree."""
