"""What one value means, whatever its format: kernel helpers for numbers, text and times."""
