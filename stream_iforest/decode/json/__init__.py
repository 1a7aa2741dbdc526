"""JSON messages as events. Start reading at `events.py`."""
