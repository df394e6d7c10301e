"""`stance label`, `stance sample` and `stance shares`: a user's posts, labelled and counted."""
