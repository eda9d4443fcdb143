"""Standard input from a pipe or a terminal, read by the usual readers while it is still coming."""

import codecs
import io
import os
import select
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from queue import Queue
from threading import Thread
from time import monotonic
from typing import IO, Any, Generic, NamedTuple, TypeVar, cast

from charas_fast.arguments import argument
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import LOOK_AHEAD, Reader, is_unanswered
from charas_fast.data.layouts import FileLayout, find_layout
from charas_fast.data.rows import BadRow, FileRow
from charas_fast.data.source import (
    EXCERPTS,
    GZIP,
    HEAD_BYTES,
    STANDARD_INPUT,
    BorrowingWrapper,
    Source,
    open_stream,
    reading,
)
from charas_fast.data.tables.header import HEADER_WITHIN
from charas_fast.errors import InputError

_LINES_NEEDED = {"lines": 1, "jsonl": 1, "table": HEADER_WITHIN}  # by the layouts that need not wait for the end
_FIRST_WAIT = 0.25  # seconds. An input that ends so soon after its first bytes is checked whole, as a file is.

Item = TypeVar("Item")

_AHEAD = 256  # items
_PAUSE = object()


class _End(NamedTuple):
    error: BaseException | None


class Bursts(Generic[Item]):
    """Runs of items, each to be taken whole before the next. An error comes after the run of the items before it.

    A thread takes the items, since a generator that is about to wait cannot say so. Its source calls `pause` instead.
    """

    def __init__(self, items: Iterable[Item]) -> None:
        self._items, self._queue = items, Queue[Any](_AHEAD)
        self._end: _End | None = None

    def pause(self) -> None:
        self._queue.put(_PAUSE)

    def __iter__(self) -> Iterator[Iterator[Item]]:
        # A daemon, since it may be waiting for a source that never ends. The context says how errors name arguments.
        Thread(target=copy_context().run, args=(self._feed,), daemon=True).start()
        while self._end is None:
            yield self._burst()
        if self._end.error:
            raise self._end.error

    def _feed(self) -> None:
        try:
            for item in self._items:
                self._queue.put(item)
        except BaseException as error:
            self._queue.put(_End(error))
        else:
            self._queue.put(_End(None))

    def _burst(self) -> Iterator[Item]:
        while not isinstance(item := self._queue.get(), _End):
            if item is not _PAUSE:
                yield item
            elif self._queue.empty():  # Otherwise more has come meanwhile, and may share a batch.
                return
        self._end = item


class ArrivingRows(Bursts[FileRow]):
    def __init__(self, reader: Reader, pipe: "_Pipe") -> None:
        super().__init__(_checked(reader, pipe))
        self.source, pipe.on_wait = reader.source, self.pause


class _Pipe(io.RawIOBase):
    """Keeps what has come in a file, since readers go back to the top at first. Reading past that waits for more."""

    def __init__(self, descriptor: int, kept: IO[bytes]) -> None:
        self._descriptor, self._kept, self._at = descriptor, kept, 0
        self._head = b""
        self.keeps_all = True
        self.size, self.has_ended = 0, False  # of what is kept
        self.on_wait: Callable[[], None] = lambda: None

    def has_more(self, seconds: float | None) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])

    def take_more(self) -> None:
        with reading(STANDARD_INPUT):
            if not self.has_more(0):
                self.on_wait()
                self.has_more(None)
            block = os.read(self._descriptor, HEAD_BYTES)
            if not self.keeps_all:
                self.size = self._at = self._kept.seek(self._kept.truncate(0))
            self._kept.write(block)
            self._kept.flush()
        self._head += block[: HEAD_BYTES + 1 - len(self._head)]
        self.size, self.has_ended = self.size + len(block), not block

    def head(self) -> bytes:
        """What a layout is recognised by, and a byte more to show that it is cut; or the lines that have come whole."""
        return self._head if self.has_head else self._head[: self._head.rfind(b"\n") + 1]

    @property
    def has_head(self) -> bool:
        return self.has_ended or len(self._head) > HEAD_BYTES

    def readinto(self, buffer: Any) -> int:
        if self._at == self.size and not self.has_ended:
            self.take_more()
        block = os.pread(self._kept.fileno(), len(buffer), self._at)
        buffer[: len(block)], self._at = block, self._at + len(block)
        return len(block)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (self._at if whence == io.SEEK_CUR else 0)
        return self._at

    def readable(self) -> bool:
        return True


class _ArrivingSource(Source):
    """The rest cannot be searched, so the lines that have come have to show the encoding."""

    is_arriving = True

    def __init__(self, pipe: _Pipe, encoding: str | None) -> None:
        super().__init__(io.BytesIO(pipe.head()), STANDARD_INPUT, "", encoding)
        self._pipe, self._evidence = pipe, dict[bytes, None]()  # the first lines that are not ASCII

    def _decoded(self, longest: int) -> Iterator[str]:
        self._pipe.seek(0)
        lines = BorrowingWrapper(cast(IO[bytes], self._pipe), "latin-1", newline="\n")  # a character for each byte
        for line in iter(partial(lines.readline, longest), ""):
            raw = line.encode("latin-1")
            is_settled = len(self._evidence) >= (1 if self.encoding.lower().startswith("utf") else EXCERPTS)
            if not (is_settled or raw.isascii()):
                self._evidence[raw] = None
                self.encoding = self.encoding_of(self._evidence)
            yield raw.decode(self.encoding, "surrogateescape") or "\n"


def is_arriving(data: object) -> bool:
    """Whether this names standard input, and more of that may be yet to come. Windows cannot tell when it has."""
    return data == "-" and os.name == "posix" and sys.stdin is not None and not sys.stdin.seekable()


@contextmanager
def open_arriving(options: ReadOptions) -> Iterator[Reader | ArrivingRows]:
    """Standard input's rows as they come, if its layout allows. Otherwise, once it has ended, its reader."""
    with tempfile.TemporaryFile() as kept:
        pipe = _Pipe(sys.stdin.fileno(), kept)
        if layout := _await_layout(pipe, options):
            yield ArrivingRows(Reader(_ArrivingSource(pipe, options.encoding), options, layout), pipe)
            return
        while not pipe.has_ended:
            pipe.take_more()
        with open_stream(kept, STANDARD_INPUT, "", options.encoding) as source:
            yield Reader(source, options)


def _await_layout(pipe: _Pipe, options: ReadOptions) -> FileLayout | None:
    pipe.take_more()
    due = monotonic() + _FIRST_WAIT
    while not pipe.has_ended:
        if pipe.has_head or not pipe.has_more(max(due - monotonic(), 0)):
            layout = _early_layout(pipe.head(), options)
            if layout or pipe.has_head:
                return layout
        pipe.take_more()
    return None


def _early_layout(head: bytes, options: ReadOptions) -> FileLayout | None:
    if b"\0" in head or head.startswith(GZIP):  # In UTF-16, a line does not end at the byte of a line feed.
        return None
    if head.removeprefix(codecs.BOM_UTF8).strip() in (b"{", b"["):  # Alone, a document's first line passes for a text.
        return None
    with suppress(InputError):  # The whole input will show what it is, or what is wrong.
        layout = _layout_of(head, options)
        if layout.key in _LINES_NEEDED and head.count(b"\n") >= _LINES_NEEDED[layout.key]:
            return layout
    return None


def _layout_of(head: bytes, options: ReadOptions) -> FileLayout:
    return find_layout(Source(io.BytesIO(head), STANDARD_INPUT, "", options.encoding), options)


def _checked(reader: Reader, pipe: _Pipe) -> Iterator[FileRow]:
    """There may be no end at which to list bad rows, so the first one stops it."""
    is_sure = False
    for count, row in enumerate(reader.checked()):
        if count == LOOK_AHEAD:  # From here on, no reader goes back to the top.
            reader.source.offset_unit.settle()
            pipe.keeps_all = False
        is_sure = is_sure or _confirm_layout(reader, pipe)
        if isinstance(row, BadRow) and not is_unanswered(row) and not reader.options.skip_bad_rows:
            advice = f"Mend it, or read on past such rows with {argument('skip_bad_rows', True)}."
            raise reader.source.error(row.line, f"{row.cause}\n{advice}")
        yield row
    _confirm_layout(reader, pipe)


def _confirm_layout(reader: Reader, pipe: _Pipe) -> bool:
    """Whether as much has come as a file's layout is recognised by. If that shows another layout, it is an error."""
    if pipe.has_head and (layout := _layout_of(pipe.head(), reader.options)).key != reader.layout.key:
        raise InputError(
            f"{STANDARD_INPUT} began like {reader.layout.name} and was answered so, but now looks like {layout.name}; "
            f"say which it is, with {argument('layout', reader.layout.key)} or {argument('layout', layout.key)}"
        )
    return pipe.has_head
