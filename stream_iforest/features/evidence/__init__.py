"""Surprise that no number in a row shows: new or rare values, gaps and surges."""
