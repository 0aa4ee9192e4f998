"""Input and output on a real S3-compatible server: SeaweedFS, on loopback."""

import json
import shutil
import time

import pytest

from localcluster.ports import free_ports
from ssm_pipelines.remote.processes import tethered

pytestmark = pytest.mark.flink
KEY, SECRET = "bakeoff", "only-for-loopback"


@pytest.fixture(scope="module")
def s3(tmp_path_factory, ledger):
    """A client of a server that holds the ledger in s3://logs/ledger, and the Beam options."""
    import boto3
    from apache_beam.io.filesystems import FileSystems
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    weed = shutil.which("weed") or pytest.fail("this test needs SeaweedFS's `weed` on the PATH")
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    (folder / "users.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        weed,
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.peers=none",
    ]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    command += ["-s3", "-s3.config=users.json", "-s3.port.iceberg=0"]
    command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]

    access = {"endpoint_url": f"http://127.0.0.1:{ports['s3.port']}", "region_name": "us-east-1"}
    keys = {"access_key_id": KEY, "secret_access_key": SECRET}
    client = boto3.client(
        "s3",
        config=Config(retries={"total_max_attempts": 1}),
        **access,
        **{f"aws_{name}": value for name, value in keys.items()},
    )
    with tethered(command, folder / "weed.log") as server:
        deadline = time.monotonic() + 90
        while True:
            try:
                client.create_bucket(Bucket="logs")
                break
            except (BotoCoreError, ClientError):
                starting = server.poll() is None and time.monotonic() < deadline
                assert starting, (folder / "weed.log").read_text()
                time.sleep(0.2)
        for file in ledger.iterdir():
            client.put_object(Bucket="logs", Key=f"ledger/{file.name}", Body=file.read_bytes())
        yield client, [f"--s3_{name}={value}" for name, value in (access | keys).items()]
    FileSystems.set_options(None)


@pytest.mark.parametrize("runner", ["DirectRunner", "FlinkRunner"])
def test_s3_in_and_out_gives_the_same_bytes(cli, cluster, s3, direct, runner):
    client, beam_args = s3
    if runner == "FlinkRunner":
        beam_args = [*beam_args, *cluster.beam_args, "--parallelism=2"]

    run = ["run", "s3://logs/ledger/", "--by", "svc", "--out", f"s3://logs/{runner}"]
    result = cli(*run, "--runner", runner, "--", *beam_args)

    assert result.exit_code == 0, result.output
    keys = [
        each["Key"] for each in client.list_objects_v2(Bucket="logs", Prefix=runner)["Contents"]
    ]
    written = {
        key.removeprefix(f"{runner}/"): client.get_object(Bucket="logs", Key=key)["Body"].read()
        for key in keys
    }
    assert sorted(written) == sorted(path.name for path in direct.iterdir())
    for name in ("report.json", "state.avro"):
        assert written[name] == (direct / name).read_bytes()
    logs = [log.read_bytes() for log in cluster.folder.glob("*.log")]
    for content in [*written.values(), *logs, result.output_bytes]:
        assert SECRET.encode() not in content
