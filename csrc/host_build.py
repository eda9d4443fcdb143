"""The commands of the host's C++ compiler, for the extensions that run on the CPU."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from csrc.ninja_build import SOURCES, Step, host_compiler, include_flags, python_libraries


@dataclass(frozen=True)
class _Feature:
    """Something a compiler may lack: the macro that shows it is on, and the flags that turn it on."""

    macro: str
    gnu: tuple[str, ...]
    msvc: tuple[str, ...]
    instruction: str = ""  # one that the assembler must know, which may be older than the compiler


_OPENMP = _Feature("_OPENMP", ("-fopenmp",), ("/openmp",))
_AVX2 = _Feature("__AVX2__", ("-mavx2", "-mfma", "-mf16c"), ("/arch:AVX2",))
_AVX512 = _Feature(
    "__AVX512BW__", (*_AVX2.gnu, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"), ("/arch:AVX512",)
)
_AVX2_VNNI = _Feature("__AVXVNNI__", (*_AVX2.gnu, "-mavxvnni"), (), "{vex} vpdpbusd %ymm0, %ymm0, %ymm0")
_AVX512_VNNI = _Feature("__AVX512VNNI__", (*_AVX512.gnu, "-mavx512vnni"), (), "vpdpbusd %zmm0, %zmm0, %zmm0")
# GCC and Clang spell AMX's own macros differently.
_AMX = _Feature("__AVX512BW__", (*_AVX512.gnu, "-mamx-tile", "-mamx-int8", "-mamx-bf16"), (), "tilerelease")
# What each instruction set needs of the compiler, and the CHARAS_COMPILE_ macros that its sources see.
_SETS = {
    "avx2": (_AVX2, ("AVX2",)),
    "avx512": (_AVX512, ("AVX512",)),
    "avx2_vnni": (_AVX2_VNNI, ("AVX2", "VNNI")),
    "avx512_vnni": (_AVX512_VNNI, ("AVX512", "VNNI")),
    "amx": (_AMX, ("AVX512", "AMX")),
}


class Compiler:
    def __init__(self) -> None:
        self.program = host_compiler()
        self.msvc = Path(self.program[0]).stem.lower() in ("cl", "clang-cl")

    def compile(self, source: Path, output: Path, flags: list[str]) -> Step:
        command = [*self.program, *shlex.split(os.environ.get("CXXFLAGS", "")), *flags]
        if self.msvc:
            command += ["/nologo", "/std:c++17", "/O2", "/EHsc", "/MD", "/utf-8", "/c", f"/Fo{output}"]
        else:
            # The sources say where to fuse a multiply-add, so that a row's tail rounds like the rest of it.
            command += ["-std=c++17", "-fno-fast-math", "-ffp-contract=off", "-fno-math-errno", "-fPIC"]
            command += ["-fvisibility=hidden", "-MMD", "-MF", f"{output}.d", "-c", "-o", str(output)]
        return Step([*command, source], [source], output)

    def link(self, objects: list[Path], output: Path, flags: list[str]) -> Step:
        if self.msvc:
            tail = ["/nologo", "/LD", f"/Fe{output}", "/link", f"/LIBPATH:{python_libraries()}"]
        else:
            tail = ["-shared", "-o", str(output), *(["-undefined", "dynamic_lookup"] * (sys.platform == "darwin"))]
        ldflags = shlex.split(os.environ.get("LDFLAGS", ""))
        return Step([*self.program, *flags, *objects, *tail, *ldflags], objects, output)

    def optimise(self, level: int) -> list[str]:
        return [] if self.msvc else [f"-O{level}"]

    def flags_for(self, feature: _Feature) -> list[str]:
        """The feature's flags, or none if a small library does not build with them."""
        flags = list(feature.msvc if self.msvc else feature.gnu)
        with tempfile.TemporaryDirectory() as folder:
            source, compiled, library = (Path(folder, f"probe.{suffix}") for suffix in ("cpp", "obj", "dll"))
            assembly = f'__asm__("{feature.instruction}");\n' if feature.instruction else ""
            source.write_text(f"#ifndef {feature.macro}\n#error\n#endif\n{assembly}", encoding="utf-8")
            for step in (self.compile(source, compiled, flags), self.link([compiled], library, flags)):
                if subprocess.run(step.command, cwd=folder, capture_output=True).returncode:
                    return []
        return flags


def plan_per_instruction_set(
    output: Path, kernels: Sequence[Path], others: Sequence[Path], sets: Sequence[str], *, uses_openmp: bool
) -> list[Step]:
    """The commands that build `output`. Each kernel is compiled for the baseline and for each set, the others once."""
    compiler = Compiler()
    # On macOS torch brings its own OpenMP runtime, which aborts the process if it meets a second one.
    openmp = compiler.flags_for(_OPENMP) if uses_openmp and sys.platform != "darwin" else []
    wider = {name: compiler.flags_for(_SETS[name][0]) for name in sets}
    wider = {
        name: [*flags, *(f"-DCHARAS_COMPILE_{own}" for own in _SETS[name][1])] for name, flags in wider.items() if flags
    }

    def compile_(source: Path, variant: str, flags: list[str]) -> Step:
        flags = [*flags, *openmp, *include_flags()]
        return compiler.compile(source, output.with_name(f"{source.stem}.{variant}.obj"), flags)

    built = [*compiler.optimise(1), *(f"-DCHARAS_HAS_{name.upper()}" for name in wider)]
    steps = [compile_(source, "baseline", built) for source in (*others, SOURCES / "cpu/cpu_features.cpp")]
    for name, flags in {"baseline": [], **wider}.items():
        flags = [*compiler.optimise(3), *flags, f"-DCHARAS_INSTRUCTION_SET={name}"]
        steps += [compile_(kernel, name, flags) for kernel in kernels]
    return [*steps, compiler.link([step.output for step in steps], output, openmp)]
