"""The Arrow schema of answer rows is that of the rows which `predict` makes."""

import pyarrow as pa
import pytest

from charas_fast import Predictor
from charas_fast.inference.answers import answer_schema
from charas_fast.inference.questions import Question, Questions
from charas_fast.jobs.output_rows import RowMaker
from tests import tiny
from tests.isolated import CHECKOUT


@pytest.mark.parametrize("saved", [None, "format_2", "format_3"])
@pytest.mark.parametrize("topics", [None, "food,staff"])
def test_it_holds_every_row_as_it_is(finding_model, saved, topics):
    predictor = Predictor.load(CHECKOUT / "tests/models" / saved if saved else finding_model)
    pipeline = (predictor.with_topics(topics) if topics else predictor).pipeline
    questions = Questions.of(
        [Question("", "text is blank"), *map(Question, [".", "More soup.", *tiny.sample_texts()[:5]])]
    )
    (answers,), maker = pipeline.answer([questions]), RowMaker(pipeline, has_pairs=False, is_flat=True)
    rows = [dict.fromkeys(maker.names) | row for row in maker.rows(answers)]
    schema = answer_schema(maker.names)
    assert pa.Table.from_batches(maker.batches(answers, schema)).to_pylist() == rows
    assert any(row["label"] for row in rows)
    assert pa.Table.from_pylist(rows, schema).to_pylist() == rows
