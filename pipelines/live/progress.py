"""How far event time has come in one reader, and so which rows are late.

    newest row of the slowest partition
      - max delay = floor: rows before it are late
      - max delay = watermark: requests that began before it have all their answers

The clock is passed in. What is decided with it reaches the journal before it takes effect.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ssm_transforms.beam.streaming_slices import NS, Timing
from ssm_transforms.core.elementary import Bools

from .feed import Partition

NEVER = -(2**62)  # before any row; room is left to subtract a delay
_RECORDED = ("floor_ns", "newest_ns", "cut_s", "awake", "last_heard")


@dataclass
class Progress:
    timing: Timing
    idle_s: float
    awake: float  # silence counts from here; by the wall clock, as are all floats
    floor_ns: int = NEVER
    newest_ns: int = NEVER
    cut_s: int = NEVER // NS  # windows up to here were closed without waiting for rows
    last_heard: float = 0.0
    highs: dict[str, int] = field(default_factory=dict)  # each partition's newest event time
    heard: dict[str, float] = field(default_factory=dict)  # when it last gave a valid row

    @property
    def watermark_s(self) -> int:
        """The end of the last slice that may close."""
        seconds = self.floor_ns // NS - self.timing.delay_s
        return int(self.timing.slice_start(max(seconds, self.cut_s)))

    @property
    def _delay_ns(self) -> int:
        return self.timing.delay_s * NS

    def record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _RECORDED}

    def replay(self, record: Mapping[str, Any]) -> None:
        for name, value in record.items():
            setattr(self, name, max(value, getattr(self, name)))

    def admit(self, name: str, time_ns: NDArray[np.int64], ordered: bool, now: float) -> Bools:
        """Take a partition's next rows, and say which are late.

        A row is judged by those before it in its own partition, so that neither the size of
        reads nor their order changes the answer.
        """
        late: Bools = time_ns < max(self.floor_ns, self.cut_s * NS)
        if not len(time_ns):
            return late
        # A clock that runs a little fast must not make the rows of true clocks late.
        highs = np.maximum.accumulate(np.minimum(time_ns, int(now * NS)))
        np.maximum(highs, self.highs.get(name, NEVER), out=highs)
        self.highs[name], self.heard[name] = int(highs[-1]), now
        self.hear(int(time_ns.max()), now)
        return late | (time_ns < highs - self._delay_ns) if ordered else late

    def hear(self, newest_ns: int, now: float) -> None:
        """Note the newest event time of some rows, here or in another reader."""
        if now - self.last_heard >= self.idle_s:
            self.awake = now  # when traffic resumes, the partitions do not all speak at once
        self.newest_ns, self.last_heard = max(self.newest_ns, newest_ns), now

    def position_ns(self, name: str, partition: Partition) -> int:
        """Where in event time a partition stands."""
        if partition.earliest_ns is not None:
            return partition.earliest_ns + self._delay_ns
        return self.highs.get(name, NEVER)

    def active(self, partitions: Mapping[str, Partition], now: float) -> dict[str, int]:
        """The positions of the partitions that hold the watermark."""
        return {
            name: self.position_ns(name, partition)
            for name, partition in partitions.items()
            if partition.behind
            # A partition that gives only bad rows is as good as silent.
            or max(partition.quiet_s, now - max(self.heard.get(name, 0), self.awake)) < self.idle_s
        }

    def advance(self, partitions: Mapping[str, Partition], now: float) -> None:
        if self.newest_ns == NEVER:
            return
        active = self.active(partitions, now)
        high = min(self.newest_ns, int(now * NS), *active.values())
        self.floor_ns = max(self.floor_ns, high - self._delay_ns)
        silence_s = now - max(self.last_heard, self.awake)
        if not active and silence_s >= self.idle_s:
            # The clock carries event time on, until it has closed the last window with rows.
            reached_s = int(min(high / NS + silence_s, now)) - 2 * self.timing.delay_s
            self.close_until(self.timing.window_end(reached_s) - self.timing.window_s)

    def close_until(self, end_s: int | None = None) -> None:
        """Close the windows that end by then, or all that have rows."""
        if self.newest_ns != NEVER:
            last_s = self.timing.window_end(self.newest_ns // NS)
            self.cut_s = max(self.cut_s, last_s if end_s is None else min(end_s, last_s))
