"""Against a real broker, which the set-up fetches from Maven Central and starts on loopback."""

import datetime
import io
import ipaddress
import json
import re
import shlex
import signal
import socket
from pathlib import Path

import fastavro
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import ssm_schemas
from benchmarks import live_harness as harness
from tests.pipelines.live.rows import append, counts, json_lines, pooled_by_window, row

pytestmark = pytest.mark.kafka


def self_signed(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=loopback"), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (folder / "broker.pem").write_bytes(private + certificate.public_bytes(pem))
    return folder / "broker.pem"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory, pem):
    from localcluster.kafka import Broker

    with Broker(tmp_path_factory.mktemp("kafka"), pem) as started:
        yield started


def topic(broker, name, partitions):
    broker.create_topic(name, partitions)
    return f"kafka://{broker.address}/{name}"


def encoded(*rows):
    return [json.dumps(each).encode() for each in rows]


@pytest.mark.parametrize("readers", [1, 3])
def test_live_from_many_partitions_equals_batch(cli, broker, readers):
    url = topic(broker, f"many-{readers}", 8)  # the last stays empty
    lines = harness.ordered(20_000).write_ndjson().encode().splitlines()
    for partition in range(7):  # one after another, each over the whole time
        broker.produce(f"many-{readers}", lines[partition::7], partition)
    Path("a.jsonl").write_bytes(b"\n".join(lines))
    options = ["--window", "10s", "--max-delay", "1s", "--readers", readers]
    assert cli("live", url, "--out", "out", "--drain", *options).exit_code == 0
    batch = cli("run", "a.jsonl", "--sequential", "--json")
    assert Path("out/report.json").read_text() == batch.stdout


def test_avro_and_json_are_read_and_what_cannot_be_decoded_is_rejected(cli, broker):
    schema = fastavro.parse_schema(ssm_schemas.load("decision.avsc"))

    def record(number):
        blank = {
            each["name"]: "" if each["type"] == "string" else None for each in schema["fields"]
        }
        return blank | row(number) | {"iso_utc": "2026-09-21T12:00:00Z", "w": 1.0, "g": 1.0}

    def bare(number):
        fastavro.schemaless_writer(stream := io.BytesIO(), schema, record(number))
        return stream.getvalue()

    fastavro.writer(container := io.BytesIO(), schema, [record(4), record(5)])
    good = [bare(1), b"\0\0\0\0\7" + bare(2), b"\xc3\1" + bytes(8) + bare(3), container.getvalue()]
    good.append(json.dumps(row(6), indent=2).encode())
    bad = [b"\xff\xfe\x00", None, b'{"RSI": ', bare(7)[:-3], b"[1]"]
    url = topic(broker, "mixed", 1)
    broker.produce("mixed", [bad[0], *good, *bad[1:]])
    for _ in range(2):  # a restart does not meet them again
        assert cli("live", url, "--out", "out", "--drain").exit_code == 0
        assert counts("out") == {"read": 11, "pooled": 6, "rejected": 5}
    places = [(each["file"], each["row"]) for each in json_lines("out/rejects.jsonl")]
    assert places == [(f"{url}/0", offset) for offset in (0, 6, 7, 8, 9)]


def test_a_schema_of_ones_own_and_a_transaction(cli, broker):
    from confluent_kafka import Producer

    stamp = {"type": "long", "logicalType": "timestamp-millis"}
    types = {"at": stamp, "vendor": "string", "RSI": "double"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Call", "fields": fields}
    append("call.avsc", schema)
    record = {"at": row(61)["iso_utc"] * 1000, "vendor": "A", "RSI": 0.5}
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, record)
    url = topic(broker, "own", 1)
    producer = Producer({"bootstrap.servers": broker.address, "transactional.id": "t"})
    producer.init_transactions(60)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce("own", stream.getvalue())
        producer.flush(60)
        end(60)
    options = ["--avro-schema", "call.avsc", "--map", "iso_utc=at"]
    assert cli("live", url, "--out", "out", "--drain", *options).exit_code == 0
    assert pooled_by_window("out") == {"01:00": 1}


def test_sasl_over_tls_and_no_password_in_any_output(cli, broker, pem):
    from localcluster.kafka import PASSWORD, USER

    topic(broker, "secure", 1)
    broker.produce("secure", encoded(row(1)))
    settings = ["# a comment", "security.protocol=SASL_SSL", f"ssl.ca.location={pem}"]
    settings += ["sasl.mechanism=PLAIN", f"sasl.username = {USER}"]
    command = ["live", f"kafka://{broker.secure_address}/secure", "--out", "out", "--drain"]
    append("wrong", *settings, "sasl.password=not-the-one")
    refused = cli(*command, "--kafka-config", "wrong")
    assert refused.exit_code == 2 and "access is refused" in refused.stderr
    assert "not-the-one" not in refused.output
    append("right", *settings, f"sasl.password={PASSWORD}")
    assert cli(*command, "--kafka-config", "right").exit_code == 0
    assert counts("out") == {"read": 1, "pooled": 1}
    for path in filter(Path.is_file, Path("out").rglob("*")):
        assert PASSWORD.encode() not in path.read_bytes()


def test_the_command_and_settings_in_the_docs(cli, broker, pem):
    from localcluster.kafka import PASSWORD

    page = (Path(__file__).parents[3] / "docs/live.md").read_text()
    command = re.search(r"^\$ ssm-bakeoff live (kafka:.*)", page, re.M)[1]
    settings = re.search(r"^```properties\n(.*?)^```", page, re.M | re.S)[1]
    append("settings", settings.replace("/etc/kafka/ca.pem", str(pem)).replace("...", PASSWORD))
    arguments = shlex.split(command.replace("broker:9092", broker.secure_address))
    topic(broker, "decisions", 1)
    # 12:09 is twice the delay past the end of the first window.
    broker.produce("decisions", encoded(row(0), row(299), row(300), row(540)))
    with harness.running(*arguments, "--kafka-config", "settings", log=Path("log")) as job:
        harness.wait_for(lambda: pooled_by_window("results"), job)
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == 0
    assert pooled_by_window("results") == {"00:00": 2}


def test_a_missing_topic_and_deleted_messages_are_explained(cli, broker):
    from confluent_kafka import TopicPartition
    from confluent_kafka.admin import AdminClient

    missing = cli("live", f"kafka://{broker.address}/missing", "--out", "out")
    assert missing.exit_code == 2 and "no such topic" in missing.stderr
    command = ["live", topic(broker, "short", 1), "--out", "out", "--drain"]
    broker.produce("short", encoded(row(1)))
    assert cli(*command).exit_code == 0
    broker.produce("short", encoded(row(61), row(62)))
    admin = AdminClient({"bootstrap.servers": broker.address})
    for deletion in admin.delete_records([TopicPartition("short", 0, 2)]).values():
        deletion.result(60)
    lost = cli(*command)
    assert lost.exit_code == 2 and "no longer holds the next unread message" in lost.stderr


def test_a_broker_that_is_not_there_is_explained(cli, monkeypatch):
    monkeypatch.setattr("ssm_pipelines.live.kafka._CONNECT_S", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = cli("live", f"kafka://127.0.0.1:{closed.getsockname()[1]}/t", "--out", "out")
    assert result.exit_code == 2 and "no broker answers" in result.stderr


def test_three_kills_change_nothing(cli, broker, tmp_path):
    url, lines = topic(broker, "kills", 4), harness.untidy_lines(40_000)
    arguments = [url, "--window", "5s", "--max-delay", "2s", "--idle-timeout", "1h"]
    feed = harness.kafka_instalments(broker, "kills", lines, 4)
    harness.kill_repeatedly(arguments, tmp_path / "killed", feed, 3)
    for out in ("killed", "calm"):
        assert cli("live", *arguments, "--out", out, "--drain").exit_code == 0
    assert harness.published(tmp_path / "killed") == harness.published(tmp_path / "calm")
    assert counts("killed")["read"] == len(lines)


def test_a_broker_restart_loses_nothing_and_is_not_taken_for_idleness(cli, broker):
    url, out, log = topic(broker, "restart", 2), Path("out"), Path("log")
    arguments = [url, "--out", out, "--window", "2s", "--max-delay", "1s", "--idle-timeout", "5s"]
    with harness.running(*arguments, log=log) as job:
        harness.wait_for((out / "report.json").exists, job)
        broker.produce("restart", encoded(row(0, "a"), row(0, "b")))
        harness.wait_for(lambda: harness.rows_read(out) == 2, job)
        broker.kill()
        harness.wait_for(lambda: "does not answer" in log.read_text(), job)
        broker.start()
        broker.produce("restart", encoded(row(1, "c"), row(1, "d")))
        harness.wait_for(lambda: pooled_by_window(out), job)  # now by idleness
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == 0
    assert counts(out) == {"read": 4, "pooled": 4}
