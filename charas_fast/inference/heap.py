"""Gives freed memory back to the system during a long job."""

import ctypes
import platform


def trim_heap() -> None:
    """Batches of ever-changing sizes leave holes in glibc's heap, and it keeps their pages unless it is asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
