"""The int8 engine against the torch engine."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from charas_fast import Example, InputError, Predictor
from charas_fast.engines.int8.form import Int8Form
from charas_fast.engines.int8.quantising import product_graph, quantise_layer
from charas_fast.engines.int8.runtime import library_product
from charas_fast.engines.int8.support import machine_problem
from charas_fast.extensions import instruction_sets_of, load_extension
from tests import tiny
from tests.engines.test_kernels import layers_of
from tests.inference.test_predictor import ODD

pytestmark = pytest.mark.skipif(machine_problem() is not None, reason=str(machine_problem()))

LONG = " ".join(["The fan is loud, but the screen is fine."] * 40)
FAMILIES = ["encoder", "byte_level_encoder", "unigram_encoder"]


def both_engines(encoder, folder, **settings):
    """With weights so varied that a term left out, or a wrong position, moves the answers."""
    model = tiny.new_model(encoder, **settings)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            weights += torch.randn_like(weights) * (0.3 if weights.dim() == 1 or name.endswith("birm.u") else 0.1)
    model.save_pretrained(folder)
    return Predictor.load(folder), Predictor.load(folder, engine="int8")


def table(predictions):
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


def assert_near(found, expected):
    """Rounding to 8 bits costs about 1% of what tells the rows apart."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) < 0.04 * np.linalg.norm(expected - expected.mean(0))


@pytest.fixture(scope="module")
def finders(encoder, tmp_path_factory):
    return both_engines(
        encoder, tmp_path_factory.mktemp("finder"), pairing="span", finds_aspects=True, by_sentence=True
    )


@pytest.mark.parametrize("pairing", ["span", "joint", "siamese"])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_answers_as_torch_does(request, family, pairing, sample, tmp_path):
    exact, quick = both_engines(request.getfixturevalue(family), tmp_path, pairing=pairing)
    odd = [Example(f"{text} the fan is loud {text}", "fan") for text in ODD]
    examples = [*sample[:30], *odd, *map(Example, ODD), Example(LONG), Example(LONG, start=414, end=417)]
    if pairing != "span":
        examples += [Example(LONG, text_pair="a bad screen"), Example("good", text_pair="\u200b")]
    assert_near(np.log(table(quick.predict(examples))), np.log(table(exact.predict(examples))))
    texts = [example.text for example in examples]
    assert_near(quick.encode(texts), exact.encode(texts))
    assert quick.predict([]) == []
    assert quick.encode(["\u200b"]).shape == (1, 72)


@pytest.mark.parametrize(
    "settings",
    [
        {"attention": "none"},
        {"recurrence": "none"},
        {"characters": "none"},
        {"characters": "none", "attention": "none"},
        {"characters": "none", "attention": "none", "recurrence": "none"},
        {"birm_layers": 1, "graph_layers": 1},
        {"fusion": "product", "readout": "text"},
        {"birm_layers": 3, "graph_layers": 3, "graph_window": 3},
    ],
    ids=str,
)
def test_each_part_of_every_head(encoder, tmp_path, settings):
    exact, quick = both_engines(encoder, tmp_path, **settings)
    texts = tiny.sample_texts()[:30]
    for found, expected in zip(*(np.split(np.asarray(p.encode(texts)), 3, 1) for p in (quick, exact)), strict=True):
        assert_near(found, expected) if expected.any() else assert_array_equal(found, 0)


def test_it_finds_what_torch_finds_and_judges_it_as_if_given(finders):
    texts = [*tiny.sample_texts()[:40], LONG, LONG.replace(".", ""), "\u200b"]
    exact, quick = ([answer for answers in p.find(texts) for answer in answers] for p in finders)
    places = [{(answer.text, answer.start, answer.end) for answer in answers} for answers in (exact, quick)]
    assert len(places[0] & places[1]) > 0.9 * len(places[0] | places[1]) > 50
    assert finders[1].predict([Example(a.text, start=a.start, end=a.end) for a in quick]) == quick


@pytest.mark.parametrize("threads", [1, 3])
def test_an_answer_does_not_depend_on_its_batch_threads_or_history(finders, sample, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    one, other = (pickle.loads(pickle.dumps(finders[1])) for _ in range(2))
    examples = sample[:150]
    alone = [one.predict([example])[0] for example in examples]
    assert other.engine.threads == threads
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(other.predict, [examples, examples[::-1]] * 2)) == [alone, alone[::-1]] * 2


def test_no_product_saturates(tmp_path):
    """The worst input for two neighbouring weights: without VNNI, x86 would cut their sum off at 16 bits."""
    weight = torch.randn(40, 65, generator=torch.Generator().manual_seed(0)).sign()
    weights = quantise_layer(weight, torch.zeros(40), torch.ones(2, 65)).weights
    assert 126 <= abs(weights[:64].astype(int).reshape(32, 2, 40).sum(1)).max() <= 128
    rows = np.full((5, 65), 255, np.uint8)
    (tmp_path / "product.onnx").write_bytes(product_graph(weights))
    assert_array_equal(library_product(tmp_path / "product.onnx")(rows), rows.astype(int) @ weights)


@pytest.mark.parametrize("shape", [(1, 1), (1, 127), (2, 64), (129, 128), (2048, 1025)])
def test_weights_are_read_from_their_graph_whatever_their_size(tmp_path, shape):
    weights = np.random.default_rng(0).integers(-127, 128, shape, np.int8)
    (tmp_path / "layer.onnx").write_bytes(product_graph(weights))
    assert_array_equal(Int8Form(tmp_path, {}).weights("layer", *shape), weights)


def test_every_instruction_set_answers_as_torch_does(finders, sample, monkeypatch):
    expected = np.log(table(finders[0].predict(sample[:40])))
    for name in instruction_sets_of(load_extension("_int8_kernels")):
        monkeypatch.setenv("CHARAS_FAST_ISA", name)
        quick = pickle.loads(pickle.dumps(finders[1]))
        assert f"({name}, " in quick.engine.describe()
        assert_near(np.log(table(quick.predict(sample[:40]))), expected)


def test_threads_share_a_batch_only_if_it_is_alone(finders, sample, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    quick = pickle.loads(pickle.dumps(finders[1]))
    quick.engine._encoder = encoder = mock.Mock(wraps=quick.engine._encoder)
    for examples, threads in [(sample[:1], 3), (sample, 1), (sample[:2], 3)]:
        encoder.reset_mock()
        quick.predict(examples)
        assert {call.args[-1] for call in encoder.call_args_list} == {threads}


def test_channels_far_from_the_rest_do_not_take_up_the_levels(finders):
    generator = torch.Generator().manual_seed(0)
    weight, inputs = torch.randn(30, 64, generator=generator), torch.randn(200, 64, generator=generator)
    inputs[:, 5] += 300
    layer, kernels = quantise_layer(weight, torch.ones(30), inputs[:100]), finders[1].engine._runtime.kernels
    (dense,) = layers_of(kernels, [tuple(layer)])
    assert_near(dense(inputs[100:].numpy()), inputs[100:] @ weight.T + 1)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"recurrence": "bilstm"}, {}, "stand-in 'bilstm'"),
        ({"model_type": "distilbert"}, {}, "of the kind 'distilbert'"),
        ({"hidden_act": "relu"}, {}, "hidden_act is 'relu'"),
        ({}, {"device": "cuda"}, "runs on the CPU"),
        ({}, {"precision": "bf16"}, "no precision 'bf16'"),
    ],
)
def test_what_it_cannot_run_names_the_torch_engine(encoder, tmp_path, settings, options, message):
    if "recurrence" not in settings:
        encoder, settings = tiny.save_encoder(tmp_path / "encoder", tiny.wordpiece_tokenizer(), **settings), {}
    tiny.new_model(encoder, **settings).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=f'{message}.*; use `engine="torch"`'):
        Predictor.load(tmp_path, engine="int8", **options)
    if "device" not in options:
        assert Predictor.load(tmp_path, engine="auto", **options).engine.name == "torch"


@pytest.mark.parametrize(
    ("has_gpu", "device", "name"), [(False, None, "int8"), (True, None, "torch"), (True, "cpu", "int8")]
)
def test_auto_takes_int8_on_a_cpu(saved_model, monkeypatch, has_gpu, device, name):
    monkeypatch.setattr("charas_fast.engines.choice._has_accelerator", lambda: has_gpu)
    assert Predictor.load(saved_model, engine="auto", device=device).engine.name == name
