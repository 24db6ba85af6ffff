"""Runs another Python, for what depends on how a process starts."""

import os
import subprocess
import sys


def python(*arguments, **variables):
    """What it printed. `variables` are added to its environment."""
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python_with_bounds_checks(cache, *arguments):
    """It needs a cache of its own, because Numba's does not tell checked code from unchecked."""
    return python(*arguments, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(cache))
