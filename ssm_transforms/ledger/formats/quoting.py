"""Where the rows of delimited text end, when a quoted field may hold line breaks.

As in Arrow's parser, a quote opens a field only at the field's start. So a run of quotes of even
length changes nothing. An odd run after a delimiter or line break opens or closes a field, and any
other odd run leaves the text unquoted whatever came before: it is an *anchor*.
"""

import re

import numpy as np
from numpy.typing import NDArray

Offsets = NDArray[np.intp]
Text = bytes | bytearray | memoryview

_LF, _CR, _QUOTE, _SPACE = b'\n\r" '


def line_ends(data: Text) -> Offsets:
    """The offset after each LF, CRLF or lone CR."""
    codes = np.frombuffer(data, np.uint8)
    ends = codes == _LF
    ends[:-1] |= (codes[:-1] == _CR) & ~ends[1:]
    return np.flatnonzero(ends) + 1


def row_ends(data: Text, separator: str, from_anchor: bool = False) -> Offsets:
    """The line ends outside quotes.

    `data` starts at a row. With `from_anchor` it may start at any line, and only the ends that
    are certain are returned. `separator` is the delimiter, with a space if one follows it.
    """
    ends = line_ends(data)
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) != 1)
    runs = quotes[firsts[np.diff(firsts, append=len(quotes)) % 2 == 1]]
    before = runs - 1
    if separator.endswith(" ", 1):  # the spaces at a field's start do not count
        before = np.maximum.accumulate(np.where(codes == _SPACE, -1, np.arange(len(codes))))[before]
    toggles = np.isin(codes[before], (ord(separator[0]), _LF, _CR)) | (runs == 0) | (before < 0)
    anchors = np.concatenate([[-1], runs[~toggles]])
    last_anchor = anchors[np.searchsorted(anchors, ends) - 1]
    toggled = np.searchsorted(runs[toggles], ends) - np.searchsorted(runs[toggles], last_anchor)
    outside = toggled % 2 == 0
    return ends[outside & (last_anchor >= 0) if from_anchor else outside]  # type: ignore[no-any-return]


def some_row_end(data: bytes, separator: str) -> int | None:
    """The end of an early row, if the quotes show one. `data` may start at any line."""
    if len(ends := row_ends(data, separator, from_anchor=True)):
        return int(ends[0])
    # Texts that all end in a line break leave no anchor. Text after a quote shows that it opens.
    mark = re.escape(separator[0])
    opening = re.search(f'{re.escape(separator)}("[^"{mark}\r\n])'.encode(), data)
    if opening and len(ends := row_ends(data[opening.start(1) :], separator)):
        return opening.start(1) + int(ends[0])
    return None


def last_row_end(data: bytes | bytearray, end: int, separator: str) -> int:
    """The end of the last whole row in `data[:end]`, or 0. `data` starts at a row."""
    first_quote = data.find(b'"', 0, end)
    if first_quote < 0:
        after_lf = data.rfind(b"\n", 0, end) + 1
        return max(after_lf, data.rfind(b"\r", after_lf, max(end - 1, 0)) + 1)
    view = memoryview(data)
    near_end = data.rfind(b"\n", 0, max(data.rfind(b'"', 0, end) - 4096, 0)) + 1
    for start in (near_end, data.rfind(b"\n", 0, first_quote) + 1):
        certain = start <= first_quote
        ends = row_ends(view[start:end], separator, from_anchor=not certain)
        if len(ends) or certain:
            break
    return start + int(ends[-1]) if len(ends) else start
