"""A JSON document a value at a time, so that it is never held whole."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from charas_fast.data import limits
from charas_fast.data.source import Source
from charas_fast.errors import InputError

TOO_DEEP = f"the JSON is nested more than {limits.NESTING} deep, or holds too long a number"


def _fraction(digits: str) -> float | str:
    """A number that is too large, too small or too long for a float stays as it is spelt."""
    number = float(digits)
    if len(digits.lstrip("-0.")) < 18 and 1e-300 < abs(number) < 1e300:
        return number
    figures = len(digits.lower().partition("e")[0].replace(".", "").strip("-0"))
    return number if not figures or (figures <= 17 and 0 < abs(number) < math.inf) else digits


# Python's `json` writes a table's empty cells as NaN.
DECODER = json.JSONDecoder(
    strict=False,
    parse_constant=lambda name: None if name == "NaN" else name,
    parse_float=_fraction,
)

_SPACE = re.compile(r"\s*")
_AHEAD = 1 << 16  # characters read at a time
_LONGEST_TOKEN = 32  # that may be cut short and still look wrong or whole, as `fals` or `1e` would


def not_valid(column: int, cause: str) -> str:
    return f"not valid JSON at column {column}: {cause.removesuffix(' at')}"


class JsonCursor:
    """Steps into arrays and objects, and has `json` decode each value that is asked for."""

    # Exports have NaN and raw tabs, which ijson refuses, and half an emoji, for which json-stream refuses the whole
    # document. Neither gives line numbers.

    def __init__(self, source: Source) -> None:
        self._source, self._pieces = source, source.raw_lines(_AHEAD)
        self._text, self._at = "", 0
        self._line, self._line_start, self._counted = 1, 0, 0  # of the text up to `_counted`

    @property
    def line(self) -> int:
        """That of the next value."""
        self.peek()
        self._count(self._at)
        return self._line

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or len(self._text) - error.pos < _LONGEST_TOKEN
                if not (may_be_cut and self._read_more()):
                    raise self.error(error.msg, error.pos) from None
            except (ValueError, RecursionError):
                raise self._source.error(self.line, TOO_DEEP) from None
            else:
                if len(self._text) - end >= _LONGEST_TOKEN or not self._read_more():
                    self._at = end
                    return value

    def members(self) -> Iterator[str | None]:
        """Each key of the next object, or None for each item of the next array. The caller then takes its value."""
        closing = "}" if self.peek() == "{" else "]"
        self._step("{[")
        while self.peek() != closing:
            key = None
            if closing == "}":
                key = str(self.value())
                self._step(":")
            yield key
            if self.peek() != closing:
                self._step(",")
        self._step(closing)

    def error(self, cause: str, at: int | None = None) -> InputError:
        self._count(at := self._at if at is None else at)
        return self._source.error(self._line, not_valid(at - self._line_start + 1, cause))

    def _step(self, marks: str) -> None:
        if self.peek() not in tuple(marks):
            raise self.error(f"Expecting {' or '.join(map(repr, marks))}")
        self._at += 1

    def _count(self, at: int) -> None:
        if breaks := self._text.count("\n", self._counted, at):
            self._line, self._line_start = self._line + breaks, self._text.rindex("\n", 0, at) + 1
        self._counted = at

    def _read_more(self) -> bool:
        """Drop what was taken, and double the rest. At the file's end, nothing changes."""
        pending = len(self._text) - self._at
        if pending > limits.ROW_CHARACTERS:
            cause = f"an entry runs past {limits.ROW_CHARACTERS:,} characters; is a quote or a bracket left open?"
            raise self._source.error(self.line, cause)
        added, size = [], 0
        for _, piece in self._pieces:
            added.append(piece)
            if (size := size + len(piece)) >= max(pending, _AHEAD):
                break
        if added:
            self._count(self._at)
            self._text, self._line_start = self._text[self._at :] + "".join(added), self._line_start - self._at
            self._at = self._counted = 0
        return bool(added)
