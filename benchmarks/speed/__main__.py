"""Run the benchmark as `python benchmarks/speed`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:1] = [str(ROOT / "benchmarks"), str(ROOT / "tests")]

from speed.runner import main  # noqa: E402

main()
