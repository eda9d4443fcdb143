"""A tiny model that has learnt requests and questions, and has topic vectors, on each engine."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from bench.general.marked import unmarked
from charas_fast import CharAsCBert, Example, InputError, Predictor, train
from charas_fast.engines.int8.support import machine_problem
from charas_fast.inference.questions import examples_in_chunks, texts_in_chunks
from charas_fast.text.arrays import NOWHERE
from tests.tiny import restored_process

THINGS = ["screen", "battery", "soup", "staff", "room"]
GOOD, BAD = "what was good?", "what was bad?"
FORMS = [
    "The [{0}|1] is {{cold|1-}}.",
    "The [{0}|1] is {{great|1+}}.",
    "{{More|1!}} [{0}|1].",
    "The [{1}|2] is {{great|2+}}. {{More|1!}} [{0}|1].",
    "The [{1}|2] is {{cold|2-}}. {{More|1!}} [{0}|1].",
    GOOD + " :: The [{0}|+].",
    BAD + " :: The [{0}|-].",
    GOOD + " :: The [{0}|+] and the [{1}|+].",
    BAD + " :: The [{0}|-] and the [{1}|-].",
    "how was the {0}? :: {{cold|-}}",
]
LINES = sorted({form.format(a, b) for form, a, b in product(FORMS, THINGS, THINGS) if a != b})
SETTINGS = {"head_size": 40, "birm_layers": 1, "dropout": 0.0, "join_share": 0.0, "reverse_share": 0.0}
SETTINGS |= {"learning_rate": 5e-3, "encoder_learning_rate": 5e-3, "batch_size": 16, "epochs": 14, "precision": "fp32"}


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    examples, out = [example for line in LINES for example in unmarked(line)], tmp_path_factory.mktemp("requests")
    with restored_process():
        train(examples, out / "trained", encoder=encoder, find_aspects=True, **SETTINGS)
    model = CharAsCBert.from_pretrained(out / "trained")
    model.config.topic_size = 8
    model.classifier.topic_map = torch.randn(8, 2 * model.config.hidden_size + 1, generator=torch.manual_seed(0))
    model.save_pretrained(out / "model")
    return out / "model"


@pytest.fixture(scope="module", params=["torch", "int8"])
def predictor(request, folder):
    if request.param == "int8" and machine_problem():
        pytest.skip(str(machine_problem()))
    return Predictor.load(folder, engine=request.param, device="cpu")


def said(rows):
    return [(row.aspect, row.label, row.is_request) for row in rows]


def test_a_request_is_told_from_a_complaint_whether_found_or_given(predictor):
    text, expected = "The soup is cold. More staff.", [("soup", "negative", False), ("staff", "negative", True)]
    assert said(predictor.find([text])[0]) == expected
    assert said(predictor.predict([Example(text, "soup"), Example(text, "staff")])) == expected


def test_a_model_that_cannot_tell_says_so(finding_model):
    predictor = Predictor.load(finding_model, device="cpu")
    assert predictor.predict([Example("The fan is loud.", "fan")])[0].is_request is None


@pytest.mark.parametrize("by_sentence", [False, True])
def test_one_text_takes_its_side_from_each_question(predictor, by_sentence):
    predictor, text = Predictor(predictor.engine, by_sentence=by_sentence), "The soup."
    found = predictor.find([text, text], question=[GOOD, BAD])
    assert [[(row.text, row.start, row.end, row.label) for row in rows] for rows in found] == [
        [(text, 4, 8, "positive")],
        [(text, 4, 8, "negative")],
    ]
    given = predictor.predict([Example(text, "soup", question=question) for question in (GOOD, BAD)])
    assert [row.label for row in given] == ["positive", "negative"]
    assert said(predictor.find([text], question=BAD)[0]) == said(found[1])
    assert said(predictor.find([Example(text, question=BAD)])[0]) == said(found[1])


@pytest.mark.parametrize(
    "question", ["The soup is cold.", "More staff. " * 60, "<b>The room</b> is 👍", "[SEP]", "\u200b"]
)
def test_nothing_is_found_in_a_question(predictor, question):
    text = "The screen is great."
    (rows,) = predictor.find([text], question=question)
    spans = [(row.aspect, row.start, row.end) for row in rows if row.aspect] + [o for r in rows for o in r.opinions]
    assert spans
    assert all(words and text[start:end] == words for words, start, end in spans)


def test_a_missing_question_is_none(predictor):
    plain = predictor.find(["The soup is cold."] * 3)
    assert predictor.find(["The soup is cold."] * 3, question=[None, " ", float("nan")]) == plain


@pytest.mark.parametrize(("question", "cause"), [(["a", "b"], "2 questions for 1 texts"), (7, "must be a string")])
def test_questions_that_do_not_fit_are_refused(predictor, question, cause):
    with pytest.raises(InputError, match=cause):
        predictor.find(["The soup."], question=question)


def test_a_model_that_never_met_a_question_refuses_one(finding_model):
    predictor = Predictor.load(finding_model, device="cpu")
    with pytest.raises(InputError, match="has not learnt to read a text with its question"):
        predictor.find(["The fan."], question=BAD)
    with pytest.raises(InputError, match="has not learnt to read a text with its question"):
        predictor.predict([Example("The fan.", "fan", question=BAD)])


def test_a_rows_vectors_are_the_means_over_its_aspect_its_opinions_and_its_sentence(predictor, folder):
    text, model = "The soup is cold. More staff.", CharAsCBert.from_pretrained(folder)
    ids = model.tokenizer(text, return_tensors="pt", return_offsets_mapping=True)
    places, weights = ids.pop("offset_mapping")[0], model.classifier.topic_map
    states = model.encoder(**ids).last_hidden_state[0], model.get_input_embeddings()(ids["input_ids"][0])
    pieces = (torch.cat(states, dim=1) @ weights[:, :-1].T + weights[:, -1]).detach()

    def vector(word, after=0):
        start = text.index(word, after)
        return pieces[(start <= places[:, 0]) & (places[:, 0] < start + len(word)) & (places[:, 1] > 0)].mean(0)

    sentences = [
        sum(vector(word, text.index(own[0])) for word in own) / len(own)
        for own in (["The", "soup", "is", "cold", "."], ["More", "staff", "."])
    ]
    expected = np.array(
        [[vector("soup"), vector("cold"), sentences[0]], [vector("staff"), vector("More"), sentences[1]]]
    )
    pipeline, tolerance = (
        replace(predictor.pipeline, gives_vectors=True),
        0.5 if predictor.engine.name == "int8" else 0.02,
    )
    for chunks in (texts_in_chunks([text], {}), examples_in_chunks([Example(text, "soup"), Example(text, "staff")])):
        (answers,) = pipeline.judge(chunks)
        np.testing.assert_allclose(answers.vectors, expected, atol=tolerance)
    assert next(predictor.pipeline.judge(texts_in_chunks([text], {}))).vectors is None


def test_a_row_about_nothing_named_has_no_vector_for_an_aspect(predictor):
    chunks = texts_in_chunks(["cold"], {}, ["how was the soup?"])
    (answers,) = replace(predictor.pipeline, gives_vectors=True).judge(chunks)
    assert answers.spans.tolist() == [[NOWHERE, NOWHERE]]
    assert answers.vectors[0].any(1).tolist() == [False, True, True]


def test_a_model_that_learns_on_gains_requests_and_keeps_what_it_found(tmp_path):
    start = "tests/models/format_2"
    examples = [example for line in LINES[::4] for example in unmarked(line)]
    with restored_process():
        train(examples, tmp_path, start_from=start, epochs=1, learning_rate=1e-9, encoder_learning_rate=1e-9)
    before, after = (CharAsCBert.from_pretrained(folder) for folder in (start, tmp_path))
    assert (after.config.finds_requests, after.config.reads_questions, after.config.format_version) == (True, True, 3)
    torch.testing.assert_close(after.classifier.finder.weight[:-1], before.classifier.finder.weight)
