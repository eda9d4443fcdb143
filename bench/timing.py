"""Clocks and a memory gauge."""

import time
from collections.abc import Callable
from itertools import accumulate

import torch
from torch.profiler import ProfilerActivity, profile

Call = Callable[[], object]

# Linux starts a child's peak at its parent's, so a small process stands before the command. It prints KiB.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def finished(call: Call, device: str) -> Call:
    """`call`, returning only once the device has done its work."""

    def run() -> None:
        call()
        torch.cuda.synchronize()

    return call if device == "cpu" else run


def seconds(call: Call) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def replayed(call: Call, times: int = 1) -> Call:
    """`times` replays of `call` from a CUDA graph, which leaves out the host's time to launch its kernels."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            call()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        call()

    def replay() -> None:
        for _ in range(times):
            graph.replay()

    return replay


def peak_bytes(call: Call, device: str) -> int:
    """The most that torch's allocator holds during `call`, beyond what it held before."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        call()
    events = [event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))
