"""Telling rotation's copy of a log, packed or not, from another log that begins alike."""

import contextlib
from itertools import islice
from typing import BinaryIO

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats.limits import MIB
from ssm_transforms.ledger.formats.storage import compression, open_bytes, reading

from .cursor import Cursor, content_until, digest
from .listing import Found


def is_start_of(copy: Found, original: Found) -> bool:
    """Whether all that `copy` holds is what `original` begins with."""
    with (
        contextlib.suppress(BakeoffError),  # it is still being packed, or has just gone
        reading(copy.path),
        open_bytes(copy.path) as part,
        open_bytes(original.path) as whole,
    ):
        while block := part.read(MIB):
            if block != whole.read(len(block)):
                return False
        return True
    return False


def carried_over(cursor: Cursor, found: Found, file: BinaryIO, short: bool) -> Cursor | None:
    """The same place in a file with the same head, if it holds what the cursor has read.

    With `short` it may end sooner: a copy made before truncation lacks the last rows.
    """
    if cursor.continues_in(file):
        return cursor
    size, tail = cursor.unpacked or (cursor.offset, cursor.tail)
    try:
        reached, last, more = content_until(found.path, size)
    except BakeoffError:
        return None  # it is still being packed
    if not (digest(last) == tail if reached == size else short):
        return None
    if compression(found.path):
        # Offsets mean nothing in a packed file, so it is read from the next line on.
        unended = not cursor.unpacked and reached == size and not last.endswith((b"\n", b"\r"))
        lines = cursor.lines + (unended and not (cursor.torn and more))
        return cursor._replace(unpacked=None).moved(file, found.size, lines, complete=False)
    if not cursor.unpacked:
        return cursor
    if not cursor.complete:
        file.seek(0)
        reached = sum(map(len, islice(file, cursor.lines)))
    return cursor.moved(file, reached, cursor.lines, cursor.complete)
