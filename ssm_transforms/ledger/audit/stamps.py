"""The stamp: SSMCLOCK1|iso_utc|rasi_idx|theta_deg|digest|chain, and perhaps a tail."""

import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from ...errors import BakeoffError

FIRST_CHAIN = "0" * 64
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Written so that Python and Arrow read it alike. The tail is any printable ASCII.
STAMP_PATTERN = (
    r"SSMCLOCK1\|([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z)"
    r"\|([0-9]+)\|([0-9.]+)\|([0-9a-f]{64})\|([0-9a-f]{64})(?:\|[ -~]*)?"
)
_STAMP = re.compile(STAMP_PATTERN)


class Clock(NamedTuple):
    """The fields of a stamp that follow from its time, as they are spelt there."""

    iso_utc: str
    rasi_idx: str
    theta_deg: str


class Stamp(NamedTuple):
    clock: Clock
    digest: str
    chain: str

    def follows(self, previous_chain: str) -> bool:
        return link(self.clock, self.digest, previous_chain).endswith(self.chain)


def unix_seconds(moment: datetime | str | float) -> int:
    try:
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment)
        elif not isinstance(moment, datetime):
            moment = datetime.fromtimestamp(math.floor(moment), UTC)
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(seconds=1)
        if abs(seconds) < 2**63 // 10**9:  # readers hold times as nanoseconds
            return seconds
    except (TypeError, ValueError, OverflowError, OSError):
        pass
    remedy = "give a datetime, ISO 8601 text or Unix seconds, from the years 1678 to 2261"
    raise BakeoffError(f"{moment!r:.80} is not a time", remedy, column="iso_utc")


@lru_cache(maxsize=4096)
def clock_at(unix_s: int) -> Clock:
    iso_utc = (EPOCH + timedelta(seconds=unix_s)).isoformat().replace("+00:00", "Z")
    theta_deg = unix_s % 86400 / 240
    return Clock(iso_utc, str(int(theta_deg // 30)), f"{theta_deg:.5f}")


def digest_of(payload: bytes) -> str:
    return sha256(payload).hexdigest()


def link(clock: Clock, digest: str, previous_chain: str) -> str:
    """The stamp that follows `previous_chain`. Its last 64 characters are the new chain."""
    core = f"SSMCLOCK1|{'|'.join(clock)}|{digest}"
    return f"{core}|{sha256(f'{previous_chain}|{core}'.encode()).hexdigest()}"


def parse_stamp(text: object) -> Stamp | None:
    """None for anything that is not a stamp. The tail is dropped: no hash in the row covers it."""
    match = _STAMP.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        return None
    iso_utc, rasi_idx, theta_deg, digest, chain = match.groups()
    return Stamp(Clock(iso_utc, rasi_idx, theta_deg), digest, chain)
