"""Tells idle threads to sleep. They would spin, and take the cores from the work and from other programs.

Each library reads its variable once, as it loads, so this comes before every other import.
"""

import os

os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # 2**16 cycles, for NumPy, SciPy and OpenCV
os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # for torch on Linux
os.environ.setdefault("KMP_BLOCKTIME", "1")  # milliseconds, for torch elsewhere
