import bz2
import sys

import pytest

from charas_fast.data import Example, read_examples, readers
from tests.data.conftest import FAN, raises

NEW_FORMAT = """
import bz2

from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import make_row


def read_triples(source, options):
    return (make_row(number, *line.split("####")[:2], label="NEG") for number, line in source.filled_lines())


def read_archive(source, options):
    yield make_row(1, bz2.decompress(source.head_bytes).decode())


LAYOUTS = [
    FileLayout("triples", "triples", 55, lambda source, options: "####" in source.head_text, read_triples),
    FileLayout("bz2", "bzip2", 14, lambda source, options: source.head_bytes[0] == 0x42, read_archive, is_binary=True),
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
    assert read(bz2.compress(b"Good")) == [Example("Good")]


def test_the_order_is_settled_and_ends_in_plain_lines():
    layouts = readers.all_layouts()
    assert len({layout.precedence for layout in layouts}) == len(layouts)
    assert layouts[-1].name == "plain lines"


@pytest.mark.parametrize("line", ['{"text": "a"}', "Good,positive", "A $T$", "a####b", "<html> is all it shows"])
def test_a_refused_guess_says_how_to_name_the_layout(line, read):
    content = f"{line}x\n{line}x\n"
    with raises('`layout="lines"`'):
        read(content)
    assert read(content, layout="lines") == [Example(line + "x")] * 2


def test_a_named_layout_is_checked(read):
    with raises("`layout` must be one of acos, conll, json, jsonl, "):
        read("Good", layout="prose")
    with raises("is a workbook, not plain lines"):
        read(b"PK\x03\x04", layout="lines")
    assert read_examples("sample", layout="conll") == read_examples("sample")


@pytest.mark.parametrize("key", sorted({*readers.layout_keys()} - {"lines"}))
def test_no_other_named_layout_reads_prose(key, read):
    with raises("input"):
        read("Good food\nSlow service\n", layout=key)


def test_the_flag(command):
    assert command("data", "-", stdin="Good,5\nBad,1\n").status != 0
    assert "'Good,5'" in command("data", "-", "--layout", "lines", stdin="Good,5\nBad,1\n").out
