import json
import logging

import pytest

from spep.monitoring.logs import start_logging
from spep.monitoring.terminal import plain
from spep.settings.monitoring import MonitoringSettings

log = logging.getLogger("spep.test")


@pytest.fixture(autouse=True)
def logging_as_it_was(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.getLogger("spep").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_off_a_terminal_each_entry_is_one_line_of_json(capsys):
    start_logging(MonitoringSettings())
    log.debug("too fine")
    log.warning("a storm of %s", "two\nlines", extra={"partition": 3})
    (line,) = capsys.readouterr().err.splitlines()
    assert (
        json.loads(line).items()
        >= {"level": "warning", "message": "a storm of two\nlines", "partition": 3}.items()
    )


def test_a_name_can_neither_steer_the_terminal_nor_pose_as_an_entry(capsys):
    start_logging(MonitoringSettings(log_format="text"))
    log.info("saw %s", "\x1b[2J\n12:00:00 error   all is lost")
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith(r"info    saw \x1b[2J")
    assert second.startswith("    ")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Überdruck 泵 7", "Überdruck 泵 7"),
        ("a\tb\r", r"a\tb\r"),
        ("\x9b1m", r"\x9b1m"),
        ("a\u202eb", r"a\u202eb"),
    ],
)
def test_plain(text, shown):
    assert plain(text) == shown
