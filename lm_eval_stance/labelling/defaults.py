"""The model and scheme that label posts unless told otherwise. docs/labelling.md says why."""

DEFAULT_MODEL = "google/flan-t5-large"
DEFAULT_SCHEME = "context_analyze"
