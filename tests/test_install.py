"""Each way of installing gives a package that runs the main job from another folder."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.install


def call(*command, **more):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **more).stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    call("git", "clone", "--quiet", ROOT, clone)
    call(sys.executable, "-m", "build", clone)
    built = {
        kind: next(clone.glob(f"dist/*.{end}")) for kind, end in (("wheel", "whl"), ("sdist", "gz"))
    }
    return built | {"git": f"git+{clone.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_runs_the_example(sources, kind, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    # The wheel brings its own dependencies, which shows that they are all declared. The others
    # borrow ours, from a plain path on which the checkout's editable install is not active.
    borrowed = {} if kind == "wheel" else {"PYTHONPATH": sysconfig.get_path("purelib")}
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    call(*pip, *(["--no-deps"] if borrowed else ["--no-compile"]), sources[kind])
    where = {"cwd": tmp_path, "env": os.environ | borrowed}
    home = call(python, "-c", "import ssm_pipelines; print(ssm_pipelines.__file__)", **where)
    assert home.startswith(str(tmp_path))
    log = ROOT / "examples/shadow_traffic.csv"
    report = call(tmp_path / "env/bin/ssm-bakeoff", "run", log, "--json", "--out=out", **where)
    assert json.loads(report)["groups"][0]["winner"] == "alder"
    assert (tmp_path / "out/report.html").exists()
