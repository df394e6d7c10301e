"""From a file's bytes to its rows, one module a format."""
