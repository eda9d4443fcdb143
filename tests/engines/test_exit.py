"""A program may end while a daemon thread is in a kernel, as one that serves with ThreadingHTTPServer does."""

import subprocess
import sys

import pytest

from tests.engines.test_kernels import USABLE
from tests.isolated import CHECKOUT
from tests.text.random_texts import needs_kernels

needs_products = pytest.mark.skipif(len(USABLE) < 2, reason="the baseline's products are ONNX Runtime's, which aborts")

ENDING = """
import sys, threading, time
from functools import partial
import numpy as np
from tests.engines.test_kernels import EXTENSION, USABLE, layers_of, parts_of
from tests.text.test_native import make_planner

def dense():
    ones = lambda *shape: np.ones(shape, np.float32)
    (layer,) = layers_of(getattr(EXTENSION, USABLE[0]), [parts_of(ones, 64, 64)])
    return partial(layer, ones(64, 64))

def text():
    return partial(make_planner("wordpiece").preparer.number_alike, np.arange(9), np.array([[0, 9]] * 999))

def repeat(call):
    while True:
        call()
        called.set()

class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)  # The threads ask for the GIL while the interpreter is ending.

call, called, sys.lingering = globals()[sys.argv[1]](), threading.Event(), Lingering()
for _ in range(4):
    threading.Thread(target=repeat, args=[call], daemon=True).start()
called.wait()
"""


@pytest.mark.parametrize(
    "call", [pytest.param("dense", marks=needs_products), pytest.param("text", marks=needs_kernels)]
)
def test_a_daemon_thread_does_not_abort_the_process(call):
    done = subprocess.run([sys.executable, "-c", ENDING, call], cwd=CHECKOUT, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
