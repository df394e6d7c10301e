"""An estimate as tables, figures and a methods paragraph."""
