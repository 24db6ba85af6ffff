import pytest

from tests.formats.registry import Registry


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="events.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
