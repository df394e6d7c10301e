"""`stance sweep`: many models on many tasks."""
