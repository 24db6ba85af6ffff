"""Payloads, field paths, timestamps and files."""
