"""Against torch's recurrent layers: the model's five-layer BiIndRNN on word vectors, and a one-way IndRNN."""

from functools import partial
from unittest import mock

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence

from bench.baselines.lstm import lstm_width_for
from bench.flops import count_flops
from bench.ops.workload import sentence_lengths
from charas_fast import nn, ops
from charas_fast.ops import products

INPUT, HIDDEN, LAYERS = 768, 300, 5
ONE_WAY_WIDTH, ONE_WAY_LAYERS = 256, 2
ONE_WAY_SHAPES = {"training": (128, 32), "inference": (128, 32), "streaming": (1, 1)}  # time, batch


def step(module, forward, x):
    inputs = [x, *module.parameters()]
    grad_y = torch.randn_like(forward())
    return lambda: torch.autograd.grad(forward(), inputs, grad_y, allow_unused=True)


def make_input(device):
    lengths = torch.tensor(sentence_lengths())
    return torch.randn(len(lengths), int(lengths.max()), INPUT, device=device, requires_grad=True), lengths


def on_backend(backend, call):
    def run():
        with ops.use_backend(backend):
            return call()

    return run


def packed_input(device):
    offsets = torch.tensor([0, *sentence_lengths()]).cumsum(0)
    return torch.randn(int(offsets[-1]), INPUT, device=device, requires_grad=True), offsets.to(device)


def test_against_recurrent_layers(device, race, backends):
    x, lengths = make_input(device)
    ours = nn.BiIndRNN(INPUT, HIDDEN, LAYERS).to(device)
    steps = {backend: on_backend(backend, step(ours, lambda: ours(x, lengths)[0], x)) for backend in backends}
    parameters = {"BiIndRNN": sum(p.numel() for p in ours.parameters())}
    forwards = {"BiIndRNN": partial(ours, x, lengths)}
    narrow = lstm_width_for(parameters["BiIndRNN"], INPUT, LAYERS)
    for name, kind, hidden in (
        ("LSTM", torch.nn.LSTM, HIDDEN),
        (f"LSTM of equal parameters ({narrow} units)", torch.nn.LSTM, narrow),
        ("GRU", torch.nn.GRU, HIDDEN),
        ("RNN", torch.nn.RNN, HIDDEN),
    ):
        rival = kind(INPUT, hidden, LAYERS, batch_first=True, bidirectional=True).to(device)
        parameters[name] = sum(p.numel() for p in rival.parameters())
        forwards[name] = partial(rival, pack_padded_sequence(x, lengths, True, False))
        steps[f"{name}, padded"] = step(rival, lambda rival=rival: rival(x)[0], x)
        steps[f"{name}, packed"] = step(
            rival, lambda rival=rival: rival(pack_padded_sequence(x, lengths, True, False))[0].data, x
        )
    facts = {"parameters": parameters}
    if device == "cpu":  # The counter cannot see into cuDNN.
        facts["flops"] = {name: count_flops(call) / int(lengths.sum()) for name, call in forwards.items()}
    race("layers/recurrent", steps, **facts)


@pytest.mark.parametrize("device", ["cpu"], ids=["on-cpu"], indirect=True)
def test_products(device, race):
    """The stack with each library's products, whichever this CPU would take."""
    x, lengths = make_input(device)
    module = nn.BiIndRNN(INPUT, HIDDEN, LAYERS)
    call = step(module, lambda: module(x, lengths)[0], x)
    libraries = {"oneDNN": True, "torch's own": False}
    race(
        "layers/products",
        {name: mock.patch.object(products, "PREFERS_ONEDNN", is_on)(call) for name, is_on in libraries.items()},
    )


@pytest.mark.parametrize("job", ONE_WAY_SHAPES)
def test_one_way(device, race, backends, job):
    """All get the same call, with time first and no padding. Only streaming passes a state."""
    x = torch.randn(*ONE_WAY_SHAPES[job], ONE_WAY_WIDTH, device=device, requires_grad=job == "training")
    modules = {
        kind.__name__: kind(ONE_WAY_WIDTH, ONE_WAY_WIDTH, ONE_WAY_LAYERS).to(device).train(job == "training")
        for kind in (nn.IndRNN, torch.nn.GRU, torch.nn.LSTM)
    }

    def call_of(module):
        if job == "training":
            return step(module, lambda: module(x)[0], x)
        call = torch.no_grad()(module.__call__)
        return partial(call, x, call(x)[1] if job == "streaming" else None)

    calls = {name: call_of(module) for name, module in modules.items()}
    ours = calls.pop("IndRNN")
    facts = {"parameters": {name: sum(p.numel() for p in module.parameters()) for name, module in modules.items()}}
    if device == "cpu":
        steps = x.shape[:2].numel()
        facts["flops"] = {name: count_flops(partial(module, x)) / steps for name, module in modules.items()}
    race(f"one-way/{job}", {**{name: on_backend(name, ours) for name in backends}, **calls}, budget=3, **facts)


@pytest.mark.parametrize("device", ["cuda"], ids=["on-gpu"], indirect=True)
def test_against_the_lstm_replayed(device, race, backends):
    """Lengths on the host cannot be captured, so ours takes packed rows and the LSTM padded ones."""
    (rows, offsets), (padded, _) = packed_input(device), make_input(device)
    ours = nn.BiIndRNN(INPUT, HIDDEN, LAYERS).to(device)
    rival = torch.nn.LSTM(INPUT, HIDDEN, LAYERS, batch_first=True, bidirectional=True).to(device)
    steps = {name: on_backend(name, step(ours, lambda: ours.forward_packed(rows, offsets), rows)) for name in backends}
    race("layers/replayed", {**steps, "LSTM, padded": step(rival, lambda: rival(padded)[0], padded)}, replay=True)


def test_against_the_stack_without_its_recurrence(device, race, backends):
    """A hook makes both run module by module. A layer that is one autograd node cannot lose its recurrence."""
    x, offsets = packed_input(device)
    module = nn.BiIndRNN(INPUT, HIDDEN, LAYERS).to(device)
    module.dropout.register_forward_hook(lambda *_: None)

    def without_recurrence():
        with mock.patch.object(ops, "bi_indrnn", lambda x, *_: x):
            return module.forward_packed(x, offsets)

    assert not torch.allclose(without_recurrence(), module.forward_packed(x, offsets), atol=0.01)
    steps = {name: on_backend(name, step(module, lambda: module.forward_packed(x, offsets), x)) for name in backends}
    race("layers/overhead", {**steps, "no recurrence": step(module, without_recurrence, x)}, budget=10)
