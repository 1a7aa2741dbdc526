"""What a detector can be brought back from: a committed offset, a snapshot, and past events."""
