"""The schemes: their wording, rendering a prompt, running the steps and reading the answer."""
