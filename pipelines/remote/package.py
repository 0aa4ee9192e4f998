"""This package as a wheel for the workers, made from the code that is running.

An installed copy has no setup.py, and a checkout may be newer than its last build. Packing the
imported files serves both, with no build tool and no network.
"""

import base64
import hashlib
import importlib
import importlib.metadata
import importlib.util
import zipfile
from pathlib import Path

_PACKAGES = ("ssm_transforms", "ssm_pipelines", "ssm_schemas")
# Optional here, by module. If this machine has one, the job may need it on the workers too.
_OPTIONAL = {"confluent_kafka": "confluent-kafka", "boto3": "boto3"}


def build_wheel(folder: Path) -> Path:
    distribution = importlib.metadata.distribution("ssm-bakeoff")
    stem = f"ssm_bakeoff-{distribution.version}"
    requirements = [line for line in distribution.requires or [] if "extra ==" not in line]
    requirements += [name for module, name in _OPTIONAL.items() if importlib.util.find_spec(module)]

    files = _sources()
    files[f"{stem}.dist-info/METADATA"] = _lines(
        "Metadata-Version: 2.1",
        "Name: ssm-bakeoff",
        f"Version: {distribution.version}",
        *(f"Requires-Dist: {requirement}" for requirement in requirements),
    )
    files[f"{stem}.dist-info/WHEEL"] = _lines(
        "Wheel-Version: 1.0", "Generator: ssm-bakeoff", "Root-Is-Purelib: true", "Tag: py3-none-any"
    )
    record = f"{stem}.dist-info/RECORD"
    files[record] = _lines(
        *(f"{name},sha256={_digest(data)},{len(data)}" for name, data in files.items()),
        f"{record},,",
    )

    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return wheel


def _sources() -> dict[str, bytes]:
    files = {}
    for package in _PACKAGES:
        root = Path(importlib.import_module(package).__path__[0])
        for path in sorted(root.rglob("*")):
            inside = path.relative_to(root)
            if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in inside.parts):
                files[f"{package}/{inside.as_posix()}"] = path.read_bytes()
    return files


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
