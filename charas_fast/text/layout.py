"""Packs passages into the tensors of one batch."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from charas_fast.text.characters import MAX_CHARACTERS
from charas_fast.text.passages import Passage
from charas_fast.text.settings import TextSettings
from charas_fast.text.template import Pieces, Template

SINGLE, PAIRED = "single", "paired"

Row = tuple[Passage, ...]  # what the encoder reads in one pass: a text, or a text and its B


class Plan(NamedTuple):
    """One example as the network sees it: the encoder's rows, and which of their words are A and B.

    Words count through the rows' passages in turn.
    """

    rows: tuple[Row, ...]
    a: Sequence[int]
    b: Sequence[int]
    kind: str = PAIRED  # A B may have no words, if the tokenizer drops all its characters.


@dataclass(frozen=True)
class Layout:
    """The indices that take the head from the encoder's padded output to one answer an example.

    Each `*_offsets` marks where a group begins in the vector above it, and ends with that vector's length.
    """

    pieces: Tensor  # each word's pieces, as places in the flattened input_ids
    piece_offsets: Tensor  # [words + 1]
    passage_offsets: Tensor  # [passages + 1], over words

    sources: Tensor  # the words that each word's construction vector mixes
    source_weights: Tensor
    source_offsets: Tensor  # [words + 1]

    node_symbols: Tensor  # [nodes], one for each distinct (symbol, position)
    node_positions: Tensor  # [nodes]
    characters: Tensor  # the nodes of each distinct spelling
    character_offsets: Tensor  # [spellings + 1]
    spellings: Tensor  # [words]

    a_words: Tensor
    a_offsets: Tensor  # [examples + 1]
    b_words: Tensor
    b_offsets: Tensor  # [examples + 1]

    shape: tuple[int, ...]  # of input_ids
    kinds: tuple[str, ...]  # of the examples
    settings: TextSettings

    aspect_tags: Tensor | None = None  # [words], to learn finding aspects from; see spans.py

    # Results that the caller already has, and that the model then does not compute.
    word_vectors: Tensor | None = None  # [words, D], from a frozen encoder
    spelling_vectors: Tensor | None = None  # [spellings, head size], from CharGCM at inference

    def to(self, *args: Any, **kwargs: Any) -> "Layout":
        """Move every tensor, as `Tensor.to` does."""
        moved = {name: value.to(*args, **kwargs) for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **moved)  # type: ignore[arg-type]


def row_key(row: Row) -> tuple[Pieces, ...]:
    """Equal for rows that the encoder cannot tell apart."""
    return tuple(passage.pieces for passage in row)


def distinct_rows(plans: Iterable[Plan]) -> list[Row]:
    """The rows of a batch, in the order that `pack` lays them out."""
    return list({row_key(row): row for plan in plans for row in plan.rows}.values())


def distinct_spellings(rows: Iterable[Row]) -> list[bytes]:
    """The spellings of a batch's rows, in the order that `pack` numbers them."""
    return list(dict.fromkeys(spelling for row in rows for passage in row for spelling in passage.spellings))


def count_words(row: Row) -> int:
    return sum(len(passage.words) for passage in row)


def split_by_row(plan: Plan) -> list[Plan]:
    """A plan for each row, with that row's words of A and of B."""
    parts, start = [], 0
    for row in plan.rows:
        end = start + count_words(row)
        a, b = (side[bisect_left(side, start) : bisect_left(side, end)] for side in (plan.a, plan.b))
        parts.append(Plan((row,), [word - start for word in a], [word - start for word in b], plan.kind))
        start = end
    return parts


def pack(plans: Sequence[Plan], template: Template, settings: TextSettings) -> dict[str, Any]:
    """The encoder's inputs and the `layout`. A row that several examples share is encoded once."""
    rows = distinct_rows(plans)
    batch, piece_starts = _pad(rows, template)
    passages = [passage for row in rows for passage in row]
    passage_offsets = _offsets([len(passage.words) for passage in passages])

    row_offsets = _offsets([count_words(row) for row in rows]).tolist()
    row_words = {row_key(row): range(*row_offsets[at : at + 2]) for at, row in enumerate(rows)}
    a_words: list[int] = []
    b_words: list[int] = []
    for plan in plans:
        words = [word for row in plan.rows for word in row_words[row_key(row)]]
        a_words += [words[at] for at in plan.a]
        b_words += [words[at] for at in plan.b]

    numbers = {spelling: number for number, spelling in enumerate(distinct_spellings(rows))}
    spellings = [numbers[spelling] for passage in passages for spelling in passage.spellings]

    indices = {
        "pieces": np.concatenate([p.word_pieces + at for p, at in zip(passages, piece_starts, strict=True)]),
        "piece_offsets": _offsets(np.concatenate([passage.piece_counts for passage in passages])),
        "passage_offsets": passage_offsets,
        "sources": np.concatenate([p.sources + at for p, at in zip(passages, passage_offsets[:-1], strict=True)]),
        "source_offsets": _offsets(np.concatenate([passage.source_counts for passage in passages])),
        **character_nodes(list(numbers)),
        "spellings": spellings,
        "a_words": a_words,
        "a_offsets": _offsets([len(plan.a) for plan in plans]),
        "b_words": b_words,
        "b_offsets": _offsets([len(plan.b) for plan in plans]),
    }
    layout = Layout(
        **{name: torch.from_numpy(np.asarray(values, np.int64)) for name, values in indices.items()},
        source_weights=torch.from_numpy(np.concatenate([passage.source_weights for passage in passages])),
        shape=tuple(batch["input_ids"].shape),
        kinds=tuple(sorted({plan.kind for plan in plans})),
        settings=settings,
    )
    return {**batch, "layout": layout}


def _pad(rows: Sequence[Row], template: Template) -> tuple[dict[str, Tensor], list[int]]:
    """The encoder's inputs, and each passage's first place in them once flattened."""
    joined = [template.join(row_key(row)) for row in rows]
    longest = max(len(pieces) for pieces, _ in joined)
    ids = np.full((len(rows), longest), template.padding, np.int64)
    mask, types = np.zeros_like(ids), np.zeros_like(ids)
    for at, (pieces, starts) in enumerate(joined):
        ids[at, : len(pieces)] = pieces
        mask[at, : len(pieces)] = 1
        if len(starts) == 2:
            types[at, starts[1] : len(pieces)] = template.second_type or 0
    batch = {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(mask)}
    if template.second_type is not None:
        batch["token_type_ids"] = torch.from_numpy(types)
    return batch, [at * longest + start for at, (_, starts) in enumerate(joined) for start in starts]


def character_nodes(spellings: Sequence[bytes]) -> dict[str, NDArray[np.int64]]:
    """The four fields of a Layout that CharGCM reads."""
    offsets = _offsets([len(spelling) for spelling in spellings])
    symbols = np.frombuffer(b"".join(spellings), np.uint8).astype(np.int64)
    positions = np.arange(len(symbols)) - np.repeat(offsets[:-1], np.diff(offsets))
    nodes, characters = np.unique(symbols * MAX_CHARACTERS + positions, return_inverse=True)
    return {
        "node_symbols": nodes // MAX_CHARACTERS,
        "node_positions": nodes % MAX_CHARACTERS,
        "characters": characters,
        "character_offsets": offsets,
    }


def _offsets(counts: Sequence[int] | NDArray[np.int32]) -> NDArray[np.int64]:
    offsets = np.zeros(len(counts) + 1, np.int64)
    offsets[1:] = np.cumsum(counts)
    return offsets
