"""Formats whose libraries are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from spep.errors import SpepError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SpepError(f"This input needs {error.name}. Install it: pip install 'spep[{extra}]'") from None
