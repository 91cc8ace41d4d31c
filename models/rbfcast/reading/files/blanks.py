"""Blank lines in a lone column of numbers, which may be gaps or mere layout."""

import re
from collections.abc import Collection

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import counted
from rbfcast.core.notices import Notice
from rbfcast.reading.files.packed_rows import PackedRows
from rbfcast.reading.files.rows import is_filled
from rbfcast.reading.values.numbers import bare_number, is_missing
from rbfcast.reading.values.packed_cells import Cells

_MOST_LAGS = 26
_MOST_VALUES = 5000  # that the question is settled on


def with_blank_lines(all_rows: PackedRows, lines: Integers, markers: Collection[str]) -> tuple[Integers, list[Notice]]:
    """Return the lines of the values and the blank ones between them that stand for gaps, and any notice."""
    if lines[-1] - lines[0] + 1 == len(lines):
        return lines, []
    others = np.setdiff1d(np.arange(lines[0], lines[-1]), lines, assume_unique=True)
    blank = others[[not is_filled(row) for row in all_rows.take(others)]]
    if "" in markers:
        return np.sort(np.append(lines, blank)), []
    if len(cells := blank[all_rows.take(blank).equal(("",))]):  # quoted, or a workbook's
        return np.sort(np.append(lines, cells)), []
    if not len(blank) or _is_layout(all_rows.take(lines).column(0), lines, blank, markers):
        return lines, []
    message = f"Read {counted(len(blank), 'blank line')} as missing, as the values around go on as if one were."
    return np.sort(np.append(lines, blank)), [Notice("blank_lines_are_gaps", message)]


def _is_layout(cells: Cells, lines: Integers, blank: Integers, markers: Collection[str]) -> bool:
    """Return whether the blank lines are mere layout, and not missing values. `cells` are those of the `lines`."""
    places = np.searchsorted(lines, blank)  # how many values stand before each
    blocks = np.diff(np.unique(places), prepend=0)
    if (len(blocks) > 2 and np.ptp(blocks[1:]) == 0) or any(is_missing(cell, markers) for cell in cells):
        return True  # they come at even intervals, or the file writes its gaps another way
    start = max(int(places[0]) - _MOST_VALUES // 2, 0)
    texts = [bare_number(cell) for cell in cells[start : start + _MOST_VALUES]]
    if not all(re.fullmatch(r"[-+]?\d{0,30}[.,]?\d{1,30}([eE][-+]?\d\d?)?", text) for text in texts):
        return True
    values = np.array([float(text.replace(",", ".")) for text in texts])
    return not _skips_steps(values, places[places < start + len(values)] - start)


def _skips_steps(values: Floats, places: Integers) -> bool:
    """Return whether an autoregression follows the values past these places better with a step missing at each."""
    values = (values - values.mean()) / (values.std() or 1)
    opened = np.insert(values, places, np.nan)
    for lags in (min(_MOST_LAGS, len(values) // 6), 4, 2):
        windows = sliding_window_view(opened, min(lags + 1, len(opened)))
        whole = windows[~np.isnan(windows).any(axis=1)]
        if lags and len(whole) >= 3 * lags + 3:
            break
    else:
        return False
    weights = np.linalg.lstsq(whole[:, :-1], whole[:, -1], rcond=1e-6)[0]

    def error(series: Floats) -> float:
        series = np.concatenate([np.nan_to_num(series[:lags]), series[lags:]])
        total = 0.0
        for now in range(lags, len(series)):
            expected = float(series[now - lags : now] @ weights)
            if np.isnan(series[now]):
                series[now] = expected
            total += (series[now] - expected) ** 2
        return total

    # Where neither is clearly better, the values have no rhythm that a lost step would break.
    noise = float(np.mean((whole[:, :-1] @ weights - whole[:, -1]) ** 2))
    return error(values) - error(opened) > 10 * noise + 1e-9
