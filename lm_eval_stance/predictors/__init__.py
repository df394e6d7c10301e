"""One module for each kind of predictor. `kinds.py` picks one."""
