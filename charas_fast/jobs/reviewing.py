"""The job behind `review`: the texts that a model is least sure of, with its answers, in a workbook to mend."""

import heapq
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.example import Example
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import DataSource, name_of, open_reader
from charas_fast.data.tables.columns import CHECKED
from charas_fast.data.writers.correction_sheet import (
    NO_OPINION,
    SheetRow,
    names_beside_corrections,
    write_correction_sheet,
)
from charas_fast.data.writers.workbooks import CellTypes, check_fit
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers, Prediction
from charas_fast.inference.predictor import Predictor
from charas_fast.jobs.first_pass import CheckedInput
from charas_fast.jobs.output_rows import is_own_question
from charas_fast.storage import check_destination, check_not_input
from charas_fast.topics.files import TopicsLike, read_topics

logger = logging.getLogger(__name__)

_Texts = tuple[str, str | None, str | None]  # a text, its pair and its question
_TOO_LONG = "(too long for a cell)"


class _InputRow(NamedTuple):
    predictions: list[Prediction]
    columns: Mapping[str, Any]


class Written(NamedTuple):
    reviews: int
    rows: int
    candidates: int  # the different texts that were judged


def write_review(
    load: Callable[[], Predictor],
    data: DataSource,
    options: ReadOptions,
    out: Path,
    *,
    reviews: int,
    topics: TopicsLike | None = None,
    overwrite: bool = False,
) -> Written:
    """`load` is called once the input has passed its checks."""
    if out.suffix.lower() != ".xlsx":
        raise InputError(f"{argument('out')} names a workbook; end the name in .xlsx")
    check_not_input(out, [name_of(data), *([topics] if isinstance(topics, str | Path) else [])])
    check_destination(out, overwrite=overwrite)
    lists = None if topics is None else read_topics(topics)
    with open_reader(data, replace(options, for_prediction=True), "test") as rows:
        seen = (checked := CheckedInput(rows, None)).summary
        predictor = load() if lists is None else load().with_topics(lists)
        seen.check_model(predictor.engine.traits)
        with closing(checked.answers(predictor.pipeline, "predicting")) as chunks:
            judged = _by_text(chunks)
    if not judged:
        raise InputError(f"{name_of(data)} has no text to check")
    chosen = heapq.nlargest(reviews, judged, key=lambda texts: doubt(texts[0], _predictions(judged[texts])))

    traits = predictor.engine.traits
    has_aspects = traits.task == "aspect" or traits.finds_aspects or any(not pair[0] for pair in seen.kinds)
    present = {"text": True, "text_pair": seen.has_pairs, "question": seen.has_questions(traits)}
    present |= {"aspect": has_aspects, "opinion": traits.finds_opinions, "label": True}
    present |= {"request": traits.finds_requests, "topic": has_aspects or bool(lists), CHECKED: True}
    asked_in = rows.source.columns.get("question")
    repeated = asked_in if present["question"] and is_own_question(asked_in) else None
    others, types = names_beside_corrections(name for name in seen.columns if name != repeated), CellTypes()
    for row in (row for own in judged.values() for row in own):
        types.watch(row.columns)

    def rows_of(texts: _Texts, row: _InputRow) -> list[SheetRow]:
        # Other layouts have types of their own, and there a string is meant as one.
        typed = types.typed if rows.layout.key == "table" else lambda _, cell: cell
        kept = {others[name]: typed(name, cell) for name, cell in row.columns.items() if name in others}
        kept = {name: cell if _fits([cell]) else _TOO_LONG for name, cell in kept.items()}
        return [{**own, "question": texts[2], **kept} for own in sheet_rows(*texts[:2], row.predictions)]

    sheet = [[own for row in judged[texts] for own in rows_of(texts, row)] for texts in chosen]
    choices = {"label": predictor.labels, "topic": list(lists or ()), "request": ["yes", "no"], CHECKED: ["yes", "no"]}
    write_correction_sheet(sheet, [*(name for name in present if present[name]), *others.values()], choices, out)
    return Written(len(chosen), sum(map(len, sheet)), len(judged))


def doubt(text: str, predictions: Sequence[Prediction]) -> float:
    """How many labels the model expects to have wrong, over the root of the length, so that long texts do not all win.

    A text in which nothing was found counts as one answer of even odds, if it is long enough to say something.
    """
    if not predictions:
        return 0.5 * min(len(text) / 200, 1) / math.sqrt(max(len(text), 200))
    return sum(1 - max(found.probabilities.values()) for found in predictions) / math.sqrt(len(text))


def sheet_rows(text: str, pair: str | None, answers: Iterable[Prediction | Example]) -> list[SheetRow]:
    """A row for each opinion, or for an answer that has none; and one for a text that has no answer."""
    texts = {"text": text, "text_pair": pair}
    rows: list[SheetRow] = []
    for own in answers:
        topic, asks = (own.topic, own.is_request) if isinstance(own, Prediction) else (own.category, own.request)
        cells = texts | {"aspect": own.aspect, "label": None if own.label is None else str(own.label), "topic": topic}
        cells["request"] = None if asks is None else "yes" if asks else "no"
        rows += [cells | {"opinion": words} for words in [o.text for o in own.opinions or ()] or [NO_OPINION]]
    return rows or [texts | {"opinion": NO_OPINION}]


def _by_text(chunks: Iterable[Answers]) -> dict[_Texts, list[_InputRow]]:
    """A text's rows may lie apart, and a text may come twice. A row that adds no answer to its text is not kept."""
    judged: dict[_Texts, list[_InputRow]] = {}
    unanswered = too_long = 0
    for question, predictions in (
        own for answers in chunks for own in zip(answers.questions, answers.by_question(), strict=True)
    ):
        fields = question.fields
        if question.note:
            unanswered += 1
        elif not _fits(texts := (fields["text"], fields["text_pair"], question.prompt)):
            too_long += 1
        else:
            own = judged.setdefault(texts, [])
            taken = set(map(_identity, _predictions(own)))
            if (new := [found for found in predictions if _identity(found) not in taken]) or not own:
                own[:] = [*(row for row in own if row.predictions), _InputRow(new, question.columns)]
    if unanswered:
        logger.warning("rows that the model cannot be asked about, left out: %d; `predict` says why", unanswered)
    if too_long:
        logger.warning("rows with a text that is too long for a workbook's cell, left out: %d", too_long)
    return judged


def _predictions(rows: Iterable[_InputRow]) -> list[Prediction]:
    return [found for row in rows for found in row.predictions]


def _identity(found: Prediction) -> tuple[object, ...]:
    return found.aspect, found.start, *(found.opinions or ())


def _fits(cells: Iterable[Any]) -> bool:
    try:
        check_fit({str(at): cell for at, cell in enumerate(cells)})
    except InputError:
        return False
    return True
