"""What a detector has learned, and when and from which events it learns more."""
