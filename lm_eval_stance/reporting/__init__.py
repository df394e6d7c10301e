"""`stance report`: a leaderboard and a page of analyses, from lm-eval output."""
