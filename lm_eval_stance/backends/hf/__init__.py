"""Our `hf` backend and its tuned path."""
