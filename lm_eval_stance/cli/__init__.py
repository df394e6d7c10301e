"""The `stance` command."""
