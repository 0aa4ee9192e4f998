"""A log file, and the pieces of it that can be read independently."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..batch import Batch
from .names import fold


@dataclass(frozen=True, kw_only=True)
class Split(ABC):
    """Part of a file. It is small and picklable, so any worker can read it."""

    path: str
    index: int  # within the file, from 0
    size: int  # stored bytes
    rows: int  # an estimate

    @abstractmethod
    def read(self) -> Iterator[Batch]:
        """The split's rows, numbered from 1. Add the final spans of earlier splits to that."""


def numbered_on(batches: Iterable[Batch], span: int = 0) -> Iterator[Batch]:
    """Batches that each count their rows from 1, as one sequence that follows `span` rows."""
    for batch in batches:
        yield replace(batch, rows=batch.rows + span, span=batch.span + span)
        span += batch.span


@dataclass(frozen=True, kw_only=True)
class Log(ABC):
    """A file whose header has been read."""

    path: str
    columns: tuple[str, ...]  # as spelt in the file; dotted where nested
    fixed_columns: bool = True  # False where later rows may bring more
    scale: tuple[float, float] | None = None  # of the scores, if the format declares one

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.columns)

    @abstractmethod
    def splits(self) -> Sequence[Split]:
        """The whole file, in order."""

    def batches(self) -> Iterator[Batch]:
        """The whole file in batches that are not empty, with rows numbered from its start."""
        before = 0
        for split in self.splits():
            span = 0
            for batch in split.read():
                span = batch.span
                if len(batch):
                    yield replace(batch, rows=batch.rows + before)
            before += span


@dataclass(frozen=True, kw_only=True)
class EmptyLog(Log):
    """A file with nothing in it, such as one that a service has only just created."""

    columns: tuple[str, ...] = ()
    fixed_columns: bool = False

    def splits(self) -> list[Split]:
        return []
