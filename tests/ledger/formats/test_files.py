import zipfile

import pytest
from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import find_files

LOGS = ["logs/B.CSV.gz", "logs/a.csv", "logs/day=1/c.parquet"]
OTHERS = ["notes.txt", "_SUCCESS", ".a.csv", "~$a.xlsx", "_temporary/d.csv", "manifest.json"]
OTHERS += ["out/report.json", "out/state.avro", "out/vendors.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [*LOGS, *(f"logs/{other}" for other in OTHERS)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"eps_a": 1e-6}' if ".json" in name else "RSI\n0.5\n")


class StandInFileSystem(LocalFileSystem):
    """The working folder as standin://, which Beam finds as it finds gs://."""

    @classmethod
    def scheme(cls):
        return "standin"

    def _list(self, prefix):
        for each in super()._list(prefix.removeprefix("standin://")):
            yield FileMetadata(f"standin://{each.path}", each.size_in_bytes)

    def _url_dirname(self, url):
        return url.rpartition("/")[0]

    def exists(self, path):
        return super().exists(path.removeprefix("standin://"))

    def metadata(self, path):
        return FileMetadata(path, self.size(path))

    def size(self, path):
        return super().size(path.removeprefix("standin://"))

    def open(self, path, *arguments, **options):
        return super().open(path.removeprefix("standin://"), *arguments, **options)


@pytest.mark.parametrize("log", ["logs", "logs/", "log*", "file://logs"])
def test_a_folder_gives_its_logs_and_nothing_else(log):
    assert find_files(log) == LOGS


def test_globs():
    assert find_files("logs/*.csv") == ["logs/a.csv"]
    assert find_files("logs/**/*.parquet") == ["logs/day=1/c.parquet"]


def test_a_file_that_is_named_is_taken_whatever_its_name(tmp_path):
    (tmp_path / "a[1].txt").touch()
    assert find_files("a[1].txt") == ["a[1].txt"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("absent.csv", "no such file or folder"),
        ("logs/*.avro", "no log files found"),
        ("unknown://bucket/a.csv", "Beam has no file system for this URL"),
    ],
)
def test_nothing_to_read(log, message):
    with pytest.raises(BakeoffError, match=message):
        find_files(log)


def test_urls_go_through_beams_file_systems(read):
    assert find_files("standin://logs/") == [f"standin://{log}" for log in LOGS]
    assert find_files("standin://logs/a.*") == ["standin://logs/a.csv"]
    assert read("standin://logs/a.csv", {"RSI": Kind.NUMBER}).columns == {"RSI": [0.5]}


def test_an_archive_is_refused_with_a_remedy(read):
    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.write("logs/a.csv")
    with pytest.raises(BakeoffError, match=r"logs\.zip: is not a text file; "):
        read("logs.zip", {"RSI": Kind.NUMBER})
