"""The first runs after `pip install`, in a new environment. It needs a package index."""

import shutil
import sys
import tempfile
from pathlib import Path

from .measure import arguments, heading, ledger, measure, row

_UNSHIPPED = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "out", "tests")


def main() -> None:
    arguments(__doc__)
    logs = [(form, 10_000) for form in ("jsonl", "avro", "csv", "parquet")]
    logs += [(form, 100_000) for form in ("jsonl", "avro", "csv")]  # each compiles its scanner
    folders = [ledger(*log) for log in logs]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        shutil.copytree(Path(__file__).parents[1], work / "source", ignore=_UNSHIPPED)
        measure(sys.executable, "-m", "venv", work / "env")
        measure(work / "env/bin/pip", "install", work / "source")
        run = (work / "env/bin/ssm-bakeoff", "run", "--out", work / "out")
        commands = {
            f"`run`, {rows:,} rows of {form}": (*run, log)
            for (form, rows), log in zip(logs, folders, strict=True)
        }
        commands["Importing Beam"] = (work / "env/bin/python", "-c", "import apache_beam")
        heading("After installing", "First time, s", "Second time, s")
        for name, command in commands.items():
            row(name, *(f"{measure(*command).seconds:.2f}" for _ in range(2)))


if __name__ == "__main__":
    main()
