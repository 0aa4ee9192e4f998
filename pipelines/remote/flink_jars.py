"""The Java half of Beam's Flink runner, assembled from its ordinary Maven artifacts."""

import re
import struct
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .maven import fetch_jars

# The Java runner talks to Python through Beam's portable API, so one release serves every
# Python SDK that we support.
_BEAM = "2.77.0"
FLINK = "2.0.1"  # what that release was built against, and what runs when there is no cluster
MAIN_CLASS = "org.apache.beam.runners.flink.FlinkPipelineRunner"
_LOGGER = ("org.slf4j:slf4j-api:2.0.16", "org.slf4j:slf4j-simple:2.0.16")
# Every jar is uploaded with every job. A client needs none of these 100 MB.
_UNUSED = (
    "org.apache.beam:beam-sdks-java-extensions-google-cloud-platform-core",
    "org.apache.beam:beam-sdks-java-expansion-service",
    "org.apache.beam:beam-sdks-java-harness",
    "org.apache.flink:flink-rpc-akka-loader",
)
JAVA_OPTIONS = (
    # Python does the work, and Java's optimizing compiler would only compete with it.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+ExitOnOutOfMemoryError",  # or the job hangs
    # Flink and Beam serialize these packages' private fields.
    *(
        f"--add-opens=java.base/java.{package}=ALL-UNNAMED"
        for package in ("io", "lang", "net", "nio", "time", "util", "util.concurrent")
    ),
)
# Where Flink listens and what it tells its peers.
LOOPBACK_CONFIG = dict.fromkeys(
    (
        "jobmanager.rpc.address",
        "jobmanager.bind-host",
        "taskmanager.host",
        "taskmanager.bind-host",
        "rest.address",
        "rest.bind-address",
    ),
    "127.0.0.1",
)

_SERVER_FACTORY = "org/apache/beam/sdk/fn/server/ServerFactory$InetSocketAddressServerFactory.class"
# A class file's constants, by tag (JVM specification, 4.4). Those not listed take 4 bytes.
_TEXT, _METHOD, _SIGNATURE = 1, 10, 12
_CONSTANT_BYTES = {5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2}


def runner_jars(flink_version: str, embedded: bool = False) -> list[Path]:
    """`embedded` adds what the client needs to run Flink itself."""
    runner = f"org.apache.beam:beam-runners-flink-{flink_version}:{_BEAM}"
    jars = sorted(fetch_jars([runner, *_LOGGER], _UNUSED).glob("*.jar"))
    return [*jars, *sorted(flink_jars().glob("*.jar"))] if embedded else jars


def flink_jars() -> Path:
    """A folder with Flink itself, and nothing of Beam."""
    parts = ("clients", "statebackend-rocksdb")
    return fetch_jars([*(f"org.apache.flink:flink-{part}:{FLINK}" for part in parts), *_LOGGER])


def holds_runner(jar: Path) -> bool:
    main = re.escape(f"{MAIN_CLASS.replace('.', '/')}.class")
    return zipfile.is_zipfile(jar) and any(_classes([jar], main))


def option_names(jars: Sequence[Path]) -> set[str]:
    """The options that the Java runner understands. It ignores any other without a word."""
    return {
        re.sub("(?<=.)(?=[A-Z])", "_", name.decode()).lower()
        for code in _classes(jars, r"org/apache/beam/(runners|sdk/options)/.*Options\.class")
        for name in re.findall(rb"set([A-Z]\w+)", code)
    }


def loopback_classes(jars: Sequence[Path]) -> dict[str, bytes]:
    """Classes to put ahead of the jars, so that the runner listens on loopback only.

    In each TaskManager, Beam opens unauthenticated ports for its Python workers. It makes a
    loopback address, tells the workers that address, and then binds the port on every interface.
    No option changes this, and users may have no Java compiler, so the one call is rewritten.
    """
    code = next(_classes(jars, re.escape(_SERVER_FACTORY)))
    return {_SERVER_FACTORY: _bind_whole_address(code)}


def _classes(jars: Sequence[Path], pattern: str) -> Iterator[bytes]:
    for jar in jars:
        # Those are slow to list, and hold none. A user's one jar may have any name.
        if len(jars) == 1 or not jar.name.startswith(("flink-", "beam-vendor-")):
            with zipfile.ZipFile(jar) as archive:
                yield from map(archive.read, filter(re.compile(pattern).match, archive.namelist()))


def _bind_whole_address(code: bytes) -> bytes:
    """Turn `Builder.forPort(address.getPort())` into `Builder.forAddress(address)`."""
    pool, end = _constants(code)

    def pair(index: int) -> tuple[int, ...]:
        return struct.unpack(">HH", pool[index][1:])

    def text(value: bytes) -> bytes:
        return struct.pack(">BH", _TEXT, len(value)) + value

    methods = [index for index, entry in enumerate(pool) if entry and entry[0] == _METHOD]
    for_port = {pool[pair(pair(index)[1])[0]]: index for index in methods}.get(text(b"forPort"))
    if for_port is None:
        return code
    builder, signature = pair(for_port)
    returns = pool[pair(signature)[1]].partition(b")")[2]
    first = len(pool)
    pool += [
        text(b"forAddress"),
        text(b"(Ljava/net/SocketAddress;)" + returns),
        struct.pack(">BHH", _SIGNATURE, first, first + 1),
    ]
    pool[for_port] = struct.pack(">BHH", _METHOD, builder, first + 2)
    # Three `nop`s take the place of `invokevirtual getPort` before the `invokestatic`.
    call = b"\xb8" + struct.pack(">H", for_port)
    body = re.sub(b"(?s)\xb6..(?=" + re.escape(call) + b")", bytes(3), code[end:])
    return code[:8] + struct.pack(">H", len(pool)) + b"".join(pool) + body


def _constants(code: bytes) -> tuple[list[bytes], int]:
    """A class file's constant pool, which counts from 1, and the offset of what follows it."""
    pool, at = [b""], 10
    while len(pool) < int.from_bytes(code[8:10]):
        tag = code[at]
        text_size = 2 + int.from_bytes(code[at + 1 : at + 3])
        size = text_size if tag == _TEXT else _CONSTANT_BYTES.get(tag, 4)
        pool.append(code[at : at + 1 + size])
        if tag in (5, 6):  # A long or a double takes two places.
            pool.append(b"")
        at += 1 + size
    return pool, at
