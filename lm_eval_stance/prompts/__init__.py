"""The prompt schemes, their wording and how a prompt is rendered."""
