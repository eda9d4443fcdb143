"""A batch that is narrowed, filled out and replayed, against the padded model on the batch as it is."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd.graph import get_gradient_edge
from torch.testing import assert_close

from charas_fast import Example, Opinion, nn, train
from charas_fast.models import packed_encoder, replay
from charas_fast.models.upload import on_device
from charas_fast.training.batches import Batches
from charas_fast.training.loop import Loop
from charas_fast.training.passes import Passes
from tests import tiny
from tests.cli.runs import weights
from tests.models.test_packed_encoder import NO_DROPOUT
from tests.pretend_gpu import Borrowing, pretending

OPINIONS = {"finds_aspects": True, "finds_opinions": True}
FORMS = {
    "default": {},
    "tags": {"finds_aspects": True},
    "opinions": OPINIONS,
    "the paper's head": {"readout": "text", "fusion": "product"},
    "pairs": {"pairing": "joint"},
    "no modules": {"characters": "none", "recurrence": "none"},
}


def passes_of(model, precision="no"):
    alone = {"num_processes": 1, "scaler": None, "backward": torch.Tensor.backward}
    return Passes(model, model, SimpleNamespace(device=model.device, mixed_precision=precision, **alone), None)


def marked(examples):
    return [replace(e, opinions=[Opinion(e.text[:3], 0, 3)] * (e.start > 8)) for e in examples]


def parts_of(model, examples, size=6):
    return [*Batches(marked(examples), model.processor(), model.config, size, seed=0).parts(1, 0, 1)]


def padded_gradients(model, part):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_encoder, "_FAMILIES", ())
        loss = passes_of(model).forward(part).loss
    # Detached, or its nodes would stay tied to the default stream, on which a later capture cannot wait.
    return [loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))]


def gradients(passes, model, batch):
    model.zero_grad()
    return [passes.both(batch), *(parameter.grad.clone() for parameter in model.parameters())]


@pytest.fixture
def _poisoned_memory():
    """Every new tensor starts as NaN, so a dummy row that nothing wrote would show in the weights' gradients."""
    usual = torch.utils.deterministic.fill_uninitialized_memory
    with tiny.restored_process():
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = True
        yield
    torch.utils.deterministic.fill_uninitialized_memory = usual


@pytest.mark.usefixtures("_poisoned_memory")
@pytest.mark.parametrize("way", ["as it is", "rounded", "replayed"])
@pytest.mark.parametrize(
    ("family", "form"), [*(("encoder", form) for form in FORMS), ("byte_level_encoder", "opinions")]
)
def test_the_loss_and_gradients_are_the_padded_models(request, sample, family, form, way):
    model = tiny.new_model(request.getfixturevalue(family), **{"pairing": "span", **NO_DROPOUT, **FORMS[form]}).train()
    with pretending() if way == "replayed" else nullcontext():
        passes = passes_of(model, "bf16" if way == "rounded" else "no")  # With no autocast, the sums stay in fp32.
        for part in (parts := parts_of(model, sample[:24])):
            batch = passes.prepare(part)
            assert (batch.longest is None) == (way == "as it is")
            assert_close(gradients(passes, model, batch), padded_gradients(model, part))
    assert way != "replayed" or 0 < len(passes.replays) < len(parts)


@pytest.mark.parametrize("stand_ins", [{"characters": "charcnn", "attention": "plain"}, {"recurrence": "bilstm"}])
def test_stand_ins_take_dummies_but_are_not_replayed(encoder, sample, stand_ins):
    model = tiny.new_model(encoder, pairing="span", **NO_DROPOUT, **stand_ins).train()
    with pretending():
        passes, part = passes_of(model, "bf16"), parts_of(model, sample[:6])[0]
        assert passes.replays is None
        assert_close(gradients(passes, model, passes.prepare(part)), padded_gradients(model, part))


@pytest.mark.parametrize(
    ("processes", "scaler", "frozen", "cause"),
    [(2, None, None, "processes"), (1, object(), None, "fp16"), (1, None, object(), "frozen")],
)
def test_a_run_that_is_not_replayed_says_why(encoder, processes, scaler, frozen, cause):
    model = tiny.new_model(encoder)
    accelerator = SimpleNamespace(device=model.device, mixed_precision="no", num_processes=processes, scaler=scaler)
    with pretending():
        passes = Passes(model, model, accelerator, frozen)
    assert passes.replays is None
    assert cause in passes.why_not_replayed


@pytest.mark.parametrize("has_bare_text", [False, True])
def test_only_the_aspects_words_are_fused_unless_a_text_is_judged_whole(encoder, sample, has_bare_text):
    model = tiny.new_model(encoder, pairing="span", **NO_DROPOUT).train()
    examples = [*sample[:6], *[Example("All was well.", label="positive")] * has_bare_text]
    (part,) = Batches(examples, model.processor(), model.config, 8).parts(1, 0, 1)
    batch = (passes := passes_of(model)).prepare(part)
    assert (len(batch.arrays["spellings"]) == len(part.plans.packed.word_spellings)) == has_bare_text
    assert_close(gradients(passes, model, batch), padded_gradients(model, part))


def test_a_batch_that_fits_no_bucket_runs_without_a_graph(encoder, sample, monkeypatch):
    model = tiny.new_model(encoder, pairing="span", **NO_DROPOUT).train()
    with pretending():
        passes, (first, second) = passes_of(model), parts_of(model, sample[:40])[:2]
        gradients(passes, model, passes.prepare(first))
        monkeypatch.setattr("charas_fast.models.buckets.BUCKETS", [])
        assert_close(gradients(passes, model, passes.prepare(second)), padded_gradients(model, second))
    assert len(passes.replays) == 1


@pytest.mark.parametrize("form", ["default", "tags", "opinions"])
def test_nothing_that_a_graph_reads_is_freed(encoder, sample, form):
    model = tiny.new_model(encoder, pairing="span", class_weights=[1.0, 2.0, 3.0], **FORMS[form]).train()
    with pretending():
        passes, graphs = passes_of(model, "bf16"), Borrowing()
        passes._wrapped, passes.replays._captured = torch.autocast("cpu", torch.bfloat16)(model), graphs.captured
        passes.both(passes.prepare(parts_of(model, sample[:6])[0]))
        model.zero_grad()
    assert graphs.borrowed
    assert not graphs.freed()


def test_in_bf16_a_cpus_batches_share_a_few_shapes_of_product(encoder, sample):
    model = tiny.new_model(encoder, pairing="span").train()
    passes = passes_of(model, "bf16")
    with torch.profiler.profile(record_shapes=True) as profile:
        for size in (1, 2, 3, 5, 8):
            passes.both(passes.prepare(parts_of(model, sample[:size], size)[0]))
    rows = {event.input_shapes[1][0] for event in profile.events() if event.name == "aten::addmm"}
    assert rows
    assert all(count % 32 == 0 for count in rows)


@pytest.mark.parametrize("form", ["default", "tags", "opinions", "the paper's head"])
def test_a_step_reads_no_value_and_has_no_shape_that_depends_on_one(encoder, sample, form, monkeypatch):
    """Fake tensors have no values, so either would raise."""
    model = tiny.new_model(encoder, pairing="span", **FORMS[form]).train()
    with pretending():
        batch = (passes := passes_of(model)).prepare(parts_of(model, sample[:6])[0])
        passes.both(batch)  # The model records how it reads texts.
        monkeypatch.setattr(nn.FocalCrossEntropy, "_check", lambda *_: None)  # It reads labels on a CPU alone.
        tensors = on_device(batch.arrays, model.device)
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            loss = passes._loss(batch, {name: mode.from_tensor(values) for name, values in tensors.items()})
            found = torch.autograd.grad(loss, list(model.parameters()))
    assert [gradient.shape for gradient in found] == [parameter.shape for parameter in model.parameters()]


@pytest.mark.usefixtures("fresh_process")
def test_a_replayed_run_that_is_stopped_ends_as_it_would_have(encoder, sample, tmp_path, monkeypatch):
    """With dropout, and with graphs that the resumed run captures at other steps."""
    settings = {"encoder": encoder, "epochs": 1, "batch_size": 8, "head_size": 20, "birm_layers": 2, "device": "cpu"}
    settings |= {"precision": "fp32", "find_aspects": True}
    examples, steps, step = marked(sample[:40]), [], Loop.step

    def counted(loop, batch):
        assert batch.longest
        steps.append(loop)
        if len(steps) == stop:
            raise KeyboardInterrupt
        step(loop, batch)

    monkeypatch.setattr(Loop, "step", counted)
    monkeypatch.setattr("charas_fast.training.run.CHECKPOINT_SECONDS", 0)
    with pretending():
        stop = None
        train(examples, tmp_path / "whole", **settings)
        stop = len(steps) + 3
        with pytest.raises(KeyboardInterrupt):
            train(examples, tmp_path / "stopped", **settings)
        train(examples, tmp_path / "stopped", resume=True, **settings)
    assert len(steps[0].passes.replays)
    assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "whole"), rtol=0, atol=0)


@pytest.mark.usefixtures("fresh_process")
def test_no_autograd_node_outlives_its_step(encoder, sample, tmp_path, monkeypatch):
    """A weight's node is tied to the stream that it was made on, and a capture cannot wait for another."""
    settings = {"encoder": encoder, "epochs": 2, "batch_size": 8, "head_size": 20, "birm_layers": 2, "device": "cpu"}
    uses, run = [], Passes._loss

    def counted(passes, *batch):
        nodes = [get_gradient_edge(own).node for own in passes._learning if torch.is_grad_enabled()]
        for node in nodes:
            node.metadata["uses"] = node.metadata.get("uses", 0) + 1
            uses.append(node.metadata["uses"])
        return run(passes, *batch)

    monkeypatch.setattr(Passes, "_loss", counted)
    with pretending(), replay._uncollected(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay.Replays, "_captured", lambda _, step: step)
        train(marked(sample[:24]), tmp_path / "model", precision="bf16", find_aspects=True, **settings)
    assert set(uses) == {1}
