"""How the int8 engine's extension is built."""

from pathlib import Path

from csrc.host_build import plan_per_instruction_set
from csrc.ninja_build import Step

_HERE = Path(__file__).resolve().parent
_SETS = ("avx2", "avx512", "avx2_vnni", "avx512_vnni", "amx")


def plan(output: Path) -> list[Step]:
    kernels = [_HERE / f"{name}.cpp" for name in ("encoder", "head", "dense")]
    others = [_HERE / "module.cpp", _HERE / "team.cpp"]
    return plan_per_instruction_set(output, kernels, others, _SETS, uses_openmp=False)
