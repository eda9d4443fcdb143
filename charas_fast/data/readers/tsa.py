"""The JSON of TSA-MD and YASO: texts, each with its `targets`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout, json_document
from charas_fast.data.rows import FileRow, LeftOutRow, Reason, make_row, merge_repeats
from charas_fast.data.source import Source

_SIGN = re.compile(r'"targets"\s*:\s*\[\s*\{[^\[\]]*"location"\s*:\s*\{')


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    def rows(line: int, entry: Any) -> list[FileRow]:
        text, columns = entry["text"], {key: cell for key, cell in entry.items() if key not in ("text", "targets")}
        found = [
            make_row(line, text, t["text"], t["location"]["begin"], t["location"]["end"], label=t.get("sentiment"))
            for t in entry["targets"]
        ]
        if not found and options.require_labels:
            return [LeftOutRow(line, Reason.NO_ASPECT, text, columns=columns)]
        return [replace(row, columns=columns) for row in merge_repeats(found or [make_row(line, text)])]

    return json_document.read(source, options, rows)


LAYOUTS = [FileLayout("TSA's JSON", 35, lambda source, options: bool(_SIGN.search(source.head_text)), read)]
