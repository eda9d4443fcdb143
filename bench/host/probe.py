"""One measurement, in a process of its own: `python probe.py NAME FOLDER ENGINE`. It prints JSON.

It imports nothing from bench/, and so can measure another checkout's package. Each probe first does its work on other
reviews, so that nothing is imported while it is timed.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from pyarrow import parquet
from tokenizers import Tokenizer

from charas_fast import Predictor, read_examples

Work = Callable[[str], object]  # It takes "warm" or "timed".


def annotating(folder: Path, engine: str) -> Work:
    tables = {part: parquet.read_table(folder / f"{part}.parquet") for part in ("warm", "timed")}
    predictor = Predictor.load(folder / "model", engine=engine, device="cpu")
    return lambda part: predictor.annotate(tables[part])


def tokenising(folder: Path, _: str) -> Work:
    texts = {part: parquet.read_table(folder / f"{part}.parquet")["text"].to_pylist() for part in ("warm", "timed")}
    tokenizer = Tokenizer.from_file(str(folder / "model/tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return lambda part: tokenizer.encode_batch(texts[part], add_special_tokens=False)


def predicting(suffix: str, folder: Path, engine: str) -> Work:
    """The command, but for the loading of its model."""
    from charas_fast.cli import main

    predictor = Predictor.load(folder / "model", engine=engine, device="cpu")
    Predictor.load = lambda *_, **__: predictor  # type: ignore[method-assign]

    def run(part: str) -> None:
        files = str(folder / f"{part}.{suffix}"), "--out", str(folder / f"answers.{suffix}"), "--overwrite"
        try:
            main(["predict", str(folder / "model"), *files, "--engine", engine])
        except SystemExit as stop:
            if stop.code:
                raise

    return run


def preparing_an_epoch(folder: Path, _: str) -> Work:
    """From examples to the model's inputs, reworded as by default. The first epoch stands for the warming."""
    from charas_fast import CharAsCBert, train
    from charas_fast.training.batches import Batches
    from charas_fast.training.loop import Loop
    from charas_fast.training.recipe import Recipe
    from charas_fast.training.rewording import Rewording

    examples, recipe = read_examples(folder / "train.jsonl"), Recipe()
    with TemporaryDirectory() as own:  # Each release makes its own model, since an older one cannot open a newer's.
        settings: dict[str, Any] = {"find_aspects": True, "head_size": 40, "birm_layers": 1, "epochs": 1}
        train(examples[:1000], Path(own, "model"), encoder=str(folder / "encoder"), **settings)
        model = CharAsCBert.from_pretrained(Path(own, "model"))
        processor = model.processor()
    rewording = Rewording(recipe.join_share, recipe.reverse_share, recipe.typo_share)
    batches = Batches(examples, processor, model.config, recipe.batch_size, recipe.batch_pieces, 0, rewording)
    alone: Any = SimpleNamespace(num_processes=1, device=model.device, mixed_precision="no", scaler=None)
    if hasattr(Loop, "_forward"):  # a checkout of 0.1.0
        loop = SimpleNamespace(_processor=processor, _model=model, _frozen=None, _wrapped=lambda **_: None)
        prepare = partial(Loop._forward, SimpleNamespace(**vars(loop), _accelerator=alone))
    else:
        prepare = import_module("charas_fast.training.passes").Passes(model, model, alone, None).prepare
    return lambda part: [*map(prepare, batches.parts(1 + (part == "timed"), 0, 1))]


def seconds(work: Work) -> float:
    began = time.perf_counter()
    work("timed")
    return time.perf_counter() - began


def calls(work: Work) -> int:
    """Of Python's and C's functions, a generator's resumptions included."""
    count = 0

    def note(_: Any, event: str, __: Any) -> None:
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    work("timed")
    sys.setprofile(None)
    return count


def seconds_with_gil(work: Work) -> float:
    clock, began = ctypes.CDLL(str(Path(sys.argv[2], "gil_clock.so"))), time.process_time()
    clock.tick_every(500)
    work("timed")
    clock.tick_every(0)
    ticks, held = (ctypes.c_long.in_dll(clock, name).value for name in ("ticks", "ticks_with_gil"))
    return (time.process_time() - began) * held / ticks


PROBES: dict[str, tuple[Callable[[Path, str], Work], Callable[[Work], float]]] = {
    "tokenise": (tokenising, seconds),
    "annotate": (annotating, seconds),
    "calls": (annotating, calls),
    "gil": (annotating, seconds_with_gil),
    "parquet": (partial(predicting, "parquet"), seconds),
    "csv": (partial(predicting, "csv"), seconds),
    "epoch": (preparing_an_epoch, seconds),
}

if __name__ == "__main__":
    prepare, measure = PROBES[sys.argv[1]]
    (work := prepare(Path(sys.argv[2]), sys.argv[3]))("warm")
    print(json.dumps(measure(work)))
