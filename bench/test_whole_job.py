"""Raw text in, labels out: Restaurant data in fp32, against AutoModelForSequenceClassification on pairs."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from statistics import fmean

import pytest
import torch
from torch.testing import assert_close

from bench.timing import finished, peak_bytes, seconds
from charas_fast import InputError, read_examples

jobs = pytest.importorskip("bench.jobs", reason="needs transformers")
pytest.importorskip("textblob")

CONTENDERS = ["charas-fast", "usual script", "sorted script", "joint pairing", "no head"]
every_encoder = pytest.mark.parametrize("encoder", jobs.ENCODERS)


def restaurant(split):
    try:
        return read_examples("restaurant", split=split)
    except InputError as error:
        pytest.skip(str(error))


def make_jobs(names, encoder, device):
    made = {name: jobs.make_job(name, jobs.ENCODERS[encoder], device) for name in names}
    for job in made.values():
        job.predict(read_examples("sample")[:2])  # The tagger's lexicon loads here, as the weights did: untimed.
    return made


@every_encoder
def test_training(device, record, benchmark, encoder):
    """An epoch's time is its whole text preparation, plus its steps at the mean time of some representative ones."""
    examples, count = restaurant("train"), 4 if encoder == "bert-base" else 8
    made = make_jobs([*CONTENDERS, *["swapped script"] * (encoder == "MiniLM")], encoder, device)
    preparation, batches, chosen, steps = {}, {}, {}, {}
    for name, job in made.items():
        preparation[name] = seconds(lambda name=name, job=job: batches.update({name: job.prepare(examples, True)}))
        chosen[name], steps[name] = jobs.representative(batches[name], count), jobs.training_step(job.model)
        steps[name](min((batch for _, batch in batches[name]), key=lambda batch: batch["input_ids"].numel()))
    times = defaultdict(list)

    def take_turns():
        for at in range(count):
            for name, step in steps.items():
                times[name].append(seconds(finished(partial(step, chosen[name][at]), device)))

    benchmark.pedantic(take_turns, rounds=1)
    row = {
        "seconds": {name: preparation[name] + len(batches[name]) * fmean(times[name]) for name in made},
        "step_seconds": {name: fmean(times[name]) for name in made},
        "preparation_seconds": preparation,
        "pieces": {name: sum(batch["input_ids"].numel() for _, batch in batches[name]) for name in made},
        "aspects": len(examples),
        "steps_timed": count,
    }
    if "swapped script" in made:
        row["peak_bytes"] = {
            name: step_memory(made[name].model, steps[name], chosen[name][-1], device) for name in made
        }
        row["plain_batch_seconds"] = plain_batch_seconds(made["swapped script"].model, chosen["swapped script"])
    record(f"training/{encoder}", row)


def step_memory(model, step, batch, device):
    """Weights and AdamW's two moments, plus the peak within a step."""
    return 3 * sum(p.nbytes for p in model.parameters()) + peak_bytes(partial(step, batch), device)


def plain_batch_seconds(model, batches):
    """What the model spends on deriving words and constructions from a plain batch that it has not seen."""
    jobs.forget_texts(model)
    read = [partial(model._read, b["input_ids"], b["attention_mask"], b.get("token_type_ids")) for b in batches]
    return fmean(map(seconds, read))


@every_encoder
def test_prediction(device, record, benchmark, encoder):
    examples = restaurant("test")
    if encoder == "bert-base" and device == "cpu":
        texts = set([*dict.fromkeys(example.text for example in examples)][::3])
        examples = [example for example in examples if example.text in texts]
    made, times = make_jobs(CONTENDERS, encoder, device), {}
    few = examples[:12]  # Batching must not change a model's answers.
    assert_close(made["usual script"].predict(few), made["sorted script"].predict(few), rtol=0, atol=1e-5)
    assert_close(made["charas-fast"].predict(few), jobs.Job.predict(made["charas-fast"], few), rtol=0, atol=1e-5)

    def take_turns():
        times.update({name: seconds(partial(job.predict, examples)) for name, job in made.items()})

    benchmark.pedantic(take_turns, rounds=1)
    preparation = {name: seconds(partial(job.prepare, examples, False)) for name, job in made.items()}
    record(f"prediction/{encoder}", {"seconds": times, "preparation_seconds": preparation, "aspects": len(examples)})


@every_encoder
@pytest.mark.parametrize("aspects", [1, 3])
def test_latency(race, device, encoder, aspects):
    by_text = defaultdict(list)
    for example in restaurant("test"):
        by_text[example.text].append(example)
    examples = next(group for text, group in by_text.items() if len(group) == aspects and len(text.split()) == 18)
    made = make_jobs(["charas-fast", "usual script"], encoder, device)
    race(f"latency/{encoder}/{aspects}", {name: partial(job.predict, examples) for name, job in made.items()})


@every_encoder
def test_where_the_time_goes(device, record, benchmark, encoder):
    """One epoch of training, split at the word vectors."""
    job, examples = make_jobs(["charas-fast"], encoder, device)["charas-fast"], restaurant("train")
    model, batches, parts = job.model.train(), [], defaultdict(float)
    parts["text preparation"] = seconds(lambda: batches.extend(job.prepare(examples, True)))
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)

    def step(batch, weight):
        kept, inputs = {}, {name: value for name, value in batch.to(model.device).items() if name != "labels"}

        def head():
            kept["cut"] = kept["words"].detach().requires_grad_()
            model(**{**batch, "layout": replace(batch["layout"], word_vectors=kept["cut"])}).loss.backward()

        def update():
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()

        for part, call in (
            ("encoder", lambda: kept.update(words=model.encode_words(**inputs)[0])),
            ("head", head),
            ("encoder", lambda: kept["words"].backward(kept["cut"].grad)),
            ("clipping and AdamW", update),
        ):
            parts[part] += weight * seconds(finished(call, device))

    chosen = jobs.representative(batches, 3)
    step(chosen[0], 0)
    benchmark.pedantic(lambda: [step(batch, len(batches) / len(chosen)) for batch in chosen], rounds=1)
    record(f"breakdown/{encoder}", {"seconds": {"all": sum(parts.values()), **parts}})
