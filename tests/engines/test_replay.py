"""The GPU's engine on a CPU, with the stand-ins of tests/pretend_gpu.py, against the padded model."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode

from charas_fast import Example, Predictor
from charas_fast.engines import choice, replayed_steps
from charas_fast.engines.replay_engine import ReplayEngine
from charas_fast.engines.torch_engine import TorchEngine
from charas_fast.errors import BackendError
from charas_fast.inference.questions import texts_in_chunks
from charas_fast.models import buckets, packed_encoder, replay
from charas_fast.models.buckets import bucket_for, cut_for_buckets, filled, measure
from charas_fast.models.upload import uploaded, views_of
from tests import tiny
from tests.pretend_gpu import Borrowing, Recording, pretending

OPINIONS = {"finds_aspects": True, "finds_opinions": True}
FORMS = {
    "opinions": OPINIONS,
    "tags under the paper's head": {"finds_aspects": True, "readout": "text", "fusion": "product"},
    "pairs": {"pairing": "joint"},
    "no characters": {"characters": "none", **OPINIONS},
}


@pytest.fixture(autouse=True)
def _on_a_pretend_gpu():
    with pretending():
        yield


def new_model(encoder, **settings):
    model = tiny.new_model(encoder, **{"pairing": "span", **settings})
    if model.config.finds_opinions:  # Untrained, it would find nothing.
        model.classifier.finder.bias.data[:8] = torch.tensor([0, 0, -2, 1.5, 0, 0, -2, 1.5])
        model.classifier.finder.weight.data[:8].normal_(std=0.3)
    return model


def answers(predictor, examples):
    examples = [*examples, Example("All was well."), Example("It is fine, I think. " * 40)]
    found = predictor.find(example.text for example in examples) if predictor.finds_aspects else []
    rows = predictor.predict(examples) + [row for own in found for row in own]
    places = [(row.start, row.end, row.opinions) for row in rows]
    return places, np.array([[*row.probabilities.values()] for row in rows]), predictor.encode(["Too small."]).numpy()


def padded_answers(model, examples):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_encoder, "_FAMILIES", ())
        predictor = Predictor(model)
        assert type(predictor.engine) is TorchEngine
        return answers(predictor, examples)


def assert_same(found, expected):
    assert found[0] == expected[0]
    for one, other in zip(found[1:], expected[1:], strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("family", "form"), [*(("encoder", form) for form in FORMS), ("byte_level_encoder", "pairs")])
def test_the_answers_are_the_padded_models_though_every_dummy_row_is_nan(request, sample, family, form):
    model = new_model(request.getfixturevalue(family), **FORMS[form])
    expected, predictor = padded_answers(model, sample[:30]), Predictor(model, batch_size=8)
    model.encoder.get_input_embeddings().weight.data[model.tokenizer.pad_token_id] = torch.nan
    assert type(predictor.engine) is ReplayEngine
    assert_same(answers(predictor, sample[:30]), expected)
    assert len(expected[0]) > 40 or not predictor.finds_aspects
    assert 0 < len(predictor.engine.steps.replays) < 5


def test_bf16_is_near_fp32(encoder, sample):
    model = new_model(encoder)
    np.testing.assert_allclose(
        answers(Predictor(model, precision="bf16"), sample[:30])[1], padded_answers(model, sample[:30])[1], atol=0.01
    )


def test_a_batch_that_fits_no_bucket_runs_without_a_graph(encoder, sample, monkeypatch):
    monkeypatch.setattr(replayed_steps, "bucket_for", lambda _: None)
    predictor = Predictor(model := new_model(encoder, **OPINIONS))
    assert_same(answers(predictor, sample[:10]), padded_answers(model, sample[:10]))
    assert not len(predictor.engine.steps.replays)


def _scale(model, name):
    model.get_parameter(name).data.mul_(-3)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: _scale(model, "encoder.encoder.layer.0.attention.self.value.weight"),
        lambda model: _scale(model, "classifier.char_gcm.projections.0.weight"),
        lambda model: _scale(model, "classifier.prior.0.weight"),
        lambda model: model.classifier.prior.__setitem__(0, torch.nn.Linear(32, 24)),
        lambda model: setattr(model.config, "readout", "text"),
        lambda model: model.encoder.encoder.layer[0].output.register_forward_hook(lambda *given: -given[2]),
    ],
    ids=["encoder", "spellings", "head", "new layer", "form", "hook"],
)
def test_it_follows_a_model_that_changes(encoder, sample, change, precision):
    predictor = Predictor(model := new_model(encoder), precision=precision)
    before = answers(predictor, sample[:6])
    change(model)
    after, fresh = (answers(own, sample[:6]) for own in (predictor, Predictor(model, precision=precision)))
    assert_same(after, padded_answers(model, sample[:6]) if precision == "fp32" else fresh)
    assert np.abs(after[1] - before[1]).max() > 1e-4


@pytest.mark.parametrize("form", FORMS)
def test_nothing_that_a_graph_reads_is_freed(encoder, sample, monkeypatch, form):
    monkeypatch.setattr(replay.Replays, "_captured", (graphs := Borrowing()).captured)
    predictor = Predictor(new_model(encoder, **FORMS[form]), precision="bf16")
    answers(predictor, sample[:6])
    assert graphs.borrowed
    assert not graphs.freed()


def test_it_may_be_loaded_and_called_in_inference_mode_and_then_outside_it(encoder, sample):
    model = new_model(encoder, **OPINIONS)
    with torch.inference_mode():
        first = answers(predictor := Predictor(model), sample[:20])
    assert_same(answers(predictor, sample[:20]), first)


def test_the_table_of_spellings_wraps_around(encoder, sample, monkeypatch):
    monkeypatch.setattr(replayed_steps, "_TABLE_ROWS", 64)
    predictor, expected = Predictor(model := new_model(encoder), batch_size=2), padded_answers(model, sample[:40])
    for _ in range(2):
        assert_same(answers(predictor, sample[:40]), expected)
    assert predictor.engine.steps._spelt > 3 * 64


def test_a_later_chunk_computes_its_own_spellings(encoder):
    engine = Predictor(new_model(encoder)).engine
    texts, counts = engine.planner.plan_texts(["An unusual remark"]).packed, []
    for forgets in (False, False, True):
        engine.renewed(forgets_spellings=forgets).pool(texts)
        counts.append(engine.steps._spelt)
    assert counts[0] == counts[1] == counts[2] - 3


@pytest.mark.usefixtures("two_threads")
def test_threads_may_share_it_and_copies_capture_their_own(encoder, sample):
    predictor = Predictor(model := new_model(encoder, **OPINIONS), batch_size=4)
    parts = [sample[first : first + 12] for first in (0, 12, 24)]
    with ThreadPoolExecutor(3) as pool:
        found = [*pool.map(answers, [predictor] * 3, parts)]
    for own, part in zip(found, parts, strict=True):
        assert_same(own, padded_answers(model, part))
    for other in (copy.deepcopy(predictor), pickle.loads(pickle.dumps(predictor))):
        assert other.engine.steps is not predictor.engine.steps
        assert_same(answers(other, parts[0]), found[0])


@pytest.mark.parametrize("fault", ["stale input", "attention across rows", "NaN"])
def test_a_wrong_replay_is_refused_at_loading(encoder, monkeypatch, fault):
    model = new_model(encoder)
    for layer in model.encoder.encoder.layer:  # At transformers' start, attention adds next to nothing.
        layer.attention.self.value.weight.data.normal_(std=0.3)
        layer.attention.output.dense.weight.data.normal_(std=0.3)
    Predictor(model)
    if fault == "stale input":
        monkeypatch.setattr(replay.Replays, "_captured", lambda _, step: lambda output=step(): output)  # noqa: B008
    else:
        factor = torch.nan if fault == "NaN" else 1
        mixed = lambda _, joined, __: factor * joined.chunk(3, 1)[2].mean(0).expand(len(joined), -1)  # noqa: E731
        monkeypatch.setattr(packed_encoder._Attention, "__call__", mixed)
    with pytest.raises(BackendError, match=r"a replayed batch is .* off the plain way's.*fp32"):
        Predictor(model)


def test_a_variable_turns_the_graphs_off(encoder, monkeypatch):
    monkeypatch.setenv(replay.NO_GRAPHS, "1")
    assert type(Predictor(model := new_model(encoder)).engine) is TorchEngine
    assert replay.NO_GRAPHS in replay.why_not_replayed(model, torch.bfloat16)


def test_a_global_hook_is_called_for_every_batch(encoder, sample):
    predictor, called = Predictor(new_model(encoder)), []
    predictor.predict(sample[:3])
    with torch.nn.modules.module.register_module_forward_hook(lambda part, *_: called.append(part)):
        predictor.predict(sample[:3])
    assert predictor.model.classifier.prior in called


@pytest.fixture
def cuda(monkeypatch):
    for name in ("CUDAGraph", "Stream", "current_stream", "device", "graph", "graph_pool_handle", "stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock(side_effect=lambda *_, **__: MagicMock()))
    monkeypatch.setattr(torch.random, "fork_rng", MagicMock())
    return torch.cuda


def test_a_capture_has_a_stream_to_itself_and_no_collection_and_leaves_no_cycle(cuda):
    replays, collects = replay.Replays(torch.device("cuda", 1)), []
    replays._kept["shape"] = replays._graph_of(lambda: collects.append(gc.isenabled()))
    assert [*collects, gc.isenabled()] == [True, False, True]
    assert cuda.stream.call_args.args[0] is not cuda.graph.call_args.args[2]
    dropped = weakref.ref(replays)
    del replays
    assert dropped() is None


@pytest.mark.parametrize(
    ("raised", "seen"), [(torch.OutOfMemoryError, torch.OutOfMemoryError), (RuntimeError, BackendError)]
)
def test_a_capture_that_fails_leaves_the_process_as_it_was(cuda, raised, seen):
    with pytest.raises(seen, match="no luck"):
        replay.Replays(torch.device("cuda", 1))._graph_of(MagicMock(side_effect=[None, raised("no luck")]))
    assert gc.isenabled()
    assert not replay._capturing.locked()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("engine", [TorchEngine, ReplayEngine])
def test_out_of_memory_halves_the_batch_and_loses_nothing(encoder, sample, monkeypatch, engine, threads):
    model = new_model(encoder, **OPINIONS)
    expected, predictor = padded_answers(model, sample[:30]), Predictor(engine(model, "fp32"))
    embedded, refused, most = packed_encoder.PackedEncoder._embedded, [], 256

    def short_of_memory(self, ids, *rest):
        if ids.numel() > most:
            refused.append(ids.numel())
            raise torch.OutOfMemoryError("CUDA out of memory")
        return embedded(self, ids, *rest)

    monkeypatch.setattr(packed_encoder.PackedEncoder, "_embedded", short_of_memory)
    monkeypatch.setattr(engine, "threads", threads)
    assert_same(answers(predictor, sample[:30]), expected)
    assert len(refused) > 2
    most = 0
    with pytest.raises(BackendError, match="even a batch of one text does not fit"):
        Predictor(TorchEngine(model)).predict(sample[:3])


@pytest.mark.parametrize(
    ("device", "has_gpu", "expected"),
    [
        (None, True, "auto"),
        (None, False, "fp32"),
        ("cuda:1", True, "auto"),
        ("cpu", True, "fp32"),
        ("mps", False, "fp32"),
    ],
)
def test_general_and_the_commands_take_16_bits_on_a_gpu_alone(monkeypatch, saved_model, device, has_gpu, expected):
    from charas_fast.cli.loading import load_predictor

    def stop(path, engine, device, precision):
        raise LookupError(precision)

    monkeypatch.setattr(choice, "_has_accelerator", lambda: has_gpu)
    monkeypatch.setattr(choice, "choose_engine", stop)
    for load, precision in (
        (lambda: Predictor.load("general", device=device), expected),
        (lambda: load_predictor(saved_model, device), expected),
        (lambda: load_predictor("general", device, precision="fp32"), "fp32"),
        (lambda: Predictor.load(saved_model, device=device), "fp32"),
    ):
        with pytest.raises(LookupError, match=precision):
            load()


@pytest.fixture
def like_general(tmp_path):
    """`general`'s layers and head, and so its operations, at a small width."""
    folder = tiny.save_encoder(tmp_path, tiny.wordpiece_tokenizer(), num_hidden_layers=12)
    with pytest.MonkeyPatch.context() as patch:  # The stand-in for a graph has operations of its own.
        patch.setattr(replay.Replays, "_captured", lambda _, step: step)
        yield Predictor(new_model(folder, **OPINIONS), precision="bf16").engine


def test_a_batch_of_general_takes_at_most_150_operations(like_general):
    """With those around the graph: the copies up and down. Views launch nothing, and do not count."""
    texts = like_general.planner.plan_texts(tiny.sample_texts()[:8]).packed
    like_general.read(texts)  # Its spellings are then in the table.
    with Recording() as batch:
        like_general.read(texts).wait()
    assert 12 * 7 < len(batch.kernels()) <= 150, batch.kernels()


def test_a_step_reads_no_value_and_has_no_shape_that_depends_on_one(like_general, monkeypatch):
    """Fake tensors have no values, so either would raise."""

    def on_fakes(replays, step, arrays, key):
        tensors = views_of(uploaded(arrays, torch.device("cpu")), arrays)
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            outputs = step({name: mode.from_tensor(values.clone()) for name, values in tensors.items()})
        raise StopIteration([len(values) for values in outputs])

    monkeypatch.setattr(replay.Replays, "run", on_fakes)
    with like_general._inference(), pytest.raises(StopIteration, match=r"\[256, 256, 256, 256\]"):
        like_general.steps.run(like_general.planner.plan_texts(tiny.sample_texts()[:8]).packed)


@pytest.fixture(scope="module")
def processor(encoder):
    return tiny.new_model(encoder, pairing="span").processor()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 120), st.integers(1, 2000)), min_size=1, max_size=3), st.integers(1, 5000))
def test_every_batch_that_is_cut_fits_a_bucket_and_is_covered_by_dummies(processor, kinds, batch_size):
    texts = [f"{at} " + "a " * words for words, count in kinds for at in range(min(count, 20_000 // words))]
    plans = processor.planner.plan_texts(texts).by_row()
    batches = [*cut_for_buckets(plans, batch_size, processor.planner.template)]
    assert sorted(np.concatenate(batches)) == [*range(len(plans))]
    assert max(map(len, batches)) <= batch_size
    for examples in batches[:2] + batches[-1:]:
        arrays = processor.arrays(plans.take(examples).packed)
        arrays = {name: values for name, values in arrays.items() if name not in replayed_steps._UNREAD}
        room = bucket_for(measure(arrays)).sizes()
        full = filled(arrays, room, 0)
        assert np.diff(full["row_offsets"]).max() <= room["longest"]
        for name in full.keys() & buckets._GROUPS.keys():
            groups, members = buckets._GROUPS[name]
            assert (len(full[name]) - 1, full[name][-1]) == (room[groups], room[members])
            assert (np.diff(full[name]) >= 0).all()
            assert (full[name][: len(arrays[name])] == arrays[name]).all()


@pytest.mark.slow
def test_all_of_dmaste_takes_few_shapes_and_little_filling(monkeypatch):
    from bench.host.__main__ import reviews
    from charas_fast import CharAsProcessor

    monkeypatch.setenv("CHARAS_FAST_DATA", str(tiny.shared_folder("data")))
    processor, used, pieces = CharAsProcessor.from_pretrained("general"), [], 0
    for questions in texts_in_chunks(reviews(), {}):
        plans = processor.planner.plan_texts(questions.texts).by_row()
        for examples in cut_for_buckets(plans, buckets.BUCKETS[-1].pieces, processor.planner.template):
            arrays = processor.arrays(plans.take(examples).packed)
            sizes = measure({name: values for name, values in arrays.items() if name not in replayed_steps._UNREAD})
            used, pieces = [*used, bucket_for(sizes)], pieces + sizes["pieces"]
    assert len(set(used)) <= 12
    assert 0.92 < pieces / sum(bucket.pieces for bucket in used) <= 1
