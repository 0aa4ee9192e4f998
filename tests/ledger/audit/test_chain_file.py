"""Locks, crashes and failed writes, through LedgerWriter."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.audit.writer import LedgerWriter

from .oracle import check_ledger, read_rows

# Text that looks like the end of a record, in case recovery is fooled by it.
STAMP = f"SSMCLOCK1|2025-10-13T10:53:57Z|5|163.48750|{'a' * 64}|{'b' * 64}"
DECOY = f'\n模,"{STAMP}"\n{STAMP}'


@pytest.fixture(params=["jsonl", "csv", "avro"])
def path(request, tmp_path):
    return tmp_path / f"ledger.{request.param}"


@pytest.fixture
def no_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


def log(path, *requests, **fields):
    with LedgerWriter(path) as writer:
        for request in requests:
            writer.log(vendor="A", req_id=request, RSI=0.5, **fields)


def requests_in(path):
    return [row["req_id"] for row in check_ledger(path)]


@pytest.mark.usefixtures("no_fsync")
@pytest.mark.parametrize("before", [[], ["1", "2"]], ids=["first", "third"])
def test_the_last_record_torn_at_every_byte(path, before):
    log(path, *before)
    start = path.stat().st_size
    log(path, "torn", error=DECOY)
    data = path.read_bytes()
    kept = path.with_name(path.name + ".torn")
    for size in range(start, len(data) + 1):
        path.write_bytes(data[:size])
        kept.write_bytes(b"")
        log(path, "next")
        # A line that lacks only its line break may have been read already, so it stays.
        survives = size >= len(data) - (path.suffix != ".avro")
        assert requests_in(path) == [*before, *["torn"] * survives, "next"], size
        if not survives:
            assert kept.read_bytes().rstrip(b"\n\0") == data[start:size].rstrip(b"\n\0")


@pytest.mark.usefixtures("no_fsync")
def test_a_torn_header(path):
    log(path)
    header = path.read_bytes()
    for size in (size for size in range(len(header)) if size % 97 < 3 or size > len(header) - 20):
        path.write_bytes(header[:size])
        log(path, "1")
        assert requests_in(path) == ["1"]
    path.write_bytes(b"")
    log(path, "1")
    assert requests_in(path) == ["1"]


def test_zeros_left_by_a_power_cut(path):
    log(path, "1", "2")
    path.write_bytes(path.read_bytes()[:-40] + bytes(3 * 2**20))
    log(path, "3")
    assert requests_in(path) == ["1", "3"]


@pytest.mark.parametrize(
    "content",
    [b"notes", b"a,b\n1,2\n", b'{"iso_utc":"x","RSI":1}\n', b"Obj\x01junk", b"x" * 2**18],
    ids=["line", "table", "unstamped", "junk", "long"],
)
def test_someone_elses_file_is_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(BakeoffError, match="cannot be continued"):
        LedgerWriter(path)
    assert path.read_bytes() == content


def test_a_csv_saved_without_quotes_is_not_taken_for_a_torn_record(tmp_path):
    path = tmp_path / "ledger.csv"
    log(path, "1", "2")
    path.write_bytes(path.read_bytes().replace(b'"', b""))
    with pytest.raises(BakeoffError, match="cannot be continued"):
        LedgerWriter(path)
    assert requests_in(path) == ["1", "2"]


@pytest.mark.parametrize("name", ["ledger.csv", "ledger.avro"])
def test_other_columns_are_refused(tmp_path, name):
    log(tmp_path / name, "1")
    with pytest.raises(BakeoffError, match="its columns"):
        LedgerWriter(tmp_path / name, extra={"region": str})


def test_a_second_writer_is_refused_until_the_first_closes(path):
    alias = path.with_name("alias" + path.suffix)
    alias.symlink_to(path)
    with LedgerWriter(path) as first:
        with pytest.raises(BakeoffError, match="another writer"):
            LedgerWriter(alias)
        first.log(vendor="A", req_id="1", RSI=0.5)
    with pytest.raises(BakeoffError, match="closed"):
        first.log(vendor="A", req_id="late", RSI=0.5)
    first.close()
    log(alias, "2")
    assert requests_in(path) == ["1", "2"]


def test_threads_share_one_chain(path):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with LedgerWriter(path) as writer, ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda at: writer.log(vendor="A", req_id=at, RSI=0.5), range(800)))
    finally:
        sys.setswitchinterval(interval)
    assert sorted(map(int, requests_in(path))) == list(range(800))


def test_a_write_that_fails_half_way_is_taken_back(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with LedgerWriter(path) as writer:
        writer.log(vendor="A", req_id="1", RSI=0.5)
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 50, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                writer.log(vendor="A", req_id="lost", RSI=0.5)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        writer.log(vendor="A", req_id="2", RSI=0.5)
    assert requests_in(path) == ["1", "2"]


SERVICE = """
import itertools, os, sys
from ssm_transforms import LedgerWriter

writers = [LedgerWriter(path) for path in sys.argv[1:]]
assert "apache_beam" not in sys.modules
if os.fork() == 0:
    try:
        writers[0].log(vendor="A", req_id="child", RSI=0.5)
    except ValueError as error:
        print(error, flush=True)
    sys.stdin.read()  # outlives its parent, and must not keep the lock
    os._exit(0)
for request in itertools.count():
    for writer in writers:
        writer.log(vendor="A", req_id=request, RSI=0.5)
    os.write(2, b".")
"""


def test_kill_9_loses_nothing_that_was_logged_and_leaves_no_lock(tmp_path):
    paths = [tmp_path / f"ledger.{suffix}" for suffix in ("jsonl", "csv", "avro")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SERVICE, *paths], **pipes) as service:
        try:
            assert b"forked" in service.stdout.readline()
            assert service.stderr.read(50) == b"." * 50
            with pytest.raises(BakeoffError, match="another writer"):
                LedgerWriter(paths[0])
            time.sleep(0.02)
        finally:
            service.send_signal(signal.SIGKILL)
        assert service.wait() == -signal.SIGKILL
        for path in paths:
            log(path, "resumed")
        service.stdin.close()
        acknowledged = 50 + len(service.stderr.read())
    for path in paths:
        *logged, last = requests_in(path)
        assert logged == [str(request) for request in range(len(logged))]
        assert len(logged) - acknowledged in (0, 1)
        assert last == "resumed"


def test_with_fsync_each_record_is_synced_before_log_returns(path, monkeypatch):
    synced = []
    with LedgerWriter(path, fsync=True) as writer:
        monkeypatch.setattr(os, "fsync", lambda file: synced.append(len(read_rows(path))))
        writer.log(vendor="A", req_id="1", RSI=0.5)
        writer.log(vendor="A", req_id="2", RSI=0.5)
        assert synced == [1, 2]
