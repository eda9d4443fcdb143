"""Examples, the files they come in, and the named data sets."""

from charas_fast.data.example import Example, Opinion
from charas_fast.data.ingest import read_examples

__all__ = ["Example", "Opinion", "read_examples"]
