"""The counting kernel, the pattern table and the published methods."""
