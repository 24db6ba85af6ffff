"""The page that `replay --report` writes: one file, with no script and nothing to fetch."""

from spep.monitoring.report.report import Report

__all__ = ["Report"]
