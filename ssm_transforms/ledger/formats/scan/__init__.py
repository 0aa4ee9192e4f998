"""Compiled scanners, which find the wanted values in bulk CSV, JSON Lines and Avro.

They only save time. Each format has a general parser (`csv`, `json`, fastavro) that defines what
its bytes mean. A scanner hands it whatever is unusual, and must agree with it on the rest.
"""

from ..limits import MIB

# Loading Numba takes about as long as the general parsers take over this much.
BULK_BYTES = 12 * MIB

_expected_bytes = _seen_bytes = 0


def expect(size: int) -> None:
    """Tells of bytes that will be read, so that many small files are scanned from the first."""
    global _expected_bytes
    _expected_bytes += size


def in_bulk(size: int, file_size: int = 0) -> bool:
    """Whether to scan the next `size` bytes: the file or the job is large, or has become so."""
    global _seen_bytes
    _seen_bytes += size
    return max(_expected_bytes, _seen_bytes, file_size) >= BULK_BYTES
