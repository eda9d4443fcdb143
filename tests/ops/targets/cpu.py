"""The C++ kernels, on each instruction set."""

import os
from contextlib import contextmanager
from functools import partial
from unittest import mock

from charas_fast.extensions import INSTRUCTION_SETS
from charas_fast.ops.backends import cpu
from tests.ops.targets import Target


@contextmanager
def instruction_set(name):
    cpu.instruction_set.cache_clear()
    try:
        with mock.patch.dict(os.environ, CHARAS_FAST_ISA=name):
            yield
    finally:
        cpu.instruction_set.cache_clear()


def _target(name):
    skip = cpu.problem() or (None if name in cpu.usable_instruction_sets() else f"this CPU or build has no {name}")
    return Target(f"cpu_{name}", "cpu", "cpu", cpu.DTYPES, skip, partial(instruction_set, name))


TARGETS = [_target(name) for name in INSTRUCTION_SETS]
