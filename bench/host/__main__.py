"""Times the way from text to answer on DMASTE's reviews, with a trained model over an encoder of one layer, 32 wide.

python -m bench.host speed [--against CHECKOUT]     ratios to the tokenizer, calls, the GIL, threads, files, an epoch
python -m bench.host memory                         `general` on 2,000 and 10,000 reviews
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import median

import pyarrow as pa
from transformers import BertConfig, BertModel, set_seed

from bench import records
from bench.corpora import read_corpus
from bench.reviews import cost_of
from charas_fast import CharAsProcessor, Predictor, train
from charas_fast.data.writers.output_files import write_table

HERE = Path(__file__).resolve().parent
WARMING = 500  # reviews
_SCHEMA = pa.schema([("id", pa.int64()), ("text", pa.string())])
_TRAINED = ("beauty", "electronics", "fashion", "home")
_FILES = [f"dmaste/{domain}/{part}.txt" for domain in _TRAINED for part in ("train", "dev", "test")]
_FILES += [f"dmaste/{domain}/{part}.txt" for domain in ("book", "grocery") for part in ("dev", "test")]


def reviews() -> list[str]:
    return list(dict.fromkeys(example.text for file in _FILES for example in read_corpus(file)))


def write_reviews(texts: list[str], path: Path) -> None:
    write_table(({"id": at, "text": text} for at, text in enumerate(texts)), _SCHEMA.names, path, _SCHEMA)


def set_up(folder: Path) -> int:
    """Make what the folder lacks, and return the number of reviews that are timed."""
    texts = reviews()
    for suffix in ("parquet", "csv"):
        write_reviews(texts[:WARMING], folder / f"warm.{suffix}")
        write_reviews(texts[WARMING:], folder / f"timed.{suffix}")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "gil_clock.so", HERE / "gil_clock.c"], check=True)
    examples = [example for domain in _TRAINED for example in read_corpus(f"dmaste/{domain}/train.txt")]
    write_table(map(vars, examples), [], folder / "train.jsonl")
    if not (folder / "model/config.json").exists():
        set_seed(0)
        tokenizer = CharAsProcessor.from_pretrained("general").tokenizer
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 128}
        for part in (tokenizer, BertModel(BertConfig.from_dict({"vocab_size": len(tokenizer), **sizes}))):
            part.save_pretrained(folder / "encoder")
        head = {"head_size": 40, "birm_layers": 1, "dropout": 0.0}
        rates = {"learning_rate": 5e-3, "encoder_learning_rate": 5e-3, "epochs": 4}
        train(examples, folder / "model", encoder=str(folder / "encoder"), find_aspects=True, **head, **rates)  # type: ignore[arg-type]
    return len(texts) - WARMING


def probe(name: str, folder: Path, engine: str, threads: int, checkout: Path) -> float:
    variables = {"OMP_NUM_THREADS": str(threads), "RAYON_NUM_THREADS": str(threads), "PYTHONPATH": str(checkout)}
    command = [sys.executable, str(HERE / "probe.py"), name, str(folder), engine]
    done = subprocess.run(command, env=os.environ | variables, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"the probe {name} failed in {checkout}:\n{done.stderr[-2000:]}")
    return float(json.loads(done.stdout))


def speed(folder: Path, engine: str, rounds: int, against: Path | None) -> records.Row:
    """The medians over rounds. In each round every probe runs once, so that a drift of the machine falls on all."""
    count, ours = set_up(folder), HERE.parents[1]
    runs = {name: (name, 1, ours) for name in ("tokenise", "annotate", "calls", "gil", "parquet", "csv")}
    runs["two_threads"] = "annotate", 2, ours
    if against:
        runs |= {"epoch": ("epoch", 1, ours), "epoch_against": ("epoch", 1, against.resolve())}
    found = defaultdict(list)
    for _ in range(rounds):
        for key, (name, threads, checkout) in runs.items():
            found[key].append(probe(name, folder, engine, threads, checkout))
    answers = Predictor.load(folder / "model", engine=engine).find(reviews()[WARMING:])
    row: records.Row = {key: median(values) for key, values in found.items()}
    if against:
        asking = [sys.executable, "-c", "import charas_fast; print(charas_fast.__version__)"]
        row["against"] = subprocess.check_output(asking, cwd=against, text=True).strip()
    return row | {"reviews": count, "rows": sum(map(len, answers)), "rounds": rounds}


def memory(folder: Path, count: int) -> records.Row:
    """Each review has a number of its own, so that none repeats."""
    write_reviews([f"{text} {at}" for at, text in zip(range(count), cycle(reviews()))], source := folder / "many.csv")
    cost = cost_of("predict", "general", source, "--out", folder / "many.jsonl", "--overwrite")
    return {"peak_bytes": cost["peak_bytes"], "reviews": count}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.host", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=("speed", "memory"))
    parser.add_argument("--engines", nargs="+", choices=("int8", "torch"), default=["int8", "torch"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path, help="a built checkout of another release, whose epoch is timed too")
    parser.add_argument(
        "--folder", type=Path, help="where to keep the model and the files; by default they are dropped"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := (options.folder or Path(temporary)).resolve()).mkdir(exist_ok=True)
        if options.part == "memory":
            rows = {f"memory/{count}": memory(folder, count) for count in (2_000, 10_000)}
        else:  # Training has no engine to choose, so its epoch is timed once.
            each = enumerate(options.engines)
            rows = {
                f"speed/{name}": speed(folder, name, options.rounds, None if at else options.against)
                for at, name in each
            }
    print(json.dumps(rows, indent=1))
    print(f"saved in {records.save(rows, 'cpu', records.RESULTS / 'host', ['tokenizers', 'pyarrow', 'onnxruntime'])}")


if __name__ == "__main__":
    main()
