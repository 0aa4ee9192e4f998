"""Everything that the readers and the publisher of one live job are told."""

from dataclasses import dataclass

from ssm_transforms.beam.streaming_slices import Timing
from ssm_transforms.core.settings import Rules
from ssm_transforms.ledger.layout import Reading

from ..runners import DIRECT
from .kafka_settings import is_kafka
from .store import Store


@dataclass(frozen=True, kw_only=True)
class Job:
    sources: tuple[tuple[str | None, str], ...]  # vendor label, and path or URL
    store: Store
    reading: Reading
    rules: Rules
    timing: Timing
    idle_s: float
    launched: float  # Unix seconds; it also tells this launch's news from an earlier one's
    runner: str = DIRECT
    drain: bool = False
    readers: int = 1
    kafka_config: str | None = None  # a path: the secrets in it stay out of the job graph
    avro_schema: str | None = None  # JSON

    @property
    def from_kafka(self) -> bool:
        return any(is_kafka(source) for _, source in self.sources)
