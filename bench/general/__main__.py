"""Trains the ready model, packs it into the package, and scores what was packed.

    python -m bench.general [train] [pack] [score] [time]

With no step it takes all four. A stopped training goes on where it was. Time on an idle machine.
"""

import argparse
import json
import logging
from pathlib import Path

from bench.general.scoring import score_all, time_finding
from bench.general.stages import ENCODER, REVISION, STAGES, shift_neutral, train_stage
from bench.records import RESULTS, describe_machine
from charas_fast import Predictor
from charas_fast.ready.packing import pack

FILE = RESULTS / "general" / "scores.json"
_STEPS = ("train", "pack", "score", "time")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.general", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"of: {', '.join(_STEPS)}")
    parser.add_argument("--runs", type=Path, default=Path("runs/general"), help="for the stages' folders")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(_STEPS):
        parser.error(f"unknown step {unknown.pop()}")
    steps, folders = options.steps or _STEPS, [options.runs / name for name in STAGES]
    results = json.loads(FILE.read_text()) if FILE.exists() else {}
    if "train" in steps:
        for stage, folder, start in zip(STAGES.values(), folders, [None, *folders], strict=False):
            train_stage(*stage, folder, start)
    if "pack" in steps:
        shift_neutral(folders[-1], options.runs / "shifted")
        results = {"packed": pack(options.runs / "shifted", ENCODER, REVISION)._asdict()}
    if "score" in steps:
        results["test"] = score_all(Predictor.load("general", engine="int8"), "test")
    if "time" in steps:
        machine = describe_machine("cpu")["name"]
        results["time"] = {"machine": machine, **time_finding(Predictor.load("general", engine="int8"))}
    FILE.parent.mkdir(exist_ok=True)
    FILE.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("charas_fast").setLevel(logging.INFO)
    main()
