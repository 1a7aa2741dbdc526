"""The demo: made-up `payments`, the real service, and a `scoreboard` of what it caught."""
