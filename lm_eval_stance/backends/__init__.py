"""The model that schemes run against, over any lm-eval backend."""
