"""The rows that `predict` and the server give: each answer beside the other columns of its input row."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from charas_fast.data.writers.output_files import rename_apart
from charas_fast.data.writers.workbooks import CellTypes
from charas_fast.inference.answers import Answers, AnswerTable, answer_names
from charas_fast.inference.pipeline import Pipeline
from charas_fast.inference.questions import FIELDS

if TYPE_CHECKING:
    import pyarrow

logger = logging.getLogger(__name__)

Row = dict[str, Any]

SOURCE_ROW = "source_row"
_BATCH_BYTES = 16 << 20  # Each row repeats its text, so a chunk's rows may be far larger than the chunk.


def is_own_question(column: str | None) -> bool:
    """Whether the column that the questions were read from has the name of an output's own."""
    return str(column).casefold() == "question"


class RowMaker:
    """It names the columns, and counts the rows."""

    def __init__(self, pipeline: Pipeline, *, has_pairs: bool, is_flat: bool, counts_rows: bool = False) -> None:
        traits, self._is_flat = pipeline.engine.traits, is_flat
        own = answer_names(traits, has_pairs=has_pairs, has_topics=bool(pipeline.topics), is_flat=is_flat)
        self._own, self.names = own[: own.index("label")], [*own, *[SOURCE_ROW] * counts_rows]
        self.renamed: dict[str, str] = {}  # an output name for each of the input's columns
        self._question_column: str | None = None
        self._total = self._unanswered = 0

    def add_pairs(self) -> None:
        """For an input that is still arriving, at its first pair."""
        if "text_pair" not in self._own:
            self._own.insert(1, "text_pair")

    def add_questions(self, column: str | None) -> None:
        """For texts that are read with questions, from this column if any. One named `question` is not repeated."""
        for names in (self._own, self.names):
            names.insert(names.index("aspect"), "question")
        self._question_column = column if is_own_question(column) else None

    def add_columns(self, columns: Iterable[str]) -> None:
        """Names that were given stay, since their rows may have been printed."""
        new = [name for name in columns if name not in self.renamed and name != self._question_column]
        for name, renamed in rename_apart(new, self.names, taken=self.renamed.values()).items():
            self.renamed[name] = renamed
            if renamed != name:
                logger.info("The input's %r is written as %r.", name, renamed)

    def rows(self, answers: Answers, types: CellTypes | None = None) -> Iterator[Row]:
        table, renamed = self._counted(answers), self.renamed
        each = answers.questions.columns
        if types or self._question_column or any(old != new for old, new in renamed.items()):
            typed = types.typed if types else lambda _, cell: cell
            each = [{renamed[name]: typed(name, own[name]) for name in own if name in renamed} for own in each]
        if SOURCE_ROW in self.names:
            each = [{SOURCE_ROW: number, **own} for number, own in zip(answers.questions.numbers, each, strict=True)]
        for row, source in zip(table.rows(self._own, is_flat=self._is_flat), table.sources.tolist(), strict=True):
            row |= each[source]
            yield row

    def batches(self, answers: Answers, schema: "pyarrow.Schema") -> Iterator["pyarrow.RecordBatch"]:
        """The same rows for Parquet, a column at a time."""
        import pyarrow as pa

        from charas_fast.data.writers.arrow_columns import as_array

        table, questions = self._counted(answers), answers.questions
        spelt = [
            name for name in FIELDS[1:] if name in self._own and any(questions.notes)
        ]  # as a row with a note has them
        own = table.arrow_columns(name for name in self.names[1:] if name not in (*spelt, SOURCE_ROW))
        own[SOURCE_ROW] = pa.array(questions.numbers, pa.int64()).take(table.sources)
        own |= {name: as_array(table.column(name), schema.field(name).type) for name in spelt}
        cells = [questions.texts, *([columns.get(name) for columns in questions.columns] for name in self.renamed)]
        given = [*map(as_array, cells, [pa.string(), *schema.types[len(self.names) :]])]
        longest = max(len(text) if type(text) is str else 0 for text in questions.texts)
        step = max(1, _BATCH_BYTES // (1 + longest + sum(column.nbytes for column in given) // len(questions)))
        for first in range(0, len(table.sources), step):
            text, *others = (column.take(table.sources[first : first + step]) for column in given)
            yield pa.record_batch(
                [text, *(own[name][first : first + step] for name in self.names[1:]), *others], schema=schema
            )

    def warn_of_unanswered(self) -> None:
        if self._unanswered:
            message = "%d of the %d output rows have no label; their note says why"
            logger.warning(message, self._unanswered, self._total)

    def _counted(self, answers: Answers) -> AnswerTable:
        table = answers.table()
        self._total += len(table.sources)
        self._unanswered += int((~table.is_answered).sum())
        return table
