"""The JSON of TSA-MD and YASO: texts, each with its `targets`."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from charas_fast.data.json_objects import read_objects
from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout, json_document
from charas_fast.data.rows import FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError

_SIGN = re.compile(r'"targets"\s*:\s*\[\s*\{[^\[\]]*"location"\s*:\s*\{')


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    return read_objects(source, options, partial(json_document.entries, source), _as_row)


def _as_row(entry: dict[str, Any]) -> dict[str, Any]:
    try:
        spans = [
            {
                "text": t["text"],
                "start": t["location"]["begin"],
                "end": t["location"]["end"],
                "label": t.get("sentiment"),
            }
            for t in entry["targets"]
        ]
    except (KeyError, TypeError):
        raise InputError('expected "targets", each with a "text" and a "location" from "begin" to "end"') from None
    return {key: cell for key, cell in entry.items() if key != "targets"} | {"spans": spans}


LAYOUTS = [FileLayout("tsa", "TSA's JSON", 35, lambda source, options: bool(_SIGN.search(source.head_text)), read)]
