"""Models that classify a text or a pair of texts."""
