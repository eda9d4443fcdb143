"""Writes the manual's tables and charts from results/, and its API page from the source: `python -m bench.report`."""
