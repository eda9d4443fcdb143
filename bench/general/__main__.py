"""Trains the ready model, packs it into the package, and scores what was packed.

    python -m bench.general [teacher] [teach] [student] [pack] [score]

With no step it takes them all. A stopped step goes on where it was.
"""

import argparse
import json
import logging
from pathlib import Path

from bench.general.hearing import requests
from bench.general.scoring import score_all, score_hearing
from bench.general.stages import ENCODER, STUDENT, TAUGHT_TEXTS, TEACHER, finish, first_general, train_stages
from bench.general.taught import teach
from bench.records import RESULTS
from charas_fast import Predictor
from charas_fast.ready.packing import pack

FILE = RESULTS / "general" / "scores.json"
_STEPS = ("teacher", "teach", "student", "pack", "score")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.general", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"of: {', '.join(_STEPS)}")
    parser.add_argument("--runs", type=Path, default=Path("runs/general"), help="for the stages' folders")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(_STEPS):
        parser.error(f"unknown step {unknown.pop()}")
    steps, runs = options.steps or _STEPS, options.runs
    results = json.loads(FILE.read_text()) if FILE.exists() else {}
    if "teacher" in steps:
        train_stages(TEACHER, runs)
    if "teach" in steps:
        teach(runs / [*TEACHER][-1], TAUGHT_TEXTS)
    if "student" in steps:
        train_stages(STUDENT, runs, first_general())
    if "pack" in steps:
        explained = finish(runs / [*STUDENT][-1], runs / "finished")
        results = {"packed": pack(runs / "finished", *ENCODER)._asdict(), "topics_explained": round(explained, 4)}
    if "score" in steps:
        predictor = Predictor.load("general", engine="int8")
        results |= {"test": score_all(predictor, "test"), "hearing": score_hearing(predictor, "test")}
        results["requests"] = requests(predictor)
    FILE.parent.mkdir(exist_ok=True)
    FILE.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("charas_fast").setLevel(logging.INFO)
    main()
