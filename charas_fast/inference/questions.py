"""What a job asks a model about each input row, or why it asks nothing."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, starmap
from typing import Any, NamedTuple

from charas_fast.arguments import argument
from charas_fast.chunking import chunked
from charas_fast.data import limits
from charas_fast.data.aspects import find_mentions
from charas_fast.data.example import Example, is_bare, is_unnamed, lacks_place, quote
from charas_fast.data.in_memory import is_missing
from charas_fast.data.rows import NOTES, BadRow, ExampleRow, FileRow, LeftOutRow, Reason, as_text_alone, make_row
from charas_fast.data.tables.cells import parse_list
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.text.arrays import Span, offsets_of
from charas_fast.text.cleaning import cleaned
from charas_fast.text.languages import is_foreign
from charas_fast.topics.aspect_spellings import widen

logger = logging.getLogger(__name__)

FIELDS = ("text", "text_pair", "aspect", "start", "end")
NOTHING_NAMED = "(nothing named)"  # shown in place of an aspect
NONE_FOUND = "no aspect found"
NOT_ENGLISH = "text is not English"
TOO_MANY = "too many mentions of the aspects"

# What is held at a time, answered or not: enough to sort into even batches, little enough to keep a bar moving.
CHUNK_QUESTIONS, CHUNK_CHARACTERS = 2048, 200_000
# A file's chunks double from this, so that the bar of a small job moves too.
_FIRST_CHARACTERS = 12_500
PROMPTS_SHOWN = 5


class Question(NamedTuple):
    """An input row, or one mention in it."""

    asked: Example | str | None  # A string is a text alone, which a model that finds aspects searches.
    note: str | None = None  # why the model is not asked
    unread: BadRow | LeftOutRow | None = None  # the row, if it made no example
    columns: Mapping[str, Any] = {}
    line: int = 0
    number: int = 0  # of the input's row, counted from 1
    is_further: bool = False  # It is another mention in the text of the question before.
    prompt: str | None = None  # the question that its writer answered

    @property
    def fields(self) -> dict[str, Any]:
        """Those of an example, or what is left of them."""
        cells: Mapping[str, Any]
        if isinstance(self.asked, Example):
            cells = vars(self.asked)
        elif isinstance(self.unread, BadRow):
            cells = self.unread.cells
        else:
            cells = {"text": self.unread.text if self.unread else self.asked}
        return {name: cells.get(name) for name in FIELDS}


@dataclass(frozen=True)
class Questions:
    """A chunk of them, as a list for each field of `Question`."""

    asked: list[Any]
    notes: list[str | None]
    unread: list[BadRow | LeftOutRow | None]
    columns: list[Mapping[str, Any]]
    lines: list[int]
    numbers: list[int]
    is_further: list[bool]
    prompts: list[str | None]

    @classmethod
    def of(cls, questions: Sequence[Question]) -> "Questions":
        return cls(*map(list, zip(*questions, strict=True))) if questions else cls.about([])

    @classmethod
    def about(cls, asked: list[Any], first_line: int = 0, prompts: Sequence[str | None] = ()) -> "Questions":
        """Texts or examples that are known to be sound."""
        count, lines = len(asked), [*range(first_line, first_line + len(asked))]
        unset: list[list[Any]] = [[None] * count, [None] * count, [{}] * count, lines, [0] * count, [False] * count]
        return cls(asked, *unset, [*prompts] or [None] * count)  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.asked)

    def __iter__(self) -> Iterator[Question]:
        return starmap(Question, zip(*self._lists, strict=True))

    def __getitem__(self, at: int) -> Question:
        return Question(*[own[at] for own in self._lists])

    def __setitem__(self, at: int, question: Question) -> None:
        for own, value in zip(self._lists, question, strict=True):
            own[at] = value

    def part(self, start: int, end: int) -> "Questions":
        return Questions(*[own[start:end] for own in self._lists])

    @cached_property
    def texts(self) -> list[Any]:
        """A bad row's may be anything."""
        each = enumerate(self.asked)
        return [own if type(own) is str else own.text if own else self[at].fields["text"] for at, own in each]

    def put_to(self, traits: ModelTraits) -> "Questions":
        """As this model can take them: with a note for each that it cannot answer.

        One that reads no questions gets none. By now a job has refused any that its user stated.
        """
        asked, notes, prompts = list(self.asked), list(self.notes), self.prompts
        if not traits.reads_questions and any(prompts):
            asked = [replace(own, question=None) if type(own) is Example else own for own in asked]
            prompts = [None] * len(self)
        for at, own in enumerate(asked):
            if type(own) is str and traits.finds_aspects:
                if (
                    notes[at] and notes[at] == NOTES[Reason.NO_ASPECT]
                ):  # Its file lists none, but the model may find some.
                    notes[at] = None
            elif not notes[at]:
                asked[at] = Example(own, question=prompts[at]) if type(own) is str else own
                notes[at] = _obstacle(asked[at], traits)
        return replace(self, asked=asked, notes=notes, prompts=prompts)

    @property
    def _lists(self) -> tuple[list[Any], ...]:
        return (
            self.asked,
            self.notes,
            self.unread,
            self.columns,
            self.lines,
            self.numbers,
            self.is_further,
            self.prompts,
        )


class TermSearch:
    """Terms to look for in texts that have no aspect, with their synonyms, and in English their singulars and plurals.

    `battery life` is one mention, though `battery` is a term too.
    """

    def __init__(self, aspects: str | Iterable[str], synonyms: Mapping[str, str] | None = None) -> None:
        self.terms = split_terms(aspects)
        self._in_english, self._in_others = (widen(self.terms, synonyms or {}, plurals=own) for own in (True, False))

    def questions(self, question: Question, text: str) -> list[Question]:
        terms = self._in_others if is_foreign(text) else self._in_english
        spans = _outermost({span for term in terms for span in find_mentions(text, term)})
        spans = spans and (_read_among(text, spans, any_language=False) or _read_among(text, spans, any_language=True))
        if not spans:
            return [question._replace(note="mentions none of the aspects")]
        if len(spans) > limits.ASPECTS:
            return [question._replace(note=f"{TOO_MANY}: {len(spans):,}; the limit is {limits.ASPECTS:,}")]
        return [
            question._replace(asked=Example(text, None, *span, question=question.prompt), note=None, is_further=at > 0)
            for at, span in enumerate(spans)
        ]


def _read_among(text: str, spans: list[Span], *, any_language: bool) -> list[Span]:
    """Not those in a link or an unticked option, nor in both a review and its translation."""
    read = cleaned(text, any_language=any_language)
    return [span for span in spans if read.reads(*span)]


def search_for(aspects: str | Iterable[str] | None, synonyms: Mapping[str, str] | None = None) -> TermSearch | None:
    return None if aspects is None else TermSearch(aspects, synonyms)


def split_terms(aspects: str | Iterable[str]) -> list[str]:
    """The terms of a list, or of a string with commas between them."""
    listed = aspects.split(",") if isinstance(aspects, str) else map(str, aspects)
    if terms := [term.strip() for term in listed if term.strip()]:
        return terms
    raise InputError(f"{argument('aspects')} names no term; list some, as in {argument('aspects', ['fan', 'battery'])}")


def questions_for(rows: Iterable[FileRow], search: TermSearch | None = None) -> Iterator[Question]:
    """A question a row, in order. With a search, a text with no aspect of its own makes one for each mention."""
    for row in rows:
        asked: Example | str | None = None
        note: str | None = None
        prompt = row.question
        unread: BadRow | LeftOutRow | None = None
        if type(row) is ExampleRow:
            asked = str(row.example.text) if is_bare(row.example) else row.example  # It may be NumPy's.
            prompt = row.example.question
        elif isinstance(row, BadRow):
            note, unread = row.cause, row
        elif isinstance(row, LeftOutRow) and row.reason in NOTES:
            note, unread = NOTES[row.reason], row
            if row.reason is Reason.NO_ASPECT and isinstance(as_text_alone(row), ExampleRow):
                asked = row.text
        else:  # It repeats a row that is answered, or is no part of the data.
            continue
        if type(asked) is str and "opinions" in row.columns and (unnamed := _listed_opinion(asked, row.columns)):
            asked, note = replace(unnamed, question=prompt), None
        question = Question(asked, note, unread, row.columns, row.line, row.number, prompt=prompt)
        if search and type(asked) is str:
            yield from search.questions(question, asked)
        else:
            yield question


def in_chunks(questions: Iterable[Question]) -> Iterator[Questions]:
    return map(Questions.of, chunked(questions, characters_in, CHUNK_QUESTIONS, CHUNK_CHARACTERS, _FIRST_CHARACTERS))


def examples_in_chunks(examples: Iterable[Example]) -> Iterator[Questions]:
    return map(Questions.about, chunked(examples, lambda example: len(example.text), CHUNK_QUESTIONS, CHUNK_CHARACTERS))


def texts_in_chunks(
    texts: list[Any], odd: Mapping[int, Question], prompts: Sequence[str | None] = ()
) -> Iterator[Questions]:
    """Texts alone, with no object for each. `odd` has the questions for those that are not simply a sound text."""
    sizes = offsets_of([*map(len, ["" if at in odd else text for at, text in enumerate(texts)])])
    end = 0
    while (start := end) < len(texts):
        end = min(
            int(sizes.searchsorted(sizes[start] + CHUNK_CHARACTERS, "right")), start + CHUNK_QUESTIONS, len(texts)
        )
        questions = Questions.about(texts[start:end], start, prompts[start:end])
        for at in filter(odd.__contains__, range(start, end)):
            questions[at - start] = odd[at]
        yield questions


def one_each(question: Any, texts: list[Any]) -> list[str | None]:
    """Each text's question. A blank one, or a frame's NaN, is none; an `Example` among the texts brings its own."""
    if question is None:
        return [text.question if isinstance(text, Example) else None for text in texts]
    if isinstance(question, str) or not isinstance(question, Iterable):
        return one_each([question], [""]) * len(texts)
    if len(each := list(question)) != len(texts):
        cause = f"has {len(each):,} questions for {len(texts):,} texts"
        raise InputError(f"{argument('question')} {cause}; give one string, or one for each text")
    return [None if is_missing(own) else Example("-", question=own).question for own in each]


def tell_questions(prompts: Iterable[str | None]) -> None:
    """A question changes the answers, and a user may not know that a heading is one."""
    if shown := [*islice(filter(None, dict.fromkeys(prompts)), PROMPTS_SHOWN + 1)]:
        listed = ", ".join(map(quote, shown[:PROMPTS_SHOWN])) + ", ..." * (len(shown) > PROMPTS_SHOWN)
        logger.info(
            "The texts are read as answers to %s. To read them alone, pass %s.", listed, argument("question", "")
        )


def characters_in(question: Question) -> int:
    """Those of its text, if the model may be asked about it."""
    asked = question.asked
    if asked is None or (question.note and not question.unread):
        return 0
    return len(asked if isinstance(asked, str) else asked.text)


def _obstacle(example: Example, traits: ModelTraits) -> str | None:
    if is_bare(example) and traits.task in ("aspect", "pair"):
        return "no aspect" if traits.task == "aspect" else "no text_pair"
    if is_unnamed(example) and not traits.finds_opinions:
        return NOTES[Reason.NULL_TARGET]
    if lacks_place(example) and traits.pairing == "span":
        return "the aspect is not a word of the text"
    return None


def _listed_opinion(text: str, columns: Mapping[str, Any]) -> Example | None:
    """A row that `predict` wrote about nothing named. To search its text again would repeat the text's other rows."""
    cell = columns.get("opinions")
    with suppress(InputError):  # It is then a user's own column of that name.
        listed = parse_list(cell) if isinstance(cell, str) and cell.startswith("[{") else cell
        if isinstance(listed, list) and all(isinstance(item, dict) for item in listed):
            row = make_row(0, text, opinions=listed)
            return row.example if isinstance(row, ExampleRow) and is_unnamed(row.example) else None
    return None


def _outermost(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    kept: list[tuple[int, int]] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or end > kept[-1][1]:
            kept.append((start, end))
    return kept
