"""What every other part speaks of: posts, predictions, records, metrics and errors."""
