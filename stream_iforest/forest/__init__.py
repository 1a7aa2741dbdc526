"""Models that tell how strange a row is."""
