"""The int8 engine's and the text's C++ under sanitizers, with AVX-512 and AMX emulated for any x86 CPU."""

import re
import shutil
import sysconfig
from dataclasses import replace
from importlib import import_module

import pytest

from charas_fast.extensions import load_extension
from csrc.ninja_build import run_ninja
from tests.isolated import CHECKOUT, run_python
from tests.ops import test_cpu_builds as builds

pytestmark = builds.pytestmark


def build(name, edit):
    folder = CHECKOUT / "build" / f"{name}-checked"
    library = folder / f"_{name}_kernels{sysconfig.get_config_var('EXT_SUFFIX')}"
    run_ninja(
        [replace(step, command=edit(step)) for step in import_module(f"csrc.{name}.recipe").plan(library)], folder
    )
    return library


def test_the_kernels_are_clean_on_every_instruction_set(tmp_path, monkeypatch):
    monkeypatch.setattr("csrc.int8.recipe._SETS", ("avx2", "avx512_vnni", "amx"))  # The others mix the parts of these.
    builds.require_emulation()
    variables = builds.sanitizer_variables()

    def check(step):
        return [*builds.emulating_avx512(step), *builds.SANITIZERS]

    for part in ("charas_fast", "tests"):
        shutil.copytree(CHECKOUT / part, tmp_path / part, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    for name in ("int8", "text"):
        shutil.copy(build(name, check), tmp_path / "charas_fast")
    shutil.copy(load_extension("_cpu_kernels").__file__, tmp_path / "charas_fast")
    tests = ["tests/engines/test_kernels.py", "tests/text/test_native.py"]
    done = run_python(tmp_path, "-m", "pytest", "-qxs", *tests, **variables)
    assert re.search(r"^\d{2,} passed(, \d+ skipped)? in", done.stdout, re.M), done.stdout[-4000:] + done.stderr[-4000:]


def test_the_linker_cannot_give_the_baseline_any_avx_code():
    folder = CHECKOUT / "build" / "int8-unoptimised"
    steps = [
        step
        for step in import_module("csrc.int8.recipe").plan(folder / "unused")
        if re.search(r"\.a[vm]x", step.output.name)
    ]
    if not steps:
        pytest.skip("the compiler has no AVX")
    run_ninja([replace(step, command=builds.at_level(0, step.command)) for step in steps], folder)
    builds.assert_only_own_functions([step.output for step in steps])
