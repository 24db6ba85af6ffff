"""The whole state of one partition. Arrays in, records out, no I/O."""
