"""Prometheus metrics, health, logs, the terminal view and the HTML report."""
