"""Users' tables, read and written a row at a time: CSV, TSV, JSON Lines, Parquet and xlsx."""
