"""Run the benchmark as `python benchmarks/speed`."""

import os
import sys
from pathlib import Path

# Idle BLAS threads would spin in each row's new process, and double the CPU time of a short call.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
ROOT = Path(__file__).resolve().parents[2]
sys.path[:1] = [str(ROOT / "benchmarks"), str(ROOT / "tests")]

from speed.runner import main  # noqa: E402

main()
