"""The values of valid rows: a 64-bit word for each field, and a contiguous array of each word."""

import numpy as np
from numpy.typing import NDArray

from .elementary import Floats, Hashes, Ints

NO_TIME = np.iinfo(np.int64).max
FIRST_FLOAT, FIRST_OVERLAY = 5, 8
_CACHED_ROWS = 4096
Words = NDArray[np.uint64]


class Columns:
    """The journal of `live` stores the words in this order, so it must not change."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.request: Hashes = words[0]  # with request_low, a 96-bit hash of the request
        self.request_low, self.label = halves(words[1])  # label: a position in Decisions.labels
        self.item: Hashes = words[2]  # hash of item_id and seed
        # NO_TIME if it is missing; and where the row was read, for the list of rejects.
        self.time_ns, self.place = words[3:FIRST_FLOAT].view(np.int64)
        # The score is on the log's scale. For a failed call it is a NaN that hashes the error.
        self.score, self.w, self.g = words[FIRST_FLOAT:FIRST_OVERLAY].view(np.float64)
        self.overlays: Floats = words[FIRST_OVERLAY:].view(np.float64)  # as g, NaN if missing

    @staticmethod
    def empty(count: int, overlays: int) -> "Columns":
        return Columns(new_words(FIRST_OVERLAY + overlays, count))

    def __len__(self) -> int:
        return len(self.request)

    def take(self, at: Ints) -> "Columns":
        return Columns(take_words(self.words, at))


def new_words(width: int, count: int) -> Words:
    # Columns that start a power of two apart would evict each other from the cache.
    return np.empty((width, count + 24), np.uint64)[:, :count]


def take_words(words: Words, at: Ints) -> Words:
    """A column at a time, which fits the cache where whole records do not."""
    taken = new_words(len(words), len(at))
    for column, into in zip(words, taken, strict=True):
        column.take(at, out=into, mode="wrap")  # the default mode would copy twice
    return taken


def halves(words: Words) -> NDArray[np.uint32]:
    """A view of the low halves of a column, and one of the high."""
    return words.view(np.uint32).reshape(-1, 2).T


def as_records(words: Words) -> Words:
    """Row by row, so that any run of rows is one run of bytes."""
    return np.ascontiguousarray(words.T)


def from_records(records: Words) -> Words:
    words = new_words(records.shape[1], len(records))
    for start in range(0, len(records), _CACHED_ROWS):
        block = slice(start, start + _CACHED_ROWS)
        words[:, block] = records[block].T
    return words
