"""csrc/int8 on each instruction set, against NumPy in float64. It needs no torch, so other builds can run it too."""

import math
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from charas_fast.extensions import INSTRUCTION_SETS, instruction_sets_of, load_extension

EXTENSION = load_extension("_int8_kernels")
USABLE = [] if isinstance(EXTENSION, str) else instruction_sets_of(EXTENSION)
each_width = pytest.mark.parametrize("width", [1, 7, 16, 37, 64, 150])


@pytest.fixture(params=INSTRUCTION_SETS)
def kernels(request):
    if request.param not in USABLE:
        pytest.skip(f"this CPU or build has no {request.param}")
    return getattr(EXTENSION, request.param)


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape).astype(np.float32)


def product(normal, rows, width):
    """A product's parts, and the values that they stand for."""
    sums, ranges, terms = (1000 * normal(rows, width)).astype(np.int32), normal(rows, 2), normal(3, width)
    terms[0] /= 1000
    step, least = ranges.astype(float).T[:, :, None]
    return (sums, ranges, terms), step * sums * terms[0] + least * terms[1] + terms[2]


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def layer_norm(x, affine):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-2) * affine[0] + affine[1]


def assert_within_half_a_step(quantised, expected):
    levels, (step, least) = quantised[0], quantised[1].T[:, :, None]
    spread = expected.max(1).clip(min=0) - expected.min(1).clip(max=0)
    assert_allclose(255 * step[:, 0], spread, atol=3e-4, rtol=1e-5)
    assert (abs(levels * step + least - expected) <= 0.501 * step + 2e-4).all()


@each_width
def test_quantising(kernels, normal, width):
    x, intake = (normal(9, width + 3) * 10.0 ** np.arange(-4, 5)[:, None]).astype(np.float32), normal(2, width)
    assert_within_half_a_step(kernels.quantise(x[:, 3:], intake), x[:, 3:].astype(float) * intake[0] + intake[1])
    parts, values = product(normal, 9, width)
    assert_allclose(kernels.dequantise(parts), values, atol=1e-5, rtol=1e-5)
    assert_within_half_a_step(kernels.gelu_quantise(parts, intake), gelu(values) * intake[0] + intake[1])


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [0, 40, 69])
def test_a_value_that_is_not_finite_spoils_its_own_row_alone(kernels, normal, odd, place):
    x = normal(3, 70)
    x[1, place], x[2] = odd, 0
    levels, ranges = kernels.quantise(x, np.float32([[1] * 70, [0] * 70]))
    assert np.isnan(ranges[:, 0]).tolist() == [False, True, False]
    assert not levels[2].any()
    assert not ranges[2].any()


@each_width
def test_norms(kernels, normal, width):
    x, affine = normal(5, width) + 3, normal(2, width)
    assert_allclose(kernels.norm(x, affine, 1e-2), layer_norm(x.astype(float), affine), atol=2e-5)
    parts, values = product(normal, 5, width)
    expected = layer_norm(x + values, affine)
    kernels.add_norm(parts, affine, 1e-2, x)
    assert_allclose(x, expected, atol=2e-5)


@pytest.mark.parametrize(("heads", "size"), [(1, 1), (3, 5), (2, 32), (2, 44)])
def test_attention(kernels, normal, heads, size):
    offsets = np.cumsum([0, 1, 0, 3, 4, 9, 16, 17, 70, 2])
    parts, values = product(normal, offsets[-1], 3 * heads * size)
    found = kernels.attend(parts, offsets, heads)
    for start, end in pairwise(offsets):
        query, key, value = values[start:end].reshape(-1, 3, heads, size).transpose(1, 2, 0, 3)
        scores = query @ key.transpose(0, 2, 1)
        shares = np.exp2(scores - scores.max(2, keepdims=True, initial=-np.inf))
        expected = (shares / shares.sum(2, keepdims=True) @ value).transpose(1, 0, 2).reshape(-1, heads * size)
        assert_allclose(found[start:end], expected, atol=3e-4)
        alone = (parts[0][start:end], parts[1][start:end], parts[2])
        assert_array_equal(kernels.attend(alone, np.array([0, end - start]), heads), found[start:end])


@each_width
def test_mixing_and_fusing(kernels, normal, width):
    x, weights, members, offsets = normal(4, width), normal(1, 5), np.array([3, 3, 0, 1, 2]), np.array([0, 3, 3, 5])
    sums = [weights[0, start:end] @ x[members[start:end]] for start, end in pairwise(offsets)]
    assert_allclose(kernels.mix(x, members, offsets, weights), sums, atol=1e-5)
    assert_allclose(kernels.mix(x, members, offsets, None), [x[[3, 3, 0]].mean(0), 0 * x[0], x[1:3].mean(0)], atol=1e-6)
    attended, recurrent, prior = 5 * normal(3, 5, width)
    expected = np.hstack([x[members] * attended, x[members] * recurrent, gelu(prior.astype(float))])
    assert_allclose(kernels.fuse(x, members, attended, recurrent, prior), expected, atol=4e-5)


def test_wrong_arguments_reach_no_memory(kernels, normal):
    x, (parts, _), rows = normal(4, 6), product(normal, 4, 6), np.arange(4)
    for message, call in [
        ("dtype", lambda: kernels.quantise(x.astype(float), x[:2])),
        ("adjacent", lambda: kernels.quantise(x[:, ::2], x[:2, :3])),
        ("intake has the wrong shape", lambda: kernels.quantise(x, x[:2, :5])),
        ("ranges has the wrong shape", lambda: kernels.dequantise((parts[0], parts[1][:3], parts[2]))),
        ("residual has the wrong shape", lambda: kernels.add_norm(parts, x[:2], 1, x[:3])),
        ("offsets", lambda: kernels.attend(parts, np.array([0, 5]), 1)),
        ("offsets", lambda: kernels.attend(parts, np.array([0, 9, 4]), 1)),
        ("heads", lambda: kernels.attend(parts, np.array([0, 4]), 4)),
        ("members", lambda: kernels.mix(x, rows + 1, np.array([0, 4]), None)),
        ("spellings", lambda: kernels.fuse(x, rows - 1, x, x, x)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
