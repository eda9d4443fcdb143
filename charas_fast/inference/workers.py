"""The threads that a job's stages share, and the memory that they leave behind."""

import ctypes
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from time import monotonic
from typing import Any, TypeVar

from charas_fast.engines.protocol import is_one_of_many

Item = TypeVar("Item")
Result = TypeVar("Result")

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_END = object()
_TRIM_SECONDS = 5
_trimmed_at = monotonic()


class _Pool(ThreadPoolExecutor):
    """Python's pools refuse work once the main thread has ended, though others go on. The caller then does it."""

    def submit(self, work: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        try:
            return super().submit(work, *arguments, **options)
        except RuntimeError as error:
            if "after interpreter shutdown" not in str(error):
                raise
        done = Future[Result]()
        try:
            done.set_result(work(*arguments, **options))
        except Exception as error:
            done.set_exception(error)
        return done


class Workers:
    """They last for one call, so a fork inherits none. With one thread, or one item, the caller does the work."""

    def __init__(self, threads: int) -> None:
        self.threads, self._pool = threads, _Pool(threads, "charas-fast")

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: Any) -> None:
        self._pool.shutdown(cancel_futures=True)

    def begin(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        context = copy_context()  # It says how messages name arguments.
        context.run(is_one_of_many.set, True)
        return self._pool.submit(context.run, work, *arguments)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
        """The results in order, with at most `ahead` more begun. An error comes after the results before it."""
        if self.threads == 1:
            yield from map(work, items)
            return
        held: list[Item] = []  # the first item, until a second shows that threads are of use
        begun: deque[Future[Result]] = deque()
        source, failure, is_first = iter(items), None, True
        while True:
            try:
                held.append(next(source))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if not is_first:
                begun.extend([self.begin(work, item) for item in held])
                held.clear()
            is_first = False
            while len(begun) > ahead:
                yield begun.popleft().result()
        yield from map(work, held)
        while begun:
            yield begun.popleft().result()
        if failure:
            raise failure


def made_ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """The items, which another thread makes up to `count` before they are wanted."""
    with Workers(1) as workers:
        begun = deque(workers.begin(next, items, _END) for _ in range(count))
        while (item := begun.popleft().result()) is not _END:
            begun.append(workers.begin(next, items, _END))
            yield item


def trim_heap() -> None:
    """Batches of ever-changing sizes leave holes in glibc's heap, and it keeps their pages unless it is asked.

    It is asked only now and then, since the next batches must fault those pages in again.
    """
    global _trimmed_at
    if _HAS_GLIBC and monotonic() - _trimmed_at > _TRIM_SECONDS:
        ctypes.CDLL(None).malloc_trim(0)
        _trimmed_at = monotonic()
