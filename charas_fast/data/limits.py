"""The most that a file may hold. Each is far above real data, and keeps a damaged file from taking all the memory."""

from charas_fast.errors import InputError

TEXT_CHARACTERS = 1_000_000
TERM_CHARACTERS = 10_000  # of an aspect that has to be looked for
ASPECTS = 1_000  # in one text
LIST_CHARACTERS = 100_000  # of a cell that lists aspects
ROW_CHARACTERS = 16_000_000  # JSON may spend 12 on one character of a text
NESTING = 100
TAGGED_WORDS = 2_000  # in a text that differs from its tagged words
EXPANSION = 100  # times a compressed file's size
FREE_EXPANSION_BYTES = 256 << 20  # so far, it may expand at any rate
WORKBOOK_BYTES = 512 << 20  # unpacked

# Excel's own
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"too many {what}: {count:,}, and the limit is {limit:,}")
