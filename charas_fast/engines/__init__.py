"""What runs a model's arithmetic. `protocol.py` is all that the jobs know of an engine."""
