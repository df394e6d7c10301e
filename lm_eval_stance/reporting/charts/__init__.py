"""The report's figures. matplotlib is slow to import, so only outputs that draw import these."""
