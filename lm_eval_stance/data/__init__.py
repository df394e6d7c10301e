"""The datasets: their records, readers, downloads and splits."""
