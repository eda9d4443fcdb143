"""csrc/int8 on each instruction set, against NumPy in float64. It needs no torch, so other builds can run it too."""

import json
import math
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from charas_fast import Example, Predictor
from charas_fast.extensions import INTEGER_SETS, instruction_sets_of, load_extension

EXTENSION = load_extension("_int8_kernels")
USABLE = [] if isinstance(EXTENSION, str) else instruction_sets_of(EXTENSION)
each_width = pytest.mark.parametrize("width", [1, 7, 16, 37, 64, 150])


@pytest.fixture(params=INTEGER_SETS)
def kernels(request):
    if request.param not in USABLE:
        pytest.skip(f"this CPU or build has no {request.param}")
    return getattr(EXTENSION, request.param)


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape).astype(np.float32)


def weights_of(normal, inputs, outputs):
    """They reach the bound on two neighbours that `quantise_layer` keeps to."""
    return (40 * normal(inputs, outputs)).round().clip(-64, 64).astype(np.int8)


def parts_of(normal, inputs, outputs, gain=1.0):
    weights, intake = weights_of(normal, inputs, outputs), np.float32([1 + abs(normal(inputs)) / 4, normal(inputs) / 4])
    scale = gain * (1 + abs(normal(outputs)) / 4) / 50 / math.sqrt(inputs)
    return weights, intake, np.float32([scale, scale * weights.sum(0), normal(outputs) / 4])


def linear(x, parts):
    weights, (factor, shift), (scale, _, bias) = parts
    return (x * factor + shift) @ weights.astype(float) * scale + bias


def layers_of(kernels, parts, *, with_library=False):
    if with_library or kernels is EXTENSION.baseline:
        parts = [(partial(np.dot, b=weights.astype(np.int32)), *others) for weights, *others in parts]
    return kernels.dense_layers(parts)


class Bert:
    """Two layers, as the kernels take them and in float64."""

    def __init__(self, normal, heads, size, sharpness=1.0, skipped=None):
        self.heads, self.skipped, width, wide = heads, skipped, heads * size, 2 * heads * size + 5
        self.tables = normal(50, width).astype(np.float16), normal(140, width), normal(2, width)
        self.norms = [np.float32([1 + normal(width) / 4, normal(width) / 4]) for _ in range(5)]
        shapes = [(width, 3 * width), (width, width), (width, wide), (wide, width)] * 2
        self.parts = [parts_of(normal, *shape) for shape in shapes]
        for _, _, terms in self.parts[::4]:
            terms[:, :width] *= sharpness / math.sqrt(size)

    def native(self, kernels, **options):
        pieces, *others = self.tables
        layers = layers_of(kernels, self.parts, **options)
        encode = kernels.encoder(pieces.view(np.uint16), *others, self.norms, layers, self.heads, 1e-2, self.skipped)

        def states(ids, offsets, threads=1):
            each = np.arange(len(ids) + 1)
            return encode(ids, np.asarray(offsets), ids % 2, each[:-1], each, threads)

        return states

    def exact(self, ids):
        places = np.arange(len(ids))
        if self.skipped is not None:
            places = (ids != self.skipped).cumsum() * (ids != self.skipped) + self.skipped
        pieces, positions, types = self.tables
        x = layer_norm(pieces[ids].astype(float) + positions[places] + types[ids % 2], self.norms[0])
        for at in range(2):
            attention, merge, widen, narrow = self.parts[4 * at : 4 * at + 4]
            query, key, value = linear(x, attention).reshape(len(x), 3, self.heads, -1).transpose(1, 2, 0, 3)
            scores = query @ key.transpose(0, 2, 1)
            shares = np.exp2(scores - scores.max(2, keepdims=True))
            attended = (shares / shares.sum(2, keepdims=True) @ value).transpose(1, 0, 2).reshape(x.shape)
            x = layer_norm(x + linear(attended, merge), self.norms[2 * at + 1])
            x = layer_norm(x + linear(gelu(linear(x, widen)), narrow), self.norms[2 * at + 2])
        return x


def some_ids(count):
    return np.random.default_rng(1).integers(50, size=count)


def assert_encodes(kernels, model, offsets):
    """Rounding costs a row up to 1.7%, and 0.9% on average. Scores that are 5% too large fail."""
    ids = some_ids(offsets[-1])
    exact = np.concatenate([model.exact(ids[start:end]) for start, end in pairwise(offsets) if end > start])
    errors = np.linalg.norm(model.native(kernels)(ids, offsets) - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert errors.max() < 0.02
    assert errors.mean() < 0.01


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def layer_norm(x, affine):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-2) * affine[0] + affine[1]


@pytest.mark.parametrize("rows", [0, 1, 5, 17, 33, 70])
@pytest.mark.parametrize(("inputs", "outputs"), [(2, 1), (7, 37), (64, 32), (150, 7), (200, 129)])
def test_a_product_is_exact_where_no_input_needs_rounding(kernels, normal, rows, inputs, outputs):
    weights, _, terms = parts_of(normal, inputs, outputs)
    parts = weights, np.float32([[1] * inputs, [0] * inputs]), terms
    levels = (128 + 150 * normal(rows, inputs + 3)).round().clip(0, 255)
    levels[:, -2:] = 0, 255
    x = (levels - 100) / 64 * 2 ** np.float32(np.arange(rows) % 3)[:, None]
    assert_allclose(layers_of(kernels, [parts])[0](x[:, 3:]), linear(x[:, 3:].astype(float), parts), atol=5e-5)


@each_width
def test_an_input_is_rounded_to_the_nearest_of_256_levels(kernels, normal, width):
    x, intake = (normal(9, width) * 10.0 ** np.arange(-4, 5)[:, None]).astype(np.float32), normal(2, width)
    (layer,) = layers_of(
        kernels, [(np.eye(width, dtype=np.int8), intake, np.float32([[1], [1], [0]]).repeat(width, 1))]
    )
    evened = x.astype(float) * intake[0] + intake[1]
    step = (evened.max(1).clip(min=0) - evened.min(1).clip(max=0))[:, None] / 255
    assert (abs(layer(x) - evened) <= 0.501 * step).all()


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [0, 40, 69])
def test_a_value_that_is_not_finite_spoils_its_own_row_alone(kernels, normal, odd, place):
    x, (weights, intake, terms) = normal(3, 70), parts_of(normal, 70, 9)
    x[1, place], x[2], intake[1] = odd, 0, 0
    y = layers_of(kernels, [(weights, intake, terms)])[0](x)
    assert np.isnan(y).sum(1).tolist() == [0, 9, 0]
    assert_array_equal(y[2], terms[2])


@pytest.mark.parametrize(("heads", "size", "skipped"), [(3, 5, None), (2, 32, 1), (2, 44, None), (1, 64, None)])
def test_the_encoder(kernels, normal, heads, size, skipped):
    offsets = np.cumsum([0, 1, 0, 3, 8, 16, 17, 32, 33, 70, 130, 2])
    assert_encodes(kernels, Bert(normal, heads, size, 2, skipped), offsets)


@pytest.mark.parametrize("score", [-400, -100, 110, 400])
def test_scores_past_the_range_of_fp32_are_shifted(kernels, normal, score):
    """One channel is the same in all queries, and in all keys. That adds to every score, and changes no share."""
    model = Bert(normal, 1, 32)
    for _, _, terms in model.parts[::4]:
        terms[:, 0], terms[:, 32] = (0, 0, score / 16), (0, 0, 16)
    assert_encodes(kernels, model, [0, 5, 45])


@pytest.mark.parametrize("lengths", [[3], [40], [130, 1, 20, 70]])
def test_no_digit_depends_on_the_batch_the_threads_or_who_multiplies(kernels, normal, lengths):
    model, offsets, ids = Bert(normal, 3, 20), np.cumsum([0, *lengths]), some_ids(sum(lengths))
    encode = model.native(kernels)
    alone = np.concatenate([encode(ids[start:end], [0, end - start]) for start, end in pairwise(offsets)])
    for threads in (1, 2, 3, 20):
        assert_array_equal(encode(ids, offsets, threads), alone)
    assert_array_equal(model.native(kernels, with_library=True)(ids, offsets, 2), alone)


def test_a_fault_of_the_library_reaches_the_caller(kernels, normal):
    _, intake, terms = parts_of(normal, 6, 4)
    for multiply, error in [(lambda _: 1 / 0, ZeroDivisionError), (lambda rows: rows.astype(np.int32), ValueError)]:
        with pytest.raises(error):
            kernels.dense_layers([(multiply, intake, terms)])[0](normal(2, 6))


def test_the_library_may_keep_the_bytes_that_it_is_given(kernels, normal):
    (weights, intake, terms), kept = parts_of(normal, 6, 4), []

    def multiply(rows):
        kept.append((rows, rows.copy()))
        return rows @ weights.astype(np.int32)

    (dense,) = kernels.dense_layers([(multiply, intake, terms)])
    for _ in range(20):
        dense(normal(2, 6))
    assert_array_equal(*zip(*kept, strict=True))


@each_width
def test_means(kernels, normal, width):
    x, members, offsets = normal(4, width), np.array([3, 3, 0, 1, 2]), np.array([0, 3, 3, 5])
    assert_allclose(kernels.means(x, members, offsets), [x[[3, 3, 0]].mean(0), 0 * x[0], x[1:3].mean(0)], atol=1e-6)


def head_of(kernels, parts, size):
    return kernels.head(
        load_extension("_cpu_kernels").baseline.forwards, size, {"first": layers_of(kernels, [parts])[0]}
    )


def lone_words(count):
    """What the head reads besides their vectors."""
    each, zeros = np.arange(count + 1), np.zeros(count, np.int64)
    return [each, each[:-1], each, np.ones((1, count), np.float32), np.ones((1, 16), np.uint8), zeros[:1], zeros]


def test_gelu(kernels):
    x = np.linspace(-30, 30, 6002, dtype=np.float32)
    parts = np.zeros((1, len(x)), np.int8), np.ones((2, 1), np.float32), np.float32([0 * x, 0 * x, x])
    found = head_of(kernels, parts, len(x))(np.ones((1, 1), np.float32), *lone_words(1))
    assert_allclose(found[0, 2 * len(x) :], gelu(x.astype(float)), atol=2e-4)


def test_an_export_answers_as_it_did(kernels, monkeypatch):
    """Never regenerate this folder. Another instruction set rounds a few values to the next of their 256 levels."""
    monkeypatch.setenv("CHARAS_FAST_ISA", kernels.__name__.rpartition(".")[2])
    monkeypatch.setattr("charas_fast.engines.int8.runtime.for_floats", lambda _: "baseline")  # The CPU may be emulated.
    folder = Path(__file__).parents[1] / "models" / "int8_format_2"
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    found = Predictor.load(folder).predict([Example(**row["example"]) for row in expected])
    assert_allclose(
        [[*row.probabilities.values()] for row in found], [row["probabilities"] for row in expected], atol=0.01
    )


def test_wrong_arguments_reach_no_memory(kernels, normal):
    x, rows, model = normal(4, 6), np.arange(4), Bert(normal, 2, 3)
    (weights, intake, terms), encode = model.parts[1], model.native(kernels)
    (dense,) = layers_of(kernels, [model.parts[1]])
    head = head_of(kernels, model.parts[1], 6)
    model.parts.reverse()
    for message, call in [
        ("dtype", lambda: dense(x.astype(float))),
        ("adjacent", lambda: dense(normal(4, 12)[:, ::2])),
        ("x has the wrong shape", lambda: dense(x[:, :5])),
        ("wrong shape|needs a library", lambda: kernels.dense_layers([(weights[:5], intake, terms)])),
        ("a layer has the wrong shape", lambda: model.native(kernels)),
        ("offsets", lambda: encode(rows, [0, 5])),
        ("offsets", lambda: encode(rows, [0, 9, 4])),
        ("ids", lambda: encode(rows + 47, [0, 4])),
        ("position", lambda: encode(some_ids(141), [0, 141])),
        ("thread", lambda: encode(rows, [0, 4], 0)),
        ("members", lambda: kernels.means(x, rows + 1, np.array([0, 4]))),
        ("a layer has the wrong shape", lambda: head_of(kernels, (weights, intake, terms), 8)),
        ("words has the wrong shape", lambda: head(x, *lone_words(5))),
        ("word_spellings", lambda: head(x, *lone_words(4)[:-1], rows)),
        ("a length", lambda: head(x, *lone_words(4)[:-2], np.array([17]), 0 * rows)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
