"""What files and Kafka have in common: named partitions, each read from a cursor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ssm_transforms.ledger.batch import Batch
from ssm_transforms.ledger.formats import Log


class Partition(NamedTuple):
    behind: bool  # it has unread rows, or may have
    quiet_s: float = 0.0  # since it last grew, where the source can tell
    backlog: int = 0
    earliest_ns: int | None = None  # for a finished file: no unread row is before this


class Origin(NamedTuple):
    partition: str
    label: str  # the partition, for people
    cursor: Any  # past the chunk; a JSON value


class Chunk(NamedTuple):
    """The next rows of some partitions."""

    origins: Mapping[int, Origin]  # by tag
    parse: Callable[[], tuple[Batch, Log]]  # the slow part; the batch's `rows` are places
    vendor: str | None
    ordered: bool = True  # by time, but for the delay


class Feed(Protocol):
    outage: str | None  # why the source cannot be reached just now

    @property
    def warnings(self) -> list[str]:
        """What is being left unread."""

    def survey(self) -> dict[str, Partition]:
        """The partitions that this reader owns."""

    def read(self, partitions: Sequence[str]) -> Chunk | None:
        """A bounded amount from these partitions alone, the first of them by preference."""

    def forgotten(self) -> list[str]:
        """The partitions that have been gone for so long that their cursors can be dropped."""

    def close(self) -> None: ...
