"""How a message names an argument: as Python code, unless the door that the call came through spells it otherwise."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Speller = Callable[[str, object], str]


def _as_keyword(name: str, value: object) -> str:
    shown = repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
    return f"`{name}`" if value is None else f"`{name}={shown}`"


_speller: ContextVar[Speller] = ContextVar("speller", default=_as_keyword)


def argument(name: str, value: object = None) -> str:
    """The argument, with a value if one is given, as the caller would type it. Call it when the message is made."""
    return _speller.get()(name, value)


@contextmanager
def arguments_spelt(speller: Speller) -> Iterator[None]:
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)
