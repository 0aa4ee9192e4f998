"""What is refused before anything starts. No Java, cluster or cloud is needed."""

import http.server
import json
import socket
import sys
import threading
import zipfile

import pytest
from apache_beam.options.pipeline_options import PortableOptions
from apache_beam.transforms.environments import DockerEnvironment

from ssm_pipelines.remote import flink, flink_rest, remote_options
from ssm_transforms.errors import BakeoffError

CLOUD = ["--project=my-project", "--region=us-east1", "--temp_location=gs://bucket/tmp"]


def refusal(runner, *beam_args, **more):
    with pytest.raises(BakeoffError) as caught, remote_options(runner, beam_args, **more):
        pass
    return str(caught.value)


@pytest.fixture
def any_java(monkeypatch):
    monkeypatch.setattr(flink, "java", lambda: "java")


@pytest.fixture
def answering(any_java, monkeypatch):
    """Serves canned answers on loopback in the place of a cluster; returns --flink_master."""
    monkeypatch.setattr(flink, "runner_jars", lambda *_: [])
    answers = {
        "/v1/config": {"flink-version": "2.0.1"},
        "/v1/jobmanager/config": [],
        "/v1/taskmanagers": {
            "taskmanagers": [{"path": "pekko.tcp://flink@worker-1:6122/user", "freeSlots": 3}]
        },
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answers[self.path]).encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield answers, f"--flink_master=127.0.0.1:{server.server_port}"
        server.shutdown()


def test_missing_java_is_named(cli, small_log, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("run", small_log, "--runner", "FlinkRunner")
    assert result.exit_code == 2
    assert result.stderr == "Error: java is not on the PATH; install Java 17 or later\n"


@pytest.mark.parametrize("silent", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_cluster_is_named(cli, small_log, any_java, monkeypatch, silent):
    monkeypatch.setattr(flink_rest, "_TIMEOUT_S", 0.2)
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        if silent:
            nobody.listen()
        address = f"127.0.0.1:{nobody.getsockname()[1]}"
        result = cli("run", small_log, "--runner", "FlinkRunner", "--", "--flink_master", address)
    assert result.exit_code == 2
    assert f"no Flink cluster answers at {address}" in result.stderr


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (["another", "service"], "does not answer as Flink does"),
        ({"flink-version": "1.14.6"}, "runs Flink 1.14; Beam supports"),
    ],
)
def test_a_server_that_cannot_run_the_job_is_named(answering, config, words):
    answers, master = answering
    answers["/v1/config"] = config
    assert words in refusal("FlinkRunner", master)


def test_a_distant_cluster_gets_beams_containers_and_every_free_slot(answering, capsys):
    with remote_options("FlinkRunner", [answering[1]], paths=["s3://b/k", "here.csv"]) as options:
        chosen = options.get_all_options()
    assert (chosen["parallelism"], chosen["environment_type"]) == (3, None)
    assert chosen["extra_packages"][0].endswith("-py3-none-any.whl")
    assert "here.csv is not a URL" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("master", "environment"), [("localhost:8081", "PROCESS"), ("flink.invalid:8081", None)]
)
def test_workers_use_this_python_only_if_the_whole_cluster_is_here(
    answering, monkeypatch, master, environment
):
    answers, _ = answering
    answers["/v1/taskmanagers"]["taskmanagers"][0]["path"] = "pekko.tcp://flink@localhost:6122/user"
    monkeypatch.setattr(flink_rest.FlinkRest, "ask", lambda _, path: answers[f"/v1/{path}"])
    with remote_options("FlinkRunner", [f"--flink_master={master}"]) as options:
        assert options.view_as(PortableOptions).environment_type == environment


def test_an_image_of_ones_own_reaches_the_workers(answering):
    with remote_options("FlinkRunner", [answering[1], "--sdk_container_image=mine:1"]) as options:
        workers = DockerEnvironment.from_options(options.view_as(PortableOptions))
    assert workers.container_image == "mine:1"


def test_a_jar_of_ones_own_is_known_by_its_content(answering, tmp_path):
    jar = tmp_path / "flink-job-server.jar"
    arguments = [answering[1], f"--flink_job_server_jar={jar}", "--faster_copy=true"]
    jar.write_text("<html>Not found</html>")
    assert "is not a jar of Beam's Flink runner" in refusal("FlinkRunner", *arguments)
    with zipfile.ZipFile(jar, "w") as archive:
        for name in ("FlinkPipelineRunner", "FlinkPipelineOptions"):
            archive.writestr(f"org/apache/beam/runners/flink/{name}.class", "setFasterCopy")
    with remote_options("FlinkRunner", arguments):
        pass


def test_live_on_a_distant_cluster_needs_a_folder_for_checkpoints(answering):
    assert "no folder for checkpoints" in refusal("FlinkRunner", answering[1], streaming=True)


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("--parallelism=many", "--parallelism: invalid int value: 'many'"),
        ("--parallelism=0", "--parallelism must be at least 1"),
        ("--parallelism=4", "needs 4 of the cluster's task slots, and 3 are free"),
        ("--paralelism=2", "did you mean --parallelism?"),
        ("--runner=SparkRunner", "put it before the --"),
        ("--job_endpoint=localhost:1", "no job server is used"),
        ("--flink_job_server_jar=nowhere.jar", "nowhere.jar: is not a file"),
        ("--flink_master=localhost:port", "must be HOST:PORT"),
        ("--flink_master=http://ann:hunter2@localhost:1", "must be HOST:PORT"),
        ("--flink_master=http://:hunter2@localhost:1", "must be HOST:PORT"),
        ("--dry_run=true", "--dry_run is for Dataflow"),
    ],
)
def test_bad_flink_options(answering, argument, words):
    message = refusal("FlinkRunner", answering[1], argument)
    assert words in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Dataflow needs --project, --region, --temp_location; add"),
        (CLOUD[:2], "Dataflow needs --temp_location; add"),
        ([*CLOUD, "--temp_location=/tmp"], "--temp_location must be a folder in a bucket"),
        ([*CLOUD, "--staging_location=gs://bucket"], "--staging_location must be a folder"),
        ([*CLOUD, "--project=12345"], "Invalid Project ID (12345)"),
        ([*CLOUD, "--job_name=My Job"], "Invalid job_name"),
        ([*CLOUD, "--max_num_worker=3"], "did you mean --max_num_workers?"),
    ],
)
def test_bad_dataflow_options(arguments, words):
    assert words in refusal("DataflowRunner", *arguments)


def test_dataflow_refuses_local_files(small_log):
    assert "small.csv: Dataflow's workers cannot reach" in refusal(
        "DataflowRunner", *CLOUD, paths=["gs://bucket/a.csv", str(small_log)]
    )


def test_dataflow_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth.exceptions", None)
    assert "its gcp extra" in refusal("DataflowRunner", *CLOUD)
