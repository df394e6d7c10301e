"""Models behind an HTTP server: `--server`, and lm-eval's API backends."""
