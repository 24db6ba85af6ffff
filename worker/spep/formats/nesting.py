"""A fixed limit on how deeply a payload nests.

The decoders stop only when the thread's stack is full. A restore must reject the same records as the first
reading did, on any thread and any machine.
"""

from contextlib import suppress

import msgpack
import numpy as np

MAX_NESTING = 1024
"""That of the msgpack library. No shorter payload can exceed it."""

_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def json_is_too_deep(body: bytes) -> bool:
    if len(body) <= 2 * MAX_NESTING:  # Each level takes two brackets.
        return False
    # `[` and `{` differ in one bit, so one pass counts both.
    if np.count_nonzero(np.frombuffer(body, np.uint8) | 0x20 == ord("{")) <= MAX_NESTING:
        return False
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = body.translate(_STEPS, _NOT_MARKS)
    steps = np.frombuffer(marks, np.int8)
    is_quote = steps == ord('"')
    is_in_string = np.logical_xor.accumulate(is_quote) | is_quote
    return bool(np.cumsum(steps[~is_in_string], dtype=np.int32).max(initial=0) > MAX_NESTING)


def msgpack_is_too_deep(body: bytes) -> bool:
    unpacker = msgpack.Unpacker(read_size=len(body))
    unpacker.feed(body)
    with suppress(ValueError, msgpack.OutOfData):  # The decoder will say what else is wrong.
        try:
            unpacker.skip()
        except msgpack.StackError:
            return True
    return False
