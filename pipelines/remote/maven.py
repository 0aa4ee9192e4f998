"""Jars from Maven Central, with their dependencies. Java is the only prerequisite."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from ssm_transforms.errors import BakeoffError

_CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("SSM_CACHE") or _CACHES / "ssm-bakeoff").resolve()

_MAVEN = "apache-maven-3.9.11"
_MAVEN_URL = (
    f"https://repo.maven.apache.org/maven2/org/apache/maven/apache-maven/3.9.11/{_MAVEN}-bin.tar.gz"
)
_MAVEN_SHA512 = (
    "bcfe4fe305c962ace56ac7b5fc7a08b87d5abd8b7e89027ab251069faebee516"
    "b0ded8961445d6d91ec1985dfe30f8153268843c89aa392733d1a3ec956c9978"
)
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def java() -> str:
    """The path of the Java launcher."""
    found = shutil.which("java")
    if not found:
        raise BakeoffError("java is not on the PATH", "install Java 17 or later")
    return found


def fetch_jars(artifacts: Sequence[str], exclude: Sequence[str] = ()) -> Path:
    """A cached folder of the `group:artifact:version` jars and all that they need to run.

    `exclude` holds `group:artifact` patterns, in which either part may be `*`.
    Give Java the folder as `-cp FOLDER/*`.
    """
    pom = _pom(artifacts, exclude)
    name = artifacts[0].split(":")[1]
    folder = CACHE / f"{name}-{hashlib.sha256(pom.encode()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder
    java()
    print(f"Fetching {name} from Maven into {CACHE}, once.", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        Path(work, "pom.xml").write_text(pom)
        options = ["--batch-mode", "--quiet", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
        maven = subprocess.run(
            [_maven(), *options, _COPY_GOAL], cwd=work, capture_output=True, text=True
        )
        if maven.returncode:
            reason = (maven.stdout + maven.stderr).strip().partition("\n")[0]
            raise BakeoffError(f"Maven could not fetch {name}: {reason}")
        _publish(Path(work, "jars"), folder)
    return folder


def _pom(artifacts: Sequence[str], exclude: Sequence[str]) -> str:
    def fields(coordinates: str) -> str:
        pairs = zip(("groupId", "artifactId", "version"), coordinates.split(":"), strict=False)
        return "".join(f"<{tag}>{value}</{tag}>" for tag, value in pairs)

    exclusions = "".join(f"<exclusion>{fields(pattern)}</exclusion>" for pattern in exclude)
    dependencies = "".join(
        f"<dependency>{fields(artifact)}<exclusions>{exclusions}</exclusions></dependency>"
        for artifact in artifacts
    )
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{fields('local:jars:1')}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )


def _maven() -> str:
    """The machine's own Maven, which knows its mirrors, or else a cached copy."""
    if installed := shutil.which("mvn"):
        return installed
    home = CACHE / _MAVEN
    if not home.is_dir():
        try:
            with urllib.request.urlopen(_MAVEN_URL, timeout=30) as response:
                archive = response.read()
        except OSError as error:
            raise BakeoffError(f"cannot download Maven: {error}", "install it yourself") from None
        if hashlib.sha512(archive).hexdigest() != _MAVEN_SHA512:
            raise BakeoffError(f"{_MAVEN_URL} has the wrong checksum", "install Maven yourself")
        with (
            tempfile.TemporaryDirectory(dir=CACHE) as work,
            tarfile.open(fileobj=io.BytesIO(archive)) as tar,
        ):
            tar.extractall(work, filter="data")
            _publish(Path(work, _MAVEN), home)
    return str(home / "bin" / "mvn")


def _publish(finished: Path, folder: Path) -> None:
    """Make a folder appear whole. Another process may have fetched the same one meanwhile."""
    try:
        finished.rename(folder)
    except OSError:
        if not folder.is_dir():
            raise
