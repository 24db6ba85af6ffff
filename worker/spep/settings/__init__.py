"""Every setting, declared once. Nothing here imports Numba."""
