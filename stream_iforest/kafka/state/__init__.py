"""Committed offsets and snapshots, and how a partition is taken over from them."""
