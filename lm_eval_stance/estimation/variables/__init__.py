"""A file's columns as groups, dates and the terms of a formula."""
