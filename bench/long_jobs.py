"""Whether `predict --resume` takes the same memory for more rows, and time in proportion.

The model is tiny, so that reading, saving and writing are not lost beside it. Every row has a word of its own, so
every cache fills and none saves work.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow.dataset import dataset

from bench import records
from bench.reviews import cost_of
from charas_fast.data.writers.output_files import write_table

MODEL = Path(__file__).resolve().parents[1] / "tests/models/int8_format_2"
SIZES = (50_000, 250_000)
_SCHEMA = pa.schema([("id", pa.int64()), ("text", pa.string()), ("aspect", pa.string())])
_ASPECTS, _OPINIONS = ("fan", "screen", "keyboard", "battery"), ("loud", "good", "bad", "great")


def made_up_rows(count: int) -> Iterator[dict[str, object]]:
    choose = random.Random(0).choice
    for number in range(count):
        aspect = choose(_ASPECTS)
        yield {"id": number, "text": f"{aspect} {number} is {choose(_OPINIONS)}", "aspect": aspect}


def measure(count: int, suffix: str) -> records.Row:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, f"in.{suffix}"), Path(folder, f"out.{suffix}")
        write_table(made_up_rows(count), _SCHEMA.names, source, _SCHEMA)
        cost = cost_of("predict", MODEL, source, "--out", out, "--resume")
        answers = dataset(out, format="json" if suffix == "jsonl" else suffix).to_table(["id", "label"]).to_pydict()
    if answers["id"] != list(range(count)) or not all(answers["label"]):
        raise RuntimeError("a row is lost, doubled or not answered")
    return {**cost, "count": count}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.long_jobs", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="how many rows a job has")
    parser.add_argument("--formats", nargs="+", choices=("parquet", "jsonl", "csv"), default=["parquet"])
    options = parser.parse_args()
    rows = {suffix: {"runs": [measure(count, suffix) for count in options.sizes]} for suffix in options.formats}
    print(f"saved in {records.save(rows, 'cpu', records.RESULTS / 'long-jobs', ['pyarrow', 'onnxruntime'])}")


if __name__ == "__main__":
    main()
