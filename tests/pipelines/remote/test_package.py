import subprocess
import sys
from importlib.metadata import Distribution

from ssm_pipelines.remote.package import build_wheel


def test_pip_installs_the_wheel_with_its_data_and_requirements(tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", site, build_wheel(tmp_path)], check=True, capture_output=True)

    for name in (
        "ssm_pipelines/batch.py",
        "ssm_schemas/decision.avsc",
        "ssm_transforms/report/assets/page.html",
    ):
        assert (site / name).is_file()
    (installed,) = Distribution.discover(path=[str(site)])
    assert any(line.startswith("pyarrow") for line in installed.requires)
    assert not any(line.startswith("pytest") for line in installed.requires)
