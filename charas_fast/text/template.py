"""Where a tokenizer puts its special pieces around one text, or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

Pieces = tuple[int, ...]


@dataclass(frozen=True)
class Template:
    """An encoder's input is `before + A + after`, or `before + A + between + B + after`."""

    before: Pieces
    between: Pieces
    after: Pieces
    padding: int
    second_type: int | None  # the token type of B and what follows it; None if the encoder takes no types

    @classmethod
    def of(cls, tokenizer: Any) -> "Template":
        pair = tokenizer("a", "b", split_special_tokens=True)  # as other threads may be encoding with it
        runs = groupby(zip(pair.sequence_ids(), pair["input_ids"], strict=True), key=lambda item: item[0])
        special: list[Pieces] = [(), (), ()]
        texts_seen = 0
        for sequence, run in runs:
            if sequence is None:
                special[texts_seen] = tuple(piece for _, piece in run)
            else:
                texts_seen += 1
        types = pair.get("token_type_ids")
        return cls(special[0], special[1], special[2], tokenizer.pad_token_id or 0, types[-1] if types else None)

    def join(self, parts: Sequence[Pieces]) -> tuple[Pieces, list[int]]:
        """One row of input for one or two texts, and where each text starts in it."""
        row, starts = self.before + parts[0], [len(self.before)]
        if len(parts) == 2:
            starts.append(len(row) + len(self.between))
            row += self.between + parts[1]
        return row + self.after, starts

    def split(self, row: Pieces, types: Sequence[int] | None) -> list[Pieces]:
        """The one or two texts in a row of input that has no padding."""
        start = len(self.before) if row[: len(self.before)] == self.before else 0
        end = len(row) - len(self.after) if row[len(row) - len(self.after) :] == self.after else len(row)
        width = len(self.between)
        for second in range(end, start + width - 1, -1):
            if row[second - width : second] != self.between:
                continue
            # Types, where there are any, tell the real separator from one that was typed into a text.
            if not (types and self.second_type) or (second < len(types) and types[second - 1] != types[second]):
                return [row[start : second - width], row[second:end]]
        return [row[start:end]]
