"""The ready model as it is shipped, on the kinds of text that models get wrong. It downloads the encoder."""

import re
from pathlib import Path

import pytest

from bench.general.marked import unmarked
from bench.general.mixture import invented_texts
from charas_fast import Predictor
from charas_fast.engines.int8.support import machine_problem
from charas_fast.ready import shipment

pytestmark = pytest.mark.slow

_, *SECTIONS = Path(__file__).with_name("behaviour.txt").read_text(encoding="utf-8").strip().split("\n\n")
KINDS = {name[2:]: [unmarked(line) for line in lines] for name, *lines in map(str.splitlines, SECTIONS)}
known = pytest.mark.xfail(reason="the model card lists these")
every_kind = pytest.mark.parametrize("kind", [pytest.param(k, marks=[known] * (k == "known mistakes")) for k in KINDS])


@pytest.fixture(scope="module", params=["torch", "int8"])
def predictor(request):
    if request.param == "int8" and machine_problem():
        pytest.skip(str(machine_problem()))
    return Predictor.load("general", engine=request.param, device="cpu")


@every_kind
def test_given_aspects_get_their_labels(predictor, kind):
    asked = [example for case in KINDS[kind] for example in case if example.aspect]
    found = [(row.text, row.aspect, row.label) for row in predictor.predict(asked)]
    assert found == [(example.text, example.aspect, example.label) for example in asked]


def is_found(example, rows):
    """With its label, and at least one word of its opinion."""
    (opinion,) = example.opinions
    return any(
        (row.aspect, row.label) == (example.aspect, example.label)
        and any(own.start < opinion.end and opinion.start < own.end for own in row.opinions)
        for row in rows
    )


@every_kind
def test_it_finds_each_opinion_and_no_other(predictor, kind):
    for case, rows in zip(KINDS[kind], predictor.find([case[0].text for case in KINDS[kind]]), strict=True):
        said = [example for example in case if example.opinions]
        assert len(rows) == len(said), rows
        assert all(is_found(example, rows) for example in said), rows


@pytest.mark.parametrize(("thing", "alike"), [("lounge", "bar"), ("hotel", "rooms")])
def test_the_thing_reviewed_goes_by_its_opinion_and_not_to_a_topic_that_is_like_it(predictor, thing, alike):
    texts = [f"This {thing} is {said}." for said in ("dreadful", "a disgrace", "filthy")]
    found = predictor.find(texts, topics=[alike, "cleanliness", "staff"])
    assert [row.topic for (row,) in found] == [None, None, "cleanliness"]


def test_no_case_is_among_the_invented_training_texts():
    def folded(texts):
        return {re.sub(r"[^\w\U0001f000-\U0001faff]", "", text[0].text.lower()) for text in texts}

    assert not folded(case for cases in KINDS.values() for case in cases) & folded(invented_texts())


def test_the_shipped_files_stay_within_15_megabytes():
    assert 1e6 < sum(file.stat().st_size for file in shipment.FOLDER.iterdir()) <= 15_000_000
