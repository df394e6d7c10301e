"""What every backend of lm-eval needs to run a scheme."""
