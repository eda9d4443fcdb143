"""How the int8 engine's extension is built."""

from pathlib import Path

from csrc.host_build import plan_per_instruction_set
from csrc.ninja_build import Step

_HERE = Path(__file__).resolve().parent


def plan(output: Path) -> list[Step]:
    return plan_per_instruction_set(output, _HERE, ("attention", "dense", "head"), threaded=False)
