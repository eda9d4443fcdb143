"""What words mean, as vectors: from the encoder's input embeddings, and from a model that was taught topic vectors.

The embeddings tell subjects apart better than the layers of a model that was trained for sentiment alone.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from charas_fast.data.term_lists import fold
from charas_fast.engines.protocol import Engine, Pending
from charas_fast.text.arrays import Floats, Groups, owners_of

_WORD = re.compile(r"[^\W_]+(?:['\u2019-][^\W_]+)*")
_WORD_STARTS = ("\u2581", "\u0120")  # SentencePiece's mark, and byte-level BPE's
_MOST_WORDS = 24_000  # A vocabulary lists its common pieces first.
_SAMPLE = 5_000  # words, for finding the common directions
_COMMON_DIRECTIONS = 4  # of most variance, which are removed: they make unrelated words look alike
_NEIGHBOURS = 20
_SHORTEST_STEM, _LONGEST_WORD = 5, 30  # in letters
_AT_ONCE = 128  # terms, whose likeness to every word is 12 MB


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Meanings:
    """Vectors have length 1, or 0 for a term with no known piece. A term's does not depend on those beside it."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._pieces = engine, engine.piece_vectors()
        self._tokeniser = engine.planner.tokeniser
        self._whole = _whole_words(self._tokeniser.backend.get_vocab(with_added_tokens=False))
        self._words = words = np.asarray(self._pieces[list(self._whole.values())], np.float32)
        self._centre = words.mean(0)
        words -= self._centre
        sample = words[:: max(len(words) // _SAMPLE, 1)].copy()
        count = min(_COMMON_DIRECTIONS, min(words.shape) // 16)
        self._common = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :count].copy()
        for block in np.array_split(words, len(words) // _AT_ONCE + 1):  # in place, and within the cache
            block[:] = _coarse(unit(block - block @ self._common @ self._common.T))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._engine,)

    def plain(self, terms: Sequence[str]) -> Floats:
        """Each term's own vector, from the sum of its pieces: `[terms, D]`."""
        vectors = np.empty((len(terms), len(self._centre)), np.float32)
        for at, term in enumerate(terms):
            spelt = [piece for word in words_of(term) for piece in self._pieces_of(word)]
            own = (self._pieces[spelt] - self._centre).sum(0)
            vectors[at] = own - self._common @ (own @ self._common)
        return unit(vectors)

    def as_read(self, phrases: Sequence[str]) -> Floats:
        """Each phrase read as a text by itself, in the space of the rows' vectors: `[phrases, topic_size]`."""
        engine = self._engine.renewed()
        sums = np.zeros((len(phrases), engine.traits.topic_size), np.float32)
        if sums.size:
            plans = engine.planner.plan_texts(phrases)
            for rows in map(np.array, engine.cut(windows := plans.by_row(), engine.batch_size)):
                scores = engine.read(texts := windows.take(rows).pack(), with_vectors=True)
                vectors: Any = (scores.wait() if isinstance(scores, Pending) else scores).vectors
                words = Groups.of_ranges(*texts.passage_offsets[texts.row_passages[:, None] + (0, 1)].T)
                np.add.at(sums, owners_of(plans.offsets)[rows], words.means(vectors))
        return unit(sums)

    def widened(self, plain: Floats) -> Floats:
        """Each vector, half way to the mean of its nearest words, which evens out one word's accidents."""
        wide, count = plain.copy(), min(_NEIGHBOURS, len(self._words))
        known = np.flatnonzero(plain.any(1))
        for rows in np.array_split(known, len(known) // _AT_ONCE + 1):
            for at, likeness in zip(rows, _coarse(plain[rows]) @ self._words.T, strict=True):
                wide[at] += unit(self._words[likeness.argpartition(-count)[-count:]].sum(0))
        return unit(wide)

    def shared_out(self, vectors: Floats, count: int) -> Floats:
        """For each vector, the mean of its `count` nearest words among those that are no nearer to another."""
        likeness = _coarse(vectors) @ self._words.T
        nearest, means = likeness.max(0).clip(min=1), np.empty_like(vectors)
        for at, row in enumerate(likeness):
            own = np.flatnonzero(row >= nearest)
            means[at] = self._words[own[np.argsort(-row[own], kind="stable")[:count]]].sum(0)
        return unit(means)

    def _pieces_of(self, word: str) -> list[int]:
        """With its stem, weighing as they all do, if its pieces cut that up: `over ##pr ##ice ##d`, and `priced`."""
        pieces = [piece for piece in self._tokeniser.pieces(f" {word}") if piece != self._tokeniser.unknown]
        if len(pieces) < 3 or len(word) > _LONGEST_WORD:
            return pieces
        sizes = range(len(word) - 1, max(_SHORTEST_STEM, len(word) // 2) - 1, -1)
        stem = next(
            (self._whole[part] for size in sizes for part in (word[:size], word[-size:]) if part in self._whole), None
        )
        return pieces if stem is None or stem in pieces else [*pieces, *[stem] * len(pieces)]


def unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None].clip(min=1e-12)


def _coarse(vectors: Floats) -> Floats:
    """Unit vectors in whole numbers. Their products stay under 2**24, so fp32 adds them exactly in any order."""
    return np.rint(vectors * 2048)


def _whole_words(vocabulary: dict[str, int]) -> dict[str, int]:
    """The pieces that start a word and have three letters or more, in lower case; all pieces, if none does."""
    marked = {piece[1:]: at for piece, at in vocabulary.items() if piece.startswith(_WORD_STARTS)}
    starts = marked if len(marked) > len(vocabulary) // 10 else vocabulary
    words = {word: at for word, at in starts.items() if len(word) > 2 and word.isalpha() and word == word.lower()}
    return dict(sorted((words or vocabulary).items(), key=lambda pair: pair[1])[:_MOST_WORDS])
