"""The exports of annotation tools, and the offsets that browsers count."""

import json

import pytest

from charas_fast.data import Example
from tests.data.conftest import FAN, raises
from tests.data.test_layouts import jsonl, semeval
from tests.data.test_tables import table

REGION = {"start": 4, "end": 7, "text": "fan"}
EITHER = {"text": "😀😀😀😀 fan lid", "start": 9, "end": 12}


def result(kind, value, region=REGION):
    return {"id": "r", "from_name": "x", "type": kind, "value": {**region, kind: value}}


def task(*results, **more):
    annotations = [{"result": each, **more} for each in results]
    return {"id": 1, "data": {"text": FAN.text, "label": "old"}, "annotations": annotations}


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": [[4, 7, "NEG"]]},
        {"label": [{**REGION, "labels": ["Negative"]}]},
        {"label": [], "entities": [{"start_offset": 4, "end_offset": 7, "label": "NEG"}]},
        {"spans": [{"start": 4, "end": 7, "token_start": 1, "label": "NEG"}]},
        {"aspects": [[4, 7, "NEG"]]},
    ],
)
def test_spans_in_json_and_in_a_table(marks, read):
    assert read(jsonl({"text": FAN.text, **marks}), require_labels=True) == [FAN]
    assert read(table([["text", *marks], [FAN.text, *map(json.dumps, marks.values())]]), require_labels=True) == [FAN]


def test_a_text_without_spans_has_no_label_to_give(read):
    content = jsonl({"text": "It came", "label": []}, {"text": FAN.text, "label": [[4, 7, "NEG"]]})
    assert read(content) == [Example("It came"), FAN]
    assert read(content, require_labels=True) == [FAN]


def test_a_label_of_the_whole_text_comes_before_its_entities(read):
    assert read(jsonl({"text": "Acme", "label": ["POS"], "entities": [[0, 4, "ORG"]]})) == [
        Example("Acme", label="positive")
    ]
    assert read(jsonl({"text": "Acme", "entities": [[0, 4, "ORG"]]}), columns={"aspect": ""}) == [Example("Acme")]
    with raises("an example takes one label, and this has ['a', 'b']"):
        read("text,label\nAcme,\"['a', 'b']\"\n")


class TestLabelStudio:
    def test_a_choice_labels_its_region_or_the_text(self, read):
        assert read(json.dumps([task([result("choices", ["NEG"]), result("labels", ["Aspect"])])])) == [FAN]
        assert read(jsonl(task([result("choices", ["NEG"], {})]))) == [Example(FAN.text, label="negative")]

    def test_cancelled_work_is_not_read(self, read):
        assert read(json.dumps([task([result("labels", ["NEG"])], was_cancelled=True)])) == [Example(FAN.text)]

    def test_annotators_who_differ(self, read):
        content = json.dumps([task([result("labels", ["NEG"])], [result("labels", ["POS"])])])
        assert [example.label for example in read(content, keep_conflict=True)] == ["conflict"]
        with raises("takes one label"):
            read(json.dumps([task([result("choices", ["NEG"], {})], [result("choices", ["POS"], {})])]))

    def test_other_annotations_are_named(self, read, caplog):
        assert read(json.dumps([task([result("labels", ["NEG"]), {"type": "relation"}])])) == [FAN]
        assert "annotations of the type 'relation' are not read" in caplog.text

    def test_a_damaged_task_is_a_bad_row(self, read):
        with raises('entry 2: expected a task with "data"'):
            read(json.dumps([task([]), task(5)]))


class TestUtf16:
    @pytest.mark.parametrize(("start", "aspect"), [(2, "lid"), (3, "fan")])
    def test_a_later_row_shows_what_is_counted(self, start, aspect, read):
        rows = [{"text": "first"}, EITHER, {"text": "😀 fan", "start": start, "end": start + 3}]
        assert [example.aspect for example in read(jsonl(*rows))] == [None, aspect, "fan"]

    def test_offsets_that_fit_both_ways_are_refused(self, read):
        with raises("line 1: 9-12 is 'lid' in characters and 'fan' in UTF-16 units"):
            read(jsonl(EITHER))
        assert read(jsonl({**EITHER, "aspect": "fan"}))[0].start == 5

    def test_characters_stay_as_they_are(self, read, caplog):
        assert read(jsonl({"text": "😀 The fan 😀", "start": 6, "end": 9}))[0].aspect == "fan"
        assert not caplog.text

    def test_opinions_spans_and_xml(self, read):
        row = {"text": "😀 loud fan", "aspect": "fan", "start": 8, "end": 11, "opinions": [{"start": 3, "end": 7}]}
        assert read(jsonl(row)) == [Example("😀 loud fan", "fan", 7, 10, opinions=[(2, 6)])]
        assert read(jsonl({"text": "😀 loud fan", "label": [[8, 11, "NEG"]]}))[0].aspect == "fan"
        assert read(semeval('<aspectTerm term="fan" from="8" to="11"/>', text="😀 fan, fan"))[0].start == 7
