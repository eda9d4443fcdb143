"""How the CPU extension is built."""

from pathlib import Path

from csrc.host_build import plan_per_instruction_set
from csrc.ninja_build import Step

_HERE = Path(__file__).resolve().parent
_OPS = ("slice_attention", "char_graph", "bi_indrnn", "add_norm")


def plan(output: Path) -> list[Step]:
    kernels = [_HERE / f"{op}.cpp" for op in _OPS]
    return plan_per_instruction_set(output, kernels, [_HERE / "module.cpp"], ("avx2", "avx512"), uses_openmp=True)
