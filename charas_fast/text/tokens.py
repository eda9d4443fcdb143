"""The encoder's tokenizer, as much of it as reading texts needs, and where it puts its special pieces."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer, processors
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from charas_fast.text import native
from charas_fast.text.arrays import Characters, Groups, Indices, Ranges, Span, offsets_of, owners_of
from charas_fast.text.cleaning import rewritten_among

Pieces = tuple[int, ...]

_WORTH_SHARING = 1000  # characters
# The tokenizer makes a tuple for each piece's span, and 700 at a time would set off Python's garbage collector.
_FEW_RUNS = re.compile(".{1,1000}(?<= )|[^ ]+ ", re.DOTALL)
_TRIMS_OFFSETS = processors.ByteLevel | processors.RobertaProcessing | processors.Sequence
_IDS, _SPANS = attrgetter("ids"), attrgetter("offsets")


class _Split(NamedTuple):
    """In the place of an `Encoding`."""

    ids: list[int]
    offsets: list[Span]


@dataclass(frozen=True, eq=False)
class Tokens:
    """Some texts' pieces, with no special ones. Those of a plain tokenizer batch have no characters."""

    ids: Indices  # [pieces]
    offsets: Indices  # [texts + 1]
    spans: Ranges  # [pieces]: its characters, counted in its own text as that was given
    characters: Characters

    @classmethod
    def of_pieces(cls, texts: Sequence[Sequence[int]]) -> "Tokens":
        ids, offsets = Groups.of(texts)
        return cls(ids, offsets, np.zeros((len(ids), 2), np.int64), Characters.of([]))

    def __add__(self, other: "Tokens") -> "Tokens":
        def joined(first: Indices, second: Indices) -> Indices:
            return np.concatenate([first, second[1:] + first[-1]])

        ours, theirs = self.characters, other.characters
        characters = Characters(np.concatenate([ours.points, theirs.points]), joined(ours.offsets, theirs.offsets))
        ids, spans = np.concatenate([self.ids, other.ids]), np.concatenate([self.spans, other.spans])
        return Tokens(ids, joined(self.offsets, other.offsets), spans, characters)

    def after(self, contexts: Groups) -> "Tokens":
        """With some pieces before each text's. They have no characters, so that nothing is found in them."""
        places = self.offsets[owners_of(contexts.offsets)]
        ids, spans = np.insert(self.ids, places, contexts.members), np.insert(self.spans, places, 0, axis=0)
        return Tokens(ids, self.offsets + contexts.offsets, spans, self.characters)

    def pieces_of(self, texts: Indices) -> Ranges:
        return self.offsets[texts[:, None] + (0, 1)]

    def pieces_at(self, texts: Indices, spans: Ranges) -> Ranges:
        """The pieces that each span of characters touches in its text; none if the tokenizer drops them all."""
        (starts, ends), keys = self._edges, (texts[:, None] << 32) + spans
        first = ends.searchsorted(keys[:, 0], "right")
        return np.stack([first, np.maximum(first, starts.searchsorted(keys[:, 1]))], axis=1)

    @cached_property
    def _edges(self) -> Indices:
        return np.sort((owners_of(self.offsets) << 32) + self.spans.T, kind="stable")


@dataclass(frozen=True)
class Tokeniser:
    """It adds no special pieces, and a "[SEP]" or "</s>" that somebody typed is text like any other."""

    backend: Tokenizer
    unknown: int | None
    mask: int

    @classmethod
    def of(cls, tokenizer: Any) -> "Tokeniser":
        """From a fast tokenizer of transformers."""
        mask = tokenizer.unk_token_id if tokenizer.mask_token_id is None else tokenizer.mask_token_id
        return cls(tokenizer.backend_tokenizer, tokenizer.unk_token_id, mask)

    def tokenise(
        self,
        texts: Sequence[str],
        *,
        emoji_as_words: bool = False,
        any_language: bool = False,
        is_parallel: bool = False,
    ) -> Tokens:
        """Markup has no pieces. With `emoji_as_words`, an emoji that judges has those of an English word."""
        characters, read = Characters.of(texts), list(texts)
        rewritten = rewritten_among(texts, characters, emoji_as_words=emoji_as_words, any_language=any_language)
        for at, own in rewritten.items():
            read[at] = own.text
        if len(characters.points) >= _WORTH_SHARING and native.kernels() and self._splits_at_spaces():
            ids, offsets, spans = self._split_shared(Characters.of(read) if rewritten else characters)
        else:
            ids, offsets, spans = self._split(read, is_parallel=is_parallel)
        for at, own in rewritten.items():
            spans[offsets[at] : offsets[at + 1]] = own.as_given(spans[offsets[at] : offsets[at + 1]])
        return Tokens(ids, offsets, spans, characters)

    def tokenise_as_given(self, texts: Sequence[str]) -> Tokens:
        return Tokens(*self._split([*texts], is_parallel=False), Characters.of(texts))

    def pieces(self, text: str) -> list[int]:
        """Those of one text, which is not cleaned."""
        return self._plain(text, self._encode([text], is_parallel=False)[0]).ids

    def _encode(self, texts: list[str], *, is_parallel: bool) -> list[Encoding]:
        """Unlike `encode`, `encode_batch` lets go of the GIL. Given several texts, it takes every core."""
        backend = self.backend  # Its owner may have changed these settings.
        if backend.truncation or backend.padding or not backend.encode_special_tokens:
            backend.no_truncation()
            backend.no_padding()
            backend.encode_special_tokens = True
        encode = partial(backend.encode_batch, add_special_tokens=False)
        return encode(texts) if is_parallel else [*chain.from_iterable(map(encode, [[text] for text in texts]))]

    def _split(self, texts: list[str], *, is_parallel: bool) -> tuple[Indices, Indices, Ranges]:
        encodings: list[Any] = self._encode(texts, is_parallel=is_parallel)
        ids, offsets = Groups.of([*map(_IDS, encodings)])
        if len(special := self._is_special.take(ids, mode="clip").nonzero()[0]):
            for at in set((offsets.searchsorted(special, "right") - 1).tolist()):
                encodings[at] = self._plain(texts[at], encodings[at])
            ids, offsets = Groups.of([*map(_IDS, encodings)])
        edges = chain.from_iterable(chain.from_iterable(map(_SPANS, encodings)))
        return ids, offsets, np.fromiter(edges, np.int64, 2 * len(ids)).reshape(-1, 2)

    def _splits_at_spaces(self) -> bool:
        """Whether what stands between two spaces has the same pieces in any text, as with BERT's tokenizer."""
        backend = self.backend
        is_berts = isinstance(backend.normalizer, BertNormalizer | None) and isinstance(
            backend.pre_tokenizer, BertPreTokenizer
        )
        is_plain = isinstance(backend.model, WordPiece) and not isinstance(backend.post_processor, _TRIMS_OFFSETS)
        return is_berts and is_plain and len(backend.get_added_tokens_decoder()) == len(self._special)

    def _split_shared(self, characters: Characters) -> tuple[Indices, Indices, Ranges]:
        """As `_split`. Reviews repeat their words, so the tokenizer is given each distinct run between spaces once."""
        runs = native.kernels().SpacedRuns(*characters)
        parts = _FEW_RUNS.findall(runs.distinct().tobytes().decode("utf-32-le", "surrogatepass"))
        ids, offsets, spans = self._split(parts, is_parallel=False)
        return runs.expand(ids, spans + offsets_of([*map(len, parts)])[owners_of(offsets), None])

    def _plain(self, text: str, encoded: Encoding) -> _Split:
        pieces, spans = encoded.ids, encoded.offsets
        for at in reversed([at for at, piece in enumerate(pieces) if piece in self._special]):
            spelt = list(self._as_text(text, pieces[at], spans[at]))
            pieces[at : at + 1], spans[at : at + 1] = [piece for piece, _ in spelt], [span for _, span in spelt]
        return _Split(pieces, spans)

    @cached_property
    def _special(self) -> dict[int, str]:
        added = self.backend.get_added_tokens_decoder()
        return {piece: token.content for piece, token in added.items() if token.special}

    @cached_property
    def _is_special(self) -> NDArray[np.bool_]:
        """For each piece, up to one past the last special one."""
        return np.isin(np.arange(max(self._special, default=0) + 2), [*self._special])

    def _as_text(self, text: str, piece: int, span: Span) -> Iterator[tuple[int, Span]]:
        """A SentencePiece vocabulary holds its special pieces, and matches them whatever the settings. Spell them."""
        name, (start, end) = self._special[piece], span
        if piece == self.unknown and name not in unicodedata.normalize("NFKC", text[start:end]):
            yield piece, span
            return
        for at in range(start, end):
            for character in unicodedata.normalize("NFKC", text[at]).strip():
                known = self.backend.token_to_id(character)
                if (plain := self.unknown if known is None else known) is not None:
                    yield plain, (at, at + 1)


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
