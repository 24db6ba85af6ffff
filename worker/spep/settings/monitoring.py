"""Where a worker serves its metrics and health, and how it logs."""

from dataclasses import dataclass
from typing import Literal

from spep.errors import InputError

DEFAULT_PORTS = range(9730, 9762)


@dataclass(frozen=True, kw_only=True)
class MonitoringSettings:
    metrics_host: str = "127.0.0.1"
    """The address that serves /metrics, /healthz and /readyz. Use 0.0.0.0 in a container."""
    metrics_port: int | None = None
    """Their port. Defaults to the first free one from 9730; 0 takes any free port."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Log nothing less serious than this."""
    log_format: Literal["auto", "text", "json"] = "auto"
    """'auto' is text on a terminal, and one JSON object a line elsewhere."""

    def __post_init__(self) -> None:
        if self.metrics_port is not None and not 0 <= self.metrics_port <= 65_535:
            raise InputError(f"--metrics-port {self.metrics_port} must be from 0 to 65,535.")
