"""From ranges of pieces to all that an engine needs for one batch: words, tags, constructions and spellings.

csrc/text/prepare.h does the work, without the GIL. `PlainPreparer` is its reference, and runs where it was not built.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from charas_fast.text import native
from charas_fast.text.arrays import Floats, Groups, Indices, Ranges, as_ranges, offsets_of
from charas_fast.text.constructions import MAX_GAP, Inventory, mixing_weights
from charas_fast.text.settings import TextSettings
from charas_fast.text.spelling import Spellings, speller
from charas_fast.text.tags import Unit, fold_noun_phrases, load_lexicon, tag_words
from charas_fast.text.tokens import Pieces, Template, Tokeniser
from charas_fast.text.windows import ASPECT_WINDOW, cover, window_for
from charas_fast.text.words import CLITICS, ELIDED, STOPS, Word, WordSplitter, words_at

# An encoder row is five numbers: two ranges of pieces, and one of these forms.
FIRST, SECOND, FORM = slice(0, 2), slice(2, 4), 4
A_ALONE, B_ALONE, B_WITHIN_A, B_AFTER_A = range(4)  # The last two have B in the second range.


class PackedTexts(NamedTuple):
    """One batch, with no padding. A row that several examples share is here once.

    A passage is a run of pieces that the head reads by itself. A row has one, or two if its B follows its A.
    """

    rows: Groups  # each encoder row's piece ids, special ones included
    piece_types: Indices | None  # [pieces]; None if the encoder takes no token types
    word_pieces: Groups  # each word's places among the pieces
    passage_offsets: Indices  # [passages + 1], over words

    sources: Groups  # the words that each word's construction vector mixes
    source_weights: Floats

    spellings: Spellings  # the distinct ones
    word_spellings: Indices  # [words]

    a: Groups  # each example's words
    b: Groups

    # The way back to the text.
    row_passages: Indices  # the first passage of each row that was planned
    word_bounds: Ranges  # each word's pieces, counted in its passage
    is_stop: NDArray[np.bool_]  # [words]

    def word_ids(self) -> Groups:
        """Each word's piece ids."""
        return Groups(self.rows.members[self.word_pieces.members], self.word_pieces.offsets)

    def row_names(self) -> list[bytes]:
        """Equal, in any batch, for rows that the encoder cannot tell apart."""
        return [self.rows.members[start:end].tobytes() for start, end in pairwise(self.rows.offsets.tolist())]


class PlainPreparer:
    """In each method, `ids` are a batch's pieces, and ranges count in them."""

    def __init__(self, tokeniser: Tokeniser, template: Template, settings: TextSettings) -> None:
        self.words = WordSplitter(tokeniser, any_language=settings.reads_any_language)
        self.spell, self.inventory = speller(settings.alphabet), Inventory(settings.constructions)
        self._template, self._settings = template, settings

    def units(self, words: Sequence[Word]) -> list[Unit]:
        return fold_noun_phrases(tag_words([word.spelling for word in words], self._settings.tagger))

    def number_alike(self, ids: Indices, ranges: Ranges) -> Indices:
        """A number for each range, counting up from 0, and the same for those with the same pieces."""
        numbers: dict[bytes, int] = {}
        return np.array([numbers.setdefault(ids[a:b].tobytes(), len(numbers)) for a, b in ranges.tolist()], np.int64)

    def cover(self, ids: Indices, texts: Ranges, rooms: Indices) -> Groups:
        """Each text's windows, which hold all of it, in at most its room."""
        each = []
        for (start, end), room in zip(texts.tolist(), rooms.tolist(), strict=True):
            windows = [slice(0, end - start)]
            if end - start > room:
                words = self.words(ids[start:end].tolist())
                windows = cover(words, end - start, room, at_stops=self._settings.wide_windows)
            each.append([(start + window.start, start + window.stop) for window in windows])
        return Groups(as_ranges([*chain.from_iterable(each)]), offsets_of([*map(len, each)]))

    def focus(self, ids: Indices, texts: Ranges, aspects: Ranges, rooms: Indices) -> Ranges:
        """For each text that is longer than its room, the window around its aspect."""
        windows, words_in = [], cache(lambda start, end: self.words(ids[start:end].tolist()))
        for (start, end), (first, last), room in zip(texts.tolist(), aspects.tolist(), rooms.tolist(), strict=True):
            aspect, words = range(first - start, last - start), words_in(start, end)
            window = window_for(aspect, words, end - start, room, is_wide=self._settings.wide_windows)
            windows.append((start + window.start, start + window.stop))
        return as_ranges(windows)

    def pack(self, ids: Indices, rows: Indices, offsets: Indices) -> PackedTexts:
        """`offsets` say which of the rows are each example's."""
        planned, distinct, row_passages = rows.tolist(), dict[tuple[Pieces, ...], int](), []
        passages: list[list[Word]] = []
        for start, end, first, last, form in planned:
            key = tuple(tuple(ids[a:b].tolist()) for a, b in [(start, end), (first, last)][: 1 + (form == B_AFTER_A)])
            if key not in distinct:
                distinct[key] = len(passages)
                passages += map(self.words, key)
            row_passages.append(distinct[key])
        passage_offsets = offsets_of([*map(len, passages)])
        own = [range(*ends) for ends in pairwise(passage_offsets.tolist())]

        a: list[list[int]] = [[] for _ in offsets[1:]]
        b: list[list[int]] = [[] for _ in offsets[1:]]
        for example, ends in enumerate(pairwise(offsets.tolist())):
            for row in range(*ends):
                (start, _, first, last, form), passage = planned[row], row_passages[row]
                (b if form == B_ALONE else a)[example] += own[passage]
                if form == B_AFTER_A:
                    b[example] += own[passage + 1]
                elif form == B_WITHIN_A:
                    aspect = words_at(passages[passage], range(first - start, last - start))
                    b[example] += [own[passage][word] for word in aspect]

        pieces, types, starts = self._joined(list(distinct))
        placed = [(word, start) for words, start in zip(passages, starts, strict=True) for word in words]
        mixes = [
            {span.start + source: weight for source, weight in mix.items()}
            for span, units in zip(own, map(self.units, passages), strict=True)
            for mix in mixing_weights(units, self.inventory.match([unit.symbol for unit in units]))
        ]
        numbers: dict[bytes, int] = {}
        spelt = [numbers.setdefault(self.spell(word.spelling), len(numbers)) for word, _ in placed]
        return PackedTexts(
            rows=pieces,
            piece_types=types,
            word_pieces=Groups.of([range(start + word.start, start + word.end) for word, start in placed]),
            passage_offsets=passage_offsets,
            sources=Groups.of([list(mix) for mix in mixes]),
            source_weights=np.array([weight for mix in mixes for weight in mix.values()], np.float32),
            spellings=Spellings.of(list(numbers)),
            word_spellings=np.array(spelt, np.int64),
            a=Groups.of(a),
            b=Groups.of(b),
            row_passages=np.array(row_passages, np.int64),
            word_bounds=as_ranges([word[1:] for word, _ in placed]),
            is_stop=np.array([word.spelling in STOPS for word, _ in placed], bool),
        )

    def _joined(self, rows: Sequence[tuple[Pieces, ...]]) -> tuple[Groups, Indices | None, list[int]]:
        """The rows' pieces, their token types, and each passage's first place among them."""
        joined, second_type = [*map(self._template.join, rows)], self._template.second_type
        pieces = Groups.of([ids for ids, _ in joined])
        types, passage_starts = np.zeros_like(pieces.members), []
        for (_, starts), (first, end) in zip(joined, pairwise(pieces.offsets.tolist()), strict=True):
            passage_starts += [first + start for start in starts]
            if len(starts) == 2:
                types[passage_starts[-1] : end] = second_type or 0
        return pieces, None if second_type is None else types, passage_starts


class NativePreparer(PlainPreparer):
    """The C++ asks the reference, once, what each piece spells; and about words beyond ASCII, which need Unicode."""

    def __init__(self, tokeniser: Tokeniser, template: Template, settings: TextSettings) -> None:
        super().__init__(tokeniser, template, settings)
        # The callbacks must not hold `self`: the collector cannot see a circle that runs through C++.
        spell, tagger, splitter = self.spell, settings.tagger, self.words

        def with_endings(surfaces: Sequence[Any]) -> list[tuple[Any, ...]]:
            ends = map(str.isalnum, [own[0][-1:] for own in surfaces])
            return [(*own, is_alphanumeric) for own, is_alphanumeric in zip(surfaces, ends, strict=True)]

        def describe_words(words: list[str]) -> list[tuple[bytes, str, str]]:
            """Each one's symbols, its tag as a passage's first word, and its tag elsewhere."""
            by_form = tagger if tagger == "lexicon" else "none"
            return [(spell(word), *tag_words([word, word], by_form)) for word in words]  # type: ignore[misc]

        self._native = native.kernels().Preparer(
            describe_pieces=lambda pieces: with_endings(splitter.surfaces(pieces)),
            describe_character=lambda pieces: with_endings([splitter.surface(*pieces)])[0],
            vocabulary_size=self.words.vocabulary_size,
            clitics=list(CLITICS),
            elided=list(ELIDED) if settings.reads_any_language else [],
            describe_words=describe_words,
            lexicon=_native_lexicon() if tagger == "lexicon" else None,
            tag_passage=(lambda words: tag_words(words, tagger)) if tagger == "perceptron" else None,
            constructions=self.inventory.triples(),
            max_gap=MAX_GAP,
            specials=(template.before, template.between, template.after),
            second_type=template.second_type or 0,
        )

    def number_alike(self, ids: Indices, ranges: Ranges) -> Indices:
        return native.kernels().number_alike(ids, ranges)

    def cover(self, ids: Indices, texts: Ranges, rooms: Indices) -> Groups:
        return Groups(*self._native.cover(ids, texts, rooms, self._settings.wide_windows))

    def focus(self, ids: Indices, texts: Ranges, aspects: Ranges, rooms: Indices) -> Ranges:
        return self._native.focus(ids, texts, aspects, rooms, self._settings.wide_windows, ASPECT_WINDOW)

    def pack(self, ids: Indices, rows: Indices, offsets: Indices) -> PackedTexts:
        made = self._native.pack(ids, rows, offsets)
        groups = {name: Groups(*made[name]) for name in ("rows", "word_pieces", "sources", "a", "b")}
        types = None if self._template.second_type is None else made["piece_types"]
        return PackedTexts(**made | groups | {"spellings": Spellings(*made["spellings"]), "piece_types": types})


def make_preparer(tokeniser: Tokeniser, template: Template, settings: TextSettings) -> PlainPreparer:
    return (NativePreparer if native.kernels() else PlainPreparer)(tokeniser, template, settings)


@cache
def _native_lexicon() -> Any:
    return native.kernels().Lexicon(load_lexicon())
