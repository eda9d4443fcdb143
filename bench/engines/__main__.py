"""Measures the int8 engine, with `general` or a model from `train --find-aspects` on a BERT. Use an idle machine.

    pip install --constraint constraints.txt --group peers
    python -m bench.engines MODEL sentences reviews latency start accuracy
    python -m bench.engines general reading release --against CHECKOUT

The rows join this machine's file in results/engines/.
"""

import argparse
from pathlib import Path

import torch

from bench import records
from bench.engines import costs
from bench.engines.races import Race

_COSTS = {"start": costs.start, "accuracy": costs.accuracy, "reading": costs.reading}
_LIBRARIES = ("onnxruntime", "ctranslate2", "openvino")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.engines", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("measures", nargs="+", choices=["sentences", "reviews", "latency", "release", *_COSTS])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="for the races")
    parser.add_argument("--against", type=Path, help="for `release`: a built checkout of release 0.1.0")
    parser.add_argument("--work", type=Path, default=Path("runs/peers"), help="where the peers' models are kept")
    options = parser.parse_args()
    cores = torch.get_num_threads()

    for name in options.measures:
        races = [Race(options.model, threads, options.work) for threads in options.threads]
        key = f"{name}/{races[0].name}"
        if name in _COSTS:
            rows = {key: _COSTS[name](options.model)}
        elif name == "release":
            rows = {key: costs.release(options.against, options.work)}
        else:
            rows = {f"{key}/{race.threads}": getattr(race, name)() for race in races}
        torch.set_num_threads(cores)  # The file names the machine's, and each race its own.
        print(f"{name}: saved in {records.save(rows, 'cpu', records.RESULTS / 'engines', _LIBRARIES)}")


if __name__ == "__main__":
    main()
