"""The one driver: how often it visits the engine and the tokenizer, and what its threads may do."""

import gc
import threading
import weakref
from collections import Counter
from contextlib import closing
from itertools import count, islice
from random import Random

import pytest

from charas_fast import Example, InputError, Predictor
from charas_fast.engines.int8.support import machine_problem
from charas_fast.inference import pipeline
from charas_fast.text.tokens import Tokeniser
from tests import tiny
from tests.isolated import CHECKOUT
from tests.stand_ins import in_chunks_of

MODELS, TEXTS, CHUNK = CHECKOUT / "tests/models", tiny.sample_texts(), 4
needs_int8 = pytest.mark.skipif(bool(machine_problem()), reason=str(machine_problem()))
each_engine = pytest.mark.parametrize("engine", ["torch", pytest.param("int8", marks=needs_int8)])


def load(engine, threads=1, **options):
    """It finds opinions, under the default head."""
    predictor = Predictor.load(MODELS / ("format_2" if engine == "torch" else "int8_format_2"), device="cpu", **options)
    if engine == "int8":
        predictor.engine.threads = threads
    return predictor


def about_first_word(text):
    return Example(text, start=0, end=len(text.split()[0]))


def endless(taken):
    for at in count():
        taken.append(at)
        yield Example(f"The fan {at} is loud", "fan")


def own_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("charas-fast_")]


@pytest.fixture(params=["torch", pytest.param("int8", marks=needs_int8)])
def threaded(request, two_threads, monkeypatch):
    in_chunks_of(monkeypatch, CHUNK)
    return load(request.param, threads=2, batch_size=2)


@pytest.fixture
def visits(monkeypatch):
    """Counts the batches that are packed, and an engine's work. On torch, each entry into the model counts."""

    def watch(engine):
        counts = Counter()

        def counted(owner, method, name):
            usual = getattr(owner, method)
            monkeypatch.setattr(owner, method, lambda *given, **more: counts.update([name]) or usual(*given, **more))

        counted(engine.planner.preparer, "pack", "batches")
        if engine.name == "torch":
            counted(type(engine), "_inference", "visits")
        else:
            counted(engine._head, "fuse", "visits")
            counted(engine._head, "classify", "visits")
        return counts

    return watch


@each_engine
@pytest.mark.parametrize("is_given", [False, True], ids=["found", "given"])
def test_the_default_head_visits_the_engine_once_a_batch(engine, is_given, visits):
    predictor, texts = load(engine, batch_size=4), [f"The fan {at} is loud" for at in range(10, 22)]
    counts = visits(predictor.engine)
    rows = predictor.predict(map(about_first_word, texts)) if is_given else predictor.find(texts)
    assert all(rows)
    assert counts == {"batches": 3, "visits": 3}


@each_engine
def test_the_papers_head_judges_what_it_finds_as_if_it_were_given(engine, encoder, tmp_path, visits):
    model = tiny.new_model(encoder, pairing="span", finds_aspects=True, fusion="product", readout="text")
    model.classifier.finder.weight.data.normal_()
    model.save_pretrained(tmp_path)
    predictor = Predictor.load(tmp_path, engine=engine, device="cpu")
    counts = visits(predictor.engine)
    found = [row for rows in predictor.find(TEXTS[:30]) for row in rows]
    assert counts["visits"] == 2 * counts["batches"]
    assert len(found) > 6
    given = predictor.predict([Example(row.text, start=row.start, end=row.end) for row in found])
    assert [row.probabilities for row in found] == [pytest.approx(row.probabilities, abs=1e-5) for row in given]


@pytest.mark.parametrize("by_sentence", [False, True])
@pytest.mark.parametrize("is_given", [False, True], ids=["found", "given"])
def test_each_text_is_tokenised_once_however_long(by_sentence, is_given, monkeypatch):
    predictor, read, usual = load("torch", by_sentence=by_sentence), [], Tokeniser.tokenise
    reviews = [
        [f"The fan {review} of {at} is loud{'!' * 30}" for at in range(size)]
        for review, size in enumerate([1, 40, 2, 90])
    ]
    texts = [" ".join(sentences) for sentences in reviews] * 2
    monkeypatch.setattr(Tokeniser, "tokenise", lambda self, own, **how: read.extend(own) or usual(self, own, **how))
    if is_given:
        predictor.predict([Example(text, start=at, end=at + 3) for text in texts for at in (0, 4)])
        reviews = [sentences[:1] if by_sentence else sentences for sentences in reviews]
    else:
        assert all(predictor.find(texts))
    assert read == ([sentence for own in reviews for sentence in own] if by_sentence else texts[:4])


@needs_int8
@pytest.mark.parametrize(("threads", "batch_size", "chunk"), [(1, 64, 2048), (2, 3, 5), (5, 7, 11)])
def test_on_int8_an_answer_is_the_same_in_any_batch_and_on_any_threads(threads, batch_size, chunk, monkeypatch):
    texts = Random(threads).sample([*TEXTS[:20], " ".join(TEXTS[:9]), "Nice <b>café</b> 👍", "."], 23)
    alone, examples = load("int8").with_topics("fan,screen"), [*map(about_first_word, texts)]
    expected = [alone.find([text])[0] for text in texts], [alone.predict([example])[0] for example in examples]
    in_chunks_of(monkeypatch, chunk)
    together = load("int8", threads, batch_size=batch_size).with_topics("fan,screen")
    assert (together.find(texts), together.predict(examples)) == expected


def test_an_endless_stream_is_read_only_a_little_ahead(threaded):
    taken, leads = [], []
    with closing(threaded.stream(endless(taken))) as stream:
        for at, row in enumerate(islice(stream, 80)):
            assert row.text == f"The fan {at} is loud"
            leads.append(len(taken) - at)
        assert own_threads()
    batches = pipeline._BATCHES_A_THREAD * 2 + 2  # with those that are being decoded
    assert CHUNK < max(leads) <= 2 * batches + 2 * CHUNK  # Two threads plan one chunk ahead.


def test_batches_are_packed_side_by_side(threaded, monkeypatch):
    preparer, meeting = threaded.engine.planner.preparer, threading.Barrier(2, timeout=20)
    monkeypatch.setattr(preparer, "pack", lambda *given, usual=preparer.pack: (meeting.wait(), usual(*given))[1])
    assert len(threaded.predict(islice(endless([]), CHUNK))) == CHUNK


@pytest.mark.parametrize("is_given", [False, True], ids=["found", "given"])
def test_a_chunk_is_freed_without_the_garbage_collector(threaded, is_given, monkeypatch):
    """A job makes so few objects that the collector seldom runs."""
    made, usual = weakref.WeakSet(), Tokeniser.tokenise
    monkeypatch.setattr(Tokeniser, "tokenise", lambda *given, **how: (own := usual(*given, **how), made.add(own))[0])
    gc.disable()
    try:
        assert len(threaded.predict(map(about_first_word, TEXTS[:20])) if is_given else threaded.find(TEXTS[:20])) == 20
        assert not made
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (None, r"row 20 \(counting from 0\): text must be a string"),
        (Example("A lid", "fan"), "'fan' does not occur"),
        (Example("a " * 200, start=0, end=399), "the aspect in 'a a a .* more than the encoder has room for"),
    ],
    ids=["read", "admitted", "planned"],
)
@pytest.mark.parametrize("chunk", [CHUNK, 13, 2048])
def test_an_error_names_its_row_and_comes_after_the_answers_before_it(threaded, faulty, message, chunk, monkeypatch):
    in_chunks_of(monkeypatch, chunk)
    examples, rows = [*islice(endless([]), 40)], []
    with pytest.raises(InputError, match=message):
        rows.extend(threaded.stream([*examples[:20], faulty, *examples[20:], 5]))
    assert [row.text for row in rows] == [example.text for example in examples[:20]]
    assert not own_threads()


def test_a_batch_that_fails_comes_after_the_answers_before_it(threaded, monkeypatch):
    def decode(plans, texts, scores, usual=pipeline.decode, **how):
        if "The fan 21 is loud" in map(plans.tokens.characters.text, plans.texts):
            scores.numbers[:] = float("nan")
        return usual(plans, texts, scores, **how)

    monkeypatch.setattr(pipeline, "decode", decode)
    rows = []
    with pytest.raises(InputError, match=r"'The fan 21 is loud' is not finite"):
        rows.extend(threaded.stream(endless([])))
    assert (len(rows), own_threads()) == (21, [])


def test_an_abandoned_stream_leaves_no_thread(threaded):
    stream = threaded.stream(endless([]))
    next(stream)
    assert own_threads()
    del stream
    assert not own_threads()


def test_an_interrupted_stream_leaves_no_thread(threaded):
    def examples():
        yield from islice(endless([]), 40)
        assert own_threads()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as still_held:
        threaded.predict(examples())
    assert still_held.tb
    assert not own_threads()
