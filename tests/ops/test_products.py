"""oneDNN's products against torch's own. They are switched on here, whatever the CPU."""

from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from charas_fast import nn
from charas_fast.ops import products
from tests import tiny

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture
def onednn(monkeypatch):
    """Counts its products."""
    monkeypatch.setattr(products, "PREFERS_ONEDNN", True)
    monkeypatch.setattr(products, "_onednn", spy := mock.Mock(wraps=products._onednn))
    return spy


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(products, "_is_large", lambda *_: True)


def operands(rows=301, inputs=260, outputs=250):
    parts = torch.randn(rows, inputs), torch.randn(outputs, inputs) / inputs**0.5, torch.randn(outputs)
    return [part.requires_grad_() for part in parts]


def with_gradients(y, inputs):
    grad_y = torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    return [y, *torch.autograd.grad(y, [part for part in inputs if part.requires_grad], grad_y.to(y.dtype))]


def assert_near(ours, theirs):
    for own, other in zip(ours, theirs, strict=True):
        assert_close(own.double(), other.double(), rtol=0, atol=1e-5 * float(other.detach().abs().max()) + 1e-8)


@pytest.mark.parametrize("rows", [301, 320, 1025])
@pytest.mark.parametrize("has_bias", [True, False])
def test_it_equals_linear_in_float64(onednn, rows, has_bias):
    inputs = operands(rows)[: 2 + has_bias]
    exact = with_gradients(functional.linear(*(part.double() for part in inputs)), inputs)
    assert_near(with_gradients(products.linear(*inputs), inputs), exact)
    assert onednn.call_count == 3
    with torch.inference_mode():
        assert_near([products.linear(*inputs)], exact[:1])
    assert onednn.call_count == 4


@pytest.mark.parametrize("rows", [301, 320])
def test_strided_rows_an_expanded_gradient_and_a_change_in_place(onednn, rows):
    _, weight, bias = operands()
    x = torch.randn(260, 2 * rows, requires_grad=True)
    results = []
    for linear in (products.linear, functional.linear):
        y = linear(x.t()[::2], weight, bias).add_(1)
        results.append([y, *torch.autograd.grad(y.sum(), [x, weight, bias])])
    assert_near(*results)
    assert onednn.call_count == 3


@pytest.mark.parametrize("frozen", [0, 1])
def test_a_frozen_operand_costs_no_product(onednn, frozen):
    inputs = operands()
    inputs[frozen].requires_grad_(False)
    assert_near(with_gradients(products.linear(*inputs), inputs), with_gradients(functional.linear(*inputs), inputs))
    assert onednn.call_count == 2


def second_derivative(linear, x, weight, bias):
    grads = torch.autograd.grad(linear(x, weight, bias).square().sum(), [x, weight], create_graph=True)
    return torch.autograd.grad(sum(grad.square().sum() for grad in grads), [x, weight, bias])


def batched_gradients(linear, x, weight, bias):
    y = linear(x, weight, bias)
    return torch.autograd.grad(y, [x, weight], torch.stack([y, y.cos()]).detach(), is_grads_batched=True)


def forward_mode(linear, x, weight, bias):
    with torch.no_grad(), forward_ad.dual_level():
        return forward_ad.unpack_dual(linear(forward_ad.make_dual(x, x.cos()), weight, bias))


def functorch(linear, x, weight, bias):
    return [torch.func.vmap(torch.func.grad(lambda x: linear(x, weight, bias).square().sum()))(x[None])]


@pytest.mark.parametrize("use", [second_derivative, batched_gradients, forward_mode, functorch])
def test_other_derivatives(onednn, use):
    inputs = operands()
    assert_near(use(products.linear, *inputs), use(functional.linear, *inputs))


@pytest.mark.parametrize(
    ("context", "change"),
    [
        (lambda: torch.autocast("cpu"), lambda *inputs: inputs),
        (lambda: torch.backends.mkldnn.flags(enabled=False, allow_tf32=None), lambda *inputs: inputs),
        (lambda: FlopCounterMode(display=False), lambda *inputs: inputs),
        (nullcontext, lambda *inputs: [part.double() for part in inputs]),
        (nullcontext, lambda x, weight, bias: (x[:100], weight, bias)),
        (nullcontext, lambda x, weight, bias: (x[None], weight, bias)),
        (nullcontext, lambda x, weight, bias: (x[:, 1:], weight[:, 1:], bias)),
        (nullcontext, lambda x, weight, bias: (x, weight, bias[:1])),
    ],
    ids=["autocast", "disabled", "a mode", "float64", "small", "a batch", "a sliced weight", "a broadcast bias"],
)
def test_the_rest_is_left_to_torch(onednn, context, change):
    inputs = operands()
    with context():
        results = [with_gradients(linear(*change(*inputs)), inputs) for linear in (products.linear, functional.linear)]
    assert_close(*results, rtol=0, atol=0)
    assert not onednn.called


def test_a_wrong_shape_gets_the_usual_error(onednn):
    x, weight, bias = operands()
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        products.linear(x[:, 1:], weight, bias)


def test_a_hooked_or_changed_layer_is_called(onednn):
    x, hooked, patched = operands()[0], torch.nn.Linear(260, 250), torch.nn.Linear(260, 250)
    hooked.register_forward_hook(lambda _, __, y: -y)
    patched.forward = torch.neg
    normed = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(260, 250))
    for layer in (hooked, patched, normed):
        assert torch.equal(products.project(layer, x), layer(x))
    assert not onednn.called


def test_the_compiler_and_the_exporter_see_the_layer(onednn, any_size):
    layer, inputs = nn.SliceAttention(8, 20), (torch.randn(5, 8), torch.tensor([0, 2, 5]))
    compiled = torch.compile(layer, fullgraph=True, backend="eager")(*inputs)
    exported = torch.export.export(layer, inputs).module()(*inputs)
    assert not onednn.called
    assert_close([compiled, exported], [layer(*inputs)] * 2)
    assert onednn.called


def test_batches_of_any_size_make_few_shapes():
    rounded = {rows: products._rounded(rows) for rows in range(256, 8192)}
    assert all(rows <= size <= 1.125 * rows for rows, size in rounded.items())
    assert len(set(rounded.values())) <= 41


@pytest.mark.parametrize(
    ("flags", "capability", "expected"),
    [({"sse4a": True}, "AVX512", True), ({"sse4a": True}, "AVX2", False), ({"sse4a": False}, "AVX512", False)],
    ids=["AMD with AVX-512", "AMD without", "Intel"],
)
def test_the_choice_follows_the_cpu(monkeypatch, flags, capability, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    assert products._is_onednn_faster() == (expected and torch.backends.mkl.is_available())


@pytest.mark.parametrize(
    ("make", "call", "count"),
    [
        (lambda: nn.BiIndRNN(8, 6, 3), lambda layer, x: layer(x, [5, 2])[0], 3),
        (lambda: nn.IndRNN(8, 6, 2), lambda layer, x: layer(x)[0], 2),
        (lambda: nn.CharGCM(8, 6), lambda layer, x: layer(x), 2),
        (lambda: nn.SliceAttention(8, 20), lambda layer, x: layer(x), 1),
    ],
    ids=["BiIndRNN", "IndRNN", "CharGCM", "SliceAttention"],
)
def test_each_layer_takes_it(onednn, any_size, make, call, count):
    layer, x = make(), torch.randn(2, 5, 8, requires_grad=True)
    ours = with_gradients(call(layer, x), [x, *layer.parameters()])
    assert onednn.call_count == 3 * count
    with torch.no_grad():
        assert_near([call(layer, x)], ours[:1])
    assert onednn.call_count == 4 * count
    with mock.patch.object(products, "PREFERS_ONEDNN", False):
        assert_near(ours, with_gradients(call(layer, x), [x, *layer.parameters()]))


def test_the_model_takes_it_for_all_but_its_readout(onednn, any_size, encoder, sample):
    model = tiny.new_model(encoder).eval()
    batch = model.processor()(sample[:12])
    with mock.patch.object(functional, "linear", wraps=functional.linear) as usual:
        ours = with_gradients(model(**batch).logits, model.parameters())
    assert [call.args[1].shape for call in usual.call_args_list] == [model.classifier.readout.weight.shape]
    with mock.patch.object(products, "PREFERS_ONEDNN", False):
        assert_close(ours, with_gradients(model(**batch).logits, model.parameters()))
