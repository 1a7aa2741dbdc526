"""Messages, tables and Python objects as events."""
