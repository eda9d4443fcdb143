"""Takes questions through a model as they stream, after a first pass that finds faults before the work."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from charas_fast.cli.heap import trim_heap
from charas_fast.cli.questions import Question, ask
from charas_fast.data import Example
from charas_fast.data.example import is_bare, lacks_place
from charas_fast.data.rows import ExampleRow, FileRow
from charas_fast.data.writing import check_fit
from charas_fast.errors import InputError

if TYPE_CHECKING:
    from charas_fast.inference import Prediction, Predictor

# What is held at a time, answered or not: enough to sort into even batches, little enough to keep a bar moving.
_CHUNK, _CHUNK_CHARACTERS = 2048, 200_000
# Chunks double from this, so that the bar of a small job moves too. Their extra padding costs a few seconds, once.
_FIRST_CHARACTERS = 12_500


@dataclass
class Survey:
    rows: int = 0  # questions
    columns: dict[str, None] = field(default_factory=dict)
    kinds: dict[tuple[bool, bool], Example] = field(default_factory=dict)  # the first example of each
    has_pairs: bool = False


def survey(records: Iterable[FileRow], terms: Sequence[str], *, for_workbook: bool = False) -> Survey:
    seen, has_texts_alone = Survey(), False
    for record in records:
        has_texts_alone |= not isinstance(record, ExampleRow) or is_bare(record.example)
        for question in ask([record], terms):
            seen.rows += 1
            seen.columns.update(dict.fromkeys(question.columns))
            seen.has_pairs |= question.fields["text_pair"] is not None
            if (example := question.example) and not question.note:
                seen.kinds.setdefault((example.aspect is None, example.text_pair is None), example)
            if for_workbook:
                check_fit(seen.rows + 1, [*question.fields.values(), *question.columns.values()])
    if terms and not has_texts_alone:
        raise InputError("--aspects is for texts alone, and every text here comes with its aspect or its pair")
    return seen


def check_kinds(seen: Survey, predictor: "Predictor", terms: Sequence[str]) -> None:
    """Refuse an input of another kind than the model judges. Texts alone may stand among aspects or pairs."""
    from charas_fast.inference.tasks import check_task

    task, examples = predictor.model.config.task, seen.kinds.values()
    if terms and task not in (None, "aspect"):
        raise InputError(f"--aspects needs a model that judges aspects, and this one judges a whole {task}")
    paired = [example for example in examples if not is_bare(example)]
    for example in paired if paired or predictor.finds_aspects else examples:
        check_task(example, task)


def answer(predictor: "Predictor", questions: Iterable[Question]) -> Iterator[tuple[Question, list["Prediction"]]]:
    """Each question with its prediction, or all the aspects found in its text. With none, its note says why."""
    for chunk in _chunks(_answerable(question, predictor) for question in questions):
        examples = [question.example for question in chunk if question.example]
        texts = [example.text for example in examples if _is_searched(example, predictor)]
        found = iter(predictor.find(texts) if texts else ())
        judged = predictor.stream(example for example in examples if not _is_searched(example, predictor))
        for question in chunk:
            if not question.example:
                yield question, []
            elif not _is_searched(question.example, predictor):
                yield question, [next(judged)]
            elif aspects := next(found):
                yield question, aspects
            else:
                yield question.declined("no aspect found"), []


def _chunks(questions: Iterable[Question]) -> Iterator[list[Question]]:
    chunk: list[Question] = []
    characters, room = 0, _FIRST_CHARACTERS
    for question in questions:
        chunk.append(question)
        characters += len(question.example.text) if question.example else 0
        if len(chunk) == _CHUNK or characters > room:
            yield chunk
            chunk, characters, room = [], 0, min(2 * room, _CHUNK_CHARACTERS)
            trim_heap()
    if chunk:
        yield chunk


def _is_searched(example: Example, predictor: "Predictor") -> bool:
    return predictor.finds_aspects and is_bare(example)


def _answerable(question: Question, predictor: "Predictor") -> Question:
    example, config = question.example, predictor.model.config
    if not example or _is_searched(example, predictor):
        return question
    if question.note:
        return question.declined(question.note)
    if is_bare(example) and config.task in ("aspect", "pair"):
        return question.declined("no aspect" if config.task == "aspect" else "no text_pair")
    if lacks_place(example) and config.pairing == "span":
        return question.declined("the aspect is not a word of the text")
    return question
