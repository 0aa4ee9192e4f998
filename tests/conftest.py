import json
import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ssm_pipelines.cli import cli as command

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def vectors():
    document = json.loads((Path(__file__).parent / "vectors.json").read_bytes())
    return {vector["id"]: vector for vector in document["vectors"]}


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SSM_REAL_DATA")
    if not folder:
        pytest.skip("SSM_REAL_DATA does not name a folder of public results")
    return Path(folder)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `ssm-bakeoff ARGS...` in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(command, list(map(str, args)), catch_exceptions=False)
