"""Which fields are scored, and as what. Start reading at `survey.py`."""
