"""Two Ray workers against one, and against `annotate` alone, with `general` in int8. Use an idle machine.

    python -m bench.ray_workers

At 40 reviews a second on a core, it takes about three minutes.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

import pyarrow as pa
from pyarrow import parquet

from bench import records
from bench.ray_cluster import local_cluster
from bench.reviews import made_up_reviews
from bench.timing import seconds
from charas_fast import Predictor, annotate_on_ray
from charas_fast.engines.choice import export

_FEW = 32  # reviews, for timing a job's start


def measure(count: int, folder: Path) -> dict[str, records.Row]:
    texts, model = made_up_reviews(count), folder / "model"
    reviews = pa.table({"id": range(count), "text": texts})
    export("general", model)
    sample = reviews[: count // 4]
    rows = {"alone": {"reviews": len(sample), "seconds": seconds(partial(Predictor.load(model).annotate, sample))}}
    for workers in (1, 2):
        row: records.Row = {"reviews": count, "words": fmean(len(text.split()) for text in texts)}
        with local_cluster(workers):
            for name, table in (("seconds", reviews), ("start_seconds", reviews[:_FEW])):  # The first pays for warming.
                source, out = folder / f"{name}.parquet", folder / f"{name}-{workers}"
                parquet.write_table(table, source)
                row[name] = seconds(partial(annotate_on_ray, model, source, out))
                if parquet.read_table(out)["id"].unique().sort() != table["id"].combine_chunks():
                    raise SystemExit(f"{out} lacks some reviews")
        rows[f"workers/{workers}"] = row
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.ray_workers", description=__doc__)
    parser.add_argument("--reviews", type=int, default=3_000)
    count = parser.parse_args().reviews
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(count, Path(folder))
    print(f"saved in {records.save(rows, 'cpu', records.RESULTS / 'ray', ('onnxruntime', 'ray'))}")


if __name__ == "__main__":
    main()
