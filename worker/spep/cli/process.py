"""Process-wide settings that suit the command. The Python API leaves these to its host."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call before NumPy is imported."""
    # spep does no linear algebra, and OpenBLAS would start a spinning thread on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and polls make many objects and few cycles, so frequent collections would find nothing.
    gc.set_threshold(100_000)
    # By default glibc returns each batch's scratch memory to the system, and faults it in again for the next.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
