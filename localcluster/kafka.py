"""A real Kafka broker on loopback, for tests and benchmarks."""

import subprocess
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from ssm_pipelines.remote.maven import fetch_jars, java
from ssm_pipelines.remote.processes import tethered
from ssm_transforms.errors import BakeoffError

from .ports import free_ports

_ARTIFACTS = ["org.apache.kafka:kafka_2.13:4.1.0", "org.slf4j:slf4j-simple:1.7.36"]
_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_START_S = 120
USER, PASSWORD = "bakeoff", "only-for-loopback"


class Broker:
    """Listens at `address` in plain text.

    Given a PEM file with a key and its certificate, it also listens at `secure_address`, with TLS
    and SASL/PLAIN for USER and PASSWORD.
    """

    def __init__(self, folder: Path, pem: Path | None = None) -> None:
        self._folder, self._pem = folder.absolute(), pem
        addresses = (f"127.0.0.1:{port}" for port in free_ports(3))
        self.address, self.secure_address, self._controller = addresses
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        settings = self._folder / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in self._settings().items()))
        storage = ["kafka.tools.StorageTool", "format", "-t", "c3NtLWJha2VvZmYtdGVzdA", "-c"]
        subprocess.run([*_java(), *storage, settings], check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def start(self) -> None:
        log = self._folder / "broker.log"
        log.write_bytes(b"")
        command = [*_java(), "kafka.Kafka", str(self._folder / "server.properties")]
        process = self._running.enter_context(tethered(command, log))
        deadline = time.monotonic() + _START_S
        while b"Kafka Server started" not in log.read_bytes():
            if process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise BakeoffError(f"Kafka did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)

    def kill(self) -> None:
        self._running.close()

    def restart(self) -> None:
        self.kill()
        self.start()

    def create_topic(self, topic: str, partitions: int) -> None:
        admin = AdminClient({"bootstrap.servers": self.address})
        admin.create_topics([NewTopic(topic, partitions, 1)])[topic].result(60)

    def produce(
        self, topic: str, values: Iterable[bytes | None], partition: int | None = None
    ) -> None:
        """Sends the values in order, to one partition or else to each in turn."""
        failures: list[object] = []
        producer = Producer(
            {
                "bootstrap.servers": self.address,
                "enable.idempotence": True,
                "log_level": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
            }
        )
        count = len(producer.list_topics(topic, 60).topics[topic].partitions)
        for at, value in enumerate(values):
            producer.produce(topic, value, partition=at % count if partition is None else partition)
            if at % 20_000 == 19_999:
                producer.flush(60)
        if producer.flush(60) or failures:
            raise BakeoffError(f"Kafka did not take every message: {failures[:1]}")

    def _settings(self) -> dict[str, object]:
        listeners = f"PLAINTEXT://{self.address}"
        secure: dict[str, object] = {}
        if self._pem:
            listeners += f",SASL_SSL://{self.secure_address}"
            secure = {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": self._pem,
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": "org.apache.kafka.common.security"
                f'.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            }
        return secure | {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,"
            "CONTROLLER:PLAINTEXT",
            "log.dirs": self._folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "log.cleaner.dedupe.buffer.size": 1 << 21,
            # A killed broker cannot register again until its old session has lapsed.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }


def _java() -> list[str]:
    return [java(), *_JVM, "-cp", f"{fetch_jars(_ARTIFACTS, ['org.rocksdb:*'])}/*"]
