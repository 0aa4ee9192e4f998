"""Daily anchors: one hash of all the stamps of a UTC day."""

import heapq
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from datetime import date
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from ...errors import BakeoffError

# About 110 MB of stamps are sorted at a time; longer ledgers are merged from temporary files.
SORTED_AT_ONCE = 500_000
_day_of = itemgetter(slice(len("SSMCLOCK1|"), len("SSMCLOCK1|YYYY-MM-DD")))


class Anchor(NamedTuple):
    date: str
    count: int  # type: ignore[assignment]  # the protocol's name hides tuple.count
    rollup_sha256: str


def anchor_of(day: str, sorted_stamps: Iterable[str] = ()) -> Anchor:
    rollup, count = sha256(), 0
    for count, stamp in enumerate(sorted_stamps, 1):
        rollup.update((stamp if count == 1 else f"|{stamp}").encode())
    return Anchor(day, count, rollup.hexdigest())


def daily_anchors(batches: Iterable[list[str]]) -> dict[str, Anchor]:
    """Anchors by date, in date order, from batches of well-formed stamps in any order."""
    # A stamp begins with its time and its hashes have one length, so the order of whole
    # lines is the protocol's order by (iso_utc, core, chain).
    return {day: anchor_of(day, stamps) for day, stamps in groupby(_sorted(batches), _day_of)}


def _sorted(batches: Iterable[list[str]]) -> Iterator[str]:
    with ExitStack() as stack:
        runs: list[Iterable[str]] = []
        held: list[str] = []
        for batch in batches:
            held += batch
            if len(held) >= SORTED_AT_ONCE:
                run = stack.enter_context(TemporaryFile("w+", encoding="ascii"))
                run.writelines(f"{stamp}\n" for stamp in sorted(held))
                run.seek(0)
                runs.append(line[:-1] for line in run)
                held = []
        yield from heapq.merge(*runs, sorted(held))


def anchor_failures(published: Iterable[Anchor], found: Mapping[str, Anchor]) -> Iterator[str]:
    for anchor in published:
        actual = found.get(anchor.date, anchor_of(anchor.date))
        counts = f"the anchor counts {anchor.count:,} rows and the ledgers hold {actual.count:,}"
        if actual.count < anchor.count:
            yield f"{anchor.date}: {counts}; rows were cut off or removed, or a file is missing"
        elif actual.count > anchor.count:
            yield f"{anchor.date}: {counts}; rows were added after the anchor was made"
        elif actual != anchor:
            yield f"{anchor.date}: the stamps do not hash to the anchor; they were rewritten"


def load_anchors(path: Path) -> list[Anchor]:
    """Read what `anchor` printed: a list of anchors, or a single one."""
    remedy = "pass a file that `ssm-bakeoff anchor` printed"
    try:
        document = json.loads(path.read_bytes())
        entries = document if isinstance(document, list) else [document]
        anchors = [_anchor_from(entry) for entry in entries]
    except OSError as error:
        raise BakeoffError(str(error.strerror), remedy, str(path)) from error
    except (ValueError, RecursionError) as error:
        raise BakeoffError(f"not a list of anchors ({error})", remedy, str(path)) from error
    if not anchors:
        raise BakeoffError("holds no anchor", remedy, str(path))
    return anchors


def _anchor_from(entry: object) -> Anchor:
    match entry:
        case {"date": str(day), "count": int(count), "rollup_sha256": str(rollup)}:
            return Anchor(date.fromisoformat(day).isoformat(), count, rollup.lower())
    raise ValueError("each needs date, count and rollup_sha256")
