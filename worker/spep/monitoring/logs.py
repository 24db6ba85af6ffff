"""Logs on standard error: readable on a terminal, JSON elsewhere."""

import json
import logging
import sys
from datetime import UTC, datetime

from spep.monitoring.terminal import plain
from spep.settings.monitoring import MonitoringSettings

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def start_logging(settings: MonitoringSettings) -> None:
    """Format the log of `spep.*`. In JSON, what a call passes as `extra` becomes fields."""
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_TextFormatter() if as_text else _JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # Only our own level: Numba's debug log runs to megabytes.
    logging.getLogger("spep").setLevel(settings.log_level.upper())


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Later lines are indented, so that a line break in an event's name cannot pose as an entry.
        message = "\n    ".join(map(plain, record.message.split("\n")))
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():<7} {message}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)
