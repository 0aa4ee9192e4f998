"""Jobs translate for Dataflow with the network shut off. Nothing here runs on Dataflow."""

import base64
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ssm_pipelines.remote import remote_options
from ssm_transforms.errors import BakeoffError

pytestmark = pytest.mark.gcp
CHECKOUT = Path(__file__).parents[3]
CLOUD = ["--project=my-project", "--region=us-east1", "--temp_location=gs://bucket/tmp"]

# The command line, in a process that ends before it can look up a name, connect or run gcloud.
# It saves the job that Beam would have submitted.
OFFLINE = """
import json, os, sys

def forbid(event, arguments):
    network = event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname")
    if network or (event == "subprocess.Popen" and "gcloud" in str(arguments[1])):
        print("forbidden:", event, arguments, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(forbid)
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner
from google.protobuf.json_format import MessageToDict
from ssm_pipelines.cli import main

def saving(runner, *arguments, translate=DataflowRunner.run_pipeline):
    result = translate(runner, *arguments)
    with open("job.json", "w") as file:
        json.dump(MessageToDict(result.job.proto_pipeline)["components"], file)
    return result

DataflowRunner.run_pipeline = saving
main()
"""


def documented(start):
    """The arguments of a command in the docs."""
    page = (CHECKOUT / "docs/deployment.md").read_text()
    cloud = re.search(r'^cloud="(.*)"', page, re.M)[1]
    line = re.search(rf"^ssm-bakeoff ({start}.*DataflowRunner.*)", page, re.M)[1]
    return shlex.split(line.replace("$cloud", cloud))


def translate(tmp_path, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "NO_GCE_CHECK"}
    done = subprocess.run(
        [sys.executable, "-c", OFFLINE, *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Nothing was submitted" in done.stderr
    job = json.loads((tmp_path / "job.json").read_bytes())
    (workers,) = job["environments"].values()
    assert workers["urn"] == "beam:env:docker:v1"
    assert "ssm_bakeoff" in staged(workers)
    steps = [step["uniqueName"] for step in job["transforms"].values() if "uniqueName" in step]
    return steps, {each["isBounded"] for each in job["pcollections"].values()}


def staged(environment):
    payloads = (base64.b64decode(each["rolePayload"]) for each in environment["dependencies"])
    return b" ".join(payloads).decode()


@pytest.mark.parametrize("options", [[], ["--out", "out"]])
def test_run_translates(tmp_path, options):
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    command, *arguments = documented("run examples")
    steps, boundedness = translate(tmp_path, command, *options, *arguments)
    assert "Pool/ShuffleByRequest" in steps
    assert boundedness == {"BOUNDED"}
    assert not (tmp_path / "out").exists()


def test_live_from_kafka_translates(tmp_path):
    arguments = [word.replace("//broker:", "//localhost:") for word in documented("live")]
    _, boundedness = translate(tmp_path, *arguments, "--dry_run=true")
    assert "UNBOUNDED" in boundedness


def test_googles_refusal_is_put_plainly():
    from google.api_core.exceptions import Forbidden

    with pytest.raises(BakeoffError) as caught, remote_options("DataflowRunner", CLOUD):
        raise Forbidden("The Dataflow API is disabled")
    assert str(caught.value) == "Dataflow: 403 The Dataflow API is disabled"
