"""Process-wide settings that suit the command. The Python API leaves these to its host."""

import ctypes
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call before NumPy is imported."""
    # spep does no linear algebra, and OpenBLAS would start a spinning thread on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # After each kernel the models would wait up to 5 ms for the thread that runs the Kafka client.
    sys.setswitchinterval(0.0005)
    # By default glibc returns each batch's scratch memory to the system, and faults it in again for the next.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
