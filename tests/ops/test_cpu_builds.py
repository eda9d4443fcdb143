"""The C++ kernels built other ways, and run on CPUs other than this one."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest

from charas_fast.extensions import load_extension
from charas_fast.ops.backends import cpu
from csrc.cpu.recipe import plan
from csrc.ninja_build import host_compiler, run_ninja
from tests.isolated import CHECKOUT, run_python

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(cpu.problem() is not None, reason=str(cpu.problem())),
    pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs Linux on x86-64"),
]
LIBRARY = f"_cpu_kernels{sysconfig.get_config_var('EXT_SUFFIX')}"
SETS = ("baseline", "avx2", "avx512", "avx2_vnni", "avx512_vnni", "amx")  # as in csrc/cpu/kernels.h
EMULATION = Path(__file__).with_name("avx512_emulation")
SANITIZERS = ["-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# These put every temporary vector in memory, and the build would take four times as long.
SANITIZERS += ["-fno-sanitize-address-use-after-scope"]
SANITIZERS += ["-fno-sanitize=null,alignment,object-size,pointer-overflow,vptr"]


@pytest.fixture(autouse=True)
def _default_flags(monkeypatch):
    monkeypatch.delenv("CXXFLAGS", raising=False)


def output_of(*command):
    return subprocess.check_output(command, text=True)


def build(name, edit):
    """Build in build/<name>, which is kept for the next run. `edit(step)` gives each step's command."""
    folder = CHECKOUT / "build" / name
    run_ninja([replace(step, command=edit(step)) for step in plan(folder / LIBRARY)], folder)
    return folder


def at_level(level, command):
    return [f"-O{level}" if re.fullmatch(r"-O\d", str(word)) else word for word in command]


def copy_with(built, folder):
    """A copy of the package and its op tests, with the extension from `built`."""
    for part in ("charas_fast", "csrc", "tests"):
        shutil.copytree(CHECKOUT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    shutil.copy(CHECKOUT / "pyproject.toml", folder)
    shutil.copy(built / LIBRARY, folder / "charas_fast")
    return folder


def assert_suite_passes(folder, selection, **variables):
    # Tracing adds nothing to a check of the kernels. With -s, a sanitizer's report survives its abort.
    arguments = ["tests/ops", "-qxs", "-k", f"({selection}) and not test_tracing"]
    done = run_python(folder, "-m", "pytest", *arguments, **variables)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert re.search(r"\b\d{3,} passed", done.stdout), done.stdout[-4000:]


def require_emulation():
    if "avx2" not in cpu.usable_instruction_sets():
        pytest.skip("the emulation needs AVX2")
    probe = [*host_compiler(), "-xc++", "-E", "-include", "simde/simde-arch.h", os.devnull]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs SIMDe's headers (Debian: libsimde-dev)")


def emulating_avx512(step):
    if re.search(r"\.(avx512|amx)", step.output.name):
        command = [word for word in at_level(1, step.command) if not str(word).startswith(("-mavx512", "-mamx"))]
        return [*command, f"-isystem{EMULATION}", "-Wno-psabi"]
    source = CHECKOUT / "csrc/cpu/cpu_features.cpp"
    return [EMULATION / source.name if word == source else word for word in at_level(0, step.command)]


def sanitizer_variables():
    """AddressSanitizer has to load first, and to find the C++ library's `throw` when it does."""
    runtimes = [output_of(*host_compiler(), f"-print-file-name={name}.so").strip() for name in ("libasan", "libstdc++")]
    if "clang" in output_of(*host_compiler(), "--version") or not Path(runtimes[0]).is_file():
        pytest.skip("needs GCC with libasan")
    return {"LD_PRELOAD": ":".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}


def test_avx512_under_emulation(tmp_path):
    require_emulation()
    assert_suite_passes(copy_with(build("cpu-avx512-emulated", emulating_avx512), tmp_path), "cpu_avx512")


def test_the_suite_is_clean_under_sanitizers(tmp_path):
    variables, usable = sanitizer_variables(), cpu.usable_instruction_sets()

    def sanitize(step):
        source, variant, _ = step.output.name.split(".")
        return [*at_level(1 if variant in usable and source != "module" else 0, step.command), *SANITIZERS]

    folder = copy_with(build("cpu-sanitized", sanitize), tmp_path)
    assert_suite_passes(folder, "cpu_avx or cpu_baseline or test_errors", **variables)

    # Both are live: one row too many overflows a buffer, and a vast stride overflows an integer.
    for fault, report in (({"rows": 65}, "heap-buffer-overflow"), ({"stride": 2**62}, "signed integer overflow")):
        assert report in run_python(folder, "-c", _raw_call(**fault), **variables).stderr


def _raw_call(rows=64, stride=38):
    """A script that runs bi_indrnn on 64 rows of ones with each instruction set, and needs no torch."""
    return f"""
from array import array
from charas_fast import _cpu_kernels as extension

x, u, y = (array("f", [1]) * size for size in (64 * 38, 38, 64 * 38))
offsets = array("q", [0, {rows}])
arguments = [(part.buffer_info()[0], 0, rows, 38, {stride}) for part, rows in ((x, {rows}), (u, 1), (y, {rows}))]
arguments.insert(2, (offsets.buffer_info()[0], 4, 1, 2, 2))
for name in ("avx512", "avx2", "baseline"):
    if hasattr(extension, name):
        getattr(extension, name).bi_indrnn_forward(1, *arguments)
        print(name, sum(y) == 38 * sum(range(65)))
"""


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64 (Debian: qemu-user)")
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("Nehalem", "baseline True"),
        ("SandyBridge", "baseline True"),
        ("Haswell,-fma", "baseline True"),
        ("Haswell,-xsave", "baseline True"),  # as under an operating system that does not save AVX registers
        ("Haswell", "avx2 True baseline True"),
    ],
)
def test_older_cpus_get_only_what_they_can_run(model, expected):
    command = ["qemu-x86_64", "-cpu", model, sys.executable, "-c", _raw_call()]
    done = subprocess.run(command, cwd=Path(load_extension("_cpu_kernels").__file__).parents[1], capture_output=True)
    assert done.stdout.decode().split() == expected.split(), done.stderr.decode()


@pytest.fixture
def plainest_build(monkeypatch):
    """Unoptimised, so that no function is inlined away, and by a compiler that refuses OpenMP."""
    refusing = f'case " $* " in *" -fopenmp "*) exit 1;; esac; exec {shlex.join(host_compiler())} "$@"'
    monkeypatch.setenv("CXX", shlex.join(["sh", "-c", refusing, "c++"]))
    return build("cpu-plainest", lambda step: at_level(0, step.command))


def test_the_linker_cannot_give_the_baseline_any_avx_code(plainest_build):
    assert_only_own_functions(sorted(plainest_build.glob("*.avx*.obj")))


def assert_only_own_functions(wide):
    assert wide
    for path in wide:
        lines = output_of("nm", "--demangle", "--defined-only", "--extern-only", path).splitlines()
        functions = [line for line in lines if line.split()[1] in "TW" and "__clang_call_terminate" not in line]
        assert functions
        own = f"Kernels<(charas::InstructionSet){SETS.index(path.name.split('.')[1])}>::"
        assert [function for function in functions if own not in function] == []


def test_a_compiler_without_openmp_builds_single_threaded_kernels(plainest_build, tmp_path):
    script = """
from charas_fast.ops.backends import cpu
from tests.ops.cases import OPS, SENTENCE_LENGTHS, case_of, check
from tests.ops.targets.cpu import TARGETS
for op in OPS:
    check(TARGETS[0], case_of(op, SENTENCE_LENGTHS, 20))
print(cpu.describe())
"""
    done = run_python(copy_with(plainest_build, tmp_path), "-c", script)
    assert "single-threaded" in done.stdout, done.stderr
