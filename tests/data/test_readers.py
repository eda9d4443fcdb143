import gzip
import sys

import pytest

from charas_fast.data import Example, readers
from tests.data.conftest import FAN, raises

NEW_FORMAT = """
import gzip

from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import make_row


def read_triples(source, options):
    return (make_row(number, *line.split("####")[:2], label="NEG") for number, line in source.filled_lines())


def read_archive(source, options):
    yield make_row(1, gzip.decompress(source.head_bytes).decode())


LAYOUTS = [
    FileLayout("triples", 55, lambda source, options: "####" in source.head_text, read_triples),
    FileLayout("gzip", 15, lambda source, options: source.head_bytes[0] == 0x1F, read_archive, is_binary=True),
]
"""


@pytest.fixture
def dropped_in(tmp_path, monkeypatch):
    """A module that lies in the package, though not in the checkout."""
    (tmp_path / "new_format.py").write_text(NEW_FORMAT)
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path)])
    readers.all_layouts.cache_clear()
    yield
    readers.all_layouts.cache_clear()
    sys.modules.pop(f"{readers.__name__}.new_format", None)
    vars(readers).pop("new_format", None)


def test_a_new_format_is_one_new_file(dropped_in, read):
    assert read("The fan is loud####fan") == [FAN]
    assert read('{"text": "a####b"}') == [Example("a####b")]  # JSON Lines precedes it
    with raises("read as triples"):
        read("####fan")


def test_a_new_binary_format_is_no_longer_refused(dropped_in, read):
    assert read(gzip.compress(b"Good")) == [Example("Good")]


def test_the_order_is_settled_and_ends_in_plain_lines():
    layouts = readers.all_layouts()
    assert len({layout.precedence for layout in layouts}) == len(layouts)
    assert layouts[-1].name == "plain lines"
