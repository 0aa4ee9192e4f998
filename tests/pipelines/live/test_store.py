"""The output folder: at a URL, and after a power cut."""

import io
import json
from pathlib import Path

import pytest
from apache_beam.io.localfilesystem import LocalFileSystem

from tests.pipelines.live.rows import append, counts, row

objects = {}


class ClientError(Exception):
    """As those of S3 and Cloud Storage, it is no OSError."""


class Bucket(LocalFileSystem):
    """Objects in memory. Beam finds the class by its scheme."""

    @classmethod
    def scheme(cls):
        return "bucket"

    def exists(self, path):
        return path in objects

    def open(self, path, *_, **__):
        return io.BytesIO(objects[path])

    def create(self, path, *_, **__):
        if not path.startswith("bucket://mine/"):
            raise ClientError("Access Denied")

        class Upload(io.BytesIO):
            def close(self):
                objects[path] = self.getvalue()
                super().close()

        return Upload()

    def delete(self, paths):
        for path in paths:
            del objects[path]


@pytest.fixture
def drain(cli):
    objects.clear()
    return lambda out: cli("live", "logs", "--out", out, "--max-delay", "10s", "--drain", "--json")


def test_a_job_at_a_url_carries_on_and_lists_lost_rows_in_parts(drain):
    for second in (30, 90):
        append("logs/a.jsonl", row(second), row(second - 20), "{broken")
        result = drain("bucket://mine/out")
        assert result.exit_code == 0, result.output
    rows = json.loads(objects["bucket://mine/out/report.json"])["rows"]
    assert (rows["read"], rows["pooled"], rows["late"], rows["rejected"]) == (6, 2, 2, 2)
    parts = [objects[name] for name in sorted(objects) if "/rejects-" in name]
    assert [json.loads(part)["row"] for part in parts] == [3, 6]


def test_the_refusal_of_a_cloud_is_put_plainly(drain):
    append("logs/a.jsonl", row(0))
    result = drain("bucket://theirs/out")
    assert result.exit_code == 2
    assert "bucket://theirs/out/.live/options.json: Access Denied" in result.stderr


@pytest.mark.parametrize("size", [0, 101])
def test_files_that_a_power_cut_filled_with_zeros_do_not_stop_a_restart(drain, size):
    append("logs/a.jsonl", row(0))
    drain("out")
    for name in (".live/status.json", "report.json", "state.avro"):  # these are not synced
        Path("out", name).write_bytes(bytes(size))
    assert drain("out").exit_code == 0
    assert counts("out") == {"read": 1, "pooled": 1}


def test_the_refusal_of_a_cloud_is_put_plainly_by_run_too(cli):
    append("logs/a.jsonl", row(0))
    result = cli("run", "logs", "--out", "bucket://theirs/out")
    assert result.exit_code == 2
    assert "bucket://theirs/out: cannot be written (Access Denied)" in result.stderr
