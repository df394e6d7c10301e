"""From a labelled file and people's checks to an estimate."""
