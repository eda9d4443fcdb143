"""A few fixed shapes for batches, and the dummy texts that fill a batch out to one.

A CUDA graph replays one shape, and in bf16 a CPU compiles a kernel for each new one. Dummy groups read real members,
nothing real reads a dummy, and no dummy has a label. So the real outputs and all gradients stay as they were.
"""

from collections.abc import Iterator
from functools import cache
from math import ceil
from typing import NamedTuple

import numpy as np

from charas_fast.models.inputs import Arrays
from charas_fast.nn.loss import NO_LABEL
from charas_fast.text.arrays import Indices, offsets_of, owners_of, places_within
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import B_AFTER_A, FORM
from charas_fast.text.sampler import longest_first
from charas_fast.text.tokens import Template

Sizes = dict[str, int]  # of each dimension named below, and "longest"

# What each array's last dimensions count. Any before those are fixed.
_COUNTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("input_ids", "token_type_ids", "slots", "positions"), ("pieces",)),
    **dict.fromkeys(("sources", "source_weights"), ("sources",)),
    **dict.fromkeys(("node_symbols", "node_positions"), ("nodes",)),
    **dict.fromkeys(("words", "is_real", "buckets"), ("links", "candidates")),
    **dict.fromkeys(("is_span", "is_known"), ("words", "", "")),
    **{name: (name,) for name in ("characters", "a_words", "b_words", "opinion_words")},
    **dict.fromkeys(("spellings", "fused_words"), ("fused_words",)),
    "pieces": ("word_pieces",),
    "aspect_tags": ("words",),
    "request_weights": ("words", ""),
    "labels": ("examples",),
    "is_aspect": ("links", "targets"),
}
# What each vector of offsets counts, and what its groups hold.
_GROUPS = {
    "row_offsets": ("rows", "pieces"),
    "piece_offsets": ("words", "word_pieces"),
    "passage_offsets": ("passages", "words"),
    "source_offsets": ("words", "sources"),
    "character_offsets": ("spellings", "characters"),
    "a_offsets": ("examples", "a_words"),
    "b_offsets": ("examples", "b_words"),
    "opinion_offsets": ("links", "opinion_words"),
}
_DUMMY_SIZE = 32  # members, unless the dummy groups are too few. A GPU walks through a group's members in turn.
_TILE_ROWS = 32  # AMX computes as many at once.
_SOURCES_A_PIECE = 24  # Long reviews have about 20.


class Bucket(NamedTuple):
    pieces: int
    longest: int

    @property
    def real_rows(self) -> int:
        """Attention starts a block for each 128 pieces that a row may have, so long rows are allowed fewer."""
        return self.pieces * 128 // (12 * self.longest)

    @cache  # noqa: B019  There are twelve.
    def sizes(self) -> Sizes:
        pieces, longest = self
        counts = dict.fromkeys(("pieces", "word_pieces", "words", "fused_words", "spellings", "b_words"), pieces)
        rows = self.real_rows + pieces // longest  # Dummy ones could fill it all.
        counts |= {"rows": rows, "passages": 2 * rows, "sources": _SOURCES_A_PIECE * pieces}
        counts |= {"characters": 4 * pieces, "nodes": min(2 * pieces, 4096), "a_words": 8 * pieces}
        counts |= {"examples": pieces // 2, "links": pieces // 8, "opinion_words": pieces}
        return counts | {"longest": longest, "candidates": longest, "targets": 1 + longest}


BUCKETS = sorted(
    [Bucket(pieces, 128) for pieces in (256, 512, 1024, 2048, 4096, 8192, 12288, 16384)]
    + [Bucket(pieces, 512) for pieces in (1024, 4096, 8192, 16384)]
)


def cut_for_buckets(plans: Plans, batch_size: int, template: Template) -> Iterator[Indices]:
    """The examples of each batch, longest first. All but the last fill a largest bucket, if `batch_size` lets them."""
    groups, lengths, rows = longest_first(plans, batch_size, BUCKETS[-1].pieces // 2)
    has_pairs = (plans.rows[:, FORM] == B_AFTER_A).any()
    lengths = lengths + len(template.before) + len(template.after) + len(template.between) * has_pairs
    totals, first = [offsets_of(rows * lengths), offsets_of(rows), groups.offsets], 0
    largest = [bucket for bucket in BUCKETS if bucket.pieces == BUCKETS[-1].pieces]
    while first < len(rows):
        bucket = next((bucket for bucket in largest if lengths[first] <= bucket.longest), BUCKETS[-1])
        each = zip(totals, (bucket.pieces, bucket.real_rows, batch_size), strict=True)
        end = max(first + 1, min(int(total.searchsorted(total[first] + room, "right")) - 1 for total, room in each))
        yield groups.members[groups.offsets[first] : groups.offsets[end]]
        first = end


def measure(arrays: Arrays) -> Sizes:
    """Of a batch whose ids are padded, as `as_arrays` gives them."""
    sizes = {"longest": arrays["input_ids"].shape[1]}
    for name, values in arrays.items():
        if name in _GROUPS:
            sizes[_GROUPS[name][0]] = len(values) - 1
        elif name in _COUNTS and not name.endswith("_ids"):
            each = zip(_COUNTS[name], values.shape[-len(_COUNTS[name]) :], strict=True)
            sizes |= {counted: size for counted, size in each if counted}
    return sizes


def bucket_for(sizes: Sizes) -> Bucket | None:
    """The smallest that holds the batch."""
    return next((bucket for bucket in BUCKETS if _holds(bucket.sizes(), sizes)), None)


def rounded(sizes: Sizes) -> Sizes:
    """With the rows of each product rounded up to one of a few counts."""

    def up(count: int, bits: int) -> int:
        return count + -count % max(_TILE_ROWS, 2 ** max(0, count.bit_length() - bits))

    room = sizes | {name: up(sizes[name], 3) for name in ("words", "fused_words", "nodes", "characters", "examples")}
    room["pieces"] = up(sizes["pieces"], 5)
    room["rows"] += ceil((room["pieces"] - sizes["pieces"]) / sizes["longest"])
    return room | {"passages": sizes["passages"] + 1, "spellings": sizes["spellings"] + 1}


def filled(arrays: Arrays, room: Sizes, padding: int) -> Arrays:
    """The batch at those sizes, with its ids packed in one row. Dummy rows are of the piece `padding`."""
    fillers = {"input_ids": padding, "positions": 0, "labels": NO_LABEL, "aspect_tags": NO_LABEL}
    batch = dict(arrays)
    for name, values in arrays.items():
        if name in _GROUPS:
            groups, members = (room[counted] for counted in _GROUPS[name])
            most = room["longest"] if name == "row_offsets" else members
            batch[name] = _with_dummy_groups(values, groups, members, most)
        elif name in _COUNTS and values.ndim == 1 and name not in fillers:
            # Repeated, since a GPU sums the gradients of equal indices in turn.
            batch[name] = np.resize(values, room[_COUNTS[name][0]])
        elif name in _COUNTS:
            values = values.reshape(1, -1)[:, arrays["slots"]] if name.endswith("_ids") else values
            counts = ("",) * (values.ndim - len(_COUNTS[name])) + _COUNTS[name]
            shape = [room[counted] if counted else size for counted, size in zip(counts, values.shape, strict=True)]
            batch[name] = np.full(shape, fillers.get(name, 0), values.dtype)
            batch[name][tuple(map(slice, values.shape))] = values
    offsets = batch["row_offsets"]
    batch["slots"] = owners_of(offsets) * room["longest"] + places_within(offsets)
    if "is_aspect" in batch:  # A dummy link can point only at nothing named, and rightly does.
        batch["is_aspect"][len(arrays["is_aspect"]) :, 0] = True
    return batch


def _holds(room: Sizes, sizes: Sizes) -> bool:
    if any(size > room[name] for name, size in sizes.items()):
        return False
    spare = {name: room[name] - size for name, size in sizes.items()}
    has_dummies = all(spare[groups] or not spare[members] for groups, members in _GROUPS.values() if groups in spare)
    return has_dummies and spare["pieces"] <= spare["rows"] * room["longest"]


def _with_dummy_groups(offsets: np.ndarray, groups: int, members: int, most: int) -> np.ndarray:
    if not (dummies := groups + 1 - len(offsets)):
        return offsets
    size = min(max(_DUMMY_SIZE, ceil((members - offsets[-1]) / dummies)), most)
    ends = np.minimum(offsets[-1] + size * np.arange(1, dummies + 1), members)
    return np.concatenate([offsets, ends], dtype=offsets.dtype)
