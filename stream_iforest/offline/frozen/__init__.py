"""`fit` and `score`: train once, then score many rows with the frozen model."""
