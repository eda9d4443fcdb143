"""Cuts a stream into lists of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def chunked(
    items: Iterable[Item], weigh: Callable[[Item], int], most_items: int, most_weight: int, first_weight: int = 0
) -> Iterator[list[Item]]:
    """A chunk ends with the item that fills it or tips it over its weight. Weights double from `first_weight`."""
    chunk: list[Item] = []
    weight, room = 0, first_weight or most_weight
    for item in items:
        chunk.append(item)
        weight += weigh(item)
        if len(chunk) == most_items or weight > room:
            yield chunk
            chunk, weight, room = [], 0, min(2 * room, most_weight)
    if chunk:
        yield chunk
