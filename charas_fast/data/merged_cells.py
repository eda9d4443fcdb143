"""A sheet's merged cells. A workbook holds their value once, in the first row, and openpyxl streams only that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from xml.sax import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from charas_fast.data.header import Cells, is_blank

Merges = dict[int, list[tuple[int, int]]]  # first row -> (column from 0, last row)


def merged_ranges(reader: Any, title: str, *, below: int) -> Merges:
    """The ranges of several rows that start under the row `below`, from openpyxl's `ExcelReader`."""
    from defusedxml import sax
    from openpyxl.utils import range_boundaries

    merges: Merges = defaultdict(list)

    class Collector(ContentHandler):
        def startElement(self, name: str, attrs: AttributesImpl) -> None:
            if name.endswith("mergeCell"):
                column, first, _, last = range_boundaries(attrs["ref"])
                if below < first < last:
                    merges[first].append((column - 1, last))

    part = next(relation.target for sheet, relation in reader.parser.find_sheets() if sheet.name == title)
    with reader.archive.open(part) as content:
        sax.parse(content, Collector())
    return merges


def filled_down(rows: Iterable[Cells], merges: Merges) -> Iterator[Cells]:
    """Give a merged value to each of its rows that holds something else too."""
    running: dict[int, tuple[int, Any]] = {}  # column -> last row, value
    for row in rows:
        running = {at: merge for at, merge in running.items() if merge[0] >= row.line}
        values = list(row.values)
        if running and not all(map(is_blank, values)):
            values += [None] * (max(running) + 1 - len(values))
            for at, (_, value) in running.items():
                values[at] = value
        running |= {at: (last, values[at]) for at, last in merges.get(row.line, ()) if at < len(values)}
        yield row._replace(values=values)
