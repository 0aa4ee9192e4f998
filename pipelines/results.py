"""The files that `run` and `merge` leave in their output folder."""

import json
import platform
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ssm_transforms.core.windows import iso_utc

from .outputs import Draft, report_files

_PACKAGES = ("ssm-bakeoff", "apache-beam", "numpy", "pyarrow", "scipy")


class RunRecord:
    """What run.json says: all that differs between two runs with the same result."""

    def __init__(self, command: str | None) -> None:
        self.command = command
        self.facts: dict[str, Any] = {"started": iso_utc(int(time.time()))}
        self.seconds: dict[str, float] = {}
        self._last = time.monotonic()

    def lap(self, step: str) -> None:
        now = time.monotonic()
        self.seconds[step], self._last = round(now - self._last, 3), now

    def to_bytes(self, files: Sequence[str]) -> bytes:
        from importlib.metadata import version

        from ssm_transforms.ledger.formats.storage import without_credentials

        run = {
            "command": self.command,
            "inputs": list(map(without_credentials, files)),
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
            **self.facts,
            "seconds": self.seconds,
        }
        return json.dumps(run, indent=2).encode() + b"\n"


def write_results(
    draft: Draft, report: Mapping[str, Any], state: bytes, files: Sequence[str], record: RunRecord
) -> None:
    draft.write({"state.avro": state, **report_files(report, record.command)})
    record.lap("reporting")
    draft.write({"run.json": record.to_bytes(files)})
