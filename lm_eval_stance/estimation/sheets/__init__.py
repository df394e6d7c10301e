"""Sheets: which rows are drawn, and what people wrote on them."""
