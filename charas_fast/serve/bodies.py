"""From a request's body to the questions that `predict` would make of it, and from their answers to its rows."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from charas_fast.arguments import arguments_spelt
from charas_fast.data import limits as file_limits
from charas_fast.data.example import Example, is_bare, is_unnamed, quote
from charas_fast.data.json_text import to_json
from charas_fast.data.rows import BadRow, ExampleRow, FileRow
from charas_fast.data.tables.cells import check_nesting, placed_row
from charas_fast.data.tables.json_stream import DECODER, TOO_DEEP
from charas_fast.data.utf16_offsets import OffsetUnit
from charas_fast.data.writers.output_files import rename_apart
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import FIELDS, NOT_ENGLISH, Question, one_each, questions_for
from charas_fast.inference.tasks import a_finding_model, check_question, check_task
from charas_fast.jobs.output_rows import Row, RowMaker
from charas_fast.serve.admission import Limits
from charas_fast.serve.schemas import MOST_QUESTION_CHARACTERS, FindRequest, PredictRequest
from charas_fast.text.arrays import sizes_of
from charas_fast.topics.files import read_topics

Shape = TypeVar("Shape", FindRequest, PredictRequest)
Topics = tuple[tuple[str, tuple[str, ...]], ...]  # each name with its example terms

_TEXTS_SHARE = 1 / 4  # of the largest answer, which its rows' copies of their texts may take


class Asked(NamedTuple):
    questions: list[Question]
    topics: Topics
    warnings: list[str]


def texts_to_search(body: bytes, traits: ModelTraits, limits: Limits) -> Asked:
    if not traits.finds_aspects:
        raise InputError(f"this model cannot find aspects, as {a_finding_model()} can; send examples to /predict")
    request = _parsed(body, FindRequest, "texts", limits)
    each = zip(request.texts, _stated(request.question, request.texts, traits), strict=True)
    rows = _checked_rows("texts", [{"text": text, "question": question} for text, question in each], limits)
    return Asked(list(questions_for(rows)), _topics(request.topics), [])


def examples_to_judge(body: bytes, traits: ModelTraits, limits: Limits) -> Asked:
    request = _parsed(body, PredictRequest, "examples", limits)
    examples = [{name: getattr(given, name) for name in FIELDS} for given in request.examples]
    for fields in examples:  # As in a table, a blank cell is an absent one.
        fields |= {name: None for name in ("aspect", "text_pair") if not (fields[name] or "").strip()}
    others = [dict(given.model_extra or {}) for given in request.examples]
    for fields, own, stated in zip(examples, others, _stated(request.question, examples, traits), strict=True):
        is_own = request.question is None and traits.reads_questions and isinstance(own.get("question"), str)
        fields["question"] = own.pop("question") if is_own and own["question"].strip() else stated
    rows = _checked_rows("examples", examples, limits)
    questions = list(questions_for(replace(row, columns=own) for row, own in zip(rows, others, strict=True)))
    for question in questions:
        _check_kind(question, traits)
    places: defaultdict[str, list[str]] = defaultdict(list)
    for row in rows:
        for warning in row.warnings if isinstance(row, ExampleRow) else ():
            places[warning].append(f"examples[{row.line}]")
    return Asked(questions, _topics(request.topics), [f"{kind}: {', '.join(at)}" for kind, at in places.items()])


def found_body(predictor: Predictor, asked: Asked, parts: Sequence[Answers], limits: Limits) -> bytes:
    """As from `Predictor.find`, a text that is blank or has no aspects gets an empty list. One that the model cannot
    read gets a row with a note, or it would pass for a text that says nothing.
    """
    each = _rows(predictor, parts)
    results = [rows if has_answer or rows[0]["note"] == NOT_ENGLISH else [] for has_answer, rows in each]
    warnings, most = asked.warnings, int(limits.max_answer * _TEXTS_SHARE)
    if sum(len(to_json(rows[0]["text"]).encode()) * len(rows) for rows in results if rows) > most:
        warnings = [*warnings, f"the rows have no `text`, since the copies would take over {most:,} bytes"]
        for row in chain.from_iterable(results):
            del row["text"]
    if len(body := _body(results, warnings)) > limits.max_answer:
        raise InputError(f"the answer is over the limit of {limits.max_answer:,} bytes; send fewer texts at a time")
    return body


def judged_body(predictor: Predictor, asked: Asked, parts: Sequence[Answers], limits: Limits) -> bytes:
    """It has a row for each example, so the limits on the request bound it."""
    return _body([row for _, (row,) in _rows(predictor, parts)], asked.warnings)


def _body(results: Sequence[Any], warnings: Sequence[str]) -> bytes:
    return to_json({"results": results} | ({"warnings": warnings} if warnings else {})).encode()


def _rows(predictor: Predictor, parts: Sequence[Answers]) -> Iterator[tuple[bool, list[Row]]]:
    """Whether each question has an answer, and its rows."""
    questions = [question for answers in parts for question in answers.questions]
    maker = RowMaker(predictor.pipeline, has_pairs=any(own.fields["text_pair"] for own in questions), is_flat=False)
    if any(own.prompt for own in questions):
        maker.add_questions(None)
    # Left to name a client's keys itself, it would log them.
    maker.renamed = rename_apart([name for question in questions for name in question.columns], maker.names)
    for answers in parts:
        rows = maker.rows(answers)
        for count in sizes_of(answers.offsets).tolist():
            yield count > 0, list(islice(rows, count if 0 < count <= file_limits.ASPECTS else 1))


def _parsed(body: bytes, shape: type[Shape], key: str, limits: Limits) -> Shape:
    try:
        value = DECODER.decode(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"the body is not UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"the body is not valid JSON: {error}") from None
    except (ValueError, RecursionError):
        raise InputError(TOO_DEEP) from None
    if not isinstance(value, dict) or not isinstance(value.get(key), list):
        raise InputError(f'expected an object with a list, as in {{"{key}": [...]}}, not {quote(value)}')
    file_limits.check(len(value[key]), limits.max_texts, f"{key} in a request")
    check_nesting(value)
    if key == "examples":  # As for `Predictor.predict`, a string is a whole text.
        value[key] = [{"text": item} if isinstance(item, str) else item for item in value[key]]
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"][:1] == ("topics",):  # Each of its two forms has an error.
            forms = '["food", "staff"] or {"food": ["soup"]}'
            raise InputError(f"topics takes {forms}, with up to 100 names, terms for a name, and characters") from None
        if first["loc"][:1] == ("question",):
            forms = "a string" + ", or a list of them," * (key == "texts")
            raise InputError(f"question takes {forms} of up to {MOST_QUESTION_CHARACTERS:,} characters") from None
        cause = "Input should be an object or a string" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"{_place(first['loc'])}: {cause}") from None


def _place(steps: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps)[1:] or "the body"


def _topics(given: list[str] | dict[str, list[str]] | None) -> Topics:
    """Never of a string, which `read_topics` may take for a file's name."""
    if given is None:
        return ()
    with arguments_spelt(lambda name, value: name if value is None else to_json({name: value})):
        return tuple((name, tuple(terms)) for name, terms in read_topics(given).items())


def _stated(question: object, texts: list[Any], traits: ModelTraits) -> list[str | None]:
    with arguments_spelt(lambda name, _: name):
        each = one_each(question, texts)
    check_question(next(filter(None, each), None), traits)
    return each


def _checked_rows(key: str, examples: Sequence[dict[str, Any]], limits: Limits) -> list[FileRow]:
    """A request is read as one file is, and a bad row refuses it."""
    for at, fields in enumerate(examples):
        for name in ("text", "text_pair", "aspect", "question"):
            most = MOST_QUESTION_CHARACTERS if name == "question" else limits.max_characters
            try:
                file_limits.check(len(fields.get(name) or ""), most, f"characters in the {name}")
            except InputError as error:
                raise InputError(f"{key}[{at}]: {error}") from None
    unit = OffsetUnit()
    rows = [placed_row(at, fields, unit) for at, fields in enumerate(examples)]
    if unit.is_awaited:  # The other examples may have shown what the offsets count.
        unit.settle()
        rows = [placed_row(at, fields, unit) for at, fields in enumerate(examples)]
    for row in rows:
        if isinstance(row, BadRow) and not row.is_blank:
            raise InputError(f"{key}[{row.line}]: {row.cause}")
    return rows


def _check_kind(question: Question, traits: ModelTraits) -> None:
    example = Example(question.asked) if isinstance(question.asked, str) else question.asked
    if not example or is_unnamed(example):
        return
    if is_bare(example) and (traits.finds_aspects or traits.task == "aspect"):
        advice = ", or send its text to /find" * traits.finds_aspects
        raise InputError(f"examples[{question.line}] has no aspect; give it one{advice}")
    try:
        check_task(example, traits.task)
    except InputError:
        needs = {"aspect": "an aspect", "pair": "a text_pair"}.get(str(traits.task), "nothing else")
        raise InputError(f"examples[{question.line}]: this model judges a text with {needs}") from None
