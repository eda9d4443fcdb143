"""Decides, for a whole batch, what the encoder reads for each example: its sentence, its windows, and its B."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, count, zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from charas_fast.data.aspects import find_candidates, locate
from charas_fast.data.example import Example, judged_span, quote, text_key
from charas_fast.errors import InputError
from charas_fast.text.arrays import NOWHERE, Groups, Indices, Ranges, as_ranges, offsets_of, owners_of, sizes_of
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import A_ALONE, B_AFTER_A, B_ALONE, B_WITHIN_A, make_preparer
from charas_fast.text.sentences import sentences_around, split_all
from charas_fast.text.settings import TextSettings
from charas_fast.text.tokens import Pieces, Template, Tokeniser, Tokens
from charas_fast.text.words import Word

logger = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)
TextKey = tuple[str, str | None]  # a text, and the question that it answers

_NO_SPAN = (NOWHERE, NOWHERE)
_AFTER_QUESTION = " ::"  # Models have learnt it.
_PAIRED_FORMS = {"span": B_WITHIN_A, "joint": B_AFTER_A}
_TEXTS_AT_ONCE = 1024
_NO_LIMIT = 2**31  # A tokenizer that has none says 10**30.


class Planner:
    """How a model reads texts. `max_length` is the most pieces in a row, special ones included."""

    def __init__(self, tokeniser: Tokeniser, template: Template, settings: TextSettings, max_length: int) -> None:
        self.tokeniser, self.template, self.settings, self.max_length = tokeniser, template, settings, max_length
        self.preparer = make_preparer(tokeniser, template, settings)

    def tokenise(self, texts: Sequence[str], *, is_parallel: bool = False) -> Tokens:
        reading = {"emoji_as_words": self.settings.reads_emoji, "any_language": self.settings.reads_any_language}
        return self.tokeniser.tokenise(texts, **reading, is_parallel=is_parallel)

    def words(self, texts: Sequence[str]) -> Iterator[list[Word]]:
        """Each text's words, as objects: for tools that look at them, not for a model."""
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            tokens = self.tokenise(texts[first : first + _TEXTS_AT_ONCE])
            yield from (self.preparer.words(ids.tolist()) for ids in np.split(tokens.ids, tokens.offsets[1:-1]))

    def plan_texts(
        self, texts: Sequence[str], questions: Sequence[str | None] = (), *, is_parallel: bool = False
    ) -> Plans:
        """Texts alone, or each with the question that it answers."""
        distinct, numbers = _numbered([*zip_longest(texts, questions)])
        none = np.full((len(texts), 2), NOWHERE)
        return self.plan_tokens(self._tokenise_keys(distinct, is_parallel), numbers, none[:, 0], none)

    def plan(self, examples: Sequence[Example], *, by_sentence: bool = False, is_parallel: bool = False) -> Plans:
        """With `by_sentence`, an example that has a place in its text is read in that sentence alone."""
        is_span = self.settings.pairing == "span"
        examples = [self._placed(example, by_sentence) for example in examples]
        spans = as_ranges([judged_span(example) or _NO_SPAN for example in examples])
        (keys, numbers), shifts = _numbered([*map(text_key, examples)]), np.zeros(len(spans), np.int64)
        if by_sentence:
            keys, numbers, shifts = self._narrowed(keys, numbers, spans)
            spans -= shifts[:, None]
        texts, tokens = [text for text, _ in keys], self._tokenise_keys(keys, is_parallel)
        if (is_unread := (spans[:, 0] != NOWHERE) & (_sizes(tokens.pieces_at(numbers, spans)) == 0)).any():
            # An aspect in a part that is passed over, such as a link, is judged in its text as that was given.
            again, places = _numbered([keys[number] for number in numbers[is_unread]])
            numbers[is_unread], whole = len(texts) + places, [text for text, _ in again]
            texts, tokens = texts + whole, tokens + self._with_questions(self.tokeniser.tokenise_as_given(whole), again)

        b_texts = [example.aspect or example.text_pair for example in examples]
        if unnamed := [at for at, b in enumerate(b_texts) if b is None and spans[at, 0] != NOWHERE]:
            self._shorten(tokens, numbers, spans, {at: examples[at] for at in unnamed}, shifts)
        seconds = np.full(len(examples), NOWHERE)
        if not is_span:
            for at in unnamed:
                b_texts[at] = texts[numbers[at]][slice(*spans[at])]
            distinct, places = _numbered([b for b in b_texts if b is not None])
            seconds[[b is not None for b in b_texts]] = len(texts) + places
            tokens += self.tokenise(distinct, is_parallel=is_parallel)
            # These pairings need the aspect's place only to cut a long text, and can do without it.
            is_long = _sizes(tokens.pieces_of(numbers)) > self._rooms(tokens, seconds)
            for at in (is_long & (spans[:, 0] == NOWHERE)).nonzero()[0]:
                spans[at] = judged_span(self._placed(examples[at], True)) or _NO_SPAN
            judged = zip(numbers.tolist(), b_texts, spans[:, 0].tolist(), strict=True)
            if any(start != NOWHERE and texts[text].count(b or "") > 1 for text, b, start in judged):
                _warn_of_mentions(self.settings.pairing)
        aspects = np.where(spans == NOWHERE, NOWHERE, tokens.pieces_at(numbers, spans))
        return self.plan_tokens(tokens, numbers, seconds, aspects, shifts)

    def split_batch(
        self, ids: NDArray[np.integer], is_real: NDArray[np.bool_], types: NDArray[np.integer] | None
    ) -> list[list[Pieces]]:
        """The one or two texts in each row of a plain tokenizer batch, padded on either side."""
        return [
            self.template.split(tuple(ids[at, kept].tolist()), None if types is None else types[at, kept].tolist())
            for at, kept in enumerate(is_real)
        ]

    def plan_pieces(self, rows: Sequence[Sequence[Pieces]]) -> Plans:
        """What `split_batch` gives."""
        tokens, texts = Tokens.of_pieces([*(row[0] for row in rows), *(row[-1] for row in rows)]), np.arange(len(rows))
        paired = texts[[len(row) == 2 for row in rows]]
        seconds, aspects = np.full(len(rows), NOWHERE), np.full((len(rows), 2), NOWHERE)
        if self.settings.pairing == "span":
            words = cache(self.preparer.words)
            for at in paired.tolist():
                aspects[at] = tokens.offsets[at] + _pieces_spelling(
                    words(rows[at][0]), words(rows[at][1]), _row_name(at)
                )
        else:
            seconds[paired] = len(rows) + paired
        return self.plan_tokens(tokens, texts, seconds, aspects)

    def plan_tokens(
        self, tokens: Tokens, texts: Indices, seconds: Indices, aspects: Ranges, shifts: Indices | None = None
    ) -> Plans:
        """Each example is one of the tokens' texts. It may have a second, and its aspect's pieces in the first."""
        pairing, name = self.settings.pairing, partial(_name, tokens, texts)
        first, second, rooms = tokens.pieces_of(texts), tokens.pieces_of(seconds), self._rooms(tokens, seconds)
        has_second, has_aspect = seconds != NOWHERE, aspects[:, 0] != NOWHERE
        if (is_cut := has_aspect & (_sizes(first) > rooms)).any():
            _refuse_first(
                is_cut & (_sizes(aspects) > rooms),
                lambda at: (
                    f"the aspect in {name(at)} has {_sizes(aspects)[at]} pieces, more than the encoder has room for"
                ),
            )
            first[is_cut] = self.preparer.focus(tokens.ids, first[is_cut], aspects[is_cut], rooms[is_cut])
        if pairing == "joint":
            _refuse_first(
                has_second & (_sizes(first) > rooms) & (rooms < self.max_length // 4),
                lambda at: (
                    f"{name(at)} and its second text have {_sizes(first)[at]} and {_sizes(second)[at]} pieces, and the "
                    f'encoder takes {self.max_length} in all; shorten the second, or use the pairing "siamese"'
                ),
            )

        # The parts to cover with windows: each example's text, and under "siamese" its second one too.
        is_paired = has_aspect if pairing == "span" else has_second
        is_part = np.stack([np.ones_like(has_second), has_second & (pairing == "siamese")], axis=1)
        owners, is_b = is_part.nonzero()
        windows, offsets = self.preparer.cover(tokens.ids, np.stack([first, second], axis=1)[is_part], rooms[owners])
        parts = owners_of(offsets)
        forms = is_b * B_ALONE if pairing == "siamese" else np.where(is_paired, _PAIRED_FORMS[pairing], A_ALONE)
        beside = (aspects if pairing == "span" else second) * (is_paired & (pairing != "siamese"))[:, None]
        rows = np.concatenate([windows, beside[owners[parts]], forms[parts, None]], axis=1)
        offsets = offsets[offsets_of(is_part.sum(1))]
        shifts = np.zeros_like(texts) if shifts is None else shifts
        return Plans(self.preparer, tokens, rows, offsets, texts, shifts, is_paired)

    def _tokenise_keys(self, keys: Sequence[TextKey], is_parallel: bool) -> Tokens:
        return self._with_questions(self.tokenise([text for text, _ in keys], is_parallel=is_parallel), keys)

    def _with_questions(self, tokens: Tokens, keys: Sequence[TextKey]) -> Tokens:
        """A question is read before its text, and so in a long text's first window alone."""
        questions, numbers = _numbered([question for _, question in keys])
        if not any(questions):
            return tokens
        asked = self.tokenise([question + _AFTER_QUESTION if question else "" for question in questions])
        return tokens.after(Groups(asked.ids, asked.offsets).take(numbers))

    def _placed(self, example: Example, wants_place: bool) -> Example:
        if not isinstance(example, Example):
            raise InputError(f"expected an Example, such as Example(text, aspect), got {quote(example)}")
        is_span = self.settings.pairing == "span"
        if is_span and example.text_pair is not None:
            raise InputError(f'the pairing "span" takes aspects; for the pair {quote(example.text)} use "joint"')
        if example.aspect is None or example.start is not None:
            return example
        return (
            locate(example) if is_span or (wants_place and find_candidates(example.text, example.aspect)) else example
        )

    def _narrowed(self, keys: list[TextKey], numbers: Indices, spans: Ranges) -> tuple[list[TextKey], Indices, Indices]:
        """The sentences that are judged, each example's, and where that starts. One with no place stays whole."""
        texts = [text for text, _ in keys]
        around = sentences_around(split_all(texts, any_language=self.settings.reads_any_language), numbers, spans)
        around[spans[:, 0] == NOWHERE] = 0, _NO_LIMIT
        each = zip(numbers.tolist(), around.tolist(), strict=True)
        return *_numbered([(texts[at][start:end], keys[at][1]) for at, (start, end) in each]), around[:, 0]

    def _shorten(
        self, tokens: Tokens, texts: Indices, spans: Ranges, unnamed: dict[int, Example], shifts: Indices
    ) -> None:
        """Opinions stand in an aspect's place. If no row has room for them: the first one, or how it begins."""
        chosen = np.array([*unnamed])
        pieces = tokens.pieces_at(texts[chosen], spans[chosen])
        is_long = _sizes(pieces) > self._room(_sizes(pieces))
        for at, first in zip(chosen[is_long], pieces[is_long, 0], strict=True):
            latest, opinions = tokens.spans[first + self.max_length // 3, 1], unnamed[at].opinions
            spans[at, 1] = min(opinions[0].end - shifts[at], latest) if opinions else latest

    def _rooms(self, tokens: Tokens, seconds: Indices) -> Indices:
        return self._room(np.where(seconds == NOWHERE, NOWHERE, sizes_of(tokens.offsets)[seconds]))

    def _room(self, second_sizes: Indices) -> Indices:
        """The most pieces of a text that fit in one row, given the size of its B."""
        template, is_beside = self.template, (second_sizes != NOWHERE) & (self.settings.pairing == "joint")
        whole = min(self.max_length, _NO_LIMIT) - len(template.before) - len(template.after)
        return whole - (len(template.between) + second_sizes) * is_beside


def _numbered(texts: Sequence[Key]) -> tuple[list[Key], Indices]:
    """The distinct texts, and each one's place among them."""
    places = dict(zip(dict.fromkeys(texts), count()))
    return list(places), np.fromiter(map(places.__getitem__, texts), np.int64, len(texts))


def _sizes(ranges: Ranges) -> Indices:
    return ranges[:, 1] - ranges[:, 0]


def _refuse_first(is_faulty: NDArray[np.bool_], message: Callable[[int], str]) -> None:
    if is_faulty.any():
        raise InputError(message(int(is_faulty.argmax())))


def _name(tokens: Tokens, texts: Indices, example: int) -> str:
    return quote(tokens.characters.text(texts[example])) if len(tokens.characters.points) else _row_name(example)


def _row_name(row: int) -> str:
    return f"row {row} of input_ids"


@cache
def _warn_of_mentions(pairing: str) -> None:
    logger.warning(
        'an aspect occurs more than once in its text; unlike "span", "%s" cannot tell which is meant', pairing
    )


def _pieces_spelling(text: Sequence[Word], aspect: Sequence[Word], place: str) -> Indices:
    """The pieces of the words that spell `aspect`, for a batch that has no offsets."""
    spellings, wanted = ([word.spelling.lower() for word in words] for words in (text, aspect))
    term = quote(" ".join(wanted))
    # Spaces are left out, since a tokenizer may split the aspect alone otherwise than in its text.
    mentions = [(first, last) for first, last, is_whole in _occurrences(spellings, wanted, "") if is_whole]
    if len(mentions) > 1:
        message = "%s: the aspect %s occurs %d times; taking the first (an Example with offsets can name another)"
        logger.warning(message, place, term, len(mentions))
    if not mentions:
        mentions = [(first, last) for first, last, _ in _occurrences(spellings, wanted, " ")]
        if len(mentions) != 1:
            raise InputError(
                f'{place}: the aspect {term} is not among the words of its text, which the pairing "span" needs; '
                "was the text truncated?"
            )
        inside = quote(" ".join(spellings[mentions[0][0] : mentions[0][1] + 1]))
        logger.warning("%s: the aspect %s is not a word of its text; taking %s, which holds it", place, term, inside)
    return np.array([text[mentions[0][0]].start, text[mentions[0][1]].end])


def _occurrences(words: Sequence[str], wanted: Sequence[str], space: str) -> Iterator[tuple[int, int, bool]]:
    """Each one's first and last word, and whether it starts and ends between words."""
    joined, term = space.join(words), space.join(wanted)
    starts = [0, *accumulate(len(word) + len(space) for word in words)]
    at = joined.find(term) if term else -1
    while at >= 0:
        first, after = bisect_right(starts, at) - 1, bisect_left(starts, at + len(term))
        yield first, after - 1, (starts[first], starts[after]) == (at, at + len(term))
        at = joined.find(term, at + 1)
