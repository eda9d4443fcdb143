"""A job reads its input before the model does, so that a fault shows before the work. It keeps what it has read."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from charas_fast.arguments import argument
from charas_fast.data.example import Example, is_bare, is_unnamed
from charas_fast.data.ingest import GIVEN_LIST, Reader
from charas_fast.data.rows import ExampleRow, FileRow
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers
from charas_fast.inference.pipeline import Pipeline, Recall
from charas_fast.inference.questions import (
    PROMPTS_SHOWN,
    Questions,
    TermSearch,
    in_chunks,
    questions_for,
    tell_questions,
)
from charas_fast.inference.tasks import check_question, check_task
from charas_fast.spool import Spool
from charas_fast.terminal import track

_MOST_KEPT_BYTES = 1 << 30


@dataclass
class InputSummary:
    search: TermSearch | None
    stated_question: str | None = None  # as `ReadOptions` has it
    prompts: dict[str, None] = field(default_factory=dict)  # the first few questions that the texts answer
    questions: int = 0
    columns: dict[str, object] = field(default_factory=dict)  # Only their names and their order count.
    kinds: dict[tuple[bool, bool], Example] = field(default_factory=dict)  # the first example of each
    has_pairs: bool = False
    has_texts_alone: bool = False

    def chunks(self, rows: Iterable[FileRow]) -> Iterator[Questions]:
        """The rows' questions, each chunk counted in before it is given."""
        for questions in in_chunks(questions_for(map(self._noted, rows) if self.search else rows, self.search)):
            self.questions += len(questions)
            if len(self.prompts) <= PROMPTS_SHOWN:
                self.prompts |= dict.fromkeys(filter(None, questions.prompts))
            for names in dict.fromkeys(map(tuple, questions.columns)):
                self.columns |= dict.fromkeys(names)
            for asked, note in zip(questions.asked, questions.notes, strict=True):
                if type(asked) is str and not note and (True, True) not in self.kinds:
                    self.kinds[True, True] = Example(asked)
                elif type(asked) is Example and not note and not is_unnamed(asked):
                    self.kinds.setdefault((asked.aspect is None, asked.text_pair is None), asked)
            unread = (questions[at] for at, row in enumerate(questions.unread) if row)
            self.has_pairs |= (True, False) in self.kinds or any(own.fields["text_pair"] is not None for own in unread)
            yield questions

    def check_search(self) -> None:
        if self.search and not self.has_texts_alone:
            cause = "is for texts alone, and every text here comes with its aspect or its pair"
            raise InputError(f"{argument('aspects')} {cause}")

    def check_model(self, traits: ModelTraits) -> None:
        """Refuse a model that judges another kind of input. Texts alone may stand among aspects or pairs."""
        check_question(self.stated_question and next(iter(self.prompts), self.stated_question), traits)
        if self.search and traits.task not in (None, "aspect"):
            cause = f"needs a model that judges aspects, and this one judges a whole {traits.task}"
            raise InputError(f"{argument('aspects')} {cause}")
        paired = [example for example in self.kinds.values() if not is_bare(example)]
        for example in paired if paired or traits.finds_aspects else self.kinds.values():
            check_task(example, traits.task, takes_terms=True)

    def has_questions(self, traits: ModelTraits) -> bool:
        """Whether this model reads any."""
        return traits.reads_questions and bool(self.prompts)

    def _noted(self, row: FileRow) -> FileRow:
        self.has_texts_alone |= not isinstance(row, ExampleRow) or is_bare(row.example)
        return row


class CheckedInput:
    """An input that has passed its checks. Its questions wait in a temporary file, so that it is parsed once.

    One that is too large for that is read again, and must not have changed. `watch` sees each chunk in the first pass.
    `arrange` may join or part the rows, and `checked` stands for `reader.checked()` if the caller has begun on it.
    """

    def __init__(
        self,
        reader: Reader,
        search: TermSearch | None,
        *,
        watch: Callable[[Questions], None] = lambda _: None,
        arrange: Callable[[Iterable[FileRow]], Iterable[FileRow]] = iter,
        checked: Iterable[FileRow] | None = None,
    ) -> None:
        self._reader, self._arrange = reader, arrange
        self.summary = InputSummary(search, reader.options.stated_question)
        self._kept: Spool[Questions] | None = Spool(block=1)
        self._hashes = []
        for questions in self.summary.chunks(arrange(reader.checked() if checked is None else checked)):
            watch(questions)
            self._hashes.append(_hash_of(questions))
            self._keep(questions)
        self.summary.check_search()
        if reader.source.name == GIVEN_LIST:  # A caller's examples state their own.
            self.summary.stated_question = next(iter(self.summary.prompts), None)

    def answers(
        self, pipeline: Pipeline, description: str, *, shows_bar: bool = True, recall: Recall | None = None
    ) -> Generator[Answers, None, None]:
        """Close it if it is not read to its end: that stops its threads."""
        if self.summary.has_questions(pipeline.engine.traits):
            tell_questions(self.summary.prompts)
        answers = pipeline.answer(self._read_again() if self._kept is None else self._kept, recall)
        yield from track(
            answers, description, self.summary.questions, show=shows_bar, weigh=lambda own: len(own.questions)
        )

    def _keep(self, questions: Questions) -> None:
        try:
            if self._kept is not None:
                self._kept.append(questions)
                self._kept = self._kept if self._kept.size < _MOST_KEPT_BYTES else None
        except InputError:  # There is no room.
            self._kept = None

    def _read_again(self) -> Iterator[Questions]:
        chunks = in_chunks(questions_for(self._arrange(self._reader), self.summary.search))
        for questions, expected in zip_longest(chunks, self._hashes):
            if questions is None or _hash_of(questions) != expected:
                raise InputError(f"the input {self._reader.source.name} changed while it was read; run the job again")
            yield questions


def _hash_of(questions: Questions) -> int:
    return hash((*questions.asked, *questions.notes, *questions.lines, *questions.prompts, repr(questions.columns)))
