"""Input and output on an S3-compatible server: rclone, serving a folder on loopback."""

import shutil
import socket
import time

import pytest

from ssm_pipelines.remote.processes import tethered

pytestmark = pytest.mark.flink
KEY, SECRET = "bakeoff", "only-for-loopback"


@pytest.fixture
def s3(tmp_path):
    """The folder of a bucket named `logs`, and the Beam options that reach it."""
    from apache_beam.io.filesystems import FileSystems

    rclone = shutil.which("rclone") or pytest.fail("this test needs rclone 1.65 or later")
    bucket = tmp_path / "buckets" / "logs"
    bucket.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    serve = [rclone, "serve", "s3", bucket.parent, "--config=", "--dir-cache-time=0s"]
    log = tmp_path / "rclone.log"
    with tethered([*serve, f"--addr={host}:{port}", f"--auth-key={KEY},{SECRET}"], log) as server:
        while b"Starting s3 server" not in log.read_bytes():
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield (
            bucket,
            [
                f"--s3_endpoint_url=http://{host}:{port}",
                "--s3_region_name=us-east-1",
                f"--s3_access_key_id={KEY}",
                f"--s3_secret_access_key={SECRET}",
            ],
        )
    FileSystems.set_options(None)


@pytest.mark.parametrize("runner", ["DirectRunner", "FlinkRunner"])
def test_s3_in_and_out_gives_the_same_bytes(cli, cluster, s3, ledger, direct, runner):
    bucket, beam_args = s3
    shutil.copytree(ledger, bucket / "ledger")
    if runner == "FlinkRunner":
        beam_args += [*cluster.beam_args, "--parallelism=2"]

    run = ["run", "s3://logs/ledger/", "--by", "svc", "--out", "s3://logs/out"]
    result = cli(*run, "--runner", runner, "--", *beam_args)

    assert result.exit_code == 0, result.output
    written = {path: path.read_bytes() for path in (bucket / "out").rglob("*") if path.is_file()}
    assert sorted(written) == sorted(bucket / "out" / path.name for path in direct.iterdir())
    for name in ("report.json", "state.avro"):
        assert written[bucket / "out" / name] == (direct / name).read_bytes()
    logs = [log.read_bytes() for log in cluster.folder.glob("*.log")]
    for content in [*written.values(), *logs, result.output_bytes]:
        assert SECRET.encode() not in content
