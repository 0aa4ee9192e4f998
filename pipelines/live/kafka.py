"""A Kafka topic. The journal keeps the offsets, so no consumer group is joined or changed."""

import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Any

import numpy as np
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_INVALID,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka import IsolationLevel as Isolation
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.inputs import ROW_BITS

from .feed import Chunk, Origin, Partition
from .job import Job
from .kafka_settings import Topic, read_properties, without_secrets
from .kafka_values import read_values

_CONNECT_S = 15
_GIVE_UP_S = 120
_ENDS_EVERY_S, _ENDS_STALE_S = 0.25, 3
_RETRY_S = 0.5
_PARTITIONS_EVERY_S = 5
_CHUNK_MESSAGES = 30_000
_REFUSALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
}
_DEFAULTS = {"group.id": "ssm-bakeoff", "fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
_FIXED = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",  # never skip rows in silence
    "isolation.level": "read_committed",
}


class KafkaFeed:
    def __init__(self, job: Job, reader: int, cursors: Mapping[str, Any]) -> None:
        self.outage: str | None = None
        self.warnings: list[str] = []
        self._job, self._reader = job, reader
        [(self._vendor, url)] = job.sources
        self._topic, self._properties = Topic.parse(url), read_properties(job.kafka_config)
        self._offsets = {int(name): offset for name, offset in cursors.items()}
        self._ends: dict[int, int | None] = {}  # of the partitions that this reader owns
        self._paused: set[int] = set()
        self._asking: dict[Any, Any] = {}
        self._asked = self._known = self._listed = -math.inf  # when, by the monotonic clock
        self._waiting: float | None = None  # since the first question that is still unanswered
        self._error: KafkaError | None = None
        common: dict[str, Any] = {"reconnect.backoff.max.ms": 1000, **self._properties}
        common |= {"bootstrap.servers": self._topic.servers, "log_level": 0}
        try:
            self._new_admin = partial(AdminClient, common)
            self._admin = self._new_admin()
            self._consumer = Consumer(_DEFAULTS | common | _FIXED | {"error_cb": self._note})
        except KafkaException as error:
            problem = without_secrets(error.args[0].str(), self._properties)
            raise BakeoffError(problem, "use librdkafka's settings", job.kafka_config) from None
        try:
            self._connect()
        except BakeoffError:
            self.close()
            raise

    def survey(self) -> dict[str, Partition]:
        self._watch_ends()
        # A partition that has not been seen lately is not known to be idle.
        unseen, partitions = time.monotonic() - self._known > _ENDS_STALE_S, {}
        for number, end in self._ends.items():
            backlog = max((end or 0) - self._offsets.get(number, 0), 0)
            behind = bool(backlog or end is None or unseen)
            partitions[str(number)] = Partition(behind, 1e9 * self._job.drain, backlog)
        return partitions

    def read(self, partitions: Sequence[str]) -> Chunk | None:
        self._pause(self._ends.keys() - set(map(int, partitions)))
        values: list[bytes | None] = []
        places: list[int] = []
        ended: dict[int, int] = {}
        message: Any
        for message in self._consumer.consume(_CHUNK_MESSAGES, 0):
            if (error := message.error()) is None:
                values.append(message.value())
                places.append(message.partition() << ROW_BITS | message.offset())
            elif error.code() == KafkaError._PARTITION_EOF:
                ended[message.partition()] = message.offset()  # past any transaction's markers
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise self._failure(
                    f"partition {message.partition()} no longer holds the next unread message",
                    "raise the topic's retention, and start again with a new --out",
                )
            else:
                self._note(error)
        self._check_access()
        rows, origins = np.array(places, np.int64), {}
        for number in np.unique(rows >> ROW_BITS).tolist():
            offset = int(rows[rows >> ROW_BITS == number][-1]) + 1 - (number << ROW_BITS)
            origins[number] = Origin(str(number), f"{self._topic}/{number}", offset)
            self._offsets[number] = offset
        for number, offset in ended.items():
            self._offsets[number] = max(offset, self._offsets.get(number, 0))
        parse = partial(read_values, values, rows, self._job.reading.wanted, self._job.avro_schema)
        return Chunk(origins, parse, self._vendor) if values else None

    def forgotten(self) -> list[str]:
        return []

    def close(self) -> None:
        self._consumer.close()

    def _connect(self) -> None:
        deadline = time.monotonic() + _CONNECT_S
        while not self._find_partitions():
            self._consumer.poll(0)  # delivers the errors
            self._check_access()
            if time.monotonic() > deadline:
                raise self._failure(
                    f"no broker answers ({self._cause()})",
                    "check the address, and --kafka-config if the broker needs TLS or SASL",
                )
        self._watch_ends()
        wait(self._asking.values(), _ENDS_STALE_S)

    def _find_partitions(self) -> bool:
        self._listed = time.monotonic()
        try:
            topic = self._consumer.list_topics(self._topic.name, 1).topics[self._topic.name]
        except KafkaException:
            return False
        if topic.error:
            self._note(topic.error)
            if topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and not self._ends:
                raise self._failure("there is no such topic", "check its name, or create it")
            return False
        mine = {number for number in topic.partitions if number % self._job.readers == self._reader}
        if new := sorted(mine - self._ends.keys()):
            starts = [
                self._at(number, self._offsets.get(number, OFFSET_BEGINNING)) for number in new
            ]
            self._consumer.incremental_assign(starts)
            self._ends |= dict.fromkeys(new)
        return True

    def _watch_ends(self) -> None:
        """Ask where each partition ends, without waiting for the answer."""
        now = time.monotonic()
        if now - self._listed > _PARTITIONS_EVERY_S and not self.outage:
            self._find_partitions()
        if self._asking and all(answer.done() for answer in self._asking.values()):
            ends = {at.partition: f.result() for at, f in self._asking.items() if not f.exception()}
            self._ends |= {number: end.offset for number, end in ends.items()}
            if len(ends) == len(self._asking):
                self._known, self._waiting, self._error = self._asked, None, None
            else:  # an admin client never learns that a partition's leader has a new epoch
                self._admin, self._asked = self._new_admin(), now + _RETRY_S
            self._asking = {}
        if self._ends and not self._asking and now - self._asked >= _ENDS_EVERY_S:
            self._asked, self._waiting = now, self._waiting or now
            latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
            self._asking = self._admin.list_offsets(
                dict.fromkeys(map(self._at, self._ends), latest),
                isolation_level=Isolation.READ_COMMITTED,
                request_timeout=_ENDS_STALE_S,
            )
        silence_s, self.outage = now - (self._waiting or now), None
        if silence_s > _ENDS_STALE_S:
            self.outage = f"{self._topic} does not answer ({self._cause()})"
        if silence_s > _GIVE_UP_S:
            raise self._failure(
                f"no broker has answered for {_GIVE_UP_S} s ({self._cause()})",
                "repeat the command when one is back: nothing is lost",
            )

    def _pause(self, numbers: set[int]) -> None:
        if started := numbers - self._paused:
            self._consumer.pause(list(map(self._at, started)))
        if ended := self._paused - numbers:
            self._consumer.resume(list(map(self._at, ended)))
        self._paused = numbers

    def _at(self, number: int, offset: int = OFFSET_INVALID) -> TopicPartition:
        return TopicPartition(self._topic.name, number, offset)

    def _note(self, error: KafkaError) -> None:
        refused = self._error is not None and self._error.code() in _REFUSALS
        if error.code() != KafkaError._ALL_BROKERS_DOWN and not refused:
            self._error = error

    def _check_access(self) -> None:
        if self._error is not None and self._error.code() in _REFUSALS:
            raise self._failure(f"access is refused ({self._cause()})", "check --kafka-config")

    def _cause(self) -> str:
        return without_secrets(self._error.str(), self._properties) if self._error else "timed out"

    def _failure(self, problem: str, remedy: str) -> BakeoffError:
        return BakeoffError(problem, remedy, str(self._topic))
