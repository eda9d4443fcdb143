"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator

from charas_fast.data.json_objects import DECODER, TOO_DEEP, describe_error, object_reader
from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import BadRow, FileRow
from charas_fast.data.source import Source

# Loose on purpose: a damaged file must be reported as damaged JSON, not read as plain text.
_LOOKS_LIKE_A_ROW = re.compile(r"""^\{\s*(["'“}]|\w+\s*:)|"(text|aspect|label)"\s*:""")


def recognise(source: Source, options: ReadOptions) -> bool:
    return source.suffix in (".jsonl", ".ndjson") or any(map(_LOOKS_LIKE_A_ROW.search, source.head_lines))


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    read_object = object_reader(source, options)
    for number, line in source.filled_lines():
        try:
            value = DECODER.decode(line)
        except json.JSONDecodeError as error:
            yield BadRow(number, describe_error(error), {"text": line})
        except (ValueError, RecursionError):
            yield BadRow(number, TOO_DEEP)
        else:
            yield from read_object(number, value)


LAYOUTS = [FileLayout("JSON Lines", 50, recognise, read)]
