"""Markdown tables on standard output."""

import re
from pathlib import Path


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def shown(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def peak_megabytes():
    """Of this process. `getrusage` would give its parent's, if that is higher."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3
