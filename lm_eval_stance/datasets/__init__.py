"""One module a dataset, and how its rows are fetched and split."""
