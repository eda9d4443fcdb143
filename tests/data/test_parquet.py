import io

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from charas_fast.data import Example
from tests.data.conftest import FAN, raises


def parquet(**columns):
    write_table(pa.table(columns), file := io.BytesIO(), row_group_size=100)
    return file.getvalue()


def test_every_group_of_rows_is_read(read):
    texts = [f"Text {number}" for number in range(250)]
    assert read(parquet(review=texts)) == list(map(Example, texts))


def test_lists_structs_and_missing_numbers(read):
    listed = [[{"term": "fan", "from": 4, "to": 7, "polarity": "NEG"}]]
    assert read(parquet(text=[FAN.text], aspects=listed)) == [FAN]
    assert read(parquet(text=[FAN.text], spans=[[{"start": 4, "end": 7, "label": "NEG"}]])) == [FAN]
    assert read(parquet(post=[{"said": "a"}]), columns={"text": "post.said"}) == [Example("a")]
    assert read(parquet(text=["a", "b"], label=[1.0, float("nan")])) == [Example("a", label="1"), Example("b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet(said=["a"]), "no text column among 'said'"),
        (parquet(id=[1, 2], text=["a", None]), "line 2: text is blank"),
        (parquet(text=[b"a"]), "text must be a string"),
        (parquet(text=["a"])[:-9], "cannot be read as Parquet"),
    ],
    ids=range(4),
)
def test_faults(content, message, read):
    with raises(message):
        read(content)
