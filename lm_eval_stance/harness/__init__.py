"""The lm-eval plugin, task class and filters. Imported at interpreter start: keep it empty."""
