import pytest

from charas_fast.data import Example
from charas_fast.data.labels import check_classes, describe_miss, near_misses
from tests.data.conftest import raises


@pytest.mark.parametrize(
    ("counts", "misses"),
    [
        ({"positive": 1, "negative": 3, "postive": 1}, {"postive": "positive"}),
        ({"negative": 3, "nuetral": 9, "Positive.": 2}, {"nuetral": "neutral", "Positive.": "positive"}),
        ({"Sports": 9, "sports": 8, "politics": 20, "poltics": 1}, {"sports": "Sports", "poltics": "politics"}),
        ({"positive": 90, "negative": 1, "very positive": 1, "conflict": 1}, {}),
        ({"relevant": 90, "irrelevant": 1, "1 star": 1, "5 star": 90, "-1": 1, "1": 90}, {}),
        ({"grade a": 20, "grade b": 10}, {}),
    ],
)
def test_near_misses(counts, misses):
    assert near_misses(counts) == misses


def test_a_slip_is_named_unless_it_is_meant():
    examples = [Example("a", label=label) for label in ("positive", "negative", "postive")]
    with raises("in a.csv, the label 'postive' (1) looks like a slip for 'positive'"):
        check_classes(examples, "a.csv")
    check_classes(examples, "a.csv", meant=["postive"])


def test_numbers_are_learnt_with_a_word_on_mapping_them(caplog):
    check_classes([Example("a", label="0"), Example("b", label="1")], "a.csv")
    assert '`label_map={"0": "negative", "1": "neutral", "2": "positive"}`' in caplog.text


def test_advice_on_a_slip_can_be_pasted():
    assert describe_miss("a\\b", 1, "ab").endswith(
        r'`label_map={"a\\b": "ab"}` (or `label_map={"a\\b": "a\\b"}` to keep it)'
    )


@pytest.mark.parametrize("label", ["a\x1b[2J\u202e\x9b", "a" * 10_000], ids=["controls", "long"])
def test_advice_on_a_slip_is_short_and_printable(label):
    message = describe_miss(label, 1, label + "b")
    assert message.isprintable()
    assert len(message) < 700
