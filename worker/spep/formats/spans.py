"""What the kernels that scan bytes have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.events import Texts
from spep.kernels.jit import kernel, step


def cut(data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> Texts:
    """Text i is `data[starts[i]:ends[i]]`."""
    bounds = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(ends - starts, out=bounds[1:])
    out = np.empty(bounds[-1], np.uint8)
    _copy_spans(read_only(data), read_only(starts), bounds, out)
    return Texts(out, bounds)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba would compile a kernel once more for arrays that are writable, or strided."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@step
def digits_end(data: Any, at: int, end: int) -> int:
    while at < end and ord("0") <= data[at] <= ord("9"):
        at += 1
    return at


@kernel
def _copy_spans(data: Any, starts: Any, bounds: Any, out: Any) -> None:
    for row in range(len(starts)):
        for at in range(bounds[row + 1] - bounds[row]):
            out[bounds[row] + at] = data[starts[row] + at]
