"""The int8 engine by itself, and against the torch engine and the first release."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import fmean, median
from unittest import mock

from bench.engines import workloads
from bench.records import Row
from bench.reviews import SETS
from bench.timing import seconds
from charas_fast import Predictor
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import read_all
from charas_fast.extensions import instruction_sets_of, load_extension
from charas_fast.jobs.evaluating import score_examples

ENGINES = ("torch", "int8")
_PREDICT = [sys.executable, "-m", "charas_fast", "predict", "--device", "cpu"]
_ROUNDS = 5
# Either release runs this. The first call has other texts, so that no cache knows those that are timed.
_FIND = """
import json, sys, time
from charas_fast import Predictor
predictor, texts = Predictor.load(sys.argv[1]), json.load(sys.stdin)
predictor.find(["The soup was cold."])
started = time.perf_counter()
predictor.find(texts)
print(time.perf_counter() - started)
"""


def reading(model: str) -> Row:
    """`find` on whole reviews, by turns: each instruction set on one thread, and the fastest on two."""
    texts, sets = _reviews(), instruction_sets_of(load_extension("_int8_kernels"))  # type: ignore[arg-type]

    def once(name: str, threads: int) -> float:
        with mock.patch.dict(os.environ, CHARAS_FAST_ISA=name, OMP_NUM_THREADS=str(threads)):
            return seconds(partial(Predictor.load(model, engine="int8").find, texts))

    cases = [(sets[0], 2), *((name, 1) for name in sets if name != "baseline")]
    rounds = [[once(*case) for case in cases] for _ in range(3)]
    times = {f"{name}/{threads}": median(own) for (name, threads), *own in zip(cases, *rounds, strict=True)}
    return {"seconds": times, "texts": len(texts), "words": fmean(len(text.split()) for text in texts)}


def release(checkout: Path, work: Path) -> Row:
    """Both releases read the same reviews on one thread, with the first one's export of its own `general`."""
    export, texts = work.absolute() / "first-general", _reviews()

    def run(folder: Path, *arguments: str) -> str:
        variables = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, input=json.dumps(texts), text=True, cwd=folder, env=variables)

    run(checkout, "-m", "charas_fast", "export", "general", "--out", str(export), "--overwrite")
    folders = {"0.1.0": checkout, "now": Path(__file__).parents[2]}
    rounds = [
        {name: float(run(own, "-c", _FIND, str(export))) for name, own in folders.items()} for _ in range(_ROUNDS)
    ]
    return {"seconds": {name: median(times[name] for times in rounds) for name in folders}, "texts": len(texts)}


def start(model: str) -> Row:
    """From starting the command to its end, for one review. The first round converts, and warms the file cache."""
    command = [*_PREDICT, model, "--text", "I came on Monday. The soup was cold, but the staff were lovely."]
    run = partial(subprocess.run, check=True, capture_output=True)
    rounds = [{name: seconds(partial(run, [*command, "--engine", name])) for name in ENGINES} for _ in range(4)]
    return {"seconds": {name: min(times[name] for times in rounds[1:]) for name in ENGINES}}


def accuracy(model: str) -> Row:
    predictors, row = {name: Predictor.load(model, engine=name, device="cpu") for name in ENGINES}, {}
    for data in SETS:
        examples = read_all(data, ReadOptions(for_finding=True), "test")
        given = [example for example in examples if example.label is not None]
        scores = {name: score_examples(predictor, examples, data) for name, predictor in predictors.items()}
        answers = list(zip(*(predictor.predict(given) for predictor in predictors.values()), strict=True))
        shifts = [max(abs(p - other.probabilities[k]) for k, p in one.probabilities.items()) for one, other in answers]
        row[data] = {
            **{key: {name: getattr(own, key) for name, own in scores.items()} for key in ("accuracy", "span_f1")},
            "same_labels": fmean(one.label == other.label for one, other in answers),
            "shift": {"mean": fmean(shifts), "largest": max(shifts)},
        }
    return row


def _reviews() -> list[str]:
    return list(dict.fromkeys(example.text for example in workloads.whole_reviews(4)))
