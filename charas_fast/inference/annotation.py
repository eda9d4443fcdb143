"""The job behind `Predictor.annotate`: each row of a data frame gets its answers, as a file's does from `predict`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.in_memory import Frame, as_frame, is_missing, name_row
from charas_fast.data.rows import BadRow, FileRow, make_row, unusual_among
from charas_fast.data.tables.headings import heading_question
from charas_fast.data.writers.output_files import rename_apart
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.answers import answer_names, answer_schema
from charas_fast.inference.pipeline import Pipeline
from charas_fast.inference.questions import (
    in_chunks,
    one_each,
    questions_for,
    search_for,
    tell_questions,
    texts_in_chunks,
)
from charas_fast.inference.tasks import a_finding_model, check_question

Cells = dict[str, list[Any]]

_PLACE = ("aspect", "start", "end")


def annotate(
    pipeline: Pipeline,
    table: Any,
    columns: Mapping[str, Any],
    aspects: str | Iterable[str] | None,
    question: Any,
    *,
    skip_bad_rows: bool,
) -> Any:
    """`columns` has a column's name for the text, and for each other field of an example that the table holds."""
    import pyarrow as pa

    frame, search, traits = as_frame(table), search_for(aspects), pipeline.engine.traits
    _check_question(traits, [*columns, *["aspects"] * bool(search)])
    if is_column := names_column(question, frame.names, columns["text"]):
        check_question(str(question), traits)
        columns = {**columns, "question": question}
    elif question is None and traits.reads_questions:
        question = heading_question(columns["text"])
    cells, suspects = checked_cells(table, columns, skip_bad_rows=skip_bad_rows)
    is_plain, is_asked = len(cells) == 1, is_column
    if not is_column and question is not None:
        cells["question"] = one_each(question, cells["text"])
        stated = question.strip() if isinstance(question, str) else next(filter(None, cells["question"]), None)
        check_question(stated, traits)
        is_asked = bool(stated) or (traits.reads_questions and not isinstance(question, str))
    tell_questions(own for own in cells.get("question", ()) if isinstance(own, str) and own.strip())
    if search or not is_plain:
        chunks = in_chunks(questions_for(_rows(cells, range(len(cells["text"]))), search))
    else:
        odd = {own.line: own for own in questions_for(_rows(cells, suspects))}
        chunks = texts_in_chunks(cells["text"], odd, cells.get("question", ()))
    own = answer_names(traits, has_pairs=False, has_topics=bool(pipeline.topics))
    # The text stays in the caller's column, and so do questions that are in one of that name.
    shows_question = is_asked and not (is_column and str(question).casefold() == "question")
    schema = answer_schema([*["question"] * shows_question, *own[1:]])
    sources, batches = [np.zeros(0, np.int64)], []
    for answers in pipeline.answer(chunks):
        rows = answers.table()
        sources.append(np.array(answers.questions.lines)[rows.sources])
        batches.append(pa.record_batch([*rows.arrow_columns(schema.names).values()], schema=schema))
    names = rename_apart([name for name in frame.names if isinstance(name, str)], schema.names)
    renamed = {old: new for old, new in names.items() if old != new}
    return frame.widened(np.concatenate(sources), renamed, pa.Table.from_batches(batches, schema))


def names_column(question: object, names: Sequence[Any], text: object) -> bool:
    """Otherwise it is the question itself. The texts' own heading may well be that."""
    return isinstance(question, str | int) and question != text and question in names


def checked_cells(table: Any, columns: Mapping[str, Any], *, skip_bad_rows: bool) -> tuple[Cells, Sequence[int]]:
    """Each field's values, and the rows that may be more than a sound text alone. It needs no model."""
    frame = as_frame(table)
    cells = {field: frame.cells(_position(frame, field, name)) for field, name in columns.items()}
    suspects = unusual_among(cells["text"]) if len(cells) == 1 else range(len(cells["text"]))
    for row in () if skip_bad_rows else _rows(cells, suspects):
        if isinstance(row, BadRow) and not row.is_blank:
            advice = f"mend that row, or pass {argument('skip_bad_rows', True)} to have the cause in its note"
            raise InputError(f"{name_row(table, row.line)}: {row.cause}; {advice}")
    return cells, suspects


def _check_question(traits: ModelTraits, given: list[str]) -> None:
    """It goes by the arguments and not by the cells, so that every batch of a long job is treated alike."""
    if ("start" in given) != ("end" in given):
        raise InputError(f"{argument('start')} and {argument('end')} go together: give both or neither")
    about_aspects, is_pair = [name for name in given if name in (*_PLACE, "aspects")], "text_pair" in given
    if about_aspects and is_pair:
        raise InputError(f"give {argument(about_aspects[0])} or {argument('text_pair')}, not both")
    asked = "aspect" if about_aspects else "pair" if is_pair else "text"
    if traits.task in (None, asked) or (asked == "text" and traits.finds_aspects):
        return
    advice = {
        "aspect": f"aspects: name their column with {argument('aspect')}, or terms with {argument('aspects')}; "
        f"{a_finding_model()} finds them itself",
        "pair": f"pairs of texts: name the second one's column with {argument('text_pair')}",
        "text": f"whole texts: give only {argument('text')}",
    }
    raise InputError(f"the model judges {advice[str(traits.task)]}")


def _position(frame: Frame, field: str, name: Any) -> int:
    found = [at for at, own in enumerate(frame.names) if own == name]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {quote(name)}; {argument(field)} must name one")
    if not found:
        known = ", ".join(map(quote, frame.names[:30])) + ", ..." * (len(frame.names) > 30)
        raise InputError(f"there is no column {quote(name)} for {argument(field)}; the columns are: {known or 'none'}")
    return found[0]


def _rows(cells: Cells, places: Iterable[int]) -> Iterator[FileRow]:
    """A row's `line` is its position."""
    for at in places:
        yield make_row(at, **{field: None if is_missing(values[at]) else values[at] for field, values in cells.items()})
