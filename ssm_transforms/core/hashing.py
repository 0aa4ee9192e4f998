"""Hashes of ids. States store them, so they must never change.

They spread ordinary ids evenly; they are not meant to withstand ids crafted to collide.
"""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from .elementary import Hashes, Ints

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LONG = 96  # bytes; from here on one call per text beats one pass per word
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mix(x: Hashes) -> Hashes:
    """SplitMix64's finaliser, in place: a bijection in which each bit moves all others."""
    x ^= x >> np.uint64(30)
    x *= np.uint64(0xBF58476D1CE4E5B9)
    x ^= x >> np.uint64(27)
    x *= np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return x


def hash_values(*values: object) -> Hashes:
    """Two words for a few JSON values."""
    return _digest(json.dumps(values).encode())


def hash_texts(data: NDArray[np.uint8], offsets: Ints) -> tuple[Hashes, Hashes]:
    """Two words for each text `data[offsets[i]:offsets[i + 1]]`."""
    lengths = np.diff(offsets)
    shortest, longest = int(lengths.min(initial=_LONG)), int(lengths.max(initial=0))
    padded = np.concatenate([data[offsets[0] : offsets[-1]], np.zeros(8, np.uint8)])
    starts = offsets[:-1] - offsets[0]
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # one at every byte
    last, history = lengths.astype(np.uint64) * _ODD, np.zeros(len(lengths), np.uint64)
    for at in range(0, min(longest, _LONG), 8):
        rows = slice(None) if at < shortest else np.flatnonzero(lengths > at)
        word = (
            words[at::longest][: len(starts)] if shortest == longest else words[starts[rows] + at]
        )
        if at + 8 > shortest:
            word = word & _LOW_BYTES.take(lengths[rows] - at, mode="clip")
        last[rows] = mixed = mix(last[rows] ^ word)
        history[rows] = (history[rows] + mixed) * _ODD
    if longest > _LONG:
        for row in np.flatnonzero(lengths > _LONG):
            last[row], history[row] = _digest(data[offsets[row] : offsets[row + 1]].tobytes())
    return last, history


def _digest(data: bytes) -> Hashes:
    return np.frombuffer(hashlib.blake2b(data, digest_size=16).digest(), "<u8")
