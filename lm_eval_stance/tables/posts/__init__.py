"""From a row to the post that it holds."""
