"""The int8 engine, for CPUs. Only `conversion.py` and `quantising.py`, which run once for a model, need torch."""
